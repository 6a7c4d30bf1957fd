"""Plots counts over time as SVG, since the lite install has no Matplotlib."""

import html
import itertools
from collections.abc import Sequence

from mmfacedet.inference.counting import CountRow

# The plot area, in pixels.
_LEFT, _TOP, _WIDTH, _HEIGHT = 60, 40, 720, 220
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800)
_MAX_TICK_COUNT = 8


def plot_counts(rows: Sequence[CountRow], title: str) -> str:
    """Return a step chart, in which each count lasts until the next row."""
    last_duration = rows[-1].time - rows[-2].time if len(rows) > 1 else 1
    duration = rows[-1].time + last_duration
    max_count = max(row.face_count for row in rows) + 1

    def get_x(time: float) -> str:
        return f'{_LEFT + _WIDTH * time / duration:.2f}'

    def get_y(count: int) -> str:
        return f'{_TOP + _HEIGHT * (1 - count / max_count):.2f}'

    right, bottom = _LEFT + _WIDTH, _TOP + _HEIGHT
    title = html.escape(''.join(filter(str.isprintable, title)))
    elements = [
        '<svg xmlns="http://www.w3.org/2000/svg" '
        f'viewBox="0 0 {right + 30} {bottom + 50}" font-family="sans-serif" '
        'font-size="12" text-anchor="middle">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_LEFT}" y="24" text-anchor="start" font-size="15">'
        f'{title}</text>',
        f'<text x="{_LEFT + _WIDTH // 2}" y="{bottom + 40}">Time</text>',
        f'<text transform="translate(18 {_TOP + _HEIGHT // 2}) rotate(-90)">'
        'Faces</text>',
    ]
    for count in _select_ticks(max_count, (), 1):
        y = get_y(count)
        elements.append(
            f'<path d="M{_LEFT} {y}H{right}" stroke="#ddd"/><text '
            f'x="{_LEFT - 8}" y="{y}" dy="4" text-anchor="end">{count}</text>'
        )
    for time in _select_ticks(duration, _TIME_STEPS, 3600):
        x = get_x(time)
        elements.append(
            f'<path d="M{x} {bottom}v5" stroke="#888"/>'
            f'<text x="{x}" y="{bottom + 19}">{_format_time(time)}</text>'
        )
    steps = ''.join(f'H{get_x(r.time)}V{get_y(r.face_count)}' for r in rows)
    elements.append(
        f'<path id="counts" d="M{_LEFT} {get_y(rows[0].face_count)}{steps}'
        f'H{right}" fill="none" stroke="#1f77b4" stroke-width="2"/></svg>\n'
    )
    return '\n'.join(elements)


def _select_ticks(end: float, first_steps: Sequence[int], unit: int) -> range:
    """Step by one of ``first_steps``, or 1, 2, 5, 10... times ``unit``."""
    multiples = (
        unit * factor * 10**power
        for power in itertools.count()
        for factor in (1, 2, 5)
    )
    steps = itertools.chain(first_steps, multiples)
    step = next(step for step in steps if end / step <= _MAX_TICK_COUNT)
    return range(0, int(end) + 1, step)


def _format_time(seconds: int) -> str:
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    prefix = f'{hours}:{minutes:02}' if hours else str(minutes)
    return f'{prefix}:{seconds:02}'
