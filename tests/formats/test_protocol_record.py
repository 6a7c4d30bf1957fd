import numpy as np
import pytest

from mmfacedet.errors import InputError
from mmfacedet.formats.protocol_record import (
    ProtocolRecord,
    compute_score_digest,
    read_protocol_record,
    write_protocol_record,
)


def test_read_protocol_record_returns_none_for_other_detections(tmp_path):
    scores = [np.float32([0.1, 0.7]), np.float32([0.3])]
    assert read_protocol_record(tmp_path, scores) is None
    record = ProtocolRecord('a.pth', 'zoom', compute_score_digest(scores), [])
    write_protocol_record(tmp_path, record)
    reordered = [np.array([0.3]), np.empty(0), np.array([0.7, 0.1])]
    assert read_protocol_record(tmp_path, reordered) == record
    assert read_protocol_record(tmp_path, scores[:1]) is None


@pytest.mark.parametrize('text', ['{', '[]', '{"format": 2}', '{"format": 1}'])
def test_read_protocol_record_rejects_invalid_file(text, tmp_path):
    (tmp_path / 'a.protocol.json').write_text(text)
    with pytest.raises(InputError, match=r'a\.protocol\.json.*Delete it'):
        read_protocol_record(tmp_path / 'a.txt', [])
