"""Draws a ring plan as SVG: a row for each step, and a column for each slot."""

import itertools

import numpy as np

from clcoop.rings.graph import Numbers

_COLOURS = {"written": "#d55e00", "read": "#0072b2", "kept": "#b3d4e8", "free": "#f0f0f0"}
_WIDTH, _HEIGHT, _MARGIN = 720, 420, 50
_MOST_ROWS, _MOST_COLUMNS = 210, 360  # larger plans show evenly spaced steps and slots


def picture_of(counts: Numbers, slots: int, readers: Numbers, reads: Numbers) -> str:
    """`readers` and `reads` are positions in the order."""
    step_of = np.repeat(np.arange(len(counts)), counts)
    last_read = step_of.copy()
    np.maximum.at(last_read, reads, step_of[readers])
    steps, shown = _sample(len(counts), _MOST_ROWS), _sample(slots, _MOST_COLUMNS)
    by_reader = np.argsort(readers)
    readers, reads, boxes = readers[by_reader], reads[by_reader], []
    for row, (step, end) in enumerate(zip(steps, np.cumsum(counts)[steps], strict=True)):
        start = end - counts[step]
        held = end - 1 - (end - 1 - shown) % slots  # the latest position in each slot, if any
        is_read = np.isin(held, reads[slice(*np.searchsorted(readers, [start, end]))])
        is_kept = (held >= 0) & (last_read[np.maximum(held, 0)] > step)
        boxes += _row(row, np.select([held >= start, is_read, is_kept], [0, 1, 2], 3))
    return _framed(boxes, len(steps), len(shown), f"{len(counts)} steps", f"{slots} slots")


def _sample(count: int, most: int) -> Numbers:
    return np.arange(min(count, most)) * count // max(min(count, most), 1)


def _row(row: int, states: Numbers) -> list[str]:
    """A box for each run of slots in one state."""
    edges, names = [0, *(np.flatnonzero(np.diff(states)) + 1), len(states)], list(_COLOURS)
    box = '<rect class="{}" x="{}" y="{}" width="{}" height="1"/>'
    runs = itertools.pairwise(edges)
    return [box.format(names[states[first]], first, row, end - first) for first, end in runs]


def _framed(boxes: list[str], rows: int, columns: int, down: str, across: str) -> str:
    styles = " ".join(f".ring-plan .{name} {{ fill: {fill} }}" for name, fill in _COLOURS.items())
    below = _MARGIN + _HEIGHT + 15
    key = [
        f'<rect class="{name}" x="{x}" y="{below}" width="14" height="14"/>'
        f'<text x="{x + 20}" y="{below + 12}">{name}</text>'
        for x, name in zip(itertools.count(_MARGIN, 100), _COLOURS)
    ]
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="ring-plan" width="{_WIDTH + 2 * _MARGIN}"'
        f' height="{_HEIGHT + 2 * _MARGIN}" font-family="sans-serif" font-size="14">',
        f'<style>{styles}</style><rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_MARGIN}" y="{_MARGIN - 10}">{across} &#8594;</text>',
        f'<text transform="translate({_MARGIN - 22} {_MARGIN}) rotate(90)">{down} &#8594;</text>',
        f'<g transform="translate({_MARGIN} {_MARGIN}) scale({_WIDTH / columns:.5f}'
        f' {_HEIGHT / max(rows, 1):.5f})" shape-rendering="crispEdges">',
        *boxes,
        "</g>",
        *key,
        "</svg>\n",
    ]
    return "\n".join(lines)
