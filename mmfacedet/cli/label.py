"""Label the faces in a directory of photos with teacher models."""

import argparse
import sys
from pathlib import Path

from mmfacedet.cli import detect
from mmfacedet.cli.result import CommandResult, add_json_flag
from mmfacedet.shipped import DEFAULT_MODEL


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'image_root',
        type=Path,
        metavar='DIR',
        help='the directory of photos, searched at any depth',
    )
    parser.add_argument(
        '-o',
        '--output',
        type=Path,
        required=True,
        metavar='OUT',
        help='the directory for labels.jsonl; a repeated command resumes',
    )
    parser.add_argument(
        '--model',
        nargs='+',
        action='extend',
        metavar='TEACHER',
        help="an .onnx file (exported, YuNet or SCRFD) or a bundled model's "
        f'name; several are merged (default: {DEFAULT_MODEL})',
    )
    parser.add_argument(
        '--score-threshold',
        type=float,
        metavar='S',
        help='the merged score from which a box is a face (default: the mean '
        "of the teachers' own thresholds)",
    )
    parser.add_argument(
        '--ignore-threshold',
        type=float,
        metavar='S',
        help='the merged score from which a box is ignored in training, and '
        'not background (default: half of the score threshold)',
    )
    parser.add_argument(
        '--size',
        type=detect.parse_size,
        default='zoom',
        metavar='zoom|original|N',
        help='as for `detect` (default: %(default)s)',
    )
    parser.add_argument(
        '--device', default='cpu', help='cpu (default), cuda or cuda:N'
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    from tqdm import tqdm

    from mmfacedet.inference.labelling.labeller import DirectoryLabeller

    labeller = DirectoryLabeller(
        args.image_root.expanduser(),
        args.output.expanduser(),
        args.model or [DEFAULT_MODEL],
        score_threshold=args.score_threshold,
        ignore_threshold=args.ignore_threshold,
        size=args.size,
        device=args.device,
    )
    writer = labeller.writer
    resumed_count = len(writer.names)
    skipped = []
    with tqdm(
        labeller.label_images(),
        total=resumed_count + len(labeller.pending_paths),
        initial=resumed_count,
        unit='image',
        # A run takes hours, so a log file gets the progress too.
        mininterval=0.1 if sys.stderr.isatty() else 60,
        maxinterval=60,
    ) as progress:
        for path, error in progress:
            if error:
                progress.write(f'Skipped {error}', sys.stderr)
                skipped.append(dict(file=str(path), error=error))
    data = dict(
        images=len(writer.names),
        faces=writer.face_count,
        ignored=writer.ignored_count,
        resumed=resumed_count,
        skipped=skipped,
        output=str(writer.path),
    )
    text = (
        '{output}: images {images:,}, faces {faces:,}, ignored boxes '
        '{ignored:,}'.format(**data)
    )
    if resumed_count:
        text += f'; already labelled {resumed_count:,}'
    if skipped:
        text += f'; skipped {len(skipped):,}'
    return CommandResult(data, text, status=int(bool(skipped)))
