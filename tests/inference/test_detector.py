import io
import json
import pickle
import shutil
from functools import partial

import cv2
import numpy as np
import onnx
import pytest
from mmdet.apis import inference_detector, init_detector
from PIL import Image

from mmfacedet import FaceBlurrer, FaceDetector
from mmfacedet.errors import InputError
from mmfacedet.inference.backends.base import (
    SCORE_THRESHOLD,
    OnnxBackend,
    get_blur_score_threshold,
)
from mmfacedet.shipped import SHIPPED_CHECKPOINT, SHIPPED_ONNX, find_config
from tests.squares import (
    SquareDetector,
    assert_same_boxes,
    crop_portrait,
    load_portrait,
    paint_squares,
)

BOX = [8, 16, 72, 80]


@pytest.fixture(scope='module')
def detector():
    return FaceDetector()


def test_detector_returns_same_boxes_for_every_input_type(tmp_path):
    image = paint_squares(90, 120, [(10, 20, 70, 80)])
    image[..., 2] = 0  # The finder reads blue.
    cv2.imwrite(tmp_path / 'a.png', image)
    rotated = Image.fromarray(np.rot90(image)[..., ::-1])
    rotated.getexif()[0x0112] = 6
    inputs = [
        tmp_path / 'a.png',
        str(tmp_path / 'a.png'),
        rotated,
        np.asfortranarray(image),
        image[..., 0],
        cv2.cvtColor(image, cv2.COLOR_BGR2BGRA),
    ]
    detector = FaceDetector(SquareDetector())
    results = [
        *map(detector, inputs),
        *detector(iter(inputs)),
        *detector(np.stack([image] * 2)),
    ]
    assert [f.boxes.tolist() for f in results] == [[[10, 20, 70, 80]]] * 14
    assert detector([]) == []
    assert detector(paint_squares(1, 1, [])).landmarks.shape == (0, 5, 2)


@pytest.mark.parametrize(
    'image',
    [
        None,
        7,
        np.zeros((9, 9, 3)),
        np.zeros((3, 9, 9), np.uint8),
        np.zeros((0, 9, 3), np.uint8),
    ],
)
def test_detector_rejects_unsupported_inputs(detector, image):
    with pytest.raises(InputError, match='BGR'):
        detector(image)


@pytest.mark.parametrize(
    ('settings', 'message'),
    [
        (dict(score_threshold=50), 'at most 1'),
        (dict(min_face_size=-1), 'min_face_size must'),
        (dict(max_faces=0), 'max_faces must'),
        (dict(regions=[(0, 0, 9, 0)]), 'must have an area'),
        (dict(device='gpu'), 'cpu, cuda'),
        (dict(model='none.onnx'), 'no such file'),
        (dict(model='best.pth'), 'no such checkpoint'),
        (dict(model='a.pth', checkpoint='b.pth'), 'holds its weights'),
        (dict(model='adyolov5_face'), 'needs a checkpoint'),
        (dict(model='a.onnx', checkpoint='a.pth'), 'holds its weights'),
    ],
)
def test_detector_rejects_invalid_arguments(settings, message):
    with pytest.raises(InputError, match=message):
        FaceDetector(**settings)


def test_detector_reads_bytes_and_files_and_records_their_path(tmp_path):
    path = tmp_path / 'a.jpg'
    rotated = Image.fromarray(np.rot90(paint_squares(96, 128, [BOX])))
    rotated.getexif()[0x0112] = 6
    rotated.save(path, exif=rotated.getexif())
    content = path.read_bytes()
    detector = FaceDetector(SquareDetector())
    with path.open('rb') as file, Image.open(path) as opened:
        in_memory = content, bytearray(content), io.BytesIO(content)
        results = list(map(detector, [*in_memory, file, opened, str(path)]))
    assert [faces.boxes.tolist() for faces in results] == [[BOX]] * 6
    assert [faces[:1].path for faces in results] == [None] * 3 + [path] * 3


@pytest.mark.parametrize(
    ('image', 'message'),
    [
        (b'\xff\xd8', '2 bytes: not a readable image'),
        (io.BytesIO(), 'BytesIO: no bytes'),
        (io.StringIO('text'), 'binary mode'),
        (cv2.imencode('.jpg', load_portrait()[0])[1].data[:9000], 'truncated'),
    ],
    ids=['corrupt', 'empty', 'text', 'truncated'],
)
def test_detector_names_the_error_in_encoded_input(detector, image, message):
    with pytest.raises(InputError, match=message):
        detector(image)


def test_call_options_apply_to_that_call_only():
    small, large = [100, 10, 112, 22], [130, 30, 180, 80]
    image = paint_squares(96, 192, [small, BOX, large])
    detector = FaceDetector(SquareDetector(), min_face_size=20)
    assert detector(image, max_faces=1).boxes.tolist() == [BOX]
    assert len(detector([image], min_face_size=12)[0]) == 3
    assert detector(image, score_threshold=0.814).boxes.tolist() == [BOX]
    assert detector(image, regions=[(0.5, 0, 1, 1)]).boxes.tolist() == [large]
    assert detector(image).boxes.tolist() == [BOX, large]
    with pytest.raises(TypeError, match='max_face'):
        detector(image, max_face=1)


def test_stream_continues_after_unreadable_images(tmp_path):
    images = [b'no image', paint_squares(96, 96, []), tmp_path / 'gone.jpg']
    images.append(paint_squares(96, 96, [BOX]))
    detector, errors = FaceDetector(SquareDetector()), {}
    results = detector.stream(images, on_error=errors.__setitem__)
    assert list(map(len, results)) == [0, 1]
    assert list(errors) == [images[0], images[2]]
    results = detector.stream(images)
    for error_type, count in (InputError, 0), (FileNotFoundError, 1):
        with pytest.raises(error_type):
            next(results)
        assert len(next(results)) == count


@pytest.mark.parametrize('use_torch', [False, True])
def test_pickled_detector_needs_no_model_file(tmp_path, use_torch):
    source = SHIPPED_CHECKPOINT if use_torch else SHIPPED_ONNX
    path = tmp_path / source.name
    shutil.copy(source, path)
    blurrer = FaceBlurrer(path, use_torch=use_torch, size=256)
    path.unlink()
    restored, image = pickle.loads(pickle.dumps(blurrer)), load_portrait()[0]
    expected = blurrer.detector(image).boxes
    assert len(expected)
    np.testing.assert_array_equal(restored.detector(image).boxes, expected)
    np.testing.assert_array_equal(restored(image), blurrer(image))


def generate_frames_in_one_buffer(boxes_by_frame):
    """Yield frames as ``VideoCapture.read(frame)`` does."""
    buffer = paint_squares(90, 120, [])
    for boxes in boxes_by_frame:
        buffer[:] = paint_squares(90, 120, boxes)
        yield buffer


@pytest.mark.parametrize('method', ['stream', 'list', 'loop'])
def test_results_are_unaffected_by_reused_input_buffer(method):
    expected = [[[10, 20, 70, 80]], [], [[30, 10, 50, 40]], []]
    frames = generate_frames_in_one_buffer(expected)
    detector = FaceDetector(SquareDetector())
    detect_all = dict(
        stream=detector.stream, list=detector, loop=partial(map, detector)
    )[method]
    results = list(detect_all(frames))
    assert [faces.boxes.tolist() for faces in results] == expected
    crops = [crop for faces in results for crop in faces.crop()]
    assert [crop.min() for crop in crops] == [255, 255]


def test_default_threshold_comes_from_onnx_metadata(tmp_path):
    model = onnx.load(SHIPPED_ONNX)
    (entry,) = model.metadata_props
    thresholds = dict(score_threshold=0.65, blur_score_threshold=0.35)
    entry.value = json.dumps(json.loads(entry.value) | thresholds)
    onnx.save(model, tmp_path / 'a.onnx')
    detector = FaceDetector(tmp_path / 'a.onnx')
    assert detector.score_threshold == 0.65
    assert get_blur_score_threshold(detector.backend) == 0.35
    assert FaceDetector(SquareDetector()).score_threshold == SCORE_THRESHOLD


def test_text_file_named_onnx_is_rejected(tmp_path):
    (tmp_path / 'a.onnx').write_text('version https://git-lfs')
    with pytest.raises(InputError, match='not a usable model'):
        FaceDetector(tmp_path / 'a.onnx')


@pytest.mark.parametrize('height', [60, 230, 2500])
def test_detector_finds_face_that_fills_image(detector, height):
    image, box = crop_portrait(height)
    faces = detector(image)
    centres = (faces.boxes[:, :2] + faces.boxes[:, 2:]) / 2
    on_it = ((centres > box[:2]) & (centres < box[2:])).all(1)
    assert on_it[0]
    assert_same_boxes(faces.boxes[on_it], [box], 0.08 * height)
    left_eye, right_eye, nose, left_mouth, _ = faces.landmarks[0]
    assert left_eye[0] < nose[0] < right_eye[0]
    assert left_eye[1] < nose[1] < left_mouth[1]


def test_detector_finds_12_pixel_faces_in_large_image(detector):
    small, box = crop_portrait(12)
    image = np.full((3000, 4000, 3), 120, np.uint8)
    spots = np.array([(101 + 413 * i, 2900 - 311 * i) for i in range(10)])
    for x, y in spots:
        image[y : y + small.shape[0], x : x + small.shape[1]] = small
    faces = FaceDetector(detector.backend, score_threshold=0.3)(image)
    assert_same_boxes(faces.boxes, box + np.tile(spots, 2), 4)


def test_pytorch_and_onnx_agree(detector, device):
    image = load_portrait()[0]
    faces = FaceDetector(device=device, use_torch=True)(image)
    expected = detector(image)
    np.testing.assert_allclose(faces.boxes, expected.boxes, atol=0.5)
    np.testing.assert_allclose(faces.landmarks, expected.landmarks, atol=0.5)


def test_detector_uses_onnx_for_exportable_checkpoint(monkeypatch, caplog):
    converted = FaceDetector(checkpoint=SHIPPED_CHECKPOINT)
    assert isinstance(converted.backend, OnnxBackend)
    assert 'export failed' not in caplog.text
    monkeypatch.setattr('mmfacedet.deploy.export.OPSET', 7)
    plain = FaceDetector(checkpoint=SHIPPED_CHECKPOINT)
    assert not isinstance(plain.backend, OnnxBackend)
    assert 'export failed: The model cannot be exported' in caplog.text
    image = load_portrait()[0]
    np.testing.assert_allclose(
        converted(image).boxes, plain(image).boxes, atol=0.1
    )


def test_mmdet_loads_and_runs_the_shipped_model(tmp_path):
    image, box = load_portrait()
    cv2.imwrite(tmp_path / 'a.png', image)
    config = find_config('facedet_nano')
    model = init_detector(config, str(SHIPPED_CHECKPOINT), device='cpu')
    for source in (str(tmp_path / 'a.png'), image):
        actual = inference_detector(model, source).pred_instances
        assert_same_boxes(actual.bboxes[:1].numpy(), [box], 45)
