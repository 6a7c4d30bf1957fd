"""Opens a local video file with all of its streams."""

import os
import re
import struct
from pathlib import Path

import av
from av.container import InputContainer

from mmfacedet.errors import InputError

# Playlists and scripts are absent: they would open other files and addresses.
_DEMUXERS = (
    'mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,h264,hevc,m4v,mpegvideo,'
    'ivf,yuv4mpegpipe'
)
# PyAV exposes only the streams that probing finds, so probe the whole file.
# `nobuffer` keeps it out of memory; these demuxers rewind afterwards.
_FULL_PROBE = dict(
    probesize=str(2**62), analyzeduration=str(2**62), fflags='nobuffer'
)
# The formats in which a stream may begin anywhere, with their options.
HEADERLESS_FORMATS = dict(
    mpeg=_FULL_PROBE, mpegts=dict(_FULL_PROBE, scan_all_pmts='1')
)
# PyAV 19 needs Python 3.11.
_IS_PYAV_19 = int(av.__version__.split('.')[0]) >= 19
# Before it, a tag that is not UTF-8 is an error.
_TAG_OPTIONS: dict = {} if _IS_PYAV_19 else dict(metadata_errors='replace')


def open_container(path: Path) -> InputContainer:
    """Open a local video file, even if its name looks like a URL."""
    if not path.is_file():
        problem = 'not a regular file' if path.exists() else 'no such file'
        raise InputError(f'{path}: {problem}')
    container = _open_file(path)
    if options := HEADERLESS_FORMATS.get(container.format.name):
        container.close()
        container = _open_file(path, **options)
    return container


def _open_file(path: Path, **options: str) -> InputContainer:
    options.update(protocol_whitelist='file', format_whitelist=_DEMUXERS)
    try:
        return av.open(
            f'file:{path}', container_options=options, **_TAG_OPTIONS
        )
    except av.FFmpegError as error:
        raise InputError(f'{path}: not a readable video') from error


def has_second_flv_header(path: Path, tag_position: int) -> bool:
    """Tell whether another FLV file follows the tag at this byte offset."""
    with path.open('rb') as file:
        file.seek(tag_position)
        # A tag has 11 bytes of header, its data, and 4 bytes of total size.
        while header := file.read(11):
            if header.startswith(b'FLV'):
                return True
            file.seek(int.from_bytes(header[1:4], 'big') + 4, os.SEEK_CUR)
    return False


def has_second_mp4_header(path: Path) -> bool:
    """Tell whether an MP4 or MOV file has two top-level ``moov`` boxes."""
    position = header_count = 0
    file_size = path.stat().st_size
    with path.open('rb') as file:
        while position < file_size:
            file.seek(position)
            size, name, long_size = struct.unpack(
                '>I4sQ', file.read(16).ljust(16, b'\0')
            )
            header_count += name == b'moov'
            size = long_size if size == 1 else size
            if size < 8:
                break
            position += size
    return header_count > 1


def read_cropping(stream: av.VideoStream) -> tuple[int, ...]:
    """Return the left, right, top and bottom pixels that a player crops.

    They come from MP4's ``clap`` box or Matroska's ``PixelCrop`` elements,
    which the decoder does not apply.
    """
    if _IS_PYAV_19:
        side_data = stream.codec_context.coded_side_data
        top, bottom, left, right = struct.unpack(
            '<4I', side_data.get('frame_cropping', bytes(16))
        )
        return left, right, top, bottom
    # Earlier releases expose stream side data only in FFmpeg's log.
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        sections = stream.container.dumps_format().split('  Stream #0:')
    finally:
        av.logging.set_level(level)
    for section in sections[1:]:
        pattern = rf'{stream.index}\D.*Frame cropping: (\d+)/(\d+)/(\d+)/(\d+)'
        if match := re.match(pattern, section, re.DOTALL | re.IGNORECASE):
            return tuple(map(int, match.groups()))
    return 0, 0, 0, 0
