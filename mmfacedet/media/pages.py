"""Reads every page or frame of an image file, and writes only their pixels."""

import contextlib
import io
import itertools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageCms, ImageOps, ImageSequence

from mmfacedet.errors import InputError
from mmfacedet.media.images import (
    MAX_PIXELS,
    convert_decoder_errors,
    convert_to_oriented_bgr,
    decode_image,
    open_image,
    retry_truncated_jpeg,
)
from mmfacedet.media.jpeg import (
    JpegEncoding,
    read_jpeg_encoding,
    restore_samples,
)
from mmfacedet.media.palette import quantise_edits

# Over all pages, since Pillow's writers need them in memory at once.
MAX_TOTAL_PIXELS = 2 * MAX_PIXELS
_SAVE_OPTIONS: dict[str, dict[str, Any]] = dict(
    JPEG=dict(quality=95),
    MPO=dict(quality=95),
    PNG=dict(compress_level=3),
    WEBP=dict(quality=95),
    TIFF=dict(compression='tiff_adobe_deflate'),
    HEIF=dict(quality=90),
    AVIF=dict(quality=95),
    GIF={},
    BMP={},
    PPM={},
    JPEG2000={},
)
_SUFFIXES = '.jpg .png .webp .tif .heic .avif .gif .bmp .ppm .jp2'
_ANIMATED = 'GIF', 'PNG', 'WEBP', 'AVIF'
_PAGED = 'TIFF', 'HEIF', 'MPO'
_WITHOUT_ALPHA = 'JPEG', 'MPO', 'BMP', 'PPM'
_LOSSLESS = 'PNG', 'TIFF', 'GIF', 'BMP', 'PPM'
_GREY = '1', 'L', 'LA', 'I', 'F'
_TIFF_SUBFILE_TYPE = 254  # Its lowest bit marks a thumbnail.
# Milliseconds. Viewers play no frame faster, whatever the file states.
_MIN_DURATION = 10
_TRUNCATION_NOTE = 'truncated; any missing part of the image is grey'


class Pages(NamedTuple):
    """An image file's content.

    Attributes:
        pixels: Oriented (h, w, 3) BGR or (h, w, 4) BGRA pages, uint8 and sRGB.
        grey: Whether all of them were stored without colour.
        durations: Milliseconds a frame, for an animation only.
        plays: How often an animation runs; 0 is for ever.
        dpi: The print resolution, if the file has one.
        format_name: Pillow's name for the format of a multi-page file.
        notes: Messages about the parts of the file that cannot be read.
        jpeg: The encoding of a JPEG source with one page.
        is_lossless: False if the source's format or codec is lossy.
    """

    pixels: list[np.ndarray]
    grey: bool = False
    durations: list[float] | None = None
    plays: int = 0
    dpi: tuple[float, float] | None = None
    format_name: str = ''
    notes: tuple[str, ...] = ()
    jpeg: JpegEncoding | None = None
    is_lossless: bool = False

    def get_start_times(self) -> list[float]:
        """Return each page's time in seconds: 0 unless it is an animation."""
        if not self.durations:
            return [0.0] * len(self.pixels)
        durations = (max(d, _MIN_DURATION) for d in self.durations[:-1])
        return [t / 1000 for t in itertools.accumulate(durations, initial=0.0)]


def read_pages(path: Path) -> Pages:
    """Decode all pages but previews and depth maps, as far as possible."""
    pages, is_truncated = retry_truncated_jpeg(_read_file, path)
    return pages._replace(notes=(_TRUNCATION_NOTE,)) if is_truncated else pages


def read_for_detection(path: Path) -> Pages:
    """Like :func:`read_pages`, but read one page as ``read_image`` does."""
    with open_image(path) as image, convert_decoder_errors(path):
        has_pages = getattr(image, 'is_animated', False)
        if has_pages and not _is_camera_jpeg(image, path):
            return read_pages(path)
    pixels, is_truncated = decode_image(path)
    return Pages([pixels], notes=(_TRUNCATION_NOTE,) * is_truncated)


def _read_file(path: str | Path, trailer: bytes) -> Pages:
    with open_image(path, trailer) as image, convert_decoder_errors(path):
        pages = _read_opened(image, Path(path))
        if len(pages.pixels) == 1:
            is_reproducible = not trailer and not _read_foreign_profile(image)
            jpeg = read_jpeg_encoding(image, Path(path), is_reproducible)
            pages = pages._replace(jpeg=jpeg)
        return pages._replace(is_lossless=_is_lossless(image, Path(path)))


def _is_lossless(image: Image.Image, path: Path) -> bool:
    if image.format != 'WEBP':
        return image.format in _LOSSLESS
    with path.open('rb') as file:
        # A colour profile or an alpha plane may precede the codec chunk.
        file.seek(12)
        while len(header := file.read(8)) == 8:
            name, size = struct.unpack('<4sI', header)
            if name in (b'VP8 ', b'VP8L'):
                return name == b'VP8L'
            # An animation frame holds its chunks after 16 bytes of its own.
            file.seek(16 if name == b'ANMF' else size + size % 2, io.SEEK_CUR)
    return False


def _read_opened(image: Image.Image, path: Path) -> Pages:
    pixels, durations, grey, total = [], [], True, 0
    animated = image.format in _ANIMATED
    # GIF counts the repeats, and has no count for a single run.
    plays = image.info.get('loop', 1)
    if image.format == 'GIF' and image.info.get('loop'):
        plays += 1
    dpi = tuple(map(float, image.info.get('dpi', (0, 0))))
    notes: tuple[str, ...] = ()
    try:
        for page in _iterate_pages(image, path):
            size = page.width * page.height
            total += size
            if size > MAX_PIXELS or total > MAX_TOTAL_PIXELS:
                raise InputError(
                    f'{path}: more than {MAX_PIXELS // 10**6} megapixels a '
                    f'page, or {MAX_TOTAL_PIXELS // 10**6} in all'
                )
            grey &= page.mode.split(';')[0] in _GREY
            pixels.append(_decode_page(page))
            durations.append(page.info.get('duration', 0))
    except Exception as error:  # Pillow's decoders raise all types.
        if not pixels or isinstance(error, (InputError, MemoryError)):
            raise
        notes = (f'only the first {len(pixels):,} frames can be decoded',)
    return Pages(
        pixels,
        grey,
        durations if animated and len(pixels) > 1 else None,
        plays,
        (dpi[0], dpi[1]) if all(1 < d < 65_536 for d in dpi) else None,
        image.format or '',
        notes,
    )


def _is_camera_jpeg(image: Image.Image, path: Path) -> bool:
    """Return whether the further pages are previews and gain maps."""
    return image.format == 'MPO' and path.suffix.lower() != '.mpo'


def _iterate_pages(image: Image.Image, path: Path) -> Iterator[Image.Image]:
    if _is_camera_jpeg(image, path):
        yield image
        return
    for index, page in enumerate(ImageSequence.Iterator(image)):
        if index == 0:
            is_preview = page.info.get('default_image', False)
        else:
            tags = getattr(page, 'tag_v2', {})
            is_preview = tags.get(_TIFF_SUBFILE_TYPE, 0) & 1
        if not is_preview:
            yield page


def _decode_page(page: Image.Image) -> np.ndarray:
    page = ImageOps.exif_transpose(page)
    alpha = None
    if page.has_transparency_data and not page.mode.startswith('I'):
        page = page.convert('RGBA')
        alpha = np.asarray(page.getchannel('A'))
    pixels = convert_to_oriented_bgr(_convert_to_srgb(page))
    if alpha is None or alpha.min() == 255:
        return pixels
    pixels = np.dstack((pixels, alpha))
    # Erasing in an editor leaves the colours there, for anyone to recover.
    pixels[alpha == 0] = 0
    return pixels


def _read_foreign_profile(
    page: Image.Image,
) -> ImageCms.ImageCmsProfile | None:
    """Return the page's colour profile, unless it is sRGB or broken."""
    stored = page.info.get('icc_profile')
    if not stored or page.mode not in ('RGB', 'RGBA', 'CMYK', 'P'):
        return None
    # Viewers too show the plain values where a profile is broken.
    with contextlib.suppress(ImageCms.PyCMSError, OSError):
        profile = ImageCms.ImageCmsProfile(io.BytesIO(stored))
        if 'sRGB' not in (profile.profile.profile_description or ''):
            return profile
    return None


def _convert_to_srgb(page: Image.Image) -> Image.Image:
    """Apply the colour profile, which is dropped: it can name a device."""
    if profile := _read_foreign_profile(page):
        with contextlib.suppress(ImageCms.PyCMSError, OSError):
            colours = page if page.mode == 'CMYK' else page.convert('RGB')
            srgb = ImageCms.createProfile('sRGB')
            converted = ImageCms.profileToProfile(
                colours, profile, srgb, outputMode='RGB'
            )
            return converted or page
    return page


def composite_on_grey(pixels: np.ndarray, level: int) -> np.ndarray:
    """Composite (h, w, 4) uint8 on a grey level, and return (h, w, 3)."""
    page = Image.fromarray(pixels)
    background = Image.new('RGB', page.size, (level,) * 3)
    background.paste(page, mask=page)
    return np.array(background)


def select_format(pages: Pages, target: Path) -> str:
    """Return Pillow's format for the target, if it can hold all pages."""
    name = Image.registered_extensions().get(target.suffix.lower(), '')
    if name not in _SAVE_OPTIONS:
        # Not every build of Pillow has them all.
        known = filter(Image.registered_extensions().get, _SUFFIXES.split())
        raise InputError(
            f'{target}: an image is written as {", ".join(known)}'
        )
    count = len(pages.pixels)
    if pages.durations and name not in _ANIMATED:
        raise InputError(
            f'{target}: cannot hold an animation of {count} frames; use '
            '.gif, .png, .webp or .avif'
        )
    if count > 1 and not pages.durations and name not in _PAGED:
        raise InputError(f'{target}: cannot hold {count} pages; use .tif')
    return name


def write_pages(
    pages: Pages,
    name: str,
    path: Path,
    changed_boxes: list[np.ndarray] | None = None,
) -> None:
    """Encode in the format ``name``. This empties ``pages.pixels``.

    Args:
        changed_boxes: For each page, (n, 4) corners around *every* pixel that
            was edited. A JPEG's other pixels are then taken from the source,
            and a GIF's keep their colours as far as the palette allows.
    """
    images = []
    while pages.pixels:
        pixels = pages.pixels.pop(0)
        if pixels.shape[2] == 4 and name in _WITHOUT_ALPHA:
            pixels = composite_on_grey(pixels, 255)
        if pixels.shape[2] == 4:
            code = cv2.COLOR_BGRA2RGBA
        else:
            code = cv2.COLOR_BGR2GRAY if pages.grey else cv2.COLOR_BGR2RGB
        # Made from bare pixels, it has no metadata for a writer to copy.
        images.append(Image.fromarray(cv2.cvtColor(pixels, code)))
    options = dict(_SAVE_OPTIONS[name])
    if name == 'WEBP' and pages.is_lossless:
        options = dict(lossless=True, quality=25)  # The compression effort.
    if name == 'JPEG' and pages.jpeg and changed_boxes:
        jpeg = pages.jpeg
        options = dict(
            qtables=jpeg.tables, subsampling=jpeg.subsampling, optimize=True
        )
        if jpeg.content and not pages.grey:
            images = [restore_samples(images[0], jpeg, changed_boxes[0])]
    if (
        name == 'GIF'
        and changed_boxes
        and all(i.mode == 'RGB' for i in images)
    ):
        for index, boxes in enumerate(changed_boxes):
            images[index] = quantise_edits(images[index], boxes)
    if pages.dpi:
        options['dpi'] = pages.dpi
    if pages.durations:
        options.update(duration=pages.durations, loop=pages.plays)
        if any(image.mode == 'RGBA' for image in images):
            images = [image.convert('RGBA') for image in images]
            if name == 'GIF':
                options['disposal'] = 2  # Clear each frame before the next.
        if name == 'GIF' and pages.plays:
            options['loop'] = pages.plays - 1 or None
    if len(images) > 1:
        options.update(save_all=True, append_images=images[1:])
    try:
        images[0].save(path, name, **options)
    except (ValueError, RuntimeError, struct.error) as error:
        size = '{} x {}'.format(*images[0].size)
        raise InputError(
            f'{size} pixels cannot be written as {name}: {error}'
        ) from error
