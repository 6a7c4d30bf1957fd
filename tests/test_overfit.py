"""Training and testing from end to end, on real photos."""

from mmfacedet.formats.annotations.widerface import read_annotations
from mmfacedet.formats.widerface_truth import SUBSETS, write_ground_truth
from tests.commands import run_command

CONFIG = """
_base_ = 'mmfacedet::demo_face.py'
model = dict(data_preprocessor=dict(batch_augments=None))
train_dataloader = dict(
    batch_size=4,
    dataset=dict(
        indices={images} * 300,
        pipeline=[
            dict(
                type='FaceMosaic',
                size=256,
                zoom=(0.95, 1.05),
                shift=0.15,
                mosaic_prob=0,
                flip_prob=0,
            ),
            dict(type='PackFaces'),
        ],
    ),
)
train_cfg = dict(max_epochs=1)
randomness = dict(seed=0)
visualizer = dict(name='overfit')  # mmengine shares instances by name.
val_dataloader = dict(dataset=dict(split='train', indices={images}))
test_dataloader = val_dataloader
"""


def test_training_overfits_four_images(real_data, tmp_path, fast_runner):
    root = tmp_path / 'data'
    root.mkdir()
    for name in ('WIDER_train', 'wider_face_split'):
        (root / name).symlink_to(real_data / 'widerface-mini' / name)
    records = read_annotations(
        root / 'wider_face_split/wider_face_train_bbx_gt.txt'
    )
    images = [
        index
        for index, (_, boxes, *_) in enumerate(records)
        if len(boxes) >= 3 and (boxes[:, 2:] - boxes[:, :2]).min() >= 32
    ][:4]
    selected_records = [records[index] for index in images]
    subset_masks = dict.fromkeys(
        SUBSETS, tuple(~r.ignored for r in selected_records)
    )
    write_ground_truth(
        root / 'eval_tools/ground_truth', selected_records, subset_masks
    )
    config = tmp_path / 'overfit.py'
    config.write_text(CONFIG.format(images=images))

    flags = '--data-root', root, '--work-dir', tmp_path
    checkpoint = run_command('train', config, *flags)['last']
    scores = run_command(
        'test', config, checkpoint, '--test-size', 256, *flags
    )
    assert len(images) == 4
    assert scores['widerface/hard'] > 0.9
