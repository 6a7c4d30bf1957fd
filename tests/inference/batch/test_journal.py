import tempfile
from itertools import islice
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.inference.batch.journal import JOURNAL_NAME, FileResult, Journal

NAMES = ['alice', 'bob', 'carol']


def run_job(root, settings=None, limit=None):
    """Return the names that were processed, after checking all results."""
    processed = []

    def process(names):
        for name in names:
            processed.append(name)
            yield FileResult(dict(length=len(name)), (), b'1\n' * len(name))

    results = Journal(root, settings, True).process_items(
        NAMES, root.joinpath, lambda _: (), process
    )
    for index, result in enumerate(islice(results, limit)):
        assert result.summary == dict(length=len(NAMES[index]))
        assert list(result.records) == [b'1\n'] * len(NAMES[index])
        assert result.is_resumed == (NAMES[index] not in processed)
    results.close()
    return processed


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_process_items_repeats_only_entries_from_the_damage_on(
    fraction, is_truncated
):
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        run_job(root)
        content = (root / JOURNAL_NAME).read_bytes()
        offset = int(fraction * len(content))
        tail = b'' if is_truncated else bytes(len(content) - offset)
        (root / JOURNAL_NAME).write_bytes(content[:offset] + tail)
        line_count = content[:offset].count(b'\n')
        # An entry has two lines, and one for each letter.
        intact_count = (line_count >= 7) + (line_count >= 12)
        assert run_job(root) == NAMES[intact_count:]
        assert (root / JOURNAL_NAME).read_bytes() == content


def test_journal_keeps_other_entries_until_a_run_completes(tmp_path):
    assert run_job(tmp_path, 'a', limit=2) == NAMES[:2]
    assert run_job(tmp_path, 'b', limit=1) == NAMES[:1]
    assert run_job(tmp_path, 'a') == NAMES[2:]
    assert run_job(tmp_path, 'a') == []
    assert run_job(tmp_path, 'b') == NAMES
    assert b'alice' not in (tmp_path / JOURNAL_NAME).read_bytes()
