"""Runs a function on two forked ranks, over gloo on the loopback interface."""

import os
import sys
from tempfile import TemporaryDirectory

import pytest
import torch
from torch import distributed, multiprocessing


def run_on_two_ranks(function):
    """Return ``[function(0), function(1)]``, each from its own process."""
    if sys.platform != 'linux':
        pytest.skip('forks, and uses lo')
    with TemporaryDirectory() as directory:
        multiprocessing.start_processes(
            _run_rank, (function, directory), 2, start_method='fork'
        )
        return [torch.load(f'{directory}/{rank}.pth') for rank in (0, 1)]


def _run_rank(rank, function, directory):
    # OpenMP's thread pool does not survive a fork.
    torch.set_num_threads(1)
    os.environ['GLOO_SOCKET_IFNAME'] = 'lo'
    distributed.init_process_group(
        'gloo', f'file://{directory}/store', rank=rank, world_size=2
    )
    torch.save(function(rank), f'{directory}/{rank}.pth')
    distributed.destroy_process_group()
