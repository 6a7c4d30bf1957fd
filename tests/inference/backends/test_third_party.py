from functools import partial

import cv2
import numpy as np
import onnx
import pytest

from mmfacedet import FaceDetector
from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.blurrer import FaceBlurrer
from mmfacedet.inference.backends.loading import load_onnx_backend
from mmfacedet.inference.backends.third_party import SCRFD, YuNet
from mmfacedet.inference.blur_defaults import CANDIDATE_FACTOR, SMALL_FACTOR
from tests.commands import run_command
from tests.peer_files import (
    LANDMARK_OFFSETS,
    SCORE,
    paint_cells,
    write_scrfd,
    write_yunet,
)

WRITERS = {
    'yunet-dynamic': (YuNet, write_yunet),
    'yunet-fixed': (YuNet, partial(write_yunet, size=(640, 640))),
    'scrfd-dynamic': (SCRFD, partial(write_scrfd, size=None)),
    'scrfd-fixed': (SCRFD, write_scrfd),
    'scrfd-batched': (SCRFD, partial(write_scrfd, batched=True)),
}


@pytest.mark.parametrize('variant', WRITERS)
@pytest.mark.parametrize('size', [(64, 96), (736, 1024)])
def test_peer_decodes_boxes_and_landmarks_at_any_size(
    variant, size, tmp_path, capfd
):
    family, write = WRITERS[variant]
    path = write(tmp_path / 'model.onnx')
    content = path.read_bytes()
    backend = load_onnx_backend(path)
    assert type(backend) is family
    origin = size[1] - 48, size[0] - 32
    images = np.stack([paint_cells(*size, x) for x in ([origin], [])])
    face, blank = backend.detect_batch(images, 0.5)
    assert (len(face), len(blank)) == (1, 0)
    row = [*face.boxes[0], *face.scores, *face.landmarks.ravel()]
    box = np.tile(origin, 2) + np.array([-8, 0, 24, 16])
    landmarks = (origin + LANDMARK_OFFSETS).ravel()
    np.testing.assert_allclose(row, [*box, SCORE, *landmarks], atol=1e-3)
    assert path.read_bytes() == content
    assert capfd.readouterr().err == ''


def test_scrfd_without_keypoints_gives_no_landmarks(tmp_path):
    path = write_scrfd(tmp_path / 'model.onnx', keypoints=False)
    faces = FaceDetector(path, size=96)(paint_cells(64, 96, [(48, 16)]))
    assert faces.boxes.tolist() == [[40, 16, 72, 32]]
    assert faces.landmarks is None


def test_scrfd_outputs_are_matched_by_shape_in_any_order(tmp_path):
    path = write_scrfd(tmp_path / 'model.onnx')
    image = paint_cells(64, 96, [(48, 16)])
    [expected] = SCRFD(path).detect_batch(image[None], 0.5)
    model = onnx.load(path)
    model.graph.output.reverse()
    onnx.save(model, path)
    assert len(expected) == 1
    [actual] = SCRFD(path).detect_batch(image[None], 0.5)
    np.testing.assert_equal(vars(actual), vars(expected))


def test_padded_size_runs_fixed_graph_with_same_result(tmp_path):
    path = write_scrfd(tmp_path / 'model.onnx')
    padded = SCRFD(path, padded_size=(640, 640))
    assert padded.session.get_inputs()[0].shape == [1, 3, 640, 640]
    [face] = padded.detect_batch(paint_cells(64, 96, [(48, 16)])[None], 0.5)
    rows = np.c_[face.boxes, face.scores]
    np.testing.assert_allclose(rows, [[40, 16, 72, 32, SCORE]], 1e-4)


@pytest.mark.parametrize('output_count', [3, 6, 8])
def test_unknown_outputs_raise_error_naming_accepted_models(
    output_count, tmp_path
):
    path = write_scrfd(tmp_path / 'model.onnx')
    model = onnx.load(path)
    del model.graph.output[:-output_count]
    onnx.save(model, path)
    with pytest.raises(InputError, match=r'model\.onnx.*export.*YuNet.*SCRFD'):
        FaceDetector(path)


def test_scrfd_with_logits_for_scores_is_rejected(tmp_path):
    with pytest.raises(InputError, match='not a supported face detector'):
        FaceDetector(write_scrfd(tmp_path / 'model.onnx', bias_offset=-4))


@pytest.mark.parametrize('variant', ['yunet-fixed', 'scrfd-fixed'])
def test_detect_and_blur_default_to_thresholds_of_family(variant, tmp_path):
    family, write = WRITERS[variant]
    model = write(tmp_path / 'model.onnx')
    assert FaceDetector(model).score_threshold == family.score_threshold
    assert FaceDetector(model, score_threshold=0.9).score_threshold == 0.9
    blurrer = FaceBlurrer(model)
    assert blurrer.detector.score_threshold == family.blur_score_threshold

    # Around detect's threshold, and around the range that blur rescores.
    scores = (
        family.score_threshold + 0.01,
        family.score_threshold - 0.01,
        family.blur_score_threshold * SMALL_FACTOR + 0.01,
        family.blur_score_threshold * CANDIDATE_FACTOR - 0.01,
    )
    image = sum(
        paint_cells(64, 288, [(32 + 64 * i, 16)], round(255 * score / SCORE))
        for i, score in enumerate(scores)
    )
    cv2.imwrite(tmp_path / 'a.png', image)
    arguments = tmp_path / 'a.png', '--model', model, '--size', 288
    assert run_command('detect', *arguments)['faces'] == 1
    assert (
        run_command('blur', *arguments, '-o', tmp_path / 'b.png')['faces'] == 3
    )
