from dataclasses import replace

import cv2
import numpy as np

from mmfacedet import Faces
from mmfacedet.inference.batch.best_crops import BestCrops, compute_quality
from tests.squares import load_portrait


def make_face(blur_size=1, time=0.0):
    image, box = load_portrait()
    image = cv2.blur(image, (blur_size, blur_size))
    points = np.float32([[[0, 0], [60, 0], [30, 30], [0, 60], [60, 60]]])
    arrays = np.float32([box]), np.float32([0.8]), points, image
    return Faces(*arrays, track_ids=np.array([7]), time=time)


def test_compute_quality_prefers_sharp_frontal_complete_faces():
    face = make_face()
    profile = face.landmarks.copy()
    profile[0, 2, 0] = 0
    cropped = face.image[: int(face.boxes[0, 3])]
    for worse in (
        make_face(blur_size=9),
        replace(face, landmarks=profile),
        replace(face, image=cropped),
        replace(face, scores=face.scores / 2),
    ):
        assert compute_quality(worse) < 0.7 * compute_quality(face)


def test_release_crops_yields_a_track_again_only_if_it_improves():
    crops, released = BestCrops(0), []
    faces = [make_face(size, 10 * i) for i, size in enumerate([5, 9, 1, 5])]
    for face in faces:
        crops.add_frame(face)
        released += crops.release_crops(face.time + 6)
    assert [track_id for track_id, _ in released] == [7, 7]
    assert np.array_equal(released[1][1], faces[2].crop()[0])
