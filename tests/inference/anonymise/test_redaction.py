import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfacedet.inference.anonymise.areas import SHAPES, expand_boxes
from mmfacedet.inference.anonymise.overlay import Overlay
from mmfacedet.inference.anonymise.redaction import CELLS, Redactor, Style
from mmfacedet.structures.detections import Detections
from tests.clips import make_scene, read_frames, write_clip

METHODS = 'blur', 'pixelate', 'fill'
NO_REGIONS = np.empty((0, 4))
corners = st.tuples(*[st.floats(-30, 50)] * 2)
sizes = st.tuples(*[st.floats(0, 60)] * 2)


def make_noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(1, 256, shape, np.uint8)


def make_faces(*boxes, track_ids=None):
    return Detections(
        np.array(boxes, float).reshape(-1, 4),
        np.ones(len(boxes)),
        track_ids=track_ids and np.array(track_ids),
    )


def redact_boxes(pixels, style, *boxes):
    return Redactor(style).redact_image(pixels, make_faces(*boxes), NO_REGIONS)


def write_overlay(directory, pixels):
    cv2.imwrite(str(directory / 'overlay.png'), pixels)
    return Overlay(directory / 'overlay.png')


def test_expand_boxes_adds_relative_margin_of_at_least_four_pixels():
    boxes = np.array([[100.0, 100, 140, 180], [10, 10, 14, 14]])
    assert expand_boxes(boxes, 0.25).tolist() == [
        [90, 80, 150, 200],
        [6, 6, 18, 18],
    ]
    assert (expand_boxes(boxes, 0) == boxes).all()


@pytest.mark.parametrize('method', METHODS)
@pytest.mark.parametrize('side', [24, 240, 1200])
def test_redact_image_keeps_only_cell_means(method, side):
    image, cell = make_noise(side, side, 3), side // CELLS[method]
    # Mirrored inside each cell: another image with the same means.
    other = image.reshape(-1, cell, side, 3)[:, ::-1].reshape(image.shape)
    for pixels in image, other:
        redact_boxes(pixels, Style(method, 'box', 0), [0, 0, side, side])
    assert (image == other).all()
    assert image.std() < 25


@given(st.sampled_from(METHODS), st.sampled_from(SHAPES), corners, sizes)
def test_redact_image_changes_only_the_returned_boxes(
    method, shape, corner, size
):
    image, face = make_noise(30, 40, 3), np.r_[corner, np.add(corner, size)]
    [box] = redact_boxes(image, Style(method, shape, 0.25), face)
    y, x = np.nonzero((image != make_noise(30, 40, 3)).any(2))
    assert ((x > box[0] - 1) & (x < box[2]) & (y > box[1] - 1)).all()
    assert (y < box[3]).all()


@given(st.floats(0, 1), corners, sizes)
def test_ellipse_is_opaque_over_the_face_box_at_any_margin(
    margin, corner, size
):
    image, face = make_noise(90, 90, 3), np.r_[corner, np.add(corner, size)]
    redact_boxes(image, Style('fill', 'ellipse', margin), face)
    x1, y1, x2, y2 = face.round().clip(0).astype(int)
    assert not image[y1:y2, x1:x2].any()


def test_ellipse_has_a_soft_edge_outside_the_margin():
    image = np.full((400, 400, 3), 255, np.uint8)
    redact_boxes(image, Style('fill', 'ellipse', 0.25), [100, 100, 300, 300])
    row = image[200, 200:, 0].astype(int)
    assert not row[:150].any()
    assert (np.diff(row) >= 0).all()
    assert np.diff(row).max() < 25
    assert row[-1] == image[60, 60, 0] == 255


@pytest.mark.parametrize('method', ['blur', 'pixelate'])
@pytest.mark.parametrize('shape', SHAPES)
@pytest.mark.parametrize('ids', ['constant', 'changing', 'absent'])
def test_sequence_does_not_depend_on_the_faces_after_the_first_frame(
    method, shape, ids
):
    outputs = []
    for seed in 1, 2:
        redactor, frames = Redactor(Style(method, shape, 0.25), True), []
        for index in range(8):
            image, x = make_noise(90, 140, 3), 20 + 3 * index
            boxes = [x, 30, x + 30, 60], [x + 42, 30, x + 72, 60]
            for x1, y1, x2, y2 in boxes if index else ():
                image[y1:y2, x1:x2] = make_noise(30, 30, 3, seed=seed) // seed
            track_ids = dict(constant=[0, 1], changing=[index, 9 + index])
            faces = make_faces(*boxes, track_ids=track_ids.get(ids))
            redactor.redact_image(image, faces, NO_REGIONS)
            frames.append(image)
        outputs.append(frames)
    assert np.array_equal(*outputs)


def test_sequence_follows_the_brightness_of_the_surroundings():
    redactor = Redactor(Style('blur', 'ellipse', 0.25), is_sequence=True)
    for level in [200] + [60] * 20:
        image = np.full((90, 90, 3), level, np.uint8)
        redactor.redact_image(image, make_faces([30, 30, 60, 60]), NO_REGIONS)
    assert abs(image.astype(int) - 60).max() <= 1


@pytest.mark.parametrize(
    ('pixels', 'unit'), [('yuv420p', 1), ('yuv420p10le', 4)]
)
def test_redact_frame_fills_with_black(tmp_path, pixels, unit):
    clip = write_clip(tmp_path / 'a.mp4', [make_scene()], pixels=pixels)
    [frame] = read_frames(clip)
    Redactor(Style('fill', 'ellipse', 0)).redact_frame(
        frame, make_faces([23, 16, 41, 32]), NO_REGIONS
    )
    luma, *chroma = frame.get_planes()
    assert (luma[16:32, 23:41] == 16 * unit).all()
    assert (np.array(chroma)[:, 8:16, 11:21] == 128 * unit).all()
    assert luma[:, 50:].min() > 100 * unit


@pytest.mark.parametrize('degrees', [0, 90])
def test_overlay_is_upright_and_has_its_colours_in_video(tmp_path, degrees):
    colours = (
        np.uint8([[[200, 50, 0]], [[0, 200, 50]]]).repeat(9, 0).repeat(18, 1)
    )
    clip = write_clip(
        tmp_path / 'a.mp4',
        [make_scene()],
        prepare=lambda _, stream: stream.set_display_rotation(degrees),
    )
    [frame] = read_frames(clip)
    style = Style('image', 'box', 0, write_overlay(tmp_path, colours))
    Redactor(style).redact_frame(frame, make_faces([8, 8, 56, 56]), NO_REGIONS)
    actual = frame.to_bgr()[[16, 48], 32].astype(int)
    assert abs(actual - colours[[0, -1], 0]).max() <= 4


def test_overlay_blurs_the_face_under_its_transparent_pixels(tmp_path):
    pixels = np.zeros((20, 20, 4), np.uint8)
    pixels[:10] = 0, 255, 0, 255
    style = Style('image', 'box', 0, write_overlay(tmp_path, pixels))
    image = make_noise(100, 100, 3)
    redact_boxes(image, style, [-20, 20, 60, 100])
    assert (image[20:55, :60] == (0, 255, 0)).all()
    assert image[65:, :60].std() < 8
