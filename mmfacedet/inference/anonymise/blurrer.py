"""Redacts the faces in images and video."""

import contextlib
import copy
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from mmfacedet.errors import InputError
from mmfacedet.inference import blur_defaults as defaults
from mmfacedet.inference.anonymise.corrections import Coordinates, Corrections
from mmfacedet.inference.anonymise.detection import RedactionDetector
from mmfacedet.inference.anonymise.faces_file import FacesFile, parse_entry
from mmfacedet.inference.anonymise.file_redactor import (
    Blurred,
    FileRedactor,
    Task,
)
from mmfacedet.inference.anonymise.frame_record import FrameRecord
from mmfacedet.inference.anonymise.overlay import Overlay
from mmfacedet.inference.anonymise.redaction import Redactor, Style
from mmfacedet.inference.anonymise.scanning import (
    scan_file,
    scan_pages,
)
from mmfacedet.inference.anonymise.targets import (
    Plan,
    check_inputs_preserved,
    plan_live_target,
    plan_targets,
)
from mmfacedet.inference.backends.base import Backend, get_blur_score_threshold
from mmfacedet.inference.detector import FaceDetector
from mmfacedet.inference.image_inputs import (
    ImageLike,
    convert_to_bgr,
    get_source_path,
)
from mmfacedet.inference.sources import Source, format_error
from mmfacedet.inference.zoom import Size
from mmfacedet.media.atomic import FileWriter, replace_named_file
from mmfacedet.media.live_source import find_live_source
from mmfacedet.media.pages import Pages
from mmfacedet.media.video.loop import Progress


class FaceBlurrer:
    """Redacts faces, with defaults that favour recall over precision.

    Example:
        >>> blurrer = FaceBlurrer(method='pixelate')
        >>> blurrer.file('class.mp4', 'shared.mp4')
        >>> redacted = blurrer('class.jpg')  # a BGR array

    Args:
        model: As for :class:`FaceDetector`, like ``checkpoint``,
            ``score_threshold``, ``size``, ``device``, ``threads`` and
            ``use_torch``.
        method: ``'blur'``, ``'pixelate'``, ``'fill'`` or ``'image'``.
        image: The image file that ``method='image'`` pastes.
        shape: ``'ellipse'``, with a soft edge, or ``'box'``.
        margin: Added on each side of a box, as a fraction of its size.
        carry: Seconds for which a face stays redacted before and after each
            frame in which it was detected.
        audio: Whether a video keeps its audio.
        faces: A ``faces.json`` that replaces detection. No model is loaded.
        keep: Points (x, y) or (x, y, seconds). The face at each one stays
            visible, along its whole track.
        keep_regions: Corners (x1, y1, x2, y2). The faces wholly inside stay
            visible.
        hide_regions: Corners of rectangles to redact in every frame.
    """

    def __init__(
        self,
        model: str | Path | Backend | None = None,
        checkpoint: str | Path | None = None,
        *,
        score_threshold: float | None = None,
        size: Size = defaults.SIZE,
        method: str = 'blur',
        image: str | Path | None = None,
        shape: str = 'ellipse',
        margin: float = defaults.MARGIN,
        carry: float = defaults.CARRY,
        audio: bool = True,
        faces: str | Path | FacesFile | None = None,
        keep: Coordinates = (),
        keep_regions: Coordinates = (),
        hide_regions: Coordinates = (),
        device: str = 'cpu',
        threads: int | None = None,
        use_torch: bool = False,
    ) -> None:
        for name, value in ('margin', margin), ('carry', carry):
            if not 0 <= value <= 10:
                raise InputError(f'{name} must be from 0 to 10, not {value}')
        overlay = None if image is None else Overlay(image)
        self.style = Style(method, shape, margin, overlay)
        self.carry, self.audio = carry, audio
        self._corrections = Corrections(keep, keep_regions, hide_regions)
        if isinstance(faces, (str, os.PathLike)):
            faces = FacesFile.read(faces)
        self._faces_file = faces
        if faces is not None:
            return
        self.detector = FaceDetector(
            model,
            checkpoint,
            score_threshold=score_threshold,
            size=size,
            device=device,
            threads=threads,
            use_torch=use_torch,
        )
        if score_threshold is None:
            self.detector.score_threshold = get_blur_score_threshold(
                self.detector.backend
            )
        self.redaction_detector = RedactionDetector(
            self.detector, margin, carry, score_threshold is not None
        )

    def __call__(self, image: ImageLike) -> np.ndarray:
        """Return an oriented (h, w, 3) uint8 BGR copy with faces redacted."""
        pixels = convert_to_bgr(image).copy()
        records = None
        if path := get_source_path(image):
            entries = self._find_entries([path]).get(path)
            records = self._read_records(path, entries and entries[:1])
        elif self._faces_file is not None:
            raise InputError('with `faces`, the image must be a path')
        records = records or scan_pages(
            Pages([pixels]), self.redaction_detector
        )
        self._corrections.mark_kept_faces(records)
        hidden = self._corrections.select_hidden(records[0], pixels.shape)
        Redactor(self.style).redact_image(pixels, *hidden)
        return pixels

    def replace_faces(self, faces_file: FacesFile) -> 'FaceBlurrer':
        """Return a copy that redacts what ``faces_file`` lists."""
        blurrer = copy.copy(self)
        blurrer._faces_file = faces_file
        return blurrer

    def file(
        self,
        source: str | Path,
        output: str | Path,
        progress: Progress | None = None,
    ) -> Blurred:
        """Write one image or video, in the format of the output's suffix.

        A camera or a stream is recorded until Ctrl-C, into a new file.

        Raises:
            InputError: If that is impossible. Nothing is written then.
        """
        if live := find_live_source([source]):
            plan = plan_live_target(live, output)
        else:
            source, output = (
                Path(source).expanduser(),
                Path(output).expanduser(),
            )
            check_inputs_preserved([source], [output])
            plan = Plan([(source, output)], [], replace_named_file)
        [task] = self.list_tasks(plan)
        return self._process_file(task, plan.write_file, progress)

    def files(
        self,
        sources: str | Path | Iterable[str | Path],
        output: str | Path,
        overwrite: bool = False,
    ) -> list[Blurred]:
        """Write files and directories below ``output``, as the command does.

        A file that fails is skipped, and its result has an ``error``.

        Args:
            overwrite: Also replace files that are not earlier outputs.
        """
        return list(self.run_plan(plan_targets(sources, output, overwrite)))

    def run_plan(
        self, plan: Plan, progress: Progress | None = None
    ) -> Iterator[Blurred]:
        """Like :meth:`files`, but yield each result when it is ready."""
        for task in self.list_tasks(plan):
            yield self.run_task(task, plan.write_file, progress)

    def list_tasks(self, plan: Plan) -> list[Task]:
        """Return a task for each pair, if the corrections fit the plan."""
        keep_points = self._corrections.keep_points
        if plan.live and (keep_points or self._faces_file):
            raise InputError(
                '--keep and --faces need a file. A camera or a stream takes '
                '--keep-region and --hide-region.'
            )
        if keep_points and len(plan.pairs) > 1:
            raise InputError(
                f'--keep needs one source, not {len(plan.pairs):,}; use '
                '--keep-region or `mmfacedet review`'
            )
        entries = self._find_entries([source for source, _ in plan.pairs])
        return [
            Task(source, output, entries.get(source), plan.live)
            for source, output in plan.pairs
        ]

    def run_task(
        self,
        task: Task,
        write_file: FileWriter,
        progress: Progress | None = None,
    ) -> Blurred:
        """Write one output. A failure sets the result's ``error``."""
        try:
            return self._process_file(task, write_file, progress)
        except Exception as error:  # Codecs raise all types.
            message = format_error(task.source, error)
            return Blurred(task.source, task.output, error=message)

    def _find_entries(self, sources: list[Path]) -> dict[Path, list[str]]:
        """Return the entries of the sources that the faces file lists."""
        if (file := self._faces_file) is None:
            return {}
        names = file.match_sources(sources)
        return {source: file.entries[name] for source, name in names.items()}

    def _read_records(
        self, source: Path, entries: list[str] | None
    ) -> list[FrameRecord] | None:
        """Return a source's listed faces, or None without a faces file."""
        if self._faces_file is None:
            return None
        if entries is None:
            raise InputError(
                f'{source}: has no entry in {self._faces_file.path}, whose '
                '"file" paths start from the working directory'
            )
        return list(map(parse_entry, entries))

    def _process_file(
        self, task: Task, write_file: FileWriter, progress: Progress | None
    ) -> Blurred:
        source, output, entries, live = task
        if self.style.overlay:
            check_inputs_preserved([self.style.overlay.path], [output])
        # Without records, detection runs in the same pass as the encoder.
        records = self._read_records(source, entries)
        if self._corrections.keep_points:
            records = records or scan_file(
                source, self.redaction_detector, progress
            )
            self._corrections.mark_kept_faces(records)
        detector = (
            None if self._faces_file is not None else self.redaction_detector
        )
        redactor = FileRedactor(
            self.style, self._corrections, detector, self.audio
        )
        if live or Source(source, source).is_video:
            with live.stop_on_signals() if live else contextlib.nullcontext():
                return redactor.write_video(
                    task, write_file, records, progress
                )
        return redactor.write_image(task, write_file, records)
