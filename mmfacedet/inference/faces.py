"""The faces of one image."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.structures.detections import Detections

if TYPE_CHECKING:
    import supervision

# Where ArcFace (Deng et al., 2019) puts the landmarks in 112 x 112 pixels.
_TEMPLATE = np.array(
    [
        38.2946 + 51.6963j,
        73.5318 + 51.5014j,
        56.0252 + 71.7366j,
        41.5493 + 92.3655j,
        70.7299 + 92.2041j,
    ]
)
# BGR, by class index.
_BOX_COLOURS = (
    *((0, 255, 0), (255, 0, 255), (255, 255, 0)),
    *((0, 128, 255), (255, 96, 96), (255, 255, 255)),
)
_LANDMARK_COLOUR = (0, 255, 255)
# Below this width in pixels, landmarks and a score would cover the face.
_MIN_ANNOTATED_WIDTH = 40


@dataclass(frozen=True, eq=False)
class Faces(Detections):
    """Detections with their auto-rotated image, by descending score.

    ``len`` counts them, and an index, slice or mask selects some.

    Attributes:
        boxes: (n, 4) float32 corners x1, y1, x2, y2, inside the image.
        scores: (n,) float32 in [0, 1].
        landmarks: (n, 5, 2) float32 x, y of the eyes, the nose and the mouth's
            corners, each pair from the left; None if the model has none.
        labels: (n,) indices into ``class_names``; both are None for a
            one-class model.
        image: The (h, w, 3) uint8 BGR image that they were detected in.
        path: The file that the image or video came from, if any.
        frame, time: A video frame's index from 0, and its time in seconds.
    """

    # Removes the inherited default, since ``image`` follows without one.
    landmarks: np.ndarray | None = field()
    image: np.ndarray = field(repr=False)
    path: Path | None = field(default=None, kw_only=True)
    frame: int | None = field(default=None, kw_only=True)
    time: float | None = field(default=None, kw_only=True)

    def get_labels(self) -> np.ndarray:
        """Return the (n,) ``labels``, or zeros for a one-class model."""
        return np.zeros(len(self), int) if self.labels is None else self.labels

    def draw(self) -> np.ndarray:
        """Return a copy of the image with boxes, ids, scores, landmarks.

        Each class has its own colour, and its name beside the score.
        """
        canvas = self.image.copy()
        max_thickness = max(2, round(max(canvas.shape) / 600))
        labels = self.get_labels()
        for index, box in enumerate(self.boxes.round().astype(int).tolist()):
            left, top, right, bottom = box
            thickness = min(max((right - left) // 24, 1), max_thickness)
            colour = _BOX_COLOURS[labels[index] % len(_BOX_COLOURS)]
            cv2.rectangle(canvas, box[:2], (right, bottom), colour, thickness)
            is_large = right - left >= _MIN_ANNOTATED_WIDTH
            words = [f'{self.scores[index]:.2f}'] * is_large
            if is_large and self.class_names:
                name = self.class_names[labels[index]]
                # OpenCV's font has only ASCII.
                words.insert(0, name if name.isascii() else str(labels[index]))
            if self.track_ids is not None:
                words.insert(0, f'#{self.track_ids[index]}')
            cv2.putText(
                canvas,
                ' '.join(words),
                (left, max(top - 2 * thickness, 8 * thickness + 4)),
                cv2.FONT_HERSHEY_SIMPLEX,
                0.2 * thickness + 0.2,
                colour,
                (thickness + 1) // 2,
                cv2.LINE_AA,
            )
            if is_large and self.landmarks is not None:
                for x, y in self.landmarks[index].round().astype(int).tolist():
                    cv2.circle(canvas, (x, y), thickness, _LANDMARK_COLOUR, -1)
        return canvas

    def crop(self, margin: float = 0.0) -> list[np.ndarray]:
        """Copy each face's BGR pixels, clipped to the image.

        Args:
            margin: Added on each side, as a fraction of the box's size.
        """
        if margin < 0:
            raise InputError(f'margin must not be negative, unlike {margin}')
        padding = (self.boxes[:, 2:] - self.boxes[:, :2]) * margin
        starts = np.floor(self.boxes[:, :2] - padding).clip(0).astype(int)
        ends = np.ceil(self.boxes[:, 2:] + padding).astype(int)
        return [
            self.image[top:bottom, left:right].copy()
            for left, top, right, bottom in np.hstack((starts, ends))
        ]

    def align(self, size: int = 112) -> np.ndarray:
        """Return (n, size, size, 3) BGR faces, posed as ArcFace takes them.

        Each is rotated, scaled and shifted so that its landmarks lie nearest
        to the template's.
        """
        if self.landmarks is None:
            raise InputError('Aligning needs a model that predicts landmarks')
        if size < 1:
            raise InputError(f'size must be positive, not {size}')
        aligned = np.zeros((len(self), size, size, 3), np.uint8)
        for face, points in zip(aligned, self.landmarks, strict=True):
            face[:] = _warp_to_template(self.image, points @ (1, 1j), size)
        return aligned

    def to_supervision(self) -> 'supervision.Detections':
        """Copy to supervision's type; a one-class model's class is ``face``.

        Track ids become ``tracker_id``, and landmarks ``data['landmarks']``.
        """
        import supervision

        copy = self[:]
        labels, names = copy.get_labels(), self.class_names or ('face',)
        data: dict[str, Any] = dict(class_name=np.array(names)[labels])
        if copy.landmarks is not None:
            data['landmarks'] = copy.landmarks
        return supervision.Detections(
            xyxy=copy.boxes,
            confidence=copy.scores,
            class_id=labels,
            tracker_id=copy.track_ids,
            data=data,
        )


def _warp_to_template(
    image: np.ndarray, points: np.ndarray, size: int
) -> np.ndarray:
    """Crop the square whose template fits (5,) complex landmarks best."""
    template = _TEMPLATE * size / 112
    centred = points - points.mean()
    # Least squares: a complex factor is a rotation and a scale in one.
    factor = np.vdot(centred, template) / max(
        np.vdot(centred, centred).real, 1e-6
    )
    shift = template.mean() - factor * points.mean()
    # Large faces are warped larger and then averaged, against aliasing.
    oversampling = int(np.clip(1 / max(abs(factor), 1e-6), 1, 16))
    factor, shift = (
        factor * oversampling,
        shift * oversampling + (oversampling - 1) * (0.5 + 0.5j),
    )
    matrix = np.array(
        [
            [factor.real, -factor.imag, shift.real],
            [factor.imag, factor.real, shift.imag],
        ]
    )
    large = cv2.warpAffine(image, matrix, (size * oversampling,) * 2)
    return cv2.resize(large, (size, size), interpolation=cv2.INTER_AREA)
