import base64
import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from PIL import Image

from mmfacedet.formats.widerface_submission import write_submission
from tests.commands import (
    run_command,
    run_failing_command,
    run_program,
    run_python,
)
from tests.tiny_sets import (
    FDDB_NAMES,
    WIDER_APS,
    WIDER_DETECTIONS,
    make_detections,
    write_fddb,
    write_wider_ground_truth,
)

ANNOTATIONS = """0--A/a.jpg
2
100 50 40 60 0 0 1 0 0 0
200 100 10 12 2 0 0 0 1 0
1--B/b.jpg
1
10 10 20 20 2 0 0 0 2 1
"""
PERFECT = {
    '0--A/a': make_detections([100, 50, 140, 110, 7], [200, 100, 210, 112, 6]),
    '1--B/b': make_detections([10, 10, 30, 30, 5]),
}
ODD_NAME = '_<script>document.write(1)</script>"&amp; $\\bad{$ 人脸'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for key, value in attrs if key in ('src', 'href')]

    def handle_data(self, data):
        self.texts.append(data)


def write_sets(directory):
    root = directory / 'wider'
    write_wider_ground_truth(root / 'eval_tools/ground_truth')
    (root / 'wider_face_split').mkdir()
    path = root / 'wider_face_split/wider_face_val_bbx_gt.txt'
    path.write_text(ANNOTATIONS)
    for name in WIDER_DETECTIONS:
        image_path = root / f'WIDER_val/images/{name}.jpg'
        image_path.parent.mkdir(parents=True)
        Image.new('RGB', (500, 500)).save(image_path)
    write_submission(directory / 'weak', WIDER_DETECTIONS)
    write_submission(directory / 'perfect', PERFECT)
    write_fddb(directory / 'fddb')
    rows = ['100 40 40 60 0.9'] * 8 + ['0 0 9 9 0.95'] * 2
    (directory / 'boxes.txt').write_text(
        ''.join(
            f'{n}\n1\n{r}\n' for n, r in zip(FDDB_NAMES, rows, strict=True)
        )
    )
    (directory / 'ellipses.txt').write_text(
        ''.join(f'{n}\n1\n30 20 1.570796 120 70 1\n' for n in FDDB_NAMES)
    )
    return path


@pytest.fixture
def annotations(tmp_path, monkeypatch):
    """Work in a folder of result sets; give the WIDER annotation file."""
    monkeypatch.chdir(tmp_path)
    return write_sets(tmp_path)


@pytest.fixture(scope='module')
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp('report')
    write_sets(directory)
    sets = ['weak', 'boxes.txt', 'perfect', 'ellipses.txt']
    return run_command(
        *('report', *(directory / name for name in sets)),
        *('--names', 'weak', 'boxes', ODD_NAME, 'ellipses'),
        *(
            '--gt',
            directory / 'wider/eval_tools',
            '--root',
            directory / 'fddb',
        ),
        *('-o', directory / 'out'),
    )


def recalls(result, key):
    return {
        label: (group['faces'], group['recall'])
        for label, group in result['recall_by'][key].items()
    }


def test_report_returns_expected_widerface_metrics(report):
    weak, perfect = report['widerface']['results']
    assert {key: weak[key] for key in WIDER_APS} == pytest.approx(WIDER_APS)
    assert weak['thresholds']['f1']['threshold'] == 0.2
    assert weak['thresholds']['recall'] is None
    assert perfect['thresholds']['recall']['threshold'] == 5
    assert perfect['differences']['medium'] == dict(
        difference=0.5, low=None, high=None, verdict='too few images'
    )
    assert {key: recalls(weak, key) for key in weak['recall_by']} == {
        'size': {
            'under 16 px': (1, 1),
            '16-31 px': (1, 0),
            '32-63 px': (1, 1),
        },
        'blur': {'clear': (1, 1), 'heavy blur': (2, 0.5)},
        'occlusion': {
            'unoccluded': (1, 1),
            'partly occluded': (1, 1),
            'heavily occluded': (1, 0),
        },
        'pose': {'typical pose': (2, 1), 'atypical pose': (1, 0)},
        'illumination': {'normal light': (2, 0.5), 'extreme light': (1, 1)},
        'event': {'1--B': (1, 0), '0--A': (2, 1)},
    }
    assert report['widerface']['notes'] == []


def test_report_returns_expected_fddb_metrics(report):
    boxes, ellipses = report['fddb']['results']
    assert (boxes['discrete'], ellipses['continuous']) == (0.8, 1)
    assert boxes['thresholds']['f1']['false_positives'] == 2
    assert recalls(boxes, 'size') == {'32-63 px': (10, 0.8)}
    assert 'only the discrete rates compare' in report['fddb']['notes'][0]


def test_report_page_is_self_contained_and_escapes_names(report):
    page = Page(Path(report['page']).read_text(encoding='utf-8'))
    assert 'script' not in page.tags
    assert {f'2. {ODD_NAME}', '55.56%', '+44.44', '1--B/b'} <= set(page.texts)
    assert all(link.startswith('data:image/') for link in page.links)
    embedded = [base64.b64decode(link.split(',')[1]) for link in page.links]
    plots = [Path(path).read_bytes() for path in report['plots']]
    assert len(plots) == 5
    assert all(plot in embedded for plot in plots)
    # A miss and a stray on WIDER FACE; two of each on FDDB.
    assert len(embedded) == len(plots) + 6


@pytest.mark.skipif(not shutil.which('chromium'), reason='needs chromium')
def test_report_names_render_as_text_in_browser(report, tmp_path):
    as_root = hasattr(os, 'geteuid') and os.geteuid() == 0
    dom = run_program(
        *('chromium', '--headless', '--disable-gpu', '--no-first-run'),
        *('--disable-background-networking', '--disable-component-update'),
        '--host-resolver-rules=MAP * ~NOTFOUND',
        *(['--no-sandbox'] if as_root else []),
        f'--user-data-dir={tmp_path}',
        *('--dump-dom', Path(report['page']).as_uri()),
        encoding='utf-8',
        timeout=120,
    )
    assert f'2. {ODD_NAME}' in Page(dom).texts


def test_report_needs_only_ground_truth_and_no_torch(annotations):
    annotations.unlink()
    shutil.rmtree('wider/WIDER_val')
    script = (
        'import sys; from mmfacedet.cli import main; '
        'sys.modules.update(torch=None, mmengine=None); sys.exit(main())'
    )
    output = run_python('-c', script, 'report', 'weak', '--gt', 'wider')
    assert '1. weak: WIDER FACE AP: easy 100.00%' in output
    assert 'leaves out 3 of 3 faces' in output
    assert 'Galleries draw on 0 of 2 images' in output
    assert Path('work_dirs/report/widerface_recall.png').is_file()


def test_report_ignores_attributes_of_mismatched_boxes(annotations):
    annotations.write_text(ANNOTATIONS.replace('100 50 40', '101 50 40'))
    report = run_command('report', 'weak', '--gt', 'wider', '--gallery', 0)
    [weak] = report['widerface']['results']
    assert recalls(weak, 'blur') == {'heavy blur': (1, 0)}
    assert 'leaves out 2 of 3 faces' in report['widerface']['notes'][0]
    assert b'image/jpeg' not in Path(report['page']).read_bytes()


def test_report_scores_partial_sets_on_common_images(annotations, capsys):
    Path('perfect/1--B/b.txt').unlink()
    command = 'report', 'weak', 'perfect', '--gt', 'wider'
    assert 'perfect lacks 1 of 2 images' in run_failing_command(
        capsys, *command
    )
    report = run_command(*command, '--partial')
    assert report['widerface']['partial']
    assert report['widerface']['results'][0]['hard'] == pytest.approx(5 / 6)
    assert b'partial: 1 of 2 images' in Path(report['page']).read_bytes()

    earlier = Path(report['page']).read_bytes()
    Path('weak/0--A/a.txt').unlink()
    assert 'no image in common' in run_failing_command(
        capsys, *command, '--partial'
    )
    assert Path(report['page']).read_bytes() == earlier


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (['--recall', 90], 'a fraction such as 0.9'),
        (['--gallery', -1], '0 to 500'),
        (['-o', 'page.html'], 'give a directory'),
        (['-o', '.'], 'was not written by mmfacedet'),
    ],
)
def test_report_rejects_invalid_input(annotations, capsys, options, message):
    Path('report.html').write_text('my own')
    command = 'report', 'weak', '--gt', 'wider', *options
    assert message in run_failing_command(capsys, *command)
    assert Path('report.html').read_text() == 'my own'


def test_report_reproduces_reference_results(real_data, tmp_path):
    names = ['retinaface_mnet025', 'yunet_native']
    for name in names:
        archive = real_data / f'reference-results/widerface-{name}.tar.xz'
        subprocess.check_call(['tar', '-xf', archive, '-C', tmp_path])
    report = run_command(
        *('report', *(tmp_path / name for name in names)),
        *('--gt', real_data / 'annotations/widerface', '-o', tmp_path),
    )
    retinaface, yunet = report['widerface']['results']
    assert retinaface['hard'] == pytest.approx(0.73828633, abs=1e-8)
    assert yunet['hard'] == pytest.approx(0.81061295, abs=1e-8)
    verdicts = [gain['verdict'] for gain in yunet['differences'].values()]
    assert verdicts == ['worse', 'within noise', 'better']
    assert len(yunet['recall_by']['event']) == 61
    for groups in yunet['recall_by'].values():
        actual = sum(g['faces'] * g['recall'] for g in groups.values())
        assert actual == pytest.approx(
            31958 * yunet['thresholds']['f1']['recall']
        )


def test_report_replaces_a_users_plot_only_with_overwrite(annotations, capsys):
    command = 'report', 'boxes.txt', '--root', 'fddb', '--gallery', 0
    plot = Path('work_dirs/report/fddb_recall.png')
    plot.parent.mkdir(parents=True)
    plot.write_text('my own')
    assert f'{plot} was not written by' in run_failing_command(
        capsys, *command
    )
    assert list(plot.parent.iterdir()) == [plot]
    assert run_command(*command, '--overwrite') == run_command(*command)
    assert plot.read_bytes().startswith(b'\x89PNG')
