import gc
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from PIL import features

import mmfacedet.compat  # noqa: F401 (so that tests can import mmyolo first)
from tests import commands

settings.register_profile(
    'seeded', derandomize=True, deadline=None, max_examples=40, database=None
)
settings.load_profile('seeded')

# Paths under tests/ whose tests mostly train, export, encode video or run
# commands. All are marked slow. Elsewhere, mark each slow test itself.
SLOW_PATHS = (
    'benchmarks',
    'checkpoint',
    'cli',
    'config',
    'configs',
    'datasets/test_automatic_split.py',
    'datasets/test_folder.py',
    'deploy',
    'engine',
    'inference/anonymise/test_blurrer.py',
    'inference/backends',
    'inference/test_detector.py',
    'media/video',
    'test_install.py',
    'test_install_lite.py',
    'test_manual.py',
    'test_overfit.py',
    'test_public_api.py',
    'test_shipped.py',
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    slow_paths = [Path(__file__).parent / path for path in SLOW_PATHS]

    def is_in_slow_path(item):
        return any(item.path.is_relative_to(path) for path in slow_paths)

    for item in items:
        if 'real_data' in item.fixturenames or is_in_slow_path(item):
            item.add_marker(pytest.mark.slow)
        # One worker runs a whole group, so each shared fixture is built once.
        group = 'demo' if 'demo' in item.fixturenames else item.location[0]
        item.add_marker(pytest.mark.xdist_group(group))
    # With the short tests last, the workers finish at about the same time.
    items.sort(key=is_in_slow_path, reverse=True)


def pytest_collection_finish():
    # Otherwise each full garbage collection traverses all imported modules.
    gc.freeze()


@pytest.fixture(scope='session')
def real_data():
    """The parent of widerface-mini/, annotations/ and reference-results/."""
    root = os.environ.get('MMFACEDET_TEST_DATA')
    if not root:
        pytest.skip('MMFACEDET_TEST_DATA is not set')
    return Path(root).resolve()


@pytest.fixture(autouse=True)
def skip_without_avif_support(request):
    if '.avif' in request.node.name and not features.check('avif'):
        pytest.skip('this Pillow was built without AVIF')


@pytest.fixture(params=['cpu', 'cuda'])
def device(request):
    if request.param == 'cuda' and not torch.cuda.is_available():
        pytest.skip('needs a CUDA device')
    return request.param


@pytest.fixture(scope='session')
def toy_root(tmp_path_factory):
    """A composed data set in WIDER's layout: 16 train and 5 val images."""
    from mmfacedet.datasets.toy_crowds import write_toy_crowds

    root = tmp_path_factory.mktemp('toy_crowds')
    write_toy_crowds(root, train=16, val=5)
    return root


@pytest.fixture(scope='session')
def demo(tmp_path_factory):
    """The report of `mmfacedet demo`, with `work_dir` and `data`."""
    directory = tmp_path_factory.mktemp('demo')
    report = commands.run_command('demo', '--work-dir', directory)
    return dict(report, work_dir=directory, data=directory / 'toy_crowds')


@pytest.fixture(scope='module')
def fast_runner():
    """Skip yapf and garbage collection, which dominate a one-step run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            'mmengine.config.config.FormatCode',
            lambda text, **_: (text, False),
        )
        patch.setattr('gc.collect', lambda: 0)
        yield
