import os
import subprocess
import sys

from mmfacedet.shipped import EXAMPLE_PHOTO


def test_main_exits_quietly_when_stdout_is_closed():
    read_end, write_end = os.pipe()
    os.close(read_end)
    process = subprocess.run(
        [sys.executable, '-m', 'mmfacedet', 'detect', EXAMPLE_PHOTO],
        stdout=write_end,
        stderr=subprocess.PIPE,
        text=True,
    )
    os.close(write_end)
    assert (process.returncode, process.stderr) == (141, '')
