"""Runs frames through a chain of FFmpeg's filters."""

import contextlib

import av


class FilterChain:
    """A linear filter graph for frames with the parameters of ``template``.

    Args:
        filters: Each as in FFmpeg's syntax, such as ``'crop=64:48'``.
    """

    def __init__(
        self, template: av.VideoFrame | av.AudioFrame, *filters: str
    ) -> None:
        self._graph = graph = av.filter.Graph()
        graph.threads = 1
        if isinstance(template, av.VideoFrame):
            sink = 'buffersink'
            source = graph.add(
                'buffer',
                video_size=f'{template.width}x{template.height}',
                pix_fmt=template.format.name,
                colorspace=str(template.colorspace),
                range=str(template.color_range),
                time_base=str(template.time_base),
            )
        else:
            sink = 'abuffersink'
            source = graph.add(
                'abuffer',
                sample_rate=str(template.sample_rate),
                sample_fmt=template.format.name,
                channel_layout=template.layout.name,
                time_base=str(template.time_base),
            )
        nodes = [graph.add(*text.split('=', 1)) for text in (*filters, sink)]
        graph.link_nodes(source, *nodes).configure()

    def push(self, frame: av.VideoFrame | av.AudioFrame | None) -> list:
        """Filter a frame, or flush with None. Return the frames now ready."""
        self._graph.push(frame)
        frames = []
        with contextlib.suppress(av.BlockingIOError, av.EOFError):
            while True:
                frames.append(self._graph.pull())
        return frames
