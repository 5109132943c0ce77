"""Pictures, through matplotlib. Figures are made without pyplot, so no window or global state is touched."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.patches import Patch
from PIL import Image

from kanbench.report.blocks import DPI, short
from kanbench.report.charts import FAINT, INK, Chart, Charts

_WIDTH = 11.0  # inches, of a line of panels
_COLOURS = 64
_POINTS = 0.75  # to a pixel
# For the letters that matplotlib's own font lacks, on Linux, macOS and Windows
_FURTHER_FONTS = (
    *("Noto Sans CJK JP", "Source Han Sans", "IPAGothic", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
    *("Hiragino Sans", "PingFang SC", "Arial Unicode MS", "Yu Gothic", "Microsoft YaHei", "Malgun Gothic"),
)
_INSTALLED = {font.name for font in fontManager.ttflist}

_STYLE: Any = {
    "text.parse_math": False,  # a column may be called `$x$`
    "text.usetex": False,
    "font.family": ["DejaVu Sans", *(name for name in _FURTHER_FONTS if name in _INSTALLED)],
    "font.size": 8.5,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e9edf1",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), FAINT),
}


@contextmanager
def style() -> Iterator[None]:
    """Also a decorator. Tick labels are made when a figure is saved, so that has to happen within it too."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def png(figure: Figure, is_compact: bool = True) -> bytes:
    """Compact is in few colours: slower, but a fifth of the size, for a page with dozens of pictures."""
    figure.set_dpi(DPI)
    canvas, stream = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    if is_compact:  # of Pillow's methods, only this one leaves large pale areas their own colour
        pixels = pixels.quantize(_COLOURS, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
    pixels.save(stream, "png", compress_level=6 if is_compact else 2)
    return stream.getvalue()


def sheet(charts: Charts) -> Figure:
    """A grid with margins in inches, since matplotlib's own layout engines take longer than the drawing."""
    panels, legend = charts.charts, charts.legend
    width = _WIDTH / (2 if charts.is_wide else 4)
    columns = min(len(panels), round(_WIDTH / width))
    left = 0.45 + 0.07 * max(chart.y_scale.longest for chart in panels)
    below = 0.6 + 0.06 * max(chart.x_scale.longest * chart.has_upright_levels for chart in panels)
    inner = max(chart.height for chart in panels) / 96
    in_line = max(1, int(12 * columns * width) // (6 + max(map(len, legend), default=0)))
    top = 0.25 * bool(charts.title) + 0.2 * math.ceil(len(legend) / in_line)
    height, lines = below + inner + 0.35, math.ceil(len(panels) / columns)
    size = np.array([columns * width, lines * height + top])
    figure = Figure(figsize=tuple(size))
    for position, chart in enumerate(panels):
        line, column = divmod(position, columns)
        box = np.array(
            [[column * width + left, (lines - 1 - line) * height + below], [width - left - 0.25, inner]]
        )
        _draw(figure.add_axes(tuple((box / size).ravel())), chart, letters=int(13 * width))
    figure.text(0.01, 1 - 0.2 / size[1], short(charts.title, 90), weight="bold")
    if legend:
        names = [" " + short(name, 28) for name in legend]  # matplotlib hides labels that start with `_`
        keys = [Patch(color=colour) for colour in legend.values()]
        figure.legend(keys, names, loc="upper center", ncols=in_line, borderaxespad=0.2, handlelength=1)
    return figure


def _draw(axes: Axes, chart: Chart, letters: int) -> None:
    for marks, x, y in chart.placed():
        look: dict[str, Any] = {"color": marks.colour, "alpha": marks.opacity}
        if marks.kind == "bars":
            corners = np.stack([x[:, [0, 1, 1, 0]], y[:, [0, 0, 1, 1]]], axis=-1)
            axes.add_collection(PolyCollection(list(corners), linewidths=0, **look))
        elif marks.kind == "line":
            axes.plot(x, y, linewidth=_POINTS * marks.size, **look)
        else:
            axes.plot(x, y, "o", markersize=_POINTS * marks.size, markeredgewidth=0, **look)
    across, up = chart.x_scale, chart.y_scale
    axes.text(0.04, 0.96, chart.remark, va="top")
    for along, height, text in chart.labels:
        axes.text(float(across.place(along)) + 0.005, float(up.place(height)) + 0.02, text, fontsize=7.5)
    for axis, scale in ((axes.xaxis, across), (axes.yaxis, up)):
        axis.set_ticks(scale.place([value for value, _ in scale.ticks]), [label for _, label in scale.ticks])
    if chart.has_upright_levels:
        axes.tick_params("x", labelrotation=90, labelsize=6.5)
    axes.grid(axis="y", visible=not chart.y.levels)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=wrapped(chart.x.label, letters), ylabel=chart.y.label)
    axes.set_title(short(chart.title, letters - 10))


def wrapped(text: str, width: int = 34) -> str:
    return "\n".join(textwrap.wrap(short(text, 2 * width - 8), width))
