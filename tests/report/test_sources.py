import pytest

from mmfacedet.errors import InputError
from mmfacedet.report.sources import sort_sources

BOTH = ['widerface', 'fddb']


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def touch(*paths):
        for path in paths:
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).touch()

    return touch


def described(*arguments):
    return {
        key: [(name, path.as_posix()) for name, path in sources]
        for key, sources in sort_sources(*arguments).items()
    }


def test_sort_sources_groups_paths_with_unique_names(make):
    make('a/val/0--A/x.txt', 'b/val/0--A/x.txt', 'c/detections.txt', 'd.txt')
    assert described(['a/val', 'c', 'b/val/', 'd.txt'], None, BOTH) == {
        'widerface': [('a/val', 'a/val'), ('b/val', 'b/val')],
        'fddb': [('c', 'c/detections.txt'), ('d.txt', 'd.txt')],
    }


def test_sort_sources_accepts_one_directory_for_both_benchmarks(make):
    make('run/0--A/x.txt', 'run/detections.txt')
    assert described(['run'], ['ours'], BOTH) == {
        'widerface': [('ours', 'run')],
        'fddb': [('ours', 'run/detections.txt')],
    }
    assert list(described(['run'], None, ['fddb'])) == ['fddb']


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ((['gone'], None, BOTH), 'gone: no such file'),
        ((['a.zip'], None, BOTH), 'unpack it'),
        ((['a.txt'], None, ['widerface']), 'FDDB detections.*--root'),
        ((['.'], None, ['fddb']), 'WIDER FACE submission.*--gt'),
        ((['a.txt'], ['a', 'b'], BOTH), '2 names for 1'),
        ((['a.txt'] * 21, None, BOTH), 'up to 20'),
    ],
)
def test_sort_sources_rejects_invalid_paths(make, arguments, message):
    make('a.txt', 'a.zip')
    with pytest.raises(InputError, match=message):
        sort_sources(*arguments)
