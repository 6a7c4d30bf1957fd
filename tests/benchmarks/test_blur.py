import argparse

import cv2
import numpy as np
import pytest

from benchmarks import blur
from benchmarks.panning import write_pans
from benchmarks.redaction_score import score_redaction
from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.blurrer import FaceBlurrer
from mmfacedet.structures.records import ImageRecord
from tests.clips import RedSquareDetector, make_scene


def test_write_pans_returns_boxes_that_follow_the_pan(tmp_path):
    path = str(tmp_path / 'a.png')
    cv2.imwrite(path, make_scene(40, 24))
    record = ImageRecord(path, np.array([[40, 24, 56, 40]]), np.r_[False])
    ground_truth = write_pans(tmp_path, [record], 2, 4, size=(192, 128))
    score = score_redaction(ground_truth, '{stem}.mp4')
    assert score['faces'] == score['visible_faces'] == 20
    misses_first_clip = RedSquareDetector(missed=range(4))
    FaceBlurrer(misses_first_clip, method='fill', size=192).files(
        list(ground_truth), tmp_path / 'out'
    )
    score = score_redaction(ground_truth, 'out/{stem}.mp4')
    assert (score['frames'], score['visible_faces']) == (8, 4)
    assert score['strays'] == 0


def test_score_redaction_separates_faces_from_stray_patches(tmp_path):
    image = np.full((100, 200, 3), 128, np.uint8)
    image[10:30, 10:30] = image[10:20, 60:80] = image[70:90, 150:160] = 0
    cv2.imwrite(str(tmp_path / 'a.png'), image)
    # Covered, half covered, and too small to be scored.
    faces = np.array([[10, 10, 30, 30], [60, 10, 80, 30], [100, 50, 105, 55]])
    score = score_redaction({tmp_path / 'a.png': [faces]}, '{stem}{suffix}')
    assert score == dict(
        frames=1, faces=2, visible_faces=1, area_away=0.01, strays=1
    )


def test_score_redaction_counts_no_stray_in_the_soft_edge_of_a_face(tmp_path):
    source = np.full((100, 200, 3), 200, np.uint8)
    source[20:26, 44:50] = 40
    copy = source.copy()
    copy[10:50, 10:55] //= 3  # The soft edge, which blackens the dark spot.
    copy[15:45, 15:40] = copy[70:90, 150:160] = 0
    cv2.imwrite(str(tmp_path / 'a.png'), source)
    cv2.imwrite(str(tmp_path / 'a_copy.png'), copy)
    ground_truth = {tmp_path / 'a.png': [np.array([[15, 15, 40, 45]])]}
    assert score_redaction(ground_truth, '{stem}_copy.png')['strays'] == 1


def test_build_report_divides_the_peer_times_by_ours():
    row = dict(frames=10, faces=20, visible_faces=3, area_away=0.1, strays=0)
    actual = dict(row, seconds=2, cpu_seconds=4)
    peer = dict(row, seconds=6, cpu_seconds=8)
    data, text, _ = blur._build_report(
        dict(pans=dict(mmfacedet=actual, deface=peer))
    )
    assert (data['ratio'], data['cpu_ratio']) == (3, 2)
    assert 'mmfacedet: 5.0 frames/s at 1080p, 400 ms' in text


def test_run_names_a_missing_deface_executable(tmp_path):
    parser = argparse.ArgumentParser()
    blur.add_arguments(parser)
    words = ['--data-root', str(tmp_path), '--deface', str(tmp_path / 'no')]
    with pytest.raises(InputError, match='no such program'):
        blur.run(parser.parse_args(words))
