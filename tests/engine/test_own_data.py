"""``--data-root`` on data of one's own, from the config to the checkpoint."""

import shutil

import pytest

from mmfacedet.config.loading import iterate_dicts
from mmfacedet.engine import load_config
from mmfacedet.shipped import SHIPPED_CHECKPOINT, shipped_configs
from tests.commands import run_command, run_failing_command
from tests.custom_datasets import FACES, write_images, write_voc


@pytest.fixture
def root(tmp_path):
    directory = tmp_path / 'set'
    write_voc(directory, directory, {f'{n}': FACES['a'] for n in range(10)})
    return directory


def test_every_shipped_config_takes_own_data(root):
    # The data root of that one is FDDB's, whose folds it selects.
    for name in shipped_configs().keys() - {'4ac_yolov5_fddb'}:
        cfg = load_config(name, data_root=root)
        for split in 'train', 'val', 'test':
            loader = cfg[f'{split}_dataloader']
            (node,) = (n for n in iterate_dicts(loader) if 'data_root' in n)
            assert (node.type, node.data_root) == (
                'FaceFolderDataset',
                str(root),
            )
            assert not {'subset', 'landmark_file', 'extra_ann_file'} & set(
                node
            )
        assert cfg.val_evaluator.type == 'FaceCocoMetric'
        assert cfg.test_evaluator.type == 'FaceCocoMetric'
        assert cfg.default_hooks.checkpoint.save_best.startswith('coco/')


def test_train_test_and_anchors(root, tmp_path, capsys):
    data = '--data-root', root, '--classes', 'mask'
    trained = run_command(
        *('train', 'demo_face', *data, '--work-dir', tmp_path / 'run'),
        *('--cfg-options', 'train_cfg.max_epochs=1'),
    )
    assert trained['best'].endswith('best_coco_ap50_95_epoch_1.pth')
    log = capsys.readouterr().err
    assert '"face" is mask (10). Left as background: face (10).' in log
    assert '8 images (0 without faces), 8 faces' in log

    scores = run_command(
        *('test', tmp_path / 'run/demo_face.py', trained['best']),
        *('--work-dir', tmp_path / 'test'),
    )
    assert {'coco/precision', 'coco/recall', 'coco/ap50'} < scores.keys()
    assert '2 images (0 without faces), 2 faces' in capsys.readouterr().err
    message = run_failing_command(
        capsys, 'anchors', 'yolov5_s_face', '--data-root', root
    )
    assert '9 anchors to 2 distinct face sizes' in message


def test_each_kind_of_wrong_folder_has_its_message(toy_root, tmp_path, capsys):
    def message(root, *flags):
        return run_failing_command(
            capsys, 'anchors', 'demo_face', '--data-root', root, *flags
        )

    wider = shutil.copytree(toy_root, tmp_path / 'wider')
    assert 'data of your own' in message(wider, '--classes', 'face')
    shutil.rmtree(wider / 'wider_face_split')
    assert 'Download wider_face_split.zip' in message(wider)
    assert 'Download wider_face_split.zip' in message(tmp_path / 'nowhere')
    write_images(tmp_path / 'bare')
    assert 'found no annotations' in message(tmp_path / 'bare')


def test_submissions_are_for_wider_alone(root, capsys):
    command = 'test', 'demo_face', 'x.pth', '--data-root', root
    assert 'is for WIDER' in run_failing_command(
        capsys, *command, '--submission-dir', 'x'
    )


def test_saved_finetune_config_scores_widerface(root, toy_root, tmp_path):
    saved = tmp_path / 'saved.py'
    reading = dict(classes=['mask'])
    load_config('facedet_nano_finetune', None, root, reading).dump(str(saved))
    scores = run_command(
        *('test', saved, SHIPPED_CHECKPOINT, '--data-root', toy_root),
        *('--work-dir', tmp_path, '--submission-dir', tmp_path / 'out'),
        *('--cfg-options', 'test_dataloader.num_workers=0'),
    )
    assert scores['widerface/hard'] > 0.5
    assert len(list(tmp_path.glob('out/*/*.txt'))) == 5
