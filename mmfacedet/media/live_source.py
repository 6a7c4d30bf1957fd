"""Names a camera or a network stream. It does not load FFmpeg."""

import contextlib
import math
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from mmfacedet.errors import InputError

_NETWORK_SCHEMES = 'rtsp', 'rtsps', 'http', 'https'
# FFmpeg's input format for cameras, and its name for one of them.
_CAMERA_INPUTS = dict(
    linux=('v4l2', '/dev/video{}'),
    darwin=('avfoundation', '{}:none'),
    win32=('dshow', 'video={}'),
)
_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def is_live_address(source: object) -> bool:
    """Tell whether ``source`` is a URL or a camera, and not a file's name."""
    pattern = r'[a-z][a-z0-9+.-]+://|camera:|/dev/video\d+$'
    return (
        isinstance(source, str)
        and bool(re.match(pattern, source, re.I))
        and not os.path.isfile(source)  # noqa: PTH113
    )


class LiveSource:
    """An address, and the conditions that end reading from it.

    Args:
        address: ``camera:N``, ``/dev/videoN``, or an RTSP or HTTP URL.
        duration: Seconds of video to read. None reads until :meth:`stop`.

    Attributes:
        url, input_format: FFmpeg's. The format is None for a network stream.
        name: For messages and outputs. It omits a URL's user, path and query,
            any of which may hold a password.
        file_name: ``name``, the start time and ``.mp4``.
    """

    def __init__(self, address: str, duration: float | None = None) -> None:
        if duration is not None and not 0 < duration < math.inf:
            raise InputError(f'duration must be positive, not {duration}')
        self.duration, self.is_stopped = duration, False
        self.input_format: str | None = None
        if '://' in address:
            self.url, self.name = _parse_url(address)
        else:
            device = re.sub('^(camera:|/dev/video)', '', address, flags=re.I)
            self.input_format, template = _CAMERA_INPUTS.get(
                sys.platform, _CAMERA_INPUTS['linux']
            )
            self.url, self.name = template.format(device), f'camera-{device}'
        stem = re.sub(r'[^\w.-]', '-', self.name)
        self.file_name = f'{stem}-{time.strftime("%Y%m%d-%H%M%S")}.mp4'

    def stop(self) -> None:
        """End the video as if it had reached its end. Any thread may call."""
        self.is_stopped = True

    @contextlib.contextmanager
    def stop_on_signals(self) -> Iterator[None]:
        """Make the first Ctrl-C or SIGTERM call :meth:`stop`.

        The outputs are then completed. Only the main thread receives signals,
        so this has no effect in another.
        """
        is_main = threading.current_thread() is threading.main_thread()
        handlers = {s: signal.getsignal(s) for s in _STOP_SIGNALS if is_main}

        def restore_handlers() -> None:
            for signal_number, handler in handlers.items():
                signal.signal(signal_number, handler)

        def handle_signal(*_: object) -> None:
            self.stop()
            restore_handlers()

        for signal_number in handlers:
            signal.signal(signal_number, handle_signal)
        try:
            yield
        finally:
            restore_handlers()


def find_live_source(
    sources: Sequence[object], duration: float | None = None
) -> LiveSource | None:
    """Return the camera or stream, if that is the only source."""
    if len(sources) == 1 and is_live_address(sources[0]):
        return LiveSource(str(sources[0]), duration)
    if duration is not None:
        raise InputError('--duration is for one camera or stream')
    return None


def check_recordings_preserved(targets: Iterable[Path]) -> None:
    """Raise if a target is a file: a live result cannot be made again."""
    for target in filter(Path.is_file, targets):
        raise InputError(
            f'{target} exists, and may be from an earlier recording. Choose '
            'another output, or give --overwrite.'
        )


def _parse_url(address: str) -> tuple[str, str]:
    """Return the URL with a lower-case scheme, and its public name."""
    scheme, _, rest = address.partition('://')
    scheme = scheme.lower()
    if scheme not in _NETWORK_SCHEMES:
        raise InputError(
            f'{scheme}:// is not supported. A stream is one of '
            f'{", ".join(_NETWORK_SCHEMES)}.'
        )
    try:
        parts = urlsplit(address)
        # An unescaped delimiter in a password shows as an invalid port.
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host:
        raise InputError(
            f'the {scheme} URL has no valid host and port. Percent-encode any '
            '/, ? or # in its password.'
        )
    return f'{scheme}://{rest}', f'{scheme}-{host}'
