import functools
import http.server
import threading
import warnings

import numpy as np
import pytest
import torch
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer

from mmfacedet.checkpoint.files import read_checkpoint, to_plain
from mmfacedet.errors import InputError

WEIGHTS = {'conv.weight': torch.arange(3.0)}
needs_skipping = pytest.mark.skipif(
    torch.__version__ < '2.6', reason='older PyTorch cannot skip objects'
)


class Touches:
    """Creates a file if it is unpickled without care."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), 'w')


def saved(tmp_path, content):
    torch.save(content, tmp_path / 'model.pth')
    return tmp_path / 'model.pth'


def assert_weights(checkpoint):
    torch.testing.assert_close(checkpoint['state_dict'], WEIGHTS)


@needs_skipping
def test_read_checkpoint_loads_mmengine_file(tmp_path):
    content = dict(
        state_dict=WEIGHTS,
        meta=dict(dataset_meta=ConfigDict(classes=('a',)), lr=np.float64(1)),
        message_hub=dict(log_scalars={'loss': HistoryBuffer([1.0], [1])}),
    )
    assert_weights(read_checkpoint(saved(tmp_path, content)))


def test_read_checkpoint_calls_no_pickled_function(tmp_path):
    marker = tmp_path / 'marker'
    path = saved(tmp_path, dict(state_dict=WEIGHTS, extra=Touches(marker)))
    if torch.__version__ < '2.6':
        with pytest.raises(InputError, match=r'PyTorch 2\.6'):
            read_checkpoint(path)
    else:
        assert_weights(read_checkpoint(path))
    assert not marker.exists()


def test_read_checkpoint_loads_bare_and_wrapped_state_dicts(tmp_path):
    wrapped = {f'module.{name}': value for name, value in WEIGHTS.items()}
    assert_weights(read_checkpoint(saved(tmp_path, wrapped)))


def test_read_checkpoint_downloads_url_once(tmp_path, monkeypatch):
    saved(tmp_path, dict(state_dict=WEIGHTS))
    monkeypatch.setenv('TORCH_HOME', str(tmp_path / 'cache'))
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    handler = functools.partial(
        http.server.SimpleHTTPRequestHandler, directory=tmp_path
    )
    with http.server.HTTPServer(('127.0.0.1', 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f'http://127.0.0.1:{server.server_port}/model.pth'
        assert_weights(read_checkpoint(url))
    assert_weights(read_checkpoint(url))


@pytest.mark.parametrize('kept', [0, 2, 100, -30])
def test_read_checkpoint_names_truncated_file(tmp_path, kept):
    path = saved(tmp_path, WEIGHTS)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r'model\.pth: not a checkpoint'):
        read_checkpoint(path)


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        (dict(state_dict=WEIGHTS, meta={'mmfacedet_format': 3}), 'Upgrade'),
        ({'epoch': 3}, 'no state_dict'),
        ([1, 2], 'no state_dict'),
    ],
)
def test_read_checkpoint_rejects_other_contents(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_checkpoint(saved(tmp_path, content))


def test_to_plain_accepts_only_plain_data():
    plain = to_plain(ConfigDict(a=[np.float64(0.5), (np.arange(2), None)]))
    assert repr(plain) == "{'a': [0.5, ([0, 1], None)]}"
    with pytest.raises(TypeError, match='HistoryBuffer'):
        to_plain({'log': HistoryBuffer()})


def test_read_checkpoint_warns_before_torch_2_10(tmp_path, monkeypatch):
    path = tmp_path / 'weights.pth'
    torch.save({'weight': torch.ones(1)}, path)
    monkeypatch.setattr(torch, '__version__', '2.9.1')
    with pytest.warns(UserWarning, match=r'can run code in PyTorch 2\.9\.1'):
        read_checkpoint(path)
    monkeypatch.setattr(torch, '__version__', '2.10.0')
    with warnings.catch_warnings():
        warnings.simplefilter('error')
        read_checkpoint(path)
