"""Serves endless Motion JPEG, MPEG-TS or RTSP on loopback, in real time."""

import contextlib
import itertools
import threading
import time
from http.client import parse_headers
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import av
import cv2

from tests.clips import make_scene

FRAME_RATE = 50
SESSION_DESCRIPTION = 'v=0\nm=video 0 RTP/AVP 96\na=rtpmap:96 H264/90000\n'


def generate_scenes(frame_count):
    start = time.monotonic()
    for index in itertools.islice(itertools.count(), frame_count):
        time.sleep(max(start + index / FRAME_RATE - time.monotonic(), 0))
        yield make_scene()


def write_motion_jpeg(file, images):
    for image in images:
        data = cv2.imencode('.jpg', image)[1].tobytes()
        file.write(
            b'--frame\r\nContent-Type: image/jpeg\r\n'
            b'Content-Length: %d\r\n\r\n%s\r\n' % (len(data), data)
        )


def write_transport_stream(file, images, muxer='mpegts', **muxer_options):
    muxer_options['flush_packets'] = '1'
    with av.open(file, 'w', muxer, muxer_options) as output:
        options = dict(tune='zerolatency', g='5')
        stream = output.add_stream('libx264', FRAME_RATE, options)
        stream.codec_context.width, stream.codec_context.height = 96, 64
        for image in images:
            frame = av.VideoFrame.from_ndarray(image, 'bgr24')
            output.mux(stream.encode(frame))


def write_rtp(file, images):
    """Send H.264 packets inside the RTSP connection (RFC 2326, 10.12)."""

    def write_packet(data):
        file.write(b'$\0' + len(data).to_bytes(2, 'big') + data)

    options = dict(packetsize='1400', rtpflags='skip_rtcp')
    writer = SimpleNamespace(write=write_packet)
    write_transport_stream(writer, images, 'rtp', **options)


def answer_rtsp_requests(reader, writer):
    """Reply to each request, up to and including PLAY."""
    for line in reader:
        sequence_number = parse_headers(reader)['CSeq']
        body = SESSION_DESCRIPTION if line.startswith(b'DESCRIBE') else ''
        writer.write(
            f'RTSP/1.0 200 OK\r\nCSeq: {sequence_number}\r\nSession: 1\r\n'
            'Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n'
            f'Content-Length: {len(body)}\r\n\r\n{body}'.encode()
        )
        if line.startswith(b'PLAY'):
            return


@contextlib.contextmanager
def serve_stream(write_stream=write_motion_jpeg, frame_counts=(None,)):
    """Yield a URL. Connections get ``frame_counts`` in turn, and then 404."""
    remaining_counts = list(frame_counts)

    scheme = 'rtsp' if write_stream is write_rtp else 'http'

    class StreamHandler(BaseHTTPRequestHandler):
        def handle(self):
            if scheme == 'http':
                return super().handle()
            answer_rtsp_requests(self.rfile, self.wfile)
            self.send_frames()

        def do_GET(self):
            if not remaining_counts:
                return self.send_error(404)
            self.send_response(200)
            self.end_headers()
            self.send_frames()

        def send_frames(self):
            images = generate_scenes(remaining_counts.pop(0))
            with contextlib.suppress(OSError, av.FFmpegError):
                write_stream(self.wfile, images)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(('127.0.0.1', 0), StreamHandler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            yield f'{scheme}://u:secret@127.0.0.1:{server.server_port}/secret'
        finally:
            server.shutdown()
