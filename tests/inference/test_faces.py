from dataclasses import replace

import cv2
import numpy as np
import pytest

from mmfacedet import Faces
from mmfacedet.errors import InputError

ARCFACE = np.array(
    [[38.3, 51.7], [73.5, 51.5], [56.0, 71.7], [41.5, 92.4], [70.7, 92.2]]
)


@pytest.fixture
def faces():
    image = np.random.default_rng(0).integers(0, 99, (60, 80, 3), np.uint8)
    boxes = np.float32([[10, 20, 30, 50], [0, 0, 4.5, 4.5]])
    return Faces(boxes, np.float32([0.9, 0.5]), None, image)


def test_faces_indexing_selects_rows(faces):
    assert len(faces[faces.scores > 0.6]) == 1
    assert faces[-1].boxes.tolist() == [[0, 0, 4.5, 4.5]]
    assert [face.scores.item() for face in faces] == faces.scores.tolist()


def test_crop_clips_to_image(faces):
    assert np.array_equal(faces.crop()[0], faces.image[20:50, 10:30])
    assert np.array_equal(faces.crop(0.5)[0], faces.image[5:, :40])
    assert np.array_equal(faces.crop(0.5)[1], faces.image[:7, :7])


def test_draw_leaves_image_unchanged(faces):
    drawn = faces.draw()
    assert drawn[20, 10:31].tolist() == [[0, 255, 0]] * 21
    assert np.array_equal(drawn[25:45, 15:25], faces.image[25:45, 15:25])
    assert faces.image.max() < 99


@pytest.mark.parametrize('scale', [1, 4.5])
def test_align_maps_landmarks_to_template(scale):
    turn = cv2.getRotationMatrix2D((0, 0), 25, scale)
    points = ARCFACE @ turn[:, :2].T + (40, 150)
    image = np.zeros((700, 700, 3), np.uint8)
    for point in points.round().astype(int).tolist():
        cv2.circle(image, point, round(3 * scale), (255,) * 3, -1)
    [face] = Faces(np.zeros((1, 4)), np.ones(1), points[None], image).align()
    spots = cv2.connectedComponentsWithStats(np.uint8(face[..., 0] > 127))[3]
    assert abs(spots[1:, None] - ARCFACE).max(2).min(0).max() < 0.8


def test_align_raises_without_landmarks(faces):
    with pytest.raises(InputError, match='landmarks'):
        faces.align()


def test_to_supervision_copies_every_column(faces):
    supervision = pytest.importorskip('supervision')
    landmarks = np.arange(20, dtype=np.float32).reshape(2, 5, 2)
    faces = replace(faces, landmarks=landmarks, track_ids=np.array([7, 3]))
    detections = faces.to_supervision()
    assert detections.area.tolist() == [600, 20.25]
    selected = detections[detections.confidence < 0.6]
    assert selected.tracker_id.tolist() == [3]
    assert selected['class_name'].tolist() == ['face']
    assert selected['landmarks'].tolist() == landmarks[1:].tolist()
    annotator = supervision.BoxAnnotator(supervision.Color.RED)
    drawn = annotator.annotate(faces.image.copy(), detections)
    assert drawn[20, 20].tolist() == [0, 0, 255]
    assert not np.shares_memory(detections.xyxy, faces.boxes)
    assert len(faces[:0].to_supervision()) == 0
