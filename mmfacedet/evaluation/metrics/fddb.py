"""FDDB's true positive rates during testing."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmyolo.registry import METRICS

from mmfacedet.evaluation.coverage import validate_image_names
from mmfacedet.evaluation.fddb import (
    CURVE_FILES,
    DETECTION_FILE,
    FDDBResult,
    evaluate_fddb,
)
from mmfacedet.evaluation.metrics.base import (
    FaceMetric,
    Prediction,
    index_by_image,
    log_result,
)
from mmfacedet.formats.blocks import get_image_key
from mmfacedet.formats.fddb import (
    NAME_DEPTH,
    find_image_directory,
    read_folds,
    read_image_sizes,
    write_detections,
)
from mmfacedet.media.output_directory import OutputDirectory


@METRICS.register_module()
class FDDBMetric(FaceMetric):
    """Gives ``fddb/discrete`` and ``continuous`` at 1,000 false positives.

    Boxes are scored as they are, which lowers the continuous rate.

    Args:
        data_root: Holds ``FDDB-folds`` and the images.
        submission_dir: Where to write ``detections.txt`` and both ROC curves.
        collect_device: Where ranks gather results, ``cpu`` or ``gpu``.
        prefix: Replaces ``fddb`` in the keys.
        overwrite: Replace files in ``submission_dir`` that mmfacedet did not
            write.

    Attributes:
        result: The last evaluation with its curves, on the first rank.
    """

    default_prefix = 'fddb'

    def __init__(
        self,
        data_root: str | Path,
        submission_dir: str | Path | None = None,
        collect_device: str = 'cpu',
        prefix: str | None = None,
        overwrite: bool = False,
    ) -> None:
        super().__init__(collect_device, prefix)
        self.truth = read_folds(data_root)
        self.image_directory = find_image_directory(data_root)
        self.output: OutputDirectory | None = None
        if submission_dir is not None:
            # Made now, so that an invalid path shows before the test is spent.
            self.output = OutputDirectory(submission_dir, overwrite)
            self.output.root.mkdir(parents=True, exist_ok=True)
            self.output.check_replaceable(
                self.output.root / name
                for name in (DETECTION_FILE, *CURVE_FILES)
            )
        self.result: FDDBResult | None = None

    def read_sample(self, sample: Mapping[str, Any]) -> Prediction:
        prediction = super().read_sample(sample)
        validate_image_names(
            [get_image_key(prediction.path, NAME_DEPTH)], self.truth
        )
        return prediction

    def compute_metrics(self, results: list[Prediction]) -> dict[str, float]:
        detections = index_by_image(results, NAME_DEPTH)
        sizes = read_image_sizes(self.image_directory, detections)
        self.result = evaluate_fddb(detections, self.truth, sizes)
        log_result(self.result, results)
        if output := self.output:
            self.result.write_curves(output.root, output.overwrite)
            with output.write(output.root / DETECTION_FILE) as temporary_path:
                write_detections(
                    temporary_path,
                    {
                        name: detections[name]
                        for name in self.truth
                        if name in detections
                    },
                )
        return self.result.metrics
