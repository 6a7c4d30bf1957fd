import pickle

import numpy as np

from mmfacedet import FaceDetector
from mmfacedet.engine import load_config, test
from mmfacedet.engine.zoom import enable_zoom
from mmfacedet.shipped import SHIPPED_CHECKPOINT


def test_zoom_test_logs_protocol_and_matches_face_detector(toy_root, tmp_path):
    options = {
        'test_dataloader.num_workers': 0,
        'test_dataloader.persistent_workers': False,
        'test_dataloader.batch_size': 2,
        'work_dir': str(tmp_path),
    }
    cfg = load_config('facedet_nano', options, toy_root)
    enable_zoom(cfg)
    metrics = test.test(cfg, SHIPPED_CHECKPOINT, str(tmp_path / 'out.pkl'))
    assert metrics['widerface/hard'] > 0.5
    detector = FaceDetector('facedet_nano')
    for sample in pickle.loads((tmp_path / 'out.pkl').read_bytes()):
        assert sample['test_protocol'].startswith('zoom, score > 0.02')
        faces, instances = (
            detector(sample['img_path']),
            sample['pred_instances'],
        )
        for actual, key in (
            (faces.boxes, 'bboxes'),
            (faces.landmarks, 'keypoints'),
        ):
            np.testing.assert_allclose(
                instances[key][: len(actual)], actual, atol=0.1
            )
