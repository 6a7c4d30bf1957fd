"""Runs the commands and builds the parts, as tests of all kinds need to."""

import contextlib
import io
import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from mmfacedet.cli import main

ROOT = Path(__file__).parents[1]
needs_profiler = pytest.mark.skipif(
    not torch.autograd.kineto_available(), reason="needs PyTorch's profiler"
)


def run_command(*args):
    """Run a command in this process, and return its JSON."""
    output = io.StringIO()
    with contextlib.redirect_stdout(output):
        assert main([*map(str, args), '--json']) == 0
    return json.loads(output.getvalue())


def run_failing_command(capsys, *args):
    """Run a command that must fail, and return its message."""
    assert main([*map(str, args)]) == 1
    return capsys.readouterr().err


def run_program(*args, **options):
    """Run a program to its successful end, and return its standard output."""
    done = subprocess.run(
        [*map(str, args)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def run_python(*args, **options):
    return run_program(sys.executable, *args, **options)


def find_free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return probe.getsockname()[1]


def load_small_config(name, data_root, work_dir, options=None):
    """Return a config for one short, seeded epoch without validation."""
    from mmfacedet.engine import load_config

    defaults = {
        'work_dir': str(work_dir),
        # mmengine keeps one logger and visualizer per name and process.
        'experiment_name': Path(work_dir).name,
        'visualizer.name': str(work_dir),
        'randomness.seed': 0,
        'train_cfg.max_epochs': 1,
        'train_dataloader.batch_size': 8,
        'train_dataloader.num_workers': 0,
        'train_dataloader.dataset.pipeline.0.size': 128,
        'val_cfg': None,
        'val_dataloader': None,
        'val_evaluator': None,
    }
    return load_config(name, defaults | (options or {}), data_root)
