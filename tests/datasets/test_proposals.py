from collections import Counter

import numpy as np
import pytest

from mmfacedet.datasets import ProposalCrops, ProposalMixtureDataset
from mmfacedet.datasets.proposals import (
    estimate_probabilities,
    weigh_proposals,
)
from mmfacedet.datasets.transforms.tile_planner import TilePlanner
from mmfacedet.errors import InputError
from mmfacedet.formats.proposals import (
    MinedImage,
    format_proposals,
    read_proposals,
)
from mmfacedet.structures.detections import Detections
from mmfacedet.structures.records import ImageRecord
from tests.scenes import write_scenes

FACE, IGNORED = [100, 80, 160, 140], [200, 10, 230, 40]
LANDMARKS = [[115, 100], [145, 100], [130, 112], [118, 128], [142, 128]]
RECORD = ImageRecord(
    'a',
    np.float32([FACE, IGNORED]),
    np.array([False, True]),
    np.float32([LANDMARKS, np.full((5, 2), np.nan)]),
)
PROBABILITIES = np.float32([1, np.nan])


def make_detections(*rows):
    rows = np.float32(rows)
    return Detections(rows[:, :4], rows[:, 4])


@pytest.mark.parametrize(
    ('rows', 'expected'),
    [
        ([(0, 0, 9, 9, 0.9)], [1, np.nan]),
        ([(*IGNORED, 0.6), (*FACE, 0)], [1 / 3, 3 / 4]),
        ([(*IGNORED, 0.1), (*FACE, 0.35)], [2 / 3, 1 / 12]),
    ],
)
def test_teacher_scores_move_the_probabilities_of_their_boxes(rows, expected):
    actual = estimate_probabilities(RECORD, make_detections(*rows))
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_errors_of_the_detector_get_the_most_weight():
    background = [0, 0, 30, 30]
    rows = [(*background, 0.6), (*FACE, 0.1), (*FACE, 0.9), (*IGNORED, 0.9)]
    boxes, weights, _ = weigh_proposals(
        RECORD.boxes, PROBABILITIES, make_detections(*rows)
    )
    assert boxes[-1].tolist() == FACE
    assert weights == pytest.approx([0.77, 0.59, 0.2, 0.05, 0.1], abs=0.01)


def test_targets_follow_the_pixels_through_every_augmentation():
    image = np.zeros((240, 260, 3), np.uint8)
    y, x = np.mgrid[:240, :260] + 0.5
    image[np.hypot(x - 130, y - 110) < 30, 0] = 255
    image[np.hypot(x - 115, y - 100) < 6, 1] = 255
    transform = ProposalCrops(rotate_prob=0.5, tilt_prob=0.5, reduce_prob=0.1)
    np.random.seed(0)
    marked_indices = set()
    for _ in range(50):
        sample = transform.sample_crop(
            image, RECORD, PROBABILITIES, np.float32(FACE)
        )
        crop = sample['inputs']
        ys, xs = np.nonzero(crop[..., 0] > 150)
        expected = [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]
        assert sample['boxes'] * 80 + 40 == pytest.approx(expected, abs=2.5)
        points = sample['landmarks'] * 80 + 40
        # In an upright face, the first eye is on the left, mirrored or not.
        (a, b), (c, d) = points[1] - points[0], points[2] - points[0]
        assert a * d - b * c > 0
        greens = crop[..., 1] - crop[..., 0] / 2 - crop[..., 2]
        mark = np.unravel_index(greens.argmax(), greens.shape)[::-1]
        distances = np.linalg.norm(points - mark, axis=1)
        assert distances.min() < 4
        marked_indices.add(distances.argmin())
    assert marked_indices == {0, 1}


@pytest.mark.parametrize(
    ('box', 'is_ignored'), [(IGNORED, True), ([0, 0, 30, 30], False)]
)
def test_crop_without_a_face_has_no_box(box, is_ignored):
    image = np.zeros((240, 260, 3), np.uint8)
    sample = ProposalCrops(jitter=0).sample_crop(
        image, RECORD, PROBABILITIES, np.float32(box)
    )
    assert np.isnan(sample['boxes']).all()
    assert np.isnan(sample['probabilities']) == is_ignored


def build_dataset(root):
    labelled = dict(
        type='WiderFaceDataset',
        data_root=str(root),
        ann_file='faces.txt',
        data_prefix={'img': ''},
    )
    return ProposalMixtureDataset(
        labelled, 'proposals.jsonl', crowd_power=1, model_labels={}
    )


@pytest.mark.slow
def test_images_and_tiles_are_sampled_on_false_positives(tmp_path):
    write_scenes(tmp_path)
    box = [2, 2, 10, 10]
    (tmp_path / 'proposals.jsonl').write_text(
        format_proposals(
            str(tmp_path.resolve() / 'e/1.png'),
            MinedImage(make_detections(*[(*box, 0.85)] * 200)),
        )
    )
    dataset = build_dataset(tmp_path)
    np.random.seed(0)
    counts = Counter(dataset.sample_image_index() for _ in range(200))
    assert counts[1] > 190
    planner = TilePlanner(64, focus_prob=1, isolate_prob=0, tilt_prob=0)
    tiles = [planner.plan_view(dataset, 1).tiles[0] for _ in range(50)]
    centres = np.array([tile.matrix @ (6, 6, 1) for tile in tiles])
    assert ((centres > 0) & (centres < 64)).all(1).mean() > 0.9


@pytest.mark.slow
def test_face_that_the_teacher_rejects_is_ignored(tmp_path):
    write_scenes(tmp_path)
    teacher = make_detections((0, 0, 50, 50, 0.05), (120, 400, 160, 448, 0.5))
    (tmp_path / 'proposals.jsonl').write_text(
        format_proposals(
            str(tmp_path.resolve() / 'e/1.png'), MinedImage(teacher=teacher)
        )
    )
    assert build_dataset(tmp_path).records[1].ignored.tolist() == [True, False]


@pytest.mark.slow
def test_proposals_of_other_images_are_an_error(tmp_path):
    write_scenes(tmp_path)
    with pytest.raises(InputError, match=r'mine_proposals\.py writes it'):
        build_dataset(tmp_path)
    line = format_proposals('/other.jpg', MinedImage())
    (tmp_path / 'proposals.jsonl').write_text(line)
    with pytest.raises(InputError, match='none of the training images'):
        build_dataset(tmp_path)


def test_invalid_row_is_reported_with_its_line(tmp_path):
    path = tmp_path / 'proposals.jsonl'
    line = format_proposals('a', MinedImage(make_detections((*FACE, 0.5))))
    path.write_text(line, 'utf-8-sig', newline='\r\n')
    proposals = read_proposals(path)['a'].proposals
    assert proposals.boxes.tolist() == [FACE]
    assert proposals.scores.tolist() == [0.5]
    path.write_text(line + line.replace('[0.5]', '[]'))
    with pytest.raises(InputError, match=r'proposals.jsonl.*2.*scores'):
        read_proposals(path)
