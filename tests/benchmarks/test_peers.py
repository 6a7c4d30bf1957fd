import argparse

import pytest

from benchmarks import peers
from mmfacedet.errors import InputError
from mmfacedet.media.images import read_image_size
from tests.peer_files import write_scrfd, write_yunet


def run(*args):
    parser = argparse.ArgumentParser()
    peers.add_arguments(parser)
    return peers.run(parser.parse_args(map(str, args))).data


def test_peer_benchmark_scores_and_plots_every_entry(
    toy_root, tmp_path, monkeypatch
):
    measure_image = peers.Entry.measure_image
    durations = {('facedet_nano', 'zoom'): 1, ('YuNet-n', 'original'): 4}

    def measure_with_known_duration(entry, key, image):
        measure_image(entry, key, image)
        size = entry.size or 'original'
        entry.seconds[-1] = durations.get((entry.name, size), 7)

    monkeypatch.setattr(
        peers.Entry, 'measure_image', measure_with_known_duration
    )
    args = tmp_path, '--data-root', toy_root, '--plot', tmp_path / 'p.png'
    with pytest.raises(InputError, match='holds none of'):
        run(*args)
    write_yunet(tmp_path / 'YuNet_n.onnx')
    write_scrfd(tmp_path / 'scrfd_500m_kps.onnx')
    results = run(*args, '--images', 3)
    rows = {(row['model'], row['size']): row for row in results['rows']}
    assert results['images'] == 3 and len(rows) == 9
    actual, yunet = rows['facedet_nano', 'zoom'], rows['YuNet-n', 'original']
    assert actual['hard'] > 0.5 > yunet['hard']
    assert results['time_against_yunet'] == dict(
        facedet_nano=1 / 4, facedet_small=7 / 4
    )
    assert read_image_size(tmp_path / 'p.png') == (1050, 675)
