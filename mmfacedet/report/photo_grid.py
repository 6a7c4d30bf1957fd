"""Figures of photos in rows, with detections or heat maps in columns."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from mmfacedet.errors import InputError
from mmfacedet.report.figure_files import PRINT_DPI
from mmfacedet.report.labels import truncate_label
from mmfacedet.structures.detections import Detections

MAX_ROWS, MAX_COLUMNS = 12, 8
# In inches.
_PANEL_WIDTH, _MAX_PANEL_HEIGHT, _TITLE_HEIGHT = 3.2, 4.8, 0.3
_BOX_COLOUR = '#00ff40'
# As a fraction of the photo's width; a score would cover a smaller face.
_MIN_LABELLED_WIDTH = 0.05


class Thumbnail(NamedTuple):
    """A photo at no more than print resolution.

    Attributes:
        pixels: (h, w, 3) uint8 RGB.
        extent: Left, right, bottom and top, in the original's pixels.
    """

    pixels: np.ndarray
    extent: tuple[float, float, float, float]


def validate_grid_size(
    photo_count: int, column_count: int, column_type: str
) -> None:
    """Raise if there are too many photos, or too many of ``column_type``."""
    for count, limit, noun in (
        (photo_count, MAX_ROWS, 'photos'),
        (column_count, MAX_COLUMNS, column_type),
    ):
        if count > limit:
            raise InputError(
                f'A figure takes up to {limit} {noun}, not {count:,}.'
            )


def create_thumbnail(
    image: np.ndarray, region: Sequence[int] | None = None
) -> Thumbnail:
    """Crop (h, w, 3) BGR to the corners ``region``, and downscale it."""
    height, width = image.shape[:2]
    left, top, right, bottom = np.clip(
        region or (0, 0, width, height), 0, (width, height) * 2
    ).tolist()
    if right <= left or bottom <= top:
        raise InputError(
            f'--region {region} has no area in a photo of {width} x {height}; '
            'it takes left, top, right and bottom in pixels.'
        )
    pixels = image[top:bottom, left:right]
    size = np.array([right - left, bottom - top])
    scale = (
        PRINT_DPI * np.divide((_PANEL_WIDTH, _MAX_PANEL_HEIGHT), size)
    ).min()
    if scale < 1:
        new_size = (size * scale).round().clip(1).astype(int).tolist()
        pixels = cv2.resize(pixels, new_size, interpolation=cv2.INTER_AREA)
    pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
    return Thumbnail(pixels, (left, right, bottom, top))


def plot_detections(
    thumbnails: Sequence[Thumbnail],
    titles: Sequence[str],
    detections: Sequence[Sequence[Detections]],
) -> Figure:
    """Draw ``detections[photo][model]``, which are in original pixels."""
    figure, panels = _create_grid(thumbnails, titles)
    for panel_row, row in zip(panels, detections, strict=True):
        for axes, panel_detections in zip(panel_row, row, strict=True):
            _draw_detections(axes, panel_detections)
    return figure


def plot_heat_maps(
    thumbnails: Sequence[Thumbnail],
    titles: Sequence[str],
    heat_maps: Sequence[Sequence[np.ndarray]],
) -> Figure:
    """Draw each photo, then ``heat_maps[photo][layer]`` over copies of it.

    Each map is (h, w), covers its whole photo and is min-max normalised.
    """
    figure, panels = _create_grid(thumbnails, ['Input', *titles])
    for panel_row, thumbnail, row in zip(
        panels, thumbnails, heat_maps, strict=True
    ):
        for axes, heat_map in zip(panel_row[1:], row, strict=True):
            overlay = axes.imshow(
                (heat_map - heat_map.min()) / (np.ptp(heat_map) or 1),
                'turbo',
                vmin=0,
                vmax=1,
                alpha=0.6,
                extent=thumbnail.extent,
            )
    # An inset, so that the bar is as high as the last panel.
    figure.colorbar(overlay, axes.inset_axes((1.03, 0, 0.04, 1)), ticks=(0, 1))
    return figure


def _create_grid(
    thumbnails: Sequence[Thumbnail], titles: Sequence[str]
) -> tuple[Figure, np.ndarray]:
    """Return the figure and its (photos, columns) axes, with the photos."""
    heights = [
        np.clip(_PANEL_WIDTH * height / width, 0.5, _MAX_PANEL_HEIGHT)
        for height, width, _ in (each.pixels.shape for each in thumbnails)
    ]
    figure = Figure(
        (_PANEL_WIDTH * len(titles), sum(heights) + _TITLE_HEIGHT),
        layout='constrained',
    )
    panels = figure.subplots(
        len(thumbnails), len(titles), squeeze=False, height_ratios=heights
    )
    for panel_row, thumbnail in zip(panels, thumbnails, strict=True):
        for axes in panel_row:
            axes.imshow(thumbnail.pixels, extent=thumbnail.extent)
            axes.set_axis_off()
    for axes, title in zip(panels[0], titles, strict=True):
        axes.set_title(truncate_label(title), fontsize=10, parse_math=False)
    return figure, panels


def _draw_detections(axes: Axes, detections: Detections) -> None:
    """Draw the boxes, and count those whose centre is in the panel."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    boxes = detections.boxes
    polygons = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    axes.add_collection(
        PolyCollection(
            list(polygons),
            facecolors='none',
            edgecolors=_BOX_COLOUR,
            linewidths=0.5,
        ),
        autolim=False,
    )
    centres = polygons.mean(axis=1)
    visible = ((centres >= (left, top)) & (centres <= (right, bottom))).all(1)
    large = boxes[:, 2] - boxes[:, 0] >= _MIN_LABELLED_WIDTH * (right - left)
    labelled = detections[visible & large]
    for box, score in zip(labelled.boxes, labelled.scores, strict=True):
        axes.text(
            max(box[0], left),
            max(box[1], top),
            f'{score:.2f}',
            fontsize=4,
            va='bottom' if box[1] > top + (right - left) / 40 else 'top',
            bbox={'facecolor': _BOX_COLOUR, 'linewidth': 0, 'pad': 0.3},
            clip_on=True,
        )
    axes.annotate(
        f'{visible.sum():,} detected',
        (0, 0),
        (3, 3),
        'axes fraction',
        'offset points',
        color='white',
        fontsize=7,
        va='bottom',
        bbox={'facecolor': 'black', 'linewidth': 0, 'pad': 1.5, 'alpha': 0.7},
    )
