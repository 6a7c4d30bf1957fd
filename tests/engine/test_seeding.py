import pytest
import torch

from mmfacedet.engine import FaceRunner
from tests.commands import load_small_config

pytestmark = pytest.mark.usefixtures('fast_runner')


def test_train_loader_depends_on_epoch_but_not_on_resume_or_workers(
    toy_root, tmp_path
):
    def load_epochs(worker_count, epochs):
        options = {
            'train_dataloader.num_workers': worker_count,
            'train_dataloader.batch_size': 2,
            'train_dataloader.sampler.shuffle': False,
            'train_dataloader.dataset.indices': 4,
        }
        cfg = load_small_config('demo_face', toy_root, tmp_path, options)
        runner = FaceRunner.from_cfg(cfg)
        results = []
        for epoch in epochs:
            runner.train_loop._epoch = epoch
            torch.manual_seed(0)
            images = [batch['inputs'] for batch in runner.train_dataloader]
            # The model's own random numbers must not shift either.
            results.append((torch.cat(images), torch.rand(1)))
        # Stop the workers now; in garbage collection each one times out.
        runner.train_dataloader._iterator = None
        return results

    first, second = load_epochs(2, [0, 1])
    assert not torch.equal(first[0], second[0])
    for worker_count in 2, 0:
        [resumed] = load_epochs(worker_count, [1])
        torch.testing.assert_close(resumed, second, rtol=0, atol=0)
