"""Records the test protocol beside saved detections, for ``report``."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mmengine.evaluator import BaseMetric

from mmfacedet.engine.coco_dump import CocoDump
from mmfacedet.evaluation.fddb import DETECTION_FILE
from mmfacedet.evaluation.metrics import FDDBMetric, WiderFaceMetric
from mmfacedet.evaluation.metrics.base import read_prediction
from mmfacedet.formats.protocol_record import (
    ProtocolRecord,
    compute_score_digest,
    write_protocol_record,
)


class ProtocolDump(BaseMetric):
    """Writes one result's protocol record; it must run after the result's.

    Args:
        result_path: A result file or a submission directory.
        model: The checkpoint or the ONNX file.
        list_images: Whether to record the paths of the tested images.
    """

    default_prefix = 'dump'

    def __init__(
        self, result_path: Path, model: str | Path, list_images: bool
    ) -> None:
        super().__init__()
        self.result_path, self.list_images = result_path, list_images
        # A URL's query may hold a token.
        self.model = Path(str(model).partition('?')[0]).name

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        self.results += [
            (result.path, result.protocol, result.detections.scores)
            for result in map(read_prediction, data_samples)
        ]

    def compute_metrics(self, results: list) -> dict:
        paths, protocols, scores = zip(*results, strict=True)
        record = ProtocolRecord(
            self.model,
            ' / '.join(sorted(set(protocols))),
            compute_score_digest(scores),
            list(paths) if self.list_images else [],
        )
        write_protocol_record(self.result_path, record)
        return {}


def build_protocol_dumps(
    metrics: Sequence[BaseMetric], model: str | Path
) -> Iterator[ProtocolDump]:
    """Yield a dump for each of ``metrics`` that saves detections."""
    for metric in metrics:
        if isinstance(metric, CocoDump):
            yield ProtocolDump(metric.path, model, list_images=True)
        elif isinstance(metric, FDDBMetric) and metric.output:
            path = metric.output.root / DETECTION_FILE
            yield ProtocolDump(path, model, list_images=False)
        elif isinstance(metric, WiderFaceMetric) and metric.submission_dir:
            path = Path(metric.submission_dir).expanduser()
            yield ProtocolDump(path, model, list_images=False)
