import json
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from mmfacedet.cli import main
from mmfacedet.inference.anonymise.faces_file import FacesFile
from mmfacedet.inference.anonymise.review.job import Job
from mmfacedet.inference.anonymise.review.server import ReviewServer
from tests.face_pairs import get_visibility, make_pair

FRAME = 'api/sources/0/frames/0'
ORIGIN = dict(Origin='http://localhost')
KEEP = dict(keep=True, isWholeTrack=True)


@pytest.fixture
def photo(tmp_path):
    cv2.imwrite(str(tmp_path / 'a.png'), make_pair())
    return tmp_path / 'a.png'


@pytest.fixture
def server(start_review, photo):
    return start_review(photo)[1]


def send_request(server, path, body=None, headers=ORIGIN):
    return server.app.test_client().open(
        path if path.startswith('/') else urlsplit(server.url).path + path,
        method='GET' if body is None else 'POST',
        json=body,
        headers=headers,
    )


def get_preview_visibility(server):
    data = send_request(server, f'{FRAME}/redacted/96').data
    return get_visibility(cv2.imdecode(np.frombuffer(data, np.uint8), 1))


@pytest.mark.parametrize(
    ('path', 'body', 'headers', 'status'),
    [
        ('/', None, {}, 403),
        (f'/é/{FRAME}/original/96', None, {}, 403),
        ('', None, dict(Host='other.invalid'), 403),
        ('api/status', None, dict(Origin='http://localhost:1'), 403),
        (f'{FRAME}/faces/0', KEEP, {}, 403),
        (f'{FRAME}/faces/0', KEEP, dict(Origin='null'), 403),
        ('solvay-1927.jpg', None, {}, 404),
        ('../faces.json', None, {}, 404),
        ('api/sources/1/frames/0', None, {}, 400),
        ('api/sources/0/frames/1/original/96', None, {}, 400),
        (f'{FRAME}/faces/2', KEEP, ORIGIN, 400),
        (f'{FRAME}/faces/0', dict(KEEP, keep='no'), ORIGIN, 400),
        (
            f'{FRAME}/faces',
            dict(box=[200, 0, 210, 9], duration=0),
            ORIGIN,
            400,
        ),
    ],
)
def test_server_rejects_invalid_requests(
    server, tmp_path, path, body, headers, status
):
    expected = (tmp_path / 'faces.json').read_bytes()
    assert send_request(server, path, body, headers).status_code == status
    assert (tmp_path / 'faces.json').read_bytes() == expected


def test_launch_url_redirects_only_once(server):
    path = urlsplit(server.launch_url).path
    assert send_request(server, path).location == urlsplit(server.url).path
    assert send_request(server, path).status_code == 403


def test_review_resumes_from_the_saved_edits(server, start_review, photo):
    assert get_preview_visibility(server) == [False, True]
    send_request(server, f'{FRAME}/faces/0', KEEP)
    send_request(server, f'{FRAME}/faces/1', dict(KEEP, keep=False))
    session, resumed = start_review(photo)
    assert session.detection.file_count == 0
    assert get_preview_visibility(resumed) == [True, False]


def test_edit_is_reverted_if_another_program_changed_the_file(
    server, tmp_path
):
    (tmp_path / 'faces.json').write_text('edited')
    response = send_request(server, f'{FRAME}/faces/0', KEEP)
    assert 'changed by another program' in response.json['error']
    assert (tmp_path / 'faces.json').read_text() == 'edited'
    assert get_preview_visibility(server) == [False, True]


def test_export_skips_an_unreadable_source(start_review, photo, tmp_path):
    (tmp_path / 'b.jpg').write_text('no image')
    session, _ = start_review([photo, tmp_path / 'b.jpg'])
    session.start_export()
    session.export.wait_until_finished()
    assert session.export.errors == [f'{tmp_path}/b.jpg: not a readable image']
    assert [path.name for path in tmp_path.glob('out/[!.]*')] == ['a.png']


def test_job_stops_at_the_first_report_after_cancel():
    def report_files(job):
        job.cancel()
        for _ in range(3):
            job.report_file()

    job = Job(3, report_files)
    job.wait_until_finished()
    assert (job.finished_count, job.errors) == (1, [])


@pytest.mark.slow
def test_review_saves_beside_the_output_on_exit(photo, monkeypatch, capsys):
    monkeypatch.setattr(ReviewServer, 'serve_requests', lambda _: None)
    output = photo.with_name('out')
    arguments = photo, '-o', output, '--no-browser', '--json'
    assert main(['review', *map(str, arguments)]) == 0
    printed = capsys.readouterr()
    assert 'Review at http://127.0.0.1:' in printed.err
    assert json.loads(printed.out) == dict(
        faces_file=f'{output}.faces.json', exported=False, errors=[]
    )
    assert list(FacesFile.read(f'{output}.faces.json').entries) == [str(photo)]
