import shutil

import pytest

from mmfacedet.errors import InputError
from mmfacedet.media.output_directory import MANIFEST_NAME, OutputDirectory


def test_own_files_are_replaceable_after_the_directory_is_copied(tmp_path):
    first, second = tmp_path / 'first', tmp_path / 'second'
    OutputDirectory(first).write_files({first / 'x/alice.txt': b'1'})
    assert b'alice' not in (first / MANIFEST_NAME).read_bytes()
    shutil.copytree(first, second)
    OutputDirectory(second).write_files({second / 'x/alice.txt': b'2'})
    assert (second / 'x/alice.txt').read_bytes() == b'2'


@pytest.mark.parametrize('name', ['edited', 'renamed', 'link', 'unknown'])
def test_write_files_writes_nothing_if_a_file_is_the_users(tmp_path, name):
    contents = {tmp_path / n: b'ours' for n in ('own', 'edited', 'link')}
    OutputDirectory(tmp_path).write_files(contents)
    (tmp_path / 'edited').write_bytes(b'mine')
    (tmp_path / 'unknown').write_bytes(b'mine')
    (tmp_path / 'link').rename(tmp_path / 'renamed')
    (tmp_path / 'link').symlink_to('renamed')
    contents = {tmp_path / 'own': b'new', tmp_path / name: b'new'}
    directory = OutputDirectory(tmp_path)
    with pytest.raises(InputError, match=f'{name} was not written by'):
        directory.write_files(contents)
    assert (tmp_path / 'own').read_bytes() == b'ours'
    directory.remove_generated(contents)
    assert [path.exists() for path in contents] == [False, True]
    OutputDirectory(tmp_path, overwrite=True).write_files(contents)
    assert (tmp_path / name).read_bytes() == b'new'


def test_write_keeps_a_file_that_appears_meanwhile(tmp_path):
    with (
        pytest.raises(InputError, match='was not written by'),
        OutputDirectory(tmp_path).write(tmp_path / 'a') as path,
    ):
        path.write_text('ours')
        (tmp_path / 'a').write_text('mine')
    assert [path.read_text() for path in tmp_path.iterdir()] == ['mine']
