"""Find and count the faces in images, directories and videos."""

import argparse
import contextlib
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmfacedet.cli.batch_output import (
    BatchProgress,
    add_batch_arguments,
    add_live_arguments,
    describe_settings,
    format_count,
    format_omissions,
)
from mmfacedet.cli.result import (
    CommandResult,
    add_json_flag,
    add_overwrite_flag,
)
from mmfacedet.errors import InputError
from mmfacedet.media.live_source import find_live_source

if TYPE_CHECKING:
    from mmfacedet import FaceDetector

OUTPUT_TYPES = (
    *('drawn', 'crops', 'aligned', 'best'),
    *('json', 'csv', 'coco', 'counts', 'yolo'),
)


def parse_size(text: str) -> str | int:
    return int(text) if text.isdigit() else text.lower()


def parse_region(text: str) -> list[float]:
    try:
        return list(map(float, re.split(r'[\s,;]+', text.strip())))
    except ValueError:
        message = f'expected numbers such as 0,0,640,360, not {text!r}'
        raise argparse.ArgumentTypeError(message) from None


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--model',
        metavar='MODEL',
        help='facedet_small (default), the faster facedet_nano, an .onnx file '
        '(exported, YuNet or SCRFD), a checkpoint or a config',
    )
    parser.add_argument(
        '--checkpoint', metavar='FILE', help="the config's weights"
    )
    parser.add_argument(
        '--device', default='cpu', help='cpu (default), cuda or cuda:N'
    )
    parser.add_argument(
        '--size',
        type=parse_size,
        default='zoom',
        metavar='zoom|original|N',
        help='zoom: coarse-to-fine inference (default); original: '
        'full-resolution zoom; N: a single pass with a longer side of N',
    )


def build_detector(args: argparse.Namespace) -> 'FaceDetector':
    from mmfacedet.inference.detector import FaceDetector

    return FaceDetector(
        args.model,
        args.checkpoint,
        score_threshold=args.score_threshold,
        min_face_size=args.min_face_size,
        max_faces=args.max_faces,
        regions=args.region,
        device=args.device,
        size=args.size,
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'sources',
        nargs='+',
        metavar='SOURCE',
        help='an image, a video, a directory to search at any depth, '
        'camera:N, or the URL of an RTSP or HTTP stream',
    )
    parser.add_argument(
        '-o',
        '--output',
        type=Path,
        metavar='DIR',
        help='the directory to write into (default: only count)',
    )
    parser.add_argument(
        '--save',
        nargs='+',
        action='extend',
        type=str.lower,
        choices=OUTPUT_TYPES,
        metavar='TYPE',
        help=f'what to write: {", ".join(OUTPUT_TYPES)} (default: drawn json)',
    )
    add_overwrite_flag(parser)
    parser.add_argument(
        '--replace-labels',
        action='store_true',
        help='like --overwrite, for YOLO labels only',
    )
    parser.add_argument(
        '--score-threshold',
        type=float,
        metavar='S',
        help='omit detections that score less (default: the '
        "model's own; for the bundled ones 0.4)",
    )
    parser.add_argument(
        '--min-face-size',
        type=float,
        default=0,
        metavar='PIXELS',
        help='omit faces whose longer side is shorter',
    )
    parser.add_argument(
        '--max-faces',
        type=int,
        metavar='N',
        help='keep only the N largest faces of an image or frame',
    )
    parser.add_argument(
        '--region',
        type=parse_region,
        action='append',
        default=[],
        metavar='X,Y,X,Y,...',
        help="keep only faces inside a rectangle's two corners or a polygon's "
        'vertices, in pixels or as fractions up to 1; may be repeated',
    )
    parser.add_argument(
        '--track',
        action='store_true',
        help='give each face in a video an id that lasts across frames',
    )
    parser.add_argument(
        '--every',
        type=float,
        metavar='SECONDS',
        help='detect in one video frame for each such interval',
    )
    add_live_arguments(parser)
    add_batch_arguments(parser)
    add_model_arguments(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> CommandResult:
    for flag in 'save', 'resume':
        if getattr(args, flag) and not args.output:
            raise InputError(
                f'--{flag} needs -o DIR, the directory to write into'
            )
    root = args.output and args.output.expanduser()
    if root and root.is_file():
        raise InputError(f'-o takes a directory, and {root} is a file')

    from mmfacedet.inference.batch.records import FORMAT_VERSION
    from mmfacedet.inference.batch.runner import DetectionJob
    from mmfacedet.inference.sources import escape_path
    from mmfacedet.inference.video import VideoOptions

    output_types = args.save or (['drawn', 'json'] if root else [])
    live = find_live_source(args.sources, args.duration)
    job = DetectionJob(
        live or args.sources,
        root,
        output_types,
        VideoOptions(args.every, args.track or 'best' in output_types),
        overwrite=args.overwrite,
        replace_labels=args.replace_labels,
        with_faces=args.json,
        worker_count=args.workers,
    )
    detector = build_detector(args)
    files, skipped = [], []
    face_count = resumed_count = 0
    class_counts: Counter[str] = Counter()
    with (
        BatchProgress(len(job.sources), args.json) as progress,
        live.stop_on_signals() if live else contextlib.nullcontext(),
    ):
        reports = job.detect_files(
            detector,
            describe_settings(args),
            args.resume,
            progress.report_frame,
        )
        with contextlib.closing(reports):
            for report, is_resumed in reports:
                if 'error' in report:
                    skipped.append(report)
                    progress.report_error(report['error'])
                    continue
                face_count += report['count']
                class_counts.update(report.get('class_counts', {}))
                resumed_count += is_resumed
                if args.json:
                    files.append(report)
                if is_resumed:
                    progress.report_resumed()
                else:
                    name, notes = report['file'], report.get('notes', ())
                    progress.report_file(name, _format_faces(report), notes)
    file_count = format_count(len(job.sources) - len(skipped), 'file')
    text = format_count(face_count, 'face') + _format_classes(class_counts)
    text += f' in {file_count}'
    text += format_omissions(len(skipped), job.ignored, resumed_count)
    if written := [str(p) for p in job.paths.values() if p.exists()]:
        text += f'. Wrote {", ".join(written)}'
    data = dict(
        format=FORMAT_VERSION,
        faces=face_count,
        files=files,
        skipped=skipped,
        ignored=list(map(escape_path, job.ignored)),
        resumed=resumed_count,
    )
    if class_counts:
        data['class_counts'] = dict(class_counts)
    return CommandResult(data, text, status=int(bool(skipped)))


def _format_classes(class_counts: dict[str, int]) -> str:
    parts = [f'{name}: {count:,}' for name, count in class_counts.items()]
    return f' ({", ".join(parts)})' if parts else ''


def _format_faces(report: dict[str, Any]) -> str:
    text = format_count(report['count'], 'face')
    text += _format_classes(report.get('class_counts', {}))
    if 'frames' not in report:
        return text
    text = f'up to {text} in {format_count(report["frames"], "frame")}'
    if 'usual_count' in report:
        text += f', usually {report["usual_count"]:,}'
        if report['max_frame_count'] and not report['count']:
            text += f' ({report["max_frame_count"]:,} in isolated frames)'
    if 'track_count' in report:
        text += f'; {format_count(report["track_count"], "track")}'
    return text
