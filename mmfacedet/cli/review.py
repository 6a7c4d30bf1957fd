"""Check and correct what blur redacts, on a local web page."""

import argparse
import threading
from pathlib import Path

from mmfacedet.cli.blur import add_redaction_arguments, build_blurrer
from mmfacedet.cli.result import CommandResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_redaction_arguments(parser)
    parser.add_argument(
        '--faces',
        metavar='FILE',
        help='the faces.json to continue from, and to save each change to '
        '(default: OUT.faces.json)',
    )
    parser.add_argument(
        '--port', type=int, default=0, help='default: any free one'
    )
    parser.add_argument(
        '--no-browser', action='store_true', help='only print the address'
    )


def run(args: argparse.Namespace) -> CommandResult:
    import webbrowser

    from mmfacedet.inference.anonymise.review.server import ReviewServer
    from mmfacedet.inference.anonymise.review.session import ReviewSession
    from mmfacedet.inference.anonymise.targets import plan_targets
    from mmfacedet.inference.sources import escape_path

    plan = plan_targets(args.sources, args.output, args.overwrite)
    faces_path = _get_faces_path(args)
    with ReviewSession(plan, build_blurrer(args), faces_path) as session:
        server = ReviewServer(session, args.port)
        print(f'Review at {server.url}\nPress Ctrl+C to finish.', flush=True)
        if not args.no_browser:
            # It blocks until some browsers exit.
            threading.Thread(
                target=webbrowser.open, args=(server.launch_url,), daemon=True
            ).start()
        server.serve_requests()
    export, name = session.export, escape_path(faces_path)
    is_current = session.exported_revision == session.editor.revision
    errors = (export or session.detection).errors
    text = f'Saved the faces in {name}. '
    if export and is_current:
        text += f'Wrote {export.success_count:,} of {len(plan.pairs):,}.'
    else:
        text += (
            'They have not been exported: run this command again, or '
            f'`mmfacedet blur` with --faces {name}.'
        )
    data = dict(faces_file=name, exported=is_current, errors=errors)
    text = '\n'.join([*(f'Skipped {error}' for error in errors), text])
    return CommandResult(data, text, status=int(bool(errors)))


def _get_faces_path(args: argparse.Namespace) -> Path:
    if args.faces:
        return Path(args.faces).expanduser()
    # Beside the output, so that it is not published with a directory.
    output = Path(args.output).expanduser()
    if output.name in ('', '..'):
        output = output.resolve()
    return Path(f'{output}.faces.json')
