"""Blocks as HTML, through the templates."""

import base64
import gzip
import json
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from kanbench.network.graph import Floats
from kanbench.report.blocks import TableBlock, text_width

_LONG_WORDS, _LONG_CELL = 15, 24  # characters, past which a cell of words, or any cell, may wrap
TABLE_WIDTHS = range(20, 161, 4)  # in digits' widths; the style sheet has a rule for each
_SMALLER_TYPE = 0.88  # of a table that almost fits
_WRAPPED_CELL, _PADDING, _WIDE_LETTERS = 13, 1.5, 1.04
_GRID = 600  # steps across a chart's drawing
_LAYERS = 4  # one path has one opacity, so points are dealt into several to show where they crowd


def render(blocks: Sequence[Any]) -> Markup:
    return TEMPLATES.get_template("blocks.html").module.draw(blocks)  # type: ignore[attr-defined]


def packed(value: Any) -> str:
    """As JSON, gzipped and in base64, which the page's script unpacks."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _width(cell: str) -> int:
    return text_width(cell.striptags() if isinstance(cell, Markup) else cell)


def _wraps(cell: str, is_words: bool) -> bool:
    return not isinstance(cell, Markup) and text_width(cell) > (_LONG_WORDS if is_words else _LONG_CELL)


def _table_width(table: TableBlock) -> int:
    """The room that the table needs. In much less, each row is set as a list of labelled values."""
    needed = 0.0
    for j, cells in enumerate(zip(*table.rows, strict=True)):
        widths = [_WRAPPED_CELL if _wraps(cell, j in table.words) else _width(cell) for cell in cells]
        name = table.header[j] if table.header else ""
        words = [name] if isinstance(name, Markup) else name.split()
        needed += _PADDING + max(widths + [_width(word) for word in words])
    return next((width for width in TABLE_WIDTHS if width >= _WIDE_LETTERS * needed), TABLE_WIDTHS[-1])


def _paths(kind: str, x: Floats, y: Floats, opacity: float) -> list[str]:
    """SVG path data for marks in the unit square."""
    across, down = (np.rint(_GRID * np.clip(part, -1, 2)) for part in (x, 1 - y))
    if kind == "bars":
        sides = np.hstack([across, down]).reshape(-1, 4)
        return ["".join("M{0} {2}H{1}V{3}H{0}z".format(*bar) for bar in _whole(sides))]
    points = np.column_stack([across, down])
    if kind == "line":  # it breaks where a value is missing
        pieces = map(_whole, np.split(points, np.flatnonzero(np.isnan(points).any(axis=1))))
        return ["".join("M0 0m" + " ".join(_steps(piece)) for piece in pieces if piece)]
    dots, layers = sorted(_whole(points)), _LAYERS if opacity < 1 else 1
    return ["".join(f"m{step}h0" for step in _steps(dots[layer::layers])) for layer in range(layers)]


def _steps(points: list[list[int]]) -> list[str]:
    """From each point to the next. Small numbers repeat, so they compress to half of what positions do."""
    return [f"{x - a} {y - b}" for (a, b), (x, y) in pairwise([[0, 0], *points])]


def _whole(rows: Floats) -> list[list[int]]:
    return rows[~np.isnan(rows).any(axis=1)].astype(int).tolist()


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("kanbench.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {
    "kind": lambda block: type(block).__name__,
    "width": _width,
    "table_width": _table_width,
    "percent": lambda share: f"{100 * float(share):.1f}%" if math.isfinite(share) else "0",
}
TEMPLATES.globals |= {
    "paths": _paths,
    "wraps": _wraps,
    "TABLE_WIDTHS": TABLE_WIDTHS,
    "SMALLER_TYPE": _SMALLER_TYPE,
    "GRID": _GRID,
}
