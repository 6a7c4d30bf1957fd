"""Draw heat maps of a model's layers over photos."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mmfacedet.cli.figure_options import add_output_argument, find_photo_paths
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.errors import InputError
from mmfacedet.shipped import SHIPPED_MODEL

if TYPE_CHECKING:
    from mmfacedet.engine.heat_maps import Layer
    from mmfacedet.inference.backends.pytorch import TorchBackend

# The memory of the backward pass grows with the square of the size.
_MIN_SIZE, _MAX_SIZE = 32, 2048


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'photos', nargs='*', metavar='PHOTO', help='an image or a directory'
    )
    add_output_argument(parser)
    parser.add_argument(
        '--model',
        metavar='FILE',
        help='a checkpoint or a config (default: facedet_nano)',
    )
    parser.add_argument(
        '--checkpoint', metavar='FILE', help="the config's weights"
    )
    parser.add_argument(
        '--layers',
        nargs='+',
        action='extend',
        metavar='NAME',
        help="names from --list-layers (default: the neck's outputs)",
    )
    parser.add_argument(
        '--list-layers',
        action='store_true',
        help="print the model's feature maps, and draw nothing",
    )
    parser.add_argument(
        '--method',
        type=str.lower,
        choices=['activation', 'gradcam', 'layercam'],
        default='activation',
        help='activation (default): the mean absolute value over the '
        'channels; gradcam, layercam: what raises the face scores',
    )
    parser.add_argument(
        '--size',
        type=int,
        default=640,
        metavar='N',
        help="the photo's longer side at the input (default: %(default)s)",
    )
    parser.add_argument(
        '--score-threshold',
        type=float,
        metavar='S',
        help='gradcam and layercam explain the scores from this value '
        "(default: the model's own)",
    )
    parser.add_argument(
        '--device', default='cpu', help='cpu (default), cuda or cuda:N'
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    if not args.list_layers:
        return _draw_heat_maps(args)

    from mmfacedet.engine.heat_maps import list_layers

    return _describe_layers(list_layers(_load_model(args).network))


def _load_model(args: argparse.Namespace) -> 'TorchBackend':
    from mmfacedet.inference.backends.pytorch import TorchBackend
    from mmfacedet.inference.detector import FaceDetector

    detector = FaceDetector(
        args.model or (None if args.checkpoint else SHIPPED_MODEL),
        args.checkpoint,
        score_threshold=args.score_threshold,
        device=args.device,
        use_torch=True,
    )
    assert isinstance(detector.backend, TorchBackend)
    # Autograd then keeps only what follows the selected layers.
    detector.backend.network.requires_grad_(False)
    return detector.backend


def _describe_layers(layers: Sequence['Layer']) -> CommandResult:
    width = max(len(layer.name) for layer in layers)
    lines = [f'{"name":{width}}  stride  channels  type']
    lines += [
        f'{x.name:{width}}  {x.stride:6}  {x.channels:8}  {x.module_type}'
        for x in layers
    ]
    entries = [
        {
            'name': layer.name,
            'stride': layer.stride,
            'channels': layer.channels,
            'type': layer.module_type,
        }
        for layer in layers
    ]
    return CommandResult({'layers': entries}, '\n'.join(lines))


def _draw_heat_maps(args: argparse.Namespace) -> CommandResult:
    if not args.photos or not args.output:
        raise InputError('Give PHOTO and -o FILE, or --list-layers.')
    if not _MIN_SIZE <= args.size <= _MAX_SIZE:
        raise InputError(
            f'--size is {_MIN_SIZE} to {_MAX_SIZE}, not {args.size}.'
        )

    from mmfacedet.inference.sources import escape_path
    from mmfacedet.media.images import read_image
    from mmfacedet.report import photo_grid
    from mmfacedet.report.figure_files import save_figure, validate_figure_path

    paths = find_photo_paths(args.photos)
    output_path = validate_figure_path(args.output, paths)

    from mmfacedet.engine import heat_maps

    backend = _load_model(args)
    layers = heat_maps.select_layers(
        heat_maps.list_layers(backend.network), args.layers or ['neck']
    )
    photo_grid.validate_grid_size(len(paths), len(layers), 'feature maps')
    threshold = args.score_threshold or backend.score_threshold
    thumbnails, maps = [], []
    for image in map(read_image, paths):
        thumbnails.append(photo_grid.create_thumbnail(image))
        maps.append(
            heat_maps.compute_heat_maps(
                backend.network,
                image,
                layers,
                args.method,
                args.size,
                threshold,
            )
        )
    titles = [f'{layer.name} (stride {layer.stride})' for layer in layers]
    figure = photo_grid.plot_heat_maps(thumbnails, titles, maps)
    save_figure(figure, output_path)
    data = {
        'figure': escape_path(output_path),
        'photos': list(map(escape_path, paths)),
        'method': args.method,
        'size': args.size,
        **_describe_layers(layers).data,
        'ranges': [
            [[float(each.min()), float(each.max())] for each in row]
            for row in maps
        ],
    }
    return CommandResult(data, f'Wrote {output_path}')
