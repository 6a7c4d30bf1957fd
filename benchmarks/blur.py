"""Score and time `mmfacedet blur` beside deface, on photos and video."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.blur_inputs import write_inputs
from benchmarks.redaction_score import GroundTruth, score_redaction
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.errors import InputError
from mmfacedet.media.video.writer import H264

# The measurements by input set and tool.
Results = dict[str, dict[str, dict[str, Any]]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--data-root',
        required=True,
        type=Path,
        metavar='DIR',
        help='WIDER FACE; the photos and clips come from its val images',
    )
    parser.add_argument(
        '--held-out',
        action='store_true',
        help='use the held-out training images instead, to choose settings',
    )
    parser.add_argument(
        '--deface',
        default='deface',
        metavar='FILE',
        help="deface's executable; install onnx and onnxruntime beside it",
    )
    parser.add_argument(
        '--deface-scales',
        nargs='*',
        default=[],
        metavar='WxH',
        help='reduced sizes at which deface runs too, such as 1280x720',
    )
    parser.add_argument('--model', help='an exported model to use instead')
    parser.add_argument(
        '--variant',
        action='append',
        default=[],
        metavar='OPTIONS',
        help="options with which blur runs too, as in --variant='--shape box'",
    )
    for name, default, text in (
        ('photos', 100, 'photos at their own size'),
        ('portraits', 5, 'photos of one face, enlarged to 12 megapixels'),
        ('clips', 4, '1080p pans over photos'),
        ('frames', 30, 'frames of a clip'),
    ):
        parser.add_argument(
            f'--{name}',
            type=int,
            default=default,
            metavar='N',
            help=f'{text} (default: {default}; 0 skips them)',
        )
    parser.add_argument(
        '--empty-photos',
        nargs='+',
        default=[],
        type=Path,
        metavar='FILE',
        help='photos without people',
    )
    parser.add_argument(
        '--empty-videos',
        nargs='+',
        default=[],
        type=Path,
        metavar='FILE',
        help='videos without people; the first --frames of each are used',
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    if not shutil.which(args.deface):
        raise InputError(f'{args.deface}: no such program. Pass --deface.')
    if min(args.photos, args.portraits, args.clips, args.frames) < 0:
        raise InputError('The numbers of inputs must not be negative')
    results: Results = {}
    with tempfile.TemporaryDirectory() as directory:
        for name, ground_truth in write_inputs(args, Path(directory)):
            results[name] = _measure_tools(args, ground_truth, name == 'pans')
    return _build_report(results)


def _measure_tools(
    args: argparse.Namespace, ground_truth: GroundTruth, is_timed: bool
) -> dict[str, dict[str, Any]]:
    rows = {}
    directory = str(next(iter(ground_truth)).parent)
    for tool, (command, fill, copy) in _build_commands(
        args, directory
    ).items():
        command = [*command, *map(str, ground_truth)]
        # Only black areas can be distinguished from the image reliably.
        times = _time_command(command + fill)
        rows[tool] = score_redaction(ground_truth, copy)
        if is_timed:
            # deface keeps the time of its fastest method.
            is_ours = not tool.startswith('deface')
            rows[tool].update(_time_command(command) if is_ours else times)
    return rows


def _build_commands(
    args: argparse.Namespace, directory: str
) -> dict[str, tuple[list[str], list[str], str]]:
    """Return each tool's command, fill arguments and output name pattern."""
    command = [
        sys.executable,
        '-m',
        'mmfacedet',
        'blur',
        '-o',
        f'{directory}/ours',
    ]
    command += ['--model', args.model] if args.model else []
    # deface gets our encoder settings, which are faster than its own.
    codec, settings = H264
    flags = [word for k, v in settings.items() for word in (f'-{k}', v)]
    encoder = dict(
        codec=codec, quality=None, macro_block_size=2, output_params=flags
    )
    deface = [args.deface, '--backend', 'onnxrt']
    deface += ['--ffmpeg-config', json.dumps(encoder)]
    solid = ['--replacewith', 'solid'], '{stem}_anonymized{suffix}'
    fill = ['--method', 'fill'], 'ours/{stem}{suffix}'
    return {
        'mmfacedet': (command, *fill),
        **{
            options: ([*command, *shlex.split(options)], *fill)
            for options in args.variant
        },
        'deface': (deface, *solid),
        **{
            f'deface {scale}': ([*deface, '--scale', scale], *solid)
            for scale in args.deface_scales
        },
    }


def _time_command(command: list[str]) -> dict[str, float]:
    """Run a whole process, and return its wall and processor seconds."""
    before, start = os.times(), time.perf_counter()
    done = subprocess.run(command, capture_output=True, errors='replace')
    seconds, after = time.perf_counter() - start, os.times()
    if done.returncode:
        raise InputError(f'{command[0]} failed:\n{done.stderr[-2000:]}')
    return dict(
        seconds=seconds, cpu_seconds=sum(after[2:4]) - sum(before[2:4])
    )


def _build_report(results: Results) -> CommandResult:
    data: dict[str, Any] = dict(runs=results)
    lines = [
        f'{"":40}{"faces":>7}{"visible":>9}{"area away":>11}{"strays":>8}'
    ]
    lines += [
        f'{f"{name}, {tool}":40}{row["faces"]:7}{row["visible_faces"]:9}'
        f'{row["area_away"]:11.2%}{row["strays"]:8.2f}'
        for name, rows in results.items()
        for tool, row in rows.items()
    ]
    if rows := results.get('pans', {}):
        actual, reference = rows['mmfacedet'], rows['deface']
        data['ratio'] = reference['seconds'] / actual['seconds']
        data['cpu_ratio'] = reference['cpu_seconds'] / actual['cpu_seconds']
        lines += [
            f'{tool}: {row["frames"] / row["seconds"]:.1f} frames/s at 1080p, '
            f'{row["cpu_seconds"] / row["frames"] * 1000:.0f} ms of CPU each'
            for tool, row in rows.items()
        ]
        lines.append(
            f'{data["ratio"]:.2f} times the speed of deface; '
            f'{data["cpu_ratio"]:.2f} by CPU time'
        )
    return CommandResult(data, '\n'.join(lines))
