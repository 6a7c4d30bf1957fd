import h5py
import numpy as np
import pytest
from scipy.io import savemat

from mmfacedet.errors import InputError
from mmfacedet.formats.published_curves import (
    find_curve_files,
    read_published_curve,
)
from tests.custom_datasets import write_text

# Precision and recall, by descending threshold.
POINTS = np.array([[np.nan, 0], [1, 0.25], [0.5, 0.75]])


def write_level_5(path):
    savemat(path, {'pr_cruve': POINTS, 'legend_name': 'Zhu et al.'})


def write_hdf5(path):
    with h5py.File(path, 'w', userblock_size=512) as file:
        file['pr_cruve'] = POINTS.T
        file['legend_name'] = np.uint16([[ord(c)] for c in 'Zhu et al.'])
    with path.open('r+b') as file:
        file.write(b'MATLAB 7.3 MAT-file')


@pytest.mark.parametrize('write_file', [write_level_5, write_hdf5])
def test_read_published_curve_reads_both_mat_versions(write_file, tmp_path):
    path = tmp_path / 'wider_pr_info_Z C+_medium_val.mat'
    write_file(path)
    write_file(tmp_path / 'wider_pr_info_Z C+_medium.mat')  # The test split.
    assert find_curve_files(tmp_path, 'widerface') == [path]
    name, metric, recall, precision = read_published_curve(path)
    assert (name, metric) == ('Zhu et al.', 'medium')
    assert recall.tolist() == [0, 0.25, 0.75]
    assert precision.tolist() == [0, 1, 0.5]


@pytest.mark.parametrize(
    ('file_name', 'text', 'expected'),
    [
        ('a_DiscROC.txt', '0.9 30 0.1\n0.5 0 0.8\n', ('a', 'discrete')),
        ('b-ContROC.txt', '\ufeff30\t0.9\r\n0\t0.5\r\n', ('b', 'continuous')),
        ('cDiscROC.txt', '0.5 0\n\n0.9 30', ('Kumar et al.', 'discrete')),
        ('DiscROC.txt', '0.5 0\n0.9 30', ('rocCurves', 'discrete')),
    ],
)
def test_read_published_curve_names_and_sorts_roc(
    file_name, text, expected, tmp_path
):
    write_text(
        tmp_path / 'discROC.p',
        'plot "rocCurves/cDiscROC.txt" using 2:1 title \'Kumar et al.\' w l',
    )
    path = write_text(tmp_path / 'rocCurves' / file_name, text)
    assert find_curve_files(tmp_path, 'fddb') == [path]
    curve = read_published_curve(path)
    assert curve[:2] == expected
    assert (curve.x.tolist(), curve.y.tolist()) == ([0, 30], [0.5, 0.9])


@pytest.mark.parametrize(
    ('file_name', 'text', 'expected'),
    [
        ('aDiscROC.txt', '0.5 0\n\n0.9 many\n', 'line 3: expected'),
        ('aDiscROC.txt', '', 'empty'),
        ('aDiscROC.txt', '90 30\n', 'rates from 0 to 1'),
        ('wider_pr_info_a_easy_val.mat', 'text', 'cannot read pr_cruve'),
    ],
)
def test_read_published_curve_rejects_invalid_file(
    file_name, text, expected, tmp_path
):
    with pytest.raises(InputError, match=expected):
        read_published_curve(write_text(tmp_path / file_name, text))
