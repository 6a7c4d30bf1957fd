"""Make checkpoints the published weights of a model.

A bundled model's go into the package, also as ONNX. Any other config's go to
``weights/`` in the checkout, outside the wheel.
"""

import argparse
from pathlib import Path

import torch

from mmfacedet.checkpoint.loading import load_detector
from mmfacedet.checkpoint.saving import save_weights
from mmfacedet.config.loading import load_config
from mmfacedet.deploy.export import export
from mmfacedet.media.atomic import atomic_write
from mmfacedet.shipped import (
    BUNDLED_MODELS,
    SHIPPED_MODEL,
    WEIGHTS_DIR,
    find_config,
)

CHECKOUT_WEIGHTS_DIR = Path(__file__).resolve().parents[1] / 'weights'

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'checkpoints', nargs='+', help='the weights of several are averaged'
    )
    parser.add_argument(
        '--model', default=SHIPPED_MODEL, help="a config's name or path"
    )
    parser.add_argument(
        '--first-stage',
        metavar='CHECKPOINT',
        help="weights of facedet_nano that replace a cascade's first stage",
    )
    args = parser.parse_args()
    detectors = [load_detector(args.model, path) for path in args.checkpoints]
    states = [detector.state_dict() for detector in detectors]
    weights = {
        key: torch.stack([state[key] for state in states]).double().mean(0)
        for key in states[0]
    }
    if args.first_stage:
        weights |= load_detector(SHIPPED_MODEL, args.first_stage).state_dict()
    # Kernels in half precision halve the file size.
    weights = {
        key: value.half() if value.dim() > 1 else value.to(states[0][key])
        for key, value in weights.items()
    }
    config_path = find_config(args.model)
    name = config_path.stem
    output_directory = CHECKOUT_WEIGHTS_DIR
    if name in BUNDLED_MODELS and config_path.samefile(find_config(name)):
        output_directory = WEIGHTS_DIR
        detector = detectors[0]
        detector.load_state_dict(weights)
        with atomic_write(WEIGHTS_DIR / f'{name}.onnx') as temporary_path:
            export(detector, temporary_path)
    # The run's own metadata holds the paths of the training machine.
    model_config = load_config(args.model).model
    output_directory.mkdir(exist_ok=True)
    save_weights(output_directory / f'{name}.pth', weights, model_config)
