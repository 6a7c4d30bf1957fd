import pytest

from mmfacedet.errors import InputError
from mmfacedet.report.image_index import ImageIndex

NAMES = ['train/a.jpg', 'val/a.jpg', 'val/b.jpg']


@pytest.mark.parametrize(
    ('path', 'expected'),
    [
        ('/data/faces/val/a.jpg', 'val/a.jpg'),
        ('/moved/train/a.jpg', 'train/a.jpg'),
        ('C:\\faces\\val\\a.jpg', 'val/a.jpg'),
        ('./b.jpg', 'val/b.jpg'),
        ('test/b.jpg', None),
    ],
)
def test_find_name_matches_path_endings(path, expected):
    assert ImageIndex('/data/faces', NAMES).find_name(path) == expected


def test_find_name_rejects_ambiguous_file_name():
    with pytest.raises(InputError, match=r'train/a\.jpg or val/a\.jpg'):
        ImageIndex('/data/faces', NAMES).find_name('a.jpg')
