import contextlib
import threading

import pytest

from mmfacedet.inference.anonymise import FaceBlurrer
from mmfacedet.inference.anonymise.review.server import ReviewServer
from mmfacedet.inference.anonymise.review.session import ReviewSession
from mmfacedet.inference.anonymise.targets import plan_targets
from tests.clips import RedSquareDetector


class FaintBottomDetector(RedSquareDetector):
    """Scores faces in the bottom half just under the threshold of 0.4."""

    def detect_in_image(self, image, threshold):
        detections = super().detect_in_image(image, threshold)
        detections.scores[detections.boxes[:, 1] > len(image) / 2] = 0.3
        return detections[detections.scores >= threshold]


@pytest.fixture
def start_review(tmp_path):
    """Return a function that serves a source, with outputs in ``out/``."""
    with contextlib.ExitStack() as stack:

        def start_server(source):
            blurrer = FaceBlurrer(
                FaintBottomDetector(),
                score_threshold=0.4,
                method='fill',
                size=96,
            )
            plan = plan_targets(source, tmp_path / 'out')
            session = ReviewSession(plan, blurrer, tmp_path / 'faces.json')
            stack.enter_context(session).detection.wait_until_finished()
            server = ReviewServer(session)
            threading.Thread(target=server.serve_requests).start()
            stack.callback(server.stop_serving)
            return session, server

        yield start_server
