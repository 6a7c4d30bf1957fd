"""The JSON and image routes that the review page calls."""

from types import NoneType
from typing import Any

import flask

from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.review.session import ReviewSession

PAGE_LENGTH = 50  # tracks
_MAX_PREVIEW_SIDE = 8192  # pixels
_FRAME = '/sources/<int:index>/frames/<int:frame>'


def build_api(session: ReviewSession) -> flask.Blueprint:
    api, editor = flask.Blueprint('api', __name__), session.editor
    api.get('/status')(session.describe_status)
    api.get('/sources')(session.describe_sources)

    @api.get('/tracks/<int:page>')
    def list_tracks(page: int) -> dict[str, Any]:
        tracks = session.describe_tracks(page * PAGE_LENGTH, PAGE_LENGTH)
        return dict(tracks, pageLength=PAGE_LENGTH)

    @api.get(_FRAME)
    def get_entry(index: int, frame: int) -> dict[str, Any]:
        with session.lock:
            return editor.get_entry(session.get_name(index), frame)

    @api.get(f'{_FRAME}/<any(redacted, original):view>/<int(min=1):max_side>')
    def get_image(
        index: int, frame: int, view: str, max_side: int
    ) -> flask.Response:
        max_side = min(max_side, _MAX_PREVIEW_SIDE)
        image = session.render_frame(
            index, frame, max_side, view == 'redacted'
        )
        return flask.Response(image, mimetype='image/jpeg')

    @api.get(f'{_FRAME}/faces/<int:row>/thumbnail')
    def get_thumbnail(index: int, frame: int, row: int) -> flask.Response:
        image = session.render_thumbnail(index, frame, row)
        return flask.Response(image, mimetype='image/jpeg')

    @api.post(f'{_FRAME}/faces/<int:row>')
    def mark_face(index: int, frame: int, row: int) -> dict[str, Any]:
        keep = _read_field('keep', bool, NoneType)
        is_whole_track = _read_field('isWholeTrack', bool)
        with session.lock:
            name = session.get_name(index)
            editor.mark_face(name, frame, row, keep, is_whole_track)
        return {}

    @api.post(f'{_FRAME}/faces')
    def add_face(index: int, frame: int) -> dict[str, Any]:
        box, track_id = (
            _read_field('box', list),
            _read_field('id', int, NoneType),
        )
        duration = _read_field('duration', int, float)
        if not 0 <= duration < 1e9:
            raise InputError(
                f'duration must be seconds from 0, not {duration}'
            )
        with session.lock:
            name = session.get_name(index)
            return dict(
                id=editor.add_face(name, frame, box, duration, track_id)
            )

    @api.post('/<any(undo, redo):action>')
    def replay_edit(action: str) -> dict[str, Any]:
        with session.lock:
            edit = (
                editor.undo_edit() if action == 'undo' else editor.redo_edit()
            )
        if edit is None:
            return {}
        return dict(source=session.get_index(edit.name), frame=edit.frame)

    @api.post('/export')
    def start_export() -> dict[str, Any]:
        session.start_export()
        return {}

    @api.post('/export/cancel')
    def cancel_export() -> dict[str, Any]:
        if session.export:
            session.export.cancel()
        return {}

    return api


def _read_field(name: str, *types: type) -> Any:
    """Return a value of the request's JSON object; None if it is absent."""
    body = flask.request.get_json()
    value = body.get(name) if isinstance(body, dict) else None
    if type(value) not in types:
        raise InputError(
            f'{name} must be a {types[0].__name__}, not {value!r}'
        )
    return value
