from pathlib import Path

import pytest
import torch

from mmfacedet.engine.hooks import acceleration
from mmfacedet.engine.hooks.acceleration import _wrap_static_shape
from mmfacedet.engine.train import train
from mmfacedet.models import YOLOFaceDetector
from tests.commands import load_small_config

pytestmark = pytest.mark.usefixtures('fast_runner')
needs_cuda = pytest.mark.skipif(
    not torch.cuda.is_available(), reason='needs CUDA'
)
COMPILE = {'default_hooks.acceleration.compile': True}
TINY = COMPILE | {
    'train_dataloader.batch_size': 4,
    'train_dataloader.dataset.indices': 4,
    'train_dataloader.dataset.pipeline.0.size': 96,
}


@pytest.fixture(scope='module')
def run_training(toy_root, tmp_path_factory):
    """Return a function that trains, and returns the weights and the log."""

    def run(name, options=None, **flags):
        work_dir = tmp_path_factory.mktemp('run')
        cfg = load_small_config(name, toy_root, work_dir, options)
        runner = train(cfg, **flags)
        [log_path] = Path(runner.log_dir).glob('*.log')
        return runner.model.state_dict(), log_path.read_text('utf-8')

    return run


@pytest.fixture(scope='module')
def plain_run(run_training):
    return run_training('demo_face', TINY)


def replace_compiler(monkeypatch, transform_map):
    """Make the "compiled" network apply a function to each output map."""

    def compile_network(network, dynamic, options):
        forward = network.forward
        network.forward = lambda inputs: tuple(
            [transform_map(level) for level in output]
            for output in forward(inputs)
        )

    monkeypatch.setattr(acceleration._Network, 'compile', compile_network)


def raise_compiler_error(level):
    raise RuntimeError('Failed to find C compiler')


def test_wrap_static_shape_pads_and_slices_small_batch():
    seen = []

    def network(inputs):
        seen.append(inputs[:, 0, 0, 0].tolist())
        return [inputs + 1], [inputs + 2]

    run = _wrap_static_shape(network, torch.Size((5, 3, 2, 2)))
    batch = torch.arange(2.0).view(2, 1, 1, 1).expand(2, 3, 2, 2)
    (first,), (second,) = run(batch)
    assert seen == [[0, 1, 0, 1, 0]]
    assert torch.equal(first, batch + 1)
    assert torch.equal(second, batch + 2)
    assert run(torch.zeros(5, 3, 2, 4)) is None
    assert run(torch.zeros(6, 3, 2, 2)) is None


def test_train_takes_plain_path_by_default(plain_run):
    _, log = plain_run
    assert 'Compiling' not in log
    assert 'Training with' not in log


@pytest.mark.skipif(torch.cuda.is_available(), reason='compares bit for bit')
@pytest.mark.parametrize(
    'transform_map, message',
    [
        (torch.clone, 'Training with torch.compile. First step'),
        (raise_compiler_error, 'acceleration. RuntimeError: Failed to find C'),
        (lambda x: x.flip(0), 'acceleration. StepMismatchError'),
        (lambda x: x * torch.nan, 'acceleration. StepMismatchError'),
        (lambda x: 2 * x - x.detach(), 'acceleration. StepMismatchError'),
    ],
    ids=['correct', 'error', 'outputs', 'nan', 'gradients'],
)
def test_accelerate_reaches_plain_weights_with_any_compiler(
    transform_map, message, plain_run, run_training, monkeypatch
):
    expected, _ = plain_run
    replace_compiler(monkeypatch, transform_map)
    actual, log = run_training('demo_face', TINY, accelerate=True)
    assert message in log
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@needs_cuda
@pytest.mark.parametrize('name', ['yolov5_s_face', 'gcsem_yolo_n_face'])
def test_cuda_graphs_train_to_plain_weights(name, run_training):
    expected, plain_log = run_training(name)
    actual, log = run_training(name, accelerate=True)
    assert 'Training with' not in plain_log
    assert 'Training with CUDA graphs' in log, log[-2000:]
    torch.testing.assert_close(actual, expected, rtol=0.02, atol=0.002)


@needs_cuda
@pytest.mark.parametrize('wrapper', ['Bfloat16', 'Amp'])
@pytest.mark.parametrize('name', ['adyolov5_face', '4ac_yolov5_face'])
def test_cuda_graphs_pass_step_check_in_mixed_precision(
    name, wrapper, run_training
):
    options = {'optim_wrapper.type': f'{wrapper}OptimWrapper'}
    weights, log = run_training(name, options, accelerate=True)
    assert 'Training with CUDA graphs' in log, log[-2000:]
    assert all(tensor.isfinite().all() for tensor in weights.values())


@needs_cuda
def test_cuda_graphs_are_off_with_gradient_accumulation(run_training):
    options = {'optim_wrapper.accumulative_counts': 2}
    expected, _ = run_training('yolov5_s_face', options)
    actual, log = run_training('yolov5_s_face', options, accelerate=True)
    assert 'Training without acceleration' in log
    torch.testing.assert_close(actual, expected, rtol=0.02, atol=0.002)


@needs_cuda
def test_cuda_training_continues_if_network_synchronises(
    run_training, monkeypatch
):
    extract_feat = YOLOFaceDetector.extract_feat

    def synchronise_and_extract(detector, inputs):
        inputs.sum().item()
        return extract_feat(detector, inputs)

    monkeypatch.setattr(
        YOLOFaceDetector, 'extract_feat', synchronise_and_extract
    )
    weights, log = run_training('demo_face', accelerate=True)
    assert 'Training without acceleration. RuntimeError' in log
    assert all(tensor.isfinite().all() for tensor in weights.values())


@needs_cuda
def test_cuda_compile_passes_step_check(run_training):
    weights, log = run_training(
        'demo_face', COMPILE, accelerate=True, amp=True
    )
    assert 'Training with torch.compile and CUDA graphs' in log, log[-2000:]
    assert all(tensor.isfinite().all() for tensor in weights.values())
