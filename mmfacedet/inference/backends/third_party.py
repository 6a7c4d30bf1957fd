"""YuNet and SCRFD as back ends, from their published ONNX files."""

import tempfile
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.formats.onnx_model import open_session
from mmfacedet.structures.detections import Detections, concatenate_detections
from mmfacedet.structures.landmarks import LANDMARKS

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

ACCEPTED_MODELS = (
    'Accepted ONNX files are those of `mmfacedet export`, YuNet from 2023mar '
    'on (outputs cls, obj, bbox and kps at the strides 8, 16 and 32), and '
    'SCRFD (6 outputs, or 9 with keypoints).'
)
_STRIDES = (8, 16, 32)
_KEYPOINT_COLUMNS = 2 * LANDMARKS
# The height and width of the input that checks a file's output shapes.
_PROBE_SIZE = (64, 96)


class Peer(ABC):
    """A third-party network with a float NCHW input and three levels.

    Args:
        path: The ONNX file. A fixed input size is made dynamic in memory.
        padded_size: Pad every input with black to this height and width, and
            run the graph unchanged, as the authors' benchmarks do.

    Attributes:
        network_seconds: The duration of the last call's network passes.

    Raises:
        InputError: If the file's input or outputs are not the family's.
    """

    nms_iou = 0.45
    score_threshold: float
    blur_score_threshold: float
    anchor_count: ClassVar[int]
    network_seconds = 0.0

    def __init__(
        self,
        path: str | Path,
        threads: int | None = None,
        device: str = 'cpu',
        padded_size: tuple[int, int] | None = None,
    ) -> None:
        self.padded_size = padded_size
        self.session = open_session(path, device, threads)
        if not self.accepts_session(self.session):
            raise make_unknown_model_error(path, self.session)
        model_input = self.session.get_inputs()[0]
        self.input_name = model_input.name
        is_fixed = any(isinstance(n, int) for n in model_input.shape[2:])
        if is_fixed and not padded_size:
            self.session = _open_dynamic_session(path, device, threads)
        pixels = self._prepare_input(np.zeros((*_PROBE_SIZE, 3), np.uint8))
        try:
            self.output_names = self._match_outputs(pixels)
        except Exception as error:  # ONNX Runtime's share no narrower class.
            raise make_unknown_model_error(path, self.session) from error

    @classmethod
    def accepts_session(cls, session: 'InferenceSession') -> bool:
        """Tell whether the declared input and outputs fit this family."""
        inputs = session.get_inputs()
        return (
            [(x.type, len(x.shape)) for x in inputs] == [('tensor(float)', 4)]
            and inputs[0].shape[1] == 3
            and cls._accepts_outputs([x.name for x in session.get_outputs()])
        )

    def detect_batch(
        self, images: np.ndarray, threshold: float
    ) -> list[Detections]:
        """See :meth:`Backend.detect_batch`.

        The published graphs have a batch size of 1, so images run in turn.
        """
        self.network_seconds = 0.0
        return [self._detect_in_image(image, threshold) for image in images]

    def _detect_in_image(
        self, image: np.ndarray, threshold: float
    ) -> Detections:
        pixels = self._prepare_input(image)
        start = time.perf_counter()
        outputs = self._run_network(pixels)
        self.network_seconds += time.perf_counter() - start
        levels = []
        for stride, names in self.output_names.items():
            level = {role: outputs[name] for role, name in names.items()}
            scores = self._decode_scores(level)
            indices = np.flatnonzero(scores >= threshold)
            cell_rows, cell_columns = np.divmod(
                indices // self.anchor_count, pixels.shape[3] // stride
            )
            cells = np.column_stack((cell_columns, cell_rows))
            boxes = self._decode_boxes(level['bbox'][indices], cells) * stride
            arrays = [boxes, scores[indices]]
            if 'kps' in level:
                offsets = level['kps'][indices].reshape(-1, LANDMARKS, 2)
                arrays.append((offsets + cells[:, None]) * stride)
            levels.append(Detections(*(x.astype(np.float32) for x in arrays)))
        return concatenate_detections(levels)

    def _prepare_input(self, image: np.ndarray) -> np.ndarray:
        """Convert (h, w, 3) uint8 BGR to the (1, 3, H, W) float32 input."""
        if self.padded_size:
            padded = np.zeros((*self.padded_size, 3), np.uint8)
            padded[: image.shape[0], : image.shape[1]] = image
            image = padded
        return self._normalize_pixels(image.transpose(2, 0, 1)[None])

    def _run_network(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """Return each output by name as (priors, columns), without a batch."""
        values = self.session.run(None, {self.input_name: pixels})
        return {
            output.name: value.reshape(-1, value.shape[-1])
            for output, value in zip(
                self.session.get_outputs(), values, strict=True
            )
        }

    def _match_outputs(self, pixels: np.ndarray) -> dict[int, dict[str, str]]:
        """Map each stride and role to an output's name, by one trial run.

        Raises:
            ValueError: If an output is missing, or the scores are logits.
        """
        outputs = self._run_network(pixels)
        names = {}
        for stride in _STRIDES:
            prior_count = self.anchor_count * pixels[0, 0].size // stride**2
            level = {
                name: value
                for name, value in outputs.items()
                if len(value) == prior_count
            }
            names[stride] = self._assign_roles(level, stride)
            by_role = {role: level[x] for role, x in names[stride].items()}
            scores = self._decode_scores(by_role)
            if (
                len(by_role) * len(_STRIDES) != len(outputs)
                or by_role['bbox'].shape[1] != 4
                or not ((scores >= 0) & (scores <= 1)).all()
            ):
                raise ValueError(f'unexpected outputs at stride {stride}')
        return names

    @staticmethod
    @abstractmethod
    def _accepts_outputs(names: list[str]) -> bool: ...

    @abstractmethod
    def _assign_roles(
        self, level: dict[str, np.ndarray], stride: int
    ) -> dict[str, str]:
        """Map roles, such as ``bbox`` and ``kps``, to a level's outputs."""

    @abstractmethod
    def _normalize_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Convert (1, 3, h, w) uint8 BGR to contiguous float32."""

    @abstractmethod
    def _decode_scores(self, level: dict[str, np.ndarray]) -> np.ndarray:
        """Return the (priors,) scores of a level's outputs, given by role."""

    @abstractmethod
    def _decode_boxes(self, bbox: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Return (n, 4) corners in strides, for (n, 2) columns and rows."""


class YuNet(Peer):
    """YuNet (Wu, Peng and Yu, 2023).

    A score is ``cls * obj``. OpenCV's ``FaceDetectorYN`` gives its root.
    """

    # Chosen on WIDER FACE training images: see docs/other-models.md.
    score_threshold = 0.4
    blur_score_threshold = 0.1
    anchor_count = 1

    @staticmethod
    def _accepts_outputs(names: list[str]) -> bool:
        return all(f'obj_{stride}' in names for stride in _STRIDES)

    def _assign_roles(
        self, level: dict[str, np.ndarray], stride: int
    ) -> dict[str, str]:
        return {name.removesuffix(f'_{stride}'): name for name in level}

    def _normalize_pixels(self, pixels: np.ndarray) -> np.ndarray:
        return pixels.astype(np.float32, order='C')

    def _decode_scores(self, level: dict[str, np.ndarray]) -> np.ndarray:
        return level['cls'][:, 0] * level['obj'][:, 0]

    def _decode_boxes(self, bbox: np.ndarray, cells: np.ndarray) -> np.ndarray:
        centres, half_sizes = bbox[:, :2] + cells, np.exp(bbox[:, 2:]) / 2
        return np.hstack((centres - half_sizes, centres + half_sizes))


class SCRFD(Peer):
    """SCRFD (Guo et al., 2022), with or without keypoints.

    Its exports name and order their outputs differently, so those are
    identified by shape.
    """

    # Chosen on WIDER FACE training images: see docs/other-models.md.
    score_threshold = 0.35
    blur_score_threshold = 0.15
    anchor_count = 2

    @staticmethod
    def _accepts_outputs(names: list[str]) -> bool:
        return len(names) in (2 * len(_STRIDES), 3 * len(_STRIDES))

    def _assign_roles(
        self, level: dict[str, np.ndarray], stride: int
    ) -> dict[str, str]:
        roles = {1: 'score', 4: 'bbox', _KEYPOINT_COLUMNS: 'kps'}
        return {roles[value.shape[1]]: name for name, value in level.items()}

    def _normalize_pixels(self, pixels: np.ndarray) -> np.ndarray:
        rgb = pixels[:, ::-1].astype(np.float32, order='C')
        rgb -= 127.5
        rgb /= 128
        return rgb

    def _decode_scores(self, level: dict[str, np.ndarray]) -> np.ndarray:
        return level['score'][:, 0]

    def _decode_boxes(self, bbox: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return np.hstack((cells - bbox[:, :2], cells + bbox[:, 2:]))


def make_unknown_model_error(
    path: str | Path, session: 'InferenceSession'
) -> InputError:
    names = ', '.join(output.name for output in session.get_outputs())
    return InputError(
        f'{path}: not a supported face detector; its outputs are '
        f'{names:.200}. {ACCEPTED_MODELS}'
    )


def _open_dynamic_session(
    path: str | Path, device: str, threads: int | None
) -> 'InferenceSession':
    # Importing onnx is slow, and only fixed-size files need it.
    from mmfacedet.formats.onnx_dynamic import write_dynamic_copy

    with tempfile.TemporaryDirectory() as directory:
        copy_path = Path(directory, Path(path).name)
        write_dynamic_copy(path, copy_path)
        return open_session(copy_path, device, threads)
