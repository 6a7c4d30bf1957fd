import pytest

from mmfacedet.errors import InputError
from mmfacedet.inference.sources import find_sources


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def names(*args, **options):
    return [s.name.as_posix() for s in find_sources(*args, **options)[0]]


def test_find_sources_lists_visible_images_and_videos(tmp_path):
    touch(
        tmp_path, 'b.JPG', 'x/a.heic', 'v.MP4', 'n.txt', '._b.JPG', 'o/c.png'
    )
    (tmp_path / 'x/loop').symlink_to(tmp_path)
    sources, ignored = find_sources(
        [tmp_path, tmp_path / 'b.JPG'], [tmp_path / 'o']
    )
    assert ignored == [tmp_path / 'n.txt']
    assert [(s.name.as_posix(), s.is_video) for s in sources] == [
        ('b.JPG', False),
        ('v.MP4', True),
        ('x/a.heic', False),
    ]


def test_find_sources_returns_unique_names(tmp_path):
    touch(tmp_path, 'p/a.jpg', 'p/a.png', 'p/a-2.jpg', 'pq/a.jpg')
    assert names([tmp_path / 'p', tmp_path / 'p/../pq/a.jpg']) == [
        'p/a-2.jpg',
        'p/a.jpg',
        'p/a-3.png',
        'pq/a.jpg',
    ]
    assert names([tmp_path / 'pq/a.jpg']) == ['a.jpg']


def test_find_sources_rejects_empty_and_missing_paths(tmp_path):
    with pytest.raises(InputError, match='holds no images'):
        find_sources([tmp_path])
    with pytest.raises(InputError, match='no such file'):
        find_sources([tmp_path / 'a.jpg'])
