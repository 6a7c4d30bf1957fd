"""Scores copies of photos and clips whose faces were filled with black."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from mmfacedet.inference.anonymise.areas import get_window, scale_boxes
from mmfacedet.media.images import read_image
from mmfacedet.media.video.reader import Video

# The inputs' darkest grey is raised to this, so that black means redacted.
_MIN_GREY_LEVEL = 32
_MIN_HEIGHT = 10  # pixels
_MIN_COVERAGE = 0.9
# A pixel is away from a face if it is outside its box scaled by this factor.
_NEIGHBOURHOOD_SCALE = 2
# Smaller patches are compression noise.
_MIN_PATCH_PIXELS = 16

# For each file and frame, the (n, 4) corners of all valid faces.
GroundTruth = dict[Path, list[np.ndarray]]


def raise_black_level(image: np.ndarray) -> np.ndarray:
    gain = 1 - _MIN_GREY_LEVEL / 255
    return cv2.convertScaleAbs(image, None, gain, _MIN_GREY_LEVEL)


def get_scored_mask(boxes: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Mark the (n, 4) corners that are in (width, height), and not tiny."""
    is_whole = ((boxes[:, :2] >= 0) & (boxes[:, 2:] <= size)).all(1)
    return is_whole & (boxes[:, 3] - boxes[:, 1] >= _MIN_HEIGHT)


def score_redaction(ground_truth: GroundTruth, name: str) -> dict[str, float]:
    """Compare the black pixels of each file's copy with its faces.

    Args:
        name: A copy's path relative to its source, with ``{stem}`` and
            ``{suffix}``.

    Returns:
        The numbers of ``frames``, of scored ``faces``, and of
        ``visible_faces``, which are less than 90% black. Then two means over
        frames: ``area_away``, the fraction of pixels that are black away from
        any face, and ``strays``, the redacted patches that touch no face.
    """
    coverages, areas, stray_counts = [], [], []
    for source, faces in ground_truth.items():
        copy = name.format(stem=source.stem, suffix=source.suffix)
        frames = _read_frames(source.parent / copy)
        for image, boxes in zip(frames, faces, strict=True):
            grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
            is_black = grey < _MIN_GREY_LEVEL / 2
            scored = boxes[get_scored_mask(boxes, grey.shape[::-1])]
            coverages += [
                is_black[y1:y2, x1:x2].mean()
                for x1, y1, x2, y2 in scored.round().astype(int)
            ]
            near = scale_boxes(boxes, _NEIGHBOURHOOD_SCALE)
            areas.append((is_black & ~_paint_boxes(near, grey.shape)).mean())
            is_redacted = is_black
            if source.suffix != '.mp4':
                # A soft edge turns isolated dark pixels black. In a lossless
                # copy, the other changed pixels connect them to their face.
                is_redacted = is_black | (image != read_image(source)).any(2)
            stray_counts.append(_count_strays(is_redacted, boxes))
    return dict(
        frames=len(areas),
        faces=len(coverages),
        visible_faces=int(np.less(coverages, _MIN_COVERAGE).sum()),
        area_away=float(np.mean(areas)),
        strays=float(np.mean(stray_counts)),
    )


def _count_strays(is_redacted: np.ndarray, boxes: np.ndarray) -> int:
    """Count the components of an (h, w) mask that touch no (n, 4) corners."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        is_redacted.astype(np.uint8)
    )
    is_stray = stats[:, cv2.CC_STAT_AREA] >= _MIN_PATCH_PIXELS
    is_stray[labels[_paint_boxes(boxes, is_redacted.shape)]] = False
    return int(is_stray[1:].sum())


def _read_frames(path: Path) -> Iterator[np.ndarray]:
    if path.suffix != '.mp4':
        yield read_image(path)
        return
    with Video(path) as video:
        yield from (frame.to_bgr() for frame in video)


def _paint_boxes(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the (h, w) boolean mask of (n, 4) corners."""
    mask = np.zeros(shape, bool)
    for box in boxes:
        if window := get_window(box, shape):
            mask[window] = True
    return mask
