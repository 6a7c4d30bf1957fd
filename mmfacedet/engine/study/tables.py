"""Formats a study's rows as Markdown, CSV and LaTeX."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from mmfacedet.inference.batch.records import escape_csv_name

Row = dict[str, Any]

_COST_KEYS = 'parameters', 'gflops', 'latency_ms'
_STATISTICS = 'mean', 'std', 'difference', 'exceeds_spread'
_LATEX_ESCAPES = str.maketrans(
    {character: f'\\{character}' for character in '&%$#_{}'}
    | {
        '\\': r'\textbackslash{}',
        '~': r'\textasciitilde{}',
        '^': r'\textasciicircum{}',
        '<': r'\textless{}',
        '>': r'\textgreater{}',
        '|': r'\textbar{}',
        '[': '{[}',
        '*': '{*}',
        '±': r'$\pm$',
    }
)


def format_markdown(rows: Sequence[Row], caption: str) -> str:
    header, *body = _format_cells(rows)
    lines = [
        '| ' + ' | '.join(map(_escape_markdown, cells)) + ' |'
        for cells in (header, ['---'] * len(header), *body)
    ]
    return '\n'.join([*lines, '', _escape_markdown(caption), ''])


def format_latex(rows: Sequence[Row], caption: str) -> str:
    """Return a ``table`` environment that needs no package."""
    table = _format_cells(rows)
    header, *body = (
        ' & '.join(cell.translate(_LATEX_ESCAPES) for cell in cells) + r' \\'
        for cells in table
    )
    lines = [
        r'\begin{table}',
        rf'\caption{{{caption.translate(_LATEX_ESCAPES)}}}',
        rf'\begin{{tabular}}{{l{"r" * (len(table[0]) - 1)}}}',
        *(r'\hline', header, r'\hline', *body, r'\hline'),
        r'\end{tabular}',
        r'\end{table}',
    ]
    return '\n'.join([*lines, ''])


def format_csv(rows: Sequence[Row]) -> str:
    """Return unrounded values, with scores as fractions."""
    columns = [(m, key) for m in _list_metrics(rows) for key in _STATISTICS]
    output = io.StringIO()
    writer = csv.writer(output, lineterminator='\n')
    writer.writerow(['config', 'seeds', *map('_'.join, columns), *_COST_KEYS])
    for row in rows:
        name = row['config']
        writer.writerow(
            [
                # A bundled name such as 4ac_baseline is not a formula.
                name if name[0].isdigit() else escape_csv_name(name),
                len(row['seeds']),
                *(row['metrics'].get(m, {}).get(key) for m, key in columns),
                *(row[key] for key in _COST_KEYS),
            ]
        )
    return output.getvalue()


def _list_metrics(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row['metrics']))


def _format_cells(rows: Sequence[Row]) -> list[list[str]]:
    metrics = _list_metrics(rows)
    labels = [metric.rpartition('/')[2] for metric in metrics]
    if len(set(labels)) < len(labels):
        labels = metrics
    header = ['Config', 'Seeds', *labels, 'Parameters (M)', 'GFLOPs', 'ms']
    return [header] + [
        [
            row['config'],
            str(len(row['seeds'])),
            *(_format_score(row['metrics'].get(key)) for key in metrics),
            f'{row["parameters"] / 1e6:.2f}',
            f'{row["gflops"]:.2f}',
            f'{row["latency_ms"]:.1f}',
        ]
        for row in rows
    ]


def _format_score(score: dict[str, Any] | None) -> str:
    if score is None:
        return '-'
    text = f'{100 * score["mean"]:.1f}'
    if score['std'] is not None:
        text += f' ± {100 * score["std"]:.1f}'
    if score['difference'] is not None:
        marker = '*' if score['exceeds_spread'] else ''
        text += f' ({100 * score["difference"]:+.1f}{marker})'
    return text


def _escape_markdown(text: str) -> str:
    """Escape markup; an underscore inside a word is not markup."""
    return re.sub(
        r'([\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_]))', r'\\\1', text
    )
