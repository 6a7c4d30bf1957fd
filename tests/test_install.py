import json
import os
import shutil
import sys
import zipfile

import pytest
import torch

from mmfacedet import compat, diagnosis
from mmfacedet.cli import main
from tests.commands import ROOT, run_command, run_python


def test_full_wheel_trains_and_tests_outside_checkout(tmp_path):
    source = shutil.copytree(
        ROOT,
        tmp_path / 'source',
        ignore=shutil.ignore_patterns(
            '.*', 'build', 'data', 'work_dirs', '*.egg-info', '__pycache__'
        ),
    )
    # This goes through the source archive, so it checks that one too.
    run_python('-m', 'build', '--no-isolation', '-o', tmp_path, source)
    shutil.rmtree(source)
    site = tmp_path / 'site'
    zipfile.ZipFile(next(tmp_path.glob('*.whl'))).extractall(site)
    paths = [str(site), *os.environ.get('PYTHONPATH', '').split(':')]
    script = """
import json
from mmfacedet.cli import main
from mmfacedet.shipped import shipped_configs
data = ['--data-root', 'work_dirs/demo/toy_crowds']
assert main(['demo', '--epochs', '1']) == 0
assert main(['train', 'demo_face', *data, '--cfg-options',
             'train_cfg.max_epochs=1']) == 0
weights = 'work_dirs/demo_face/epoch_1.pth'
assert main(['test', 'demo_face', weights, *data]) == 0
print(json.dumps([str(path) for path in shipped_configs().values()]))
"""
    env = dict(os.environ, PYTHONPATH=':'.join(paths))
    output = run_python('-c', script, cwd=tmp_path, env=env)
    assert json.loads(output.splitlines()[-1]) == [
        str(site / 'mmfacedet' / path.relative_to(ROOT))
        for path in sorted(ROOT.glob('configs/**/*.py'))
        if path.parent.name != '_base_'
    ]


def test_build_parser_imports_no_torch():
    script = """
import sys, mmfacedet.cli
mmfacedet.cli.build_parser('mmfacedet.cli', mmfacedet.cli.COMMANDS)
print({'torch', 'mmengine', 'cv2'} & set(sys.modules))
"""
    assert run_python('-c', script).strip() == 'set()'


@pytest.mark.parametrize(('offset', 'kept'), [(0, [0, 1]), (1, [0])])
def test_nms_honours_mmcvs_offset(offset, kept, device):
    from mmcv.ops import nms

    # IoU is 2/6, and 6/14 with one added to each side.
    boxes = torch.tensor([[0.0, 0, 4, 1], [2, 0, 6, 1]], device=device)
    scores = torch.tensor([0.9, 0.8], device=device)
    assert nms(boxes, scores, 0.4, offset)[1].tolist() == kept


def test_other_ops_run_or_suggest_compiled_mmcv():
    from mmcv.ops import roi_align

    inputs = torch.ones(1, 1, 4, 4), torch.tensor([[0.0, 0, 0, 3, 3]]), 1
    if compat.has_compiled_ops():
        assert roi_align(*inputs).item() == 1
    else:
        with pytest.raises(NotImplementedError, match='compiled mmcv'):
            roi_align(*inputs)


def test_mmcv_keeps_its_true_version():
    import mmcv

    assert mmcv.__version__ == mmcv.version.__version__


def test_doctor_runs_nms():
    report = run_command('doctor')
    assert report['problems'] == []
    assert report['nms'] == (
        'mmcv' if report['versions']['mmcv'] else 'torchvision'
    )
    assert report['nms_ran_on'][-1] == report['device'].split()[0]


def test_doctor_reports_device_that_mmengine_selects(monkeypatch):
    monkeypatch.setattr('mmengine.device.utils.DEVICE', 'mps')
    assert diagnosis.diagnose_installation().device == 'mps'


def test_mmengine_detects_compiled_ops_without_pkgutil_find_loader(
    monkeypatch,
):
    from mmengine.utils.dl_utils import mmcv_full_available

    monkeypatch.delattr('pkgutil.find_loader')  # As in Python 3.14.
    compat._restore_find_loader()
    assert mmcv_full_available() == compat.has_compiled_ops()


def test_doctor_reports_lite_and_full_installed_together(monkeypatch, capsys):
    monkeypatch.setattr(diagnosis, '_is_installed', lambda name: True)
    assert main(['doctor']) == 1
    assert 'uninstall -y mmfacedet mmfacedet-lite' in capsys.readouterr().out


def test_doctor_reports_damaged_model_in_lite_install(monkeypatch, capsys):
    def fail_to_load(*_):
        raise OSError('truncated')

    monkeypatch.setattr(diagnosis, 'is_lite_install', lambda: True)
    monkeypatch.setattr(
        'mmfacedet.inference.detector.load_backend', fail_to_load
    )
    assert main(['doctor']) == 1
    assert 'bundled model fails: truncated' in capsys.readouterr().out


def test_doctor_finds_both_mmcvs(monkeypatch, capsys):
    monkeypatch.setattr(diagnosis, '_get_version', lambda package: '2.0.1')
    assert main(['doctor']) == 1
    assert 'pip uninstall -y mmcv mmcv-lite' in capsys.readouterr().out


@pytest.mark.parametrize(
    ('broken', 'remedy'),
    [
        ('cv2', 'libgl1'),
        ('torchvision', 'matching pair'),
        ('mmcv.ops', 'compiled for another PyTorch'),
    ],
)
def test_doctor_suggests_fix_for_failed_import(
    monkeypatch, capsys, broken, remedy
):
    monkeypatch.setitem(sys.modules, broken, None)
    assert main(['doctor']) == 1
    assert remedy in capsys.readouterr().out


def test_doctor_reports_incompatible_numpy(monkeypatch, capsys):
    def raise_numpy_error(_):
        raise RuntimeError('Numpy is not available')

    monkeypatch.setattr(torch.Tensor, 'numpy', raise_numpy_error)
    assert main(['doctor']) == 1
    assert 'numpy<2' in capsys.readouterr().out
