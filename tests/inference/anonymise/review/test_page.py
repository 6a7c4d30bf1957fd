"""Uses the review page in Chromium."""

import json
import shutil

import cv2
import pytest

from mmfacedet.media.images import read_image
from tests.clips import make_scene, read_frames, write_clip
from tests.face_pairs import get_visibility, make_pair

sync_api = pytest.importorskip('playwright.sync_api')
expect = sync_api.expect
CHROMIUM = shutil.which('chromium') or shutil.which('chromium-browser')
TIMEOUT_MS = 60_000
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason='needs chromium on PATH'),
]


@pytest.fixture(scope='module')
def browser():
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_page(browser, start_review):
    """Also check that the page logs no error and uses only its server."""
    page, problems = browser.new_page(), []
    page.set_default_timeout(TIMEOUT_MS)
    page.on('pageerror', lambda error: problems.append(error))
    page.on('console', lambda message: problems.append(message.text))

    def open_source(source):
        url = start_review(source)[1].url

        def check_request(request):
            if not request.url.startswith((url, 'blob:')):
                problems.append(request.url)

        page.on('request', check_request)
        page.goto(url)
        expect(page.locator('#stage')).to_be_visible()
        return page

    yield open_source
    page.close()
    assert problems == []


def wait_until_idle(page):
    expect(page.locator('body')).to_have_attribute('aria-busy', 'false')


def drag_box(page, x1, y1, x2, y2):
    """Drag between two points of the 96 x 64 image; equal points click."""
    wait_until_idle(page)
    stage = page.locator('#stage').bounding_box()
    scale = stage['width'] / 96
    page.mouse.move(stage['x'] + x1 * scale, stage['y'] + y1 * scale)
    page.mouse.down()
    page.mouse.move(stage['x'] + x2 * scale, stage['y'] + y2 * scale)
    page.mouse.up()
    wait_until_idle(page)


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    wait_until_idle(page)


def export_outputs(page):
    page.get_by_role('button', name='Export').click()
    expect(page.locator('#status')).to_contain_text('Exported')


def read_entries(directory):
    return json.loads((directory / 'faces.json').read_text())['images']


def test_page_corrects_photos(open_page, tmp_path):
    sources = [tmp_path / '<img src=x>.png', tmp_path / 'b.png']
    for source, image in zip(
        sources, (make_pair(), make_scene()), strict=True
    ):
        cv2.imwrite(str(source), image)
    page = open_page(sources)
    titles = page.locator('#tracks b')
    expect(titles).to_have_text(['Possible miss', 'Face', 'Face'])
    expect(page.locator('#tracks small').first).to_contain_text('<img src=x>')

    press_keys(page, 'ArrowDown', 'h')
    expect(page.locator('#summary')).to_have_text('3, none to check')
    drag_box(page, 16, 16, 16, 16)
    faces = read_entries(tmp_path)[0]['faces']
    assert [face['keep'] for face in faces] == [True, False]

    press_keys(page, 'n')
    drag_box(page, 80, 50, 60, 30)
    press_keys(page, 'Control+z')
    assert len(read_entries(tmp_path)[1]['faces']) == 1
    press_keys(page, 'Control+Shift+z')
    added = read_entries(tmp_path)[1]['faces'][1]
    assert added['box'] == pytest.approx([60, 30, 80, 50], abs=0.3)

    export_outputs(page)
    first, second = (read_image(tmp_path / 'out' / s.name) for s in sources)
    assert get_visibility(first) == [True, False]
    assert not second[30:50, 60:80].any()
    drag_box(page, 70, 40, 70, 40)
    expect(page.locator('#status')).to_contain_text('out of date')


def test_page_corrects_tracks_and_spans_in_video(open_page, tmp_path):
    images = [make_pair(8 + index) for index in range(25)]
    page = open_page(write_clip(tmp_path / 'a.mp4', images))
    drag_box(page, 16, 16, 16, 16)
    page.locator('#duration').fill('0.2')
    page.locator('#frame').fill('5')
    drag_box(page, 4, 44, 14, 54)
    press_keys(page, 'Shift+ArrowRight')
    expect(page.locator('#position')).to_contain_text('frame 15')
    page.keyboard.down('Shift')
    drag_box(page, 34, 44, 44, 54)
    drag_box(page, 31, 16, 31, 16)
    page.keyboard.up('Shift')
    expect(page.locator('.toggle')).to_have_text(
        ['Visible', 'Partly', 'Hidden']
    )
    drag_box(page, 4, 30, 8, 34)
    spans = page.locator('#tracks small')
    expect(spans.last).to_have_text('0:00.6–0:00.8')  # noqa: RUF001

    export_outputs(page)
    frames = [frame.to_bgr() for frame in read_frames(tmp_path / 'out/a.mp4')]
    assert [i for i, f in enumerate(frames) if not get_visibility(f)[0]] == [
        15
    ]
    is_black = [
        f[49, max(3 * i - 6, 9)].max() < 30 for i, f in enumerate(frames)
    ]
    assert is_black == [5 <= index <= 15 for index in range(25)]
