import json
import re
from pathlib import Path

import pytest

from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.faces_file import (
    FacesFile,
    compute_fingerprint,
    parse_entry,
)

# As version 0.1 of `detect` writes it.
TEXT = """{"format": 1, "images": [
{"file": "in/a.jpg", "width": 96, "height": 64, "faces": [{"box": [24.0, \
16.0, 40.0, 32.0], "score": 0.9, "landmarks": [[1, 2], [1, 2], [1, 2], \
[1, 2], [1, 2]]}]},
{"file": "b.mp4", "frame": 0, "time": 0.0, "width": 8, "height": 6, \
"faces": []},
{"file": "b.mp4", "frame": 1, "time": 0.04, "width": 8, "height": 6, \
"faces": []}
]}
"""


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_faces(text=TEXT, encoding='utf-8'):
    Path('faces.json').write_bytes(text.encode(encoding))
    return FacesFile.read('faces.json')


def test_read_accepts_format_1_with_bom_and_crlf():
    entries = read_faces(TEXT.replace('\n', '\r\n'), 'utf-8-sig').entries
    [record] = map(parse_entry, entries['in/a.jpg'])
    assert record.shape == (64, 96)
    assert record.get_hidden_faces().boxes.tolist() == [[24, 16, 40, 32]]
    assert [parse_entry(text).time for text in entries['b.mp4']] == [0, 0.04]


def test_save_preserves_unknown_keys():
    text = TEXT.replace('1,', '1, "note": "é",', 1)
    read_faces(text).save()
    assert json.loads(Path('faces.json').read_text()) == json.loads(text)


@pytest.mark.parametrize(
    ('old', 'new', 'message'),
    [
        ('"format": 1', '"format": 2', '"format" is 2'),
        ('"images"', '"files"', 'expected an object with'),
        ('0.9,', '0.9,,', 'line 2: not valid JSON'),
        ('0.9,', '0.9, "keep": "false",', '"keep" must be true or false'),
        ('0.9,', '0.9, "id": -1,', '"id" must be an integer from 0'),
        ('0.9,', '0.9, "box": [],', '"box" occurs twice'),
        ('"box"', '"Box"', '("in/a.jpg"): faces[0]: the key "box" is missing'),
        ('24.0', 'NaN', '"box" must be [x1, y1, x2, y2]'),
        ('40.0, 32.0', '16, 16', 'top left and then the bottom right'),
        ('24.0, 16.0, 40.0', '124, 16, 140', 'outside the image of 96 x 64'),
        ('24.0, 16.0, 40.0, 32.0', '0.1, 0.1, 0.5, 0.5', 'not fractions'),
        ('"frame": 1', '"frame": 2', 'frame 1 of b.mp4 is missing'),
        ('"frame": 1', '"frame": 0', 'listed twice'),
        ('"width": 96', '"width": "96"', '"width" must be an integer'),
    ],
)
def test_read_names_the_invalid_value(old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_faces(TEXT.replace(old, new, 1))


def test_match_sources_accepts_only_an_unambiguous_path_suffix():
    file, first, second = read_faces(), Path('x/in/a.jpg'), Path('y/in/a.jpg')
    assert file.match_sources([first, Path('a.jpg')]) == {first: 'in/a.jpg'}
    assert file.match_sources([first, second]) == {}
    Path('in').mkdir()
    listed = Path('in/a.jpg').absolute()
    listed.touch()
    assert file.match_sources([first, listed]) == {listed: 'in/a.jpg'}


def test_match_sources_rejects_a_changed_source():
    source = Path('b.mp4')
    source.write_text('first')
    key = f'"fingerprint": "{compute_fingerprint(source)}", "frame": 0'
    file = read_faces(TEXT.replace('"frame": 0', key))
    assert file.match_sources([source]) == {source: 'b.mp4'}
    source.write_text('other')
    with pytest.raises(InputError, match='has changed'):
        file.match_sources([source])
