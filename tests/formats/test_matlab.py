import numpy as np
import pytest
from scipy.io import loadmat, savemat

from mmfacedet.formats.matlab import read_mat_variables


def assert_equal_to_scipy(actual, expected):
    if expected.dtype == object:
        cells = expected.ravel(order='F')
        for actual_cell, expected_cell in zip(actual, cells, strict=True):
            assert_equal_to_scipy(actual_cell, expected_cell)
    elif expected.dtype.kind == 'U':
        assert actual == ''.join(expected)
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert actual.tolist() == expected.tolist()


def write_cells(path, do_compression):
    rng = np.random.default_rng(0)
    inner = np.array([['a', 'Größe 顔'], ['', np.empty((0, 4))]], object)
    values = [
        rng.uniform(0, 100, shape).astype(dtype)
        for dtype in 'bBhHiIqQfd'
        for shape in [(1, 1), (3, 4)]
    ]
    cells = np.array([*values, inner], object)
    variables = {'structure': {'key': 1}, 'cells': cells, 'x': 2.5}
    savemat(path, variables, do_compression=do_compression)
    return path


@pytest.mark.parametrize('do_compression', [False, True])
def test_read_mat_variables_agrees_with_scipy(tmp_path, do_compression):
    path = write_cells(tmp_path / 'a.mat', do_compression)
    x, cells = read_mat_variables(path, ['x', 'cells'])
    assert x.tolist() == [[2.5]]
    assert_equal_to_scipy(cells, loadmat(path)['cells'])


@pytest.mark.parametrize('part', ['face', 'hard'])
def test_read_mat_variables_agrees_with_scipy_on_official_files(
    real_data, part
):
    directory = real_data / 'annotations/widerface/eval_tools/ground_truth'
    path = directory / f'wider_{part}_val.mat'
    expected = loadmat(path)
    names = [name for name in expected if not name.startswith('__')]
    assert 'face_bbx_list' in names
    for name, actual in zip(
        names, read_mat_variables(path, names), strict=True
    ):
        assert_equal_to_scipy(actual, expected[name])


@pytest.mark.parametrize(
    ('value', 'file_format', 'name', 'message'),
    [
        (1, '5', 'y', 'no variable y'),
        (1, '4', 'x', 'version 5 to 7'),
        ({'key': 1}, '5', 'x', 'array of class 2'),
        (1j, '5', 'x', 'unsupported MATLAB array'),
    ],
)
def test_read_mat_variables_names_unsupported_contents(
    tmp_path, value, file_format, name, message
):
    savemat(tmp_path / 'a.mat', {'x': value}, format=file_format)
    with pytest.raises(ValueError, match=message):
        read_mat_variables(tmp_path / 'a.mat', [name])


@pytest.mark.parametrize('do_compression', [False, True])
def test_read_mat_variables_raises_only_value_error_for_damaged_file(
    tmp_path, do_compression
):
    path = write_cells(tmp_path / 'a.mat', do_compression)
    contents = path.read_bytes()
    rng = np.random.default_rng(0)
    error_count = 0
    for _ in range(200):
        damaged = bytearray(contents)
        damaged[rng.integers(128, len(damaged))] = rng.integers(256)
        path.write_bytes(damaged)
        try:
            read_mat_variables(path, ['cells'])
        except ValueError:
            error_count += 1
    assert error_count > 20
