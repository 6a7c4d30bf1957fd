"""Train models side by side, with the decoded images in the GPU's memory."""

import argparse
from pathlib import Path

import torch

from mmfacedet.engine import load_config
from mmfacedet.engine.resident.train import train_resident
from mmfacedet.errors import InputError

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'configs', nargs='+', help='the first one gives the data and the batch'
    )
    parser.add_argument('--steps', type=int, required=True)
    parser.add_argument('--data-root', metavar='DIR')
    parser.add_argument('--work-dir', type=Path, default='work_dirs/resident')
    parser.add_argument(
        '--distill',
        type=float,
        default=0,
        metavar='WEIGHT',
        help="teach the later models the first one's outputs",
    )
    parser.add_argument(
        '--compile', action='store_true', help='use torch.compile'
    )
    parser.add_argument('--device', type=torch.device, default='cuda')
    parser.add_argument('--seed', type=int, default=0)
    args = parser.parse_args()
    if args.device.type == 'cuda' and not torch.cuda.is_available():
        parser.error('PyTorch finds no CUDA device')
    torch.backends.cudnn.benchmark = True
    try:
        configs = {
            Path(config).stem: load_config(config, data_root=args.data_root)
            for config in args.configs
        }
        paths = train_resident(
            configs,
            args.steps,
            args.work_dir,
            args.device,
            args.compile,
            args.distill,
            args.seed,
        )
    except InputError as error:
        parser.error(str(error))
    print(*paths.values(), sep='\n')
