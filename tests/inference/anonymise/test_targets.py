from pathlib import Path

import pytest

from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.targets import plan_targets


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in 'in/a.jpg', 'in/b/a.jpg', 'in/b/c.MTS', 'in/b/c.mp4', 'scan':
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()


@pytest.mark.parametrize(
    ('sources', 'output', 'targets'),
    [
        ('in/a.jpg', 'x.png', 'x.png'),
        ('in/a.jpg', 'out', 'out/a.jpg'),
        ('in/a.jpg', 'v1.2/', 'v1.2/a.jpg'),
        ('scan', 'out', 'out/scan.png'),
        (['in/a.jpg', 'in/b/a.jpg'], 'out', 'out/a.jpg out/b/a.jpg'),
        ('in/b', 'out', 'out/a.jpg out/c.mp4 out/c-2.mp4'),
    ],
)
def test_plan_targets_names_each_output(sources, output, targets):
    planned = [target for _, target in plan_targets(sources, output).pairs]
    assert planned == list(map(Path, targets.split()))


@pytest.mark.parametrize(
    ('source', 'output'),
    [
        ('in/a.jpg', 'in/a.jpg'),
        ('in/a.jpg', 'in'),
        ('in/a.jpg', 'new/../in/a.jpg'),
        ('in/a.jpg', 'hard.jpg'),
        ('soft.jpg', 'in/a.jpg'),
        ('in', 'in'),
        ('in', 'linked'),
    ],
)
def test_plan_targets_rejects_the_input_as_target(source, output):
    Path('hard.jpg').hardlink_to('in/a.jpg')
    Path('soft.jpg').symlink_to('in/a.jpg')
    Path('linked').symlink_to('in')
    with pytest.raises(InputError, match='never overwritten'):
        plan_targets(source, output)


def test_plan_targets_rejects_another_input_as_target():
    with pytest.raises(InputError, match='never overwritten'):
        plan_targets(['in/a.jpg', 'in/b/a.jpg'], 'in/b')


def test_plan_targets_rejects_a_file_target_for_a_directory():
    with pytest.raises(InputError, match='need a directory'):
        plan_targets('in', 'out.jpg')
