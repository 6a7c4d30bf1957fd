"""Measure mmfacedet beside its peers, in one run."""

import sys
from pathlib import Path

from mmfacedet.cli import main

BENCHMARKS = (
    'train',
    'race',
    'test',
    'assigner',
    'adaptive_filter',
    'peers',
    'held_out',
    'robustness',
    'counts',
    'inference',
    'blur',
    'tracking',
)

if __name__ == '__main__':
    # The benchmarks are in the checkout only, not in the installed package.
    sys.path.insert(0, str(Path(__file__).parents[1]))
    sys.exit(main(package='benchmarks', commands=BENCHMARKS))
