"""Redact the faces in images, directories and videos, and drop metadata."""

import argparse
import contextlib
import re
from typing import TYPE_CHECKING, Any

from mmfacedet.cli.batch_output import (
    BatchProgress,
    add_batch_arguments,
    add_live_arguments,
    describe_settings,
    format_count,
    format_omissions,
)
from mmfacedet.cli.detect import add_model_arguments
from mmfacedet.cli.result import (
    CommandResult,
    add_json_flag,
    add_overwrite_flag,
)
from mmfacedet.inference import blur_defaults as defaults
from mmfacedet.media.live_source import find_live_source

if TYPE_CHECKING:
    from mmfacedet.inference.anonymise.blurrer import FaceBlurrer
    from mmfacedet.inference.anonymise.file_redactor import Blurred


def parse_coordinates(text: str) -> list[float]:
    """Parse ``X,Y``, ``X,Y@SECONDS`` or ``X1,Y1,X2,Y2``."""
    number = r'\s*(\d+\.?\d*|\.\d+)\s*'
    pattern = f'{number},{number}(?:@{number}|,{number},{number})?'
    if not (match := re.fullmatch(pattern, text)):
        raise argparse.ArgumentTypeError(
            f'{text!r} is not X,Y or X,Y@SECONDS or X1,Y1,X2,Y2 with numbers '
            'from 0'
        )
    return [float(group) for group in match.groups() if group]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_redaction_arguments(parser)
    add_live_arguments(parser)
    add_batch_arguments(parser)
    group = parser.add_argument_group(
        'corrections',
        'Coordinates are pixels, or fractions of the size if none exceeds 1. '
        'All but --faces can be repeated.',
    )
    for flag, metavar, description in (
        (
            '--keep',
            'X,Y[@SECONDS]',
            'leave the face at this point visible, along its whole track',
        ),
        (
            '--keep-region',
            'X1,Y1,X2,Y2',
            'leave the faces wholly inside this rectangle visible',
        ),
        (
            '--hide-region',
            'X1,Y1,X2,Y2',
            'redact this rectangle in every frame',
        ),
    ):
        group.add_argument(
            flag,
            type=parse_coordinates,
            action='append',
            default=[],
            metavar=metavar,
            help=description,
        )
    group.add_argument(
        '--faces',
        metavar='FILE',
        help='redact what this faces.json lists, without detecting',
    )


def add_redaction_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that ``blur`` and ``review`` share."""
    parser.add_argument(
        'sources',
        nargs='+',
        metavar='SOURCE',
        help='an image, a video, or a directory to search at any depth; for '
        'blur also camera:N, or the URL of an RTSP or HTTP stream',
    )
    parser.add_argument(
        '-o',
        '--output',
        required=True,
        metavar='OUT',
        help="a directory, or for one source a file in its suffix's format",
    )
    add_overwrite_flag(parser)
    parser.add_argument(
        '--method',
        type=str.lower,
        choices=('blur', 'pixelate', 'fill', 'image'),
        default='blur',
        help='default: %(default)s',
    )
    parser.add_argument(
        '--image',
        metavar='FILE',
        help='the image that --method image pastes over each face',
    )
    parser.add_argument(
        '--shape',
        type=str.lower,
        choices=('ellipse', 'box'),
        default='ellipse',
        help='default: %(default)s, with a soft edge',
    )
    parser.add_argument(
        '--score-threshold',
        type=float,
        metavar='S',
        help='the minimum score to redact (default: depends on the model and '
        "on the face's size)",
    )
    parser.add_argument(
        '--margin',
        type=float,
        default=defaults.MARGIN,
        metavar='FRACTION',
        help="of a face's size, added on each side (default: %(default)s)",
    )
    parser.add_argument(
        '--carry',
        type=float,
        default=defaults.CARRY,
        metavar='SECONDS',
        help='how long a face stays redacted before and after a detection '
        '(default: %(default)s)',
    )
    parser.add_argument(
        '--no-audio', action='store_true', help='leave out the audio'
    )
    add_model_arguments(parser)
    parser.set_defaults(size=defaults.SIZE)
    parser.epilog = f'Here the default of --size is {defaults.SIZE}.'
    add_json_flag(parser)


def build_blurrer(
    args: argparse.Namespace, **corrections: Any
) -> 'FaceBlurrer':
    from mmfacedet.inference.anonymise.blurrer import FaceBlurrer

    return FaceBlurrer(
        args.model,
        args.checkpoint,
        score_threshold=args.score_threshold,
        method=args.method,
        image=args.image,
        shape=args.shape,
        margin=args.margin,
        carry=args.carry,
        audio=not args.no_audio,
        device=args.device,
        size=args.size,
        **corrections,
    )


def run(args: argparse.Namespace) -> CommandResult:
    from mmfacedet.inference.anonymise.job import blur_files
    from mmfacedet.inference.anonymise.targets import (
        plan_live_target,
        plan_targets,
    )
    from mmfacedet.inference.sources import escape_path

    if live := find_live_source(args.sources, args.duration):
        plan = plan_live_target(live, args.output, args.overwrite)
    else:
        plan = plan_targets(args.sources, args.output, args.overwrite)
    blurrer = build_blurrer(
        args,
        faces=args.faces,
        keep=args.keep,
        keep_regions=args.keep_region,
        hide_regions=args.hide_region,
    )
    files: list[dict[str, Any]] = []
    skipped, resumed_count = [], 0
    progress = BatchProgress(len(plan.pairs), args.json)
    results = blur_files(
        blurrer,
        plan,
        describe_settings(args),
        args.resume,
        args.workers,
        progress.report_frame,
    )
    with progress, contextlib.closing(results):
        for result, is_resumed in results:
            name, output = map(escape_path, (result.source, result.output))
            if result.error:
                progress.report_error(result.error)
                skipped.append(dict(file=name, error=result.error))
                continue
            resumed_count += is_resumed
            if is_resumed:
                progress.report_resumed()
            else:
                line = f'{_format_faces(result)} -> {output}'
                progress.report_file(name, line, result.notes)
            files.append(
                dict(
                    file=name,
                    output=output,
                    frames=result.frames,
                    count=result.faces,
                    **(dict(notes=result.notes) if result.notes else {}),
                )
            )
    text = f'Wrote {len(files):,} of {len(plan.pairs):,}'
    if faceless_count := sum(not file['count'] for file in files):
        text += f'; redacted no face in {faceless_count:,}'
    text += format_omissions(len(skipped), plan.ignored, resumed_count)
    data = dict(
        faces=sum(file['count'] for file in files),
        files=files,
        skipped=skipped,
        ignored=list(map(escape_path, plan.ignored)),
        resumed=resumed_count,
    )
    return CommandResult(data, text, status=int(bool(skipped)))


def _format_faces(result: 'Blurred') -> str:
    faces = format_count(result.faces, 'face')
    if result.frames > 1 and result.faces:
        return f'up to {faces} in {result.frames:,} frames'
    return faces
