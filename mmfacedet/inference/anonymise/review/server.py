"""Serves the review page and its API on the loopback interface."""

import secrets
import socket
from pathlib import Path
from typing import Any

import flask
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from mmfacedet.errors import InputError
from mmfacedet.inference.anonymise.review.api import build_api
from mmfacedet.inference.anonymise.review.session import ReviewSession

_HOST = '127.0.0.1'
_ASSET_DIRECTORY = Path(__file__).parents[3] / 'assets'
_ASSET_TYPES = dict(html='text/html', css='text/css', js='text/javascript')
_MAX_REQUEST_BYTES = 10_000
_HEADERS = {
    'Content-Security-Policy': "default-src 'none'; script-src 'self'; "
    "style-src 'self'; connect-src 'self'; img-src 'self' blob: data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    # Unredacted frames must not stay in the browser's disk cache.
    'Cache-Control': 'no-store',
    'Cross-Origin-Resource-Policy': 'same-origin',
    'Referrer-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
}


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, *_: Any) -> None:  # type: ignore[override]
        """Log nothing, since each path holds the token."""


class ReviewServer:
    """Binds a port. Every path starts with a random token.

    Attributes:
        url: The page.
        launch_url: Redirects to ``url``, once. Other local users can read the
            command line that opens a browser, so that must not hold ``url``.
    """

    def __init__(self, session: ReviewSession, port: int = 0) -> None:
        self._token = secrets.token_urlsafe(24)
        self._launch_tokens = [secrets.token_urlsafe(24)]
        self.app = app = flask.Flask(__name__, static_folder=None)
        app.config['MAX_CONTENT_LENGTH'] = _MAX_REQUEST_BYTES
        app.before_request(self._check_request)
        app.after_request(_add_headers)
        for error_type in HTTPException, InputError, OSError:
            app.register_error_handler(error_type, _format_error)
        prefix = f'/{self._token}'
        app.get(f'{prefix}/', defaults=dict(suffix='html'))(_send_asset)
        app.get(f'{prefix}/review.<any(css, js):suffix>')(_send_asset)
        app.register_blueprint(build_api(session), url_prefix=f'{prefix}/api')
        # Werkzeug would exit the process if it could not bind the port itself.
        try:
            listener = socket.create_server((_HOST, port))
        except (OSError, OverflowError) as error:
            raise InputError(
                f'cannot listen on port {port}: {error}'
            ) from None
        with listener:
            port = listener.getsockname()[1]
            self._server = make_server(
                _HOST,
                port,
                app,
                threaded=True,
                request_handler=_QuietHandler,
                fd=listener.fileno(),
            )
        self.url = f'http://{_HOST}:{port}{prefix}/'
        self.launch_url = f'http://{_HOST}:{port}/{self._launch_tokens[0]}'

    def serve_requests(self) -> None:
        """Return on Ctrl+C or :meth:`stop_serving`, with the port closed."""
        self._server.serve_forever(poll_interval=0.1)

    def stop_serving(self) -> None:
        self._server.shutdown()

    def _check_request(self) -> Any:
        request = flask.request
        # Another name would be DNS rebinding. A tunnel may change the port.
        host = request.headers.get('Host', '')
        if host.partition(':')[0] not in (_HOST, 'localhost'):
            flask.abort(403, 'the Host header is not the loopback address')
        origin = request.headers.get('Origin')
        is_read = request.method in ('GET', 'HEAD') and origin is None
        if not is_read and origin != f'http://{host}':
            flask.abort(403, 'the request does not come from the review page')
        token = request.path.split('/')[1].encode()
        if secrets.compare_digest(token, self._token.encode()):
            return None
        for launch_token in self._launch_tokens:
            if secrets.compare_digest(token, launch_token.encode()):
                self._launch_tokens.clear()
                return flask.redirect(f'/{self._token}/')
        flask.abort(403, 'open the address that `mmfacedet review` printed')


def _send_asset(suffix: str) -> flask.Response:
    content = (_ASSET_DIRECTORY / f'review.{suffix}').read_bytes()
    return flask.Response(content, mimetype=_ASSET_TYPES[suffix])


def _add_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response


def _format_error(error: Exception) -> tuple[dict[str, Any], int]:
    if isinstance(error, HTTPException):
        return dict(error=error.description), error.code or 500
    return dict(error=str(error)), 400
