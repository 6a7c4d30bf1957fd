import numpy as np
import pytest

from mmfacedet.second_stage import SecondStage
from mmfacedet.structures.detections import Detections
from tests.squares import paint_squares


def locate_bright_pixels(crops):
    """Act as a network that finds the one bright square in each crop."""
    rows = []
    for crop in crops:
        ys, xs = np.nonzero(crop[..., 0] > 180)
        rows.append([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])
    boxes = (np.array(rows) / crops.shape[1] - 0.5).astype(np.float32)
    landmarks = np.repeat(boxes[:, None, :2], 5, 1)
    return boxes, np.full(len(crops), 0.9, np.float32), landmarks


@pytest.mark.parametrize('side', [12, 60, 700])
def test_outputs_return_to_image_pixels(side):
    square = np.array([900, 800, 900 + side, 800 + side], np.float32)
    image = np.zeros((2000, 2400, 3), np.uint8)
    image[800 : 800 + side, 900 : 900 + side] = 255
    # More than one batch.
    offsets = np.linspace(-0.2, 0.2, 40, dtype=np.float32)[:, None] * side
    proposals = Detections(square + offsets, np.full(40, 0.9, np.float32))
    refined = SecondStage(locate_bright_pixels, 80).refine_proposals(
        image, proposals
    )
    tolerance = 0.05 * side
    assert abs(refined.landmarks - square[:2]).max() < tolerance
    assert abs(refined.boxes - square).max() < 0.1 * side + tolerance
    assert refined.scores == pytest.approx(0.9)


def test_score_lies_between_those_of_both_stages():
    square = [40, 40, 80, 80]
    image = np.where(paint_squares(120, 120, [square]) > 128, 255, 0)
    proposals = Detections(
        np.array([square] * 3, np.float32), np.float32([0.1, 0.99, 1])
    )
    scores = (
        SecondStage(locate_bright_pixels, 80)
        .refine_proposals(image.astype(np.uint8), proposals)
        .scores
    )
    assert 0.5 < scores[0] < 0.9 < scores[1] < 0.99
    assert scores[1] < scores[2] <= 1


@pytest.mark.parametrize('degrees', [60, 90, 180, -120])
def test_turned_face_is_checked_again_upright(degrees):
    """Blue marks the eyes and red the mouth, which must be below them."""

    def locate_marks(crops):
        [crop] = crops
        eyes, mouth = (
            (np.argwhere(crop[..., c] > 128).mean(0)[::-1] + 0.5) / 80 - 0.5
            for c in (0, 2)
        )
        is_upright = abs(mouth[0] - eyes[0]) < 0.02 < mouth[1] - eyes[1]
        outputs = (
            [-0.1, -0.2, 0.1, 0.2],
            0.99 if is_upright else 0.3,
            [eyes, eyes, eyes, mouth, mouth],
        )
        return [np.float32([output]) for output in outputs]

    angle = np.radians(degrees)
    offset = np.round(12 * np.array([-np.sin(angle), np.cos(angle)]))
    marks = 100 - offset, 100 + offset
    image = np.zeros((200, 200, 3), np.uint8)
    for channel, (x, y) in zip((0, 2), np.int32(marks), strict=True):
        image[y - 4 : y + 4, x - 4 : x + 4, channel] = 255
    proposal = Detections(np.float32([[80, 80, 120, 120]]), np.float32([0.03]))
    face = SecondStage(locate_marks, 80).refine_proposals(image, proposal)
    assert face.scores[0] > 0.8
    np.testing.assert_allclose(face.landmarks[0, [0, 4]], marks, atol=1)
    width, height = face.boxes[0, 2:] - face.boxes[0, :2]
    assert (height > width) == (degrees == 180)
