import os
import subprocess
import sys

import pytest

from mmfacedet.media.atomic import atomic_write, replace_named_file


def test_atomic_write_keeps_old_file_on_error(tmp_path):
    with atomic_write(tmp_path / 'a.txt') as path:
        path.write_text('old')
    with pytest.raises(KeyError), atomic_write(tmp_path / 'a.txt') as path:
        path.write_text('half')
        raise KeyError
    assert [path.read_text() for path in tmp_path.iterdir()] == ['old']


def test_replace_named_file_removes_only_stale_temporary_files(tmp_path):
    script = (
        'import os, sys; from mmfacedet.media.atomic import atomic_write\n'
        'with atomic_write(sys.argv[1]) as path: path.touch(); os._exit(0)'
    )
    subprocess.run([sys.executable, '-c', script, tmp_path / 'a'], check=True)
    assert len(list(tmp_path.iterdir())) == 1
    remote, old_remote, old_format, unrelated = (
        tmp_path / f'.{name}.partial.mp4'
        for name in (
            'aaaaaaaaaaaa-00000000-1',
            'bbbbbbbbbbbb-00000000-1',
            'cccccccccccc',
            'download',
        )
    )
    for path in remote, old_remote, old_format, unrelated:
        path.touch()
    os.utime(old_remote, (0, 0))
    with atomic_write(tmp_path / 'live') as live:
        live.touch()
        with replace_named_file(tmp_path / 'b') as path:
            assert set(tmp_path.iterdir()) == {live, remote, unrelated}
            path.touch()
