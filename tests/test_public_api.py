"""The Python names that release 0.1.0 documented keep working."""

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from tests.commands import run_python
from tests.squares import load_portrait
from tests.tiny_sets import (
    WIDER_APS,
    WIDER_DETECTIONS,
    write_wider_ground_truth,
)

DOCUMENTED_TYPES = {
    'MODELS': """AFPN BatchColourJitter C3MultiRes FaceAnchorFreeHead
        FaceAnchorFreeHeadModule FaceAnchorHead FaceDirectHeadModule GCSEM
        GatherDistributeNeck LandmarkLoss MixedBoxLoss MultiResPAFPN NWDLoss
        NanoBackbone NanoFPN RepulsionLoss WIoUv3Loss YOLOv5GCSEMDarknet
        YOLOv5MultiResDarknet YOLOv5MultiResGCSEMDarknet YOLOv8GCSEMDarknet""",
    'TASK_UTILS': 'ATWAssigner',
    'DATASETS': 'FDDBDataset FaceFolderDataset WiderFaceDataset',
    'TRANSFORMS': 'FaceMosaic PasteHeads',
    'DATA_SAMPLERS': 'SqrtSampler',
    'METRICS': 'FDDBMetric FaceCocoMetric LandmarkMetric WiderFaceMetric',
    'HOOKS': 'CurvesHook KeepLandmarksHook StartingScoreHook',
    'OPTIMIZERS': 'MuonAdamW',
}
# Prints the names that importing only mmfacedet.engine leaves unregistered.
REGISTRATION_SCRIPT = f"""
import importlib, pkgutil
import mmfacedet.engine as engine
from mmyolo import registry

def list_registered_names():
    return {{
        (key, name)
        for key, value in vars(registry).items()
        if isinstance(value, registry.Registry)
        for name, component in value.module_dict.items()
        if component.__module__.startswith('mmfacedet.')
    }}

actual = list_registered_names()
for module in pkgutil.walk_packages(engine.__path__, 'mmfacedet.engine.'):
    importlib.import_module(module.name)
expected = list_registered_names() | {{
    (key, name)
    for key, names in {DOCUMENTED_TYPES!r}.items()
    for name in names.split()
}}
print(sorted(expected - actual))
"""


@pytest.fixture
def photo_path(tmp_path):
    path = tmp_path / 'photos' / 'class.png'
    path.parent.mkdir()
    cv2.imwrite(str(path), cv2.resize(load_portrait()[0], (256, 300)))
    return path


@pytest.fixture
def submission_directory(tmp_path):
    from mmfacedet.formats.widerface_submission import write_submission

    write_wider_ground_truth(tmp_path / 'widerface')
    write_submission(tmp_path / 'results', WIDER_DETECTIONS)
    return tmp_path / 'results'


def test_engine_import_registers_every_component():
    assert run_python('-c', REGISTRATION_SCRIPT).splitlines()[-1] == '[]'


def test_face_detector_accepts_documented_inputs(photo_path):
    from mmfacedet import FaceDetector, Faces

    detector = FaceDetector(score_threshold=0.5)
    faces = detector(str(photo_path))
    assert isinstance(faces, Faces)
    assert len(faces) == 1
    assert (faces.boxes.shape, faces.scores.shape) == ((1, 4), (1,))
    assert faces.landmarks.shape == (1, 5, 2)
    assert len(faces[faces.scores > 1]) == 0
    assert (faces.draw() != faces.image).any()
    assert len(faces.crop(margin=0)) == 1
    assert faces.align(size=112).shape == (1, 112, 112, 3)
    images = [Image.open(photo_path), faces.image]
    for results in detector(images), detector.stream(images):
        np.testing.assert_allclose(
            [result.boxes for result in results], [faces.boxes] * 2
        )


def test_face_blurrer_redacts_arrays_files_and_directories(
    photo_path, tmp_path
):
    import mmfacedet
    from mmfacedet.inference.anonymise import FaceBlurrer

    assert mmfacedet.FaceBlurrer is FaceBlurrer
    blurrer = FaceBlurrer(
        method='pixelate', margin=0.3, carry=1, audio=False, model=None
    )
    assert (blurrer(str(photo_path)) != cv2.imread(str(photo_path))).any()
    blurrer.file(str(photo_path), str(tmp_path / 'out.png'))
    assert cv2.imread(str(tmp_path / 'out.png')).shape == (300, 256, 3)
    [result] = blurrer.files(str(photo_path.parent), str(tmp_path / 'shared'))
    assert str(result.output) == str(tmp_path / 'shared' / 'class.png')
    assert result.faces >= 1
    assert result.error is None
    with pytest.raises(mmfacedet.InputError, match=r'missing\.mov'):
        blurrer.file(tmp_path / 'missing.mov', tmp_path / 'out.mp4')


def test_mmdet_apis_run_bundled_model_before_and_after_fold(photo_path):
    from mmdet.apis import inference_detector, init_detector

    from mmfacedet.models import fold
    from mmfacedet.shipped import SHIPPED_CHECKPOINT, find_config

    model = init_detector(
        find_config('facedet_nano'), str(SHIPPED_CHECKPOINT), device='cpu'
    )
    expected = inference_detector(model, str(photo_path)).pred_instances
    actual = inference_detector(fold(model), str(photo_path)).pred_instances
    assert expected.scores[0] > 0.5
    torch.testing.assert_close(
        actual.bboxes[0], expected.bboxes[0], atol=0.1, rtol=0
    )


def test_evaluate_widerface_returns_curves_and_matches(
    submission_directory, tmp_path
):
    from mmfacedet.evaluation.widerface import evaluate_widerface
    from mmfacedet.formats.widerface_submission import read_submission
    from mmfacedet.formats.widerface_truth import read_ground_truth

    ground_truth = read_ground_truth(str(tmp_path / 'widerface'))
    detections = read_submission(str(submission_directory), ground_truth)
    result = evaluate_widerface(detections, ground_truth)
    hard = result.curves['hard']
    assert hard.ap == pytest.approx(WIDER_APS['hard'])
    assert hard.precision.shape == hard.recall.shape
    matches = result.matches
    detected_mask, _ = matches.judge(2)
    missed_boxes = matches.faces[matches.counted & ~detected_mask]
    assert len(missed_boxes) == matches.counted.sum() > 0
    assert matches.judge(0)[0].any()


def test_write_report_returns_counting_threshold(
    submission_directory, tmp_path
):
    from mmfacedet.report.build import write_report

    report = write_report(
        [str(submission_directory)],
        str(tmp_path / 'out'),
        widerface=str(tmp_path / 'widerface'),
    )
    assert (
        0 < report.findings['widerface'].thresholds[0].counting.threshold < 1
    )
