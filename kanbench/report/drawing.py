"""The look that all plots share. Figures are made without pyplot, so no window or global state is touched."""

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
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from PIL import Image

DPI = 144  # the page shows 96 to the inch, which leaves detail for dense screens
WIDTH = 11.0  # inches: the page's column
INK, FAINT = "#1c2733", "#98a3ae"
COLOURS = ("#1f6fb2", "#e08214", "#2a9d74", "#c44e7c", "#7a5fb5", "#8c6d46", "#56b4e9", "#666f78")

_STYLE: Any = {
    "text.parse_math": False,  # a column may be called `$x$`
    "text.usetex": False,
    "font.size": 8.5,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.prop_cycle": cycler(color=COLOURS),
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


def png(figure: Figure) -> bytes:
    """In 256 colours, which is a third of the size: a study's page holds over a hundred plots."""
    figure.set_dpi(DPI)
    canvas, stream = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    # Of Pillow's methods, only this one leaves large pale areas their own colour.
    pixels.quantize(method=Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE).save(stream, "png")
    return stream.getvalue()


def panels(
    count: int,
    columns: int = 4,
    size: tuple[float, float] | None = None,
    left: float = 0.75,
    top: float = 0.0,
) -> tuple[Figure, list[Axes]]:
    """A grid with margins in inches, since matplotlib's own layout engines take longer than the drawing."""
    width, height = size or (WIDTH / columns, 2.3)
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    total_width, total_height = columns * width, rows * height + top
    figure = Figure(figsize=(total_width, total_height))
    axes = []
    for position in range(count):
        row, column = divmod(position, columns)
        x, y = column * width + left, (rows - 1 - row) * height + 0.62
        inner = (
            x / total_width,
            y / total_height,
            (width - left - 0.2) / total_width,
            (height - 0.95) / total_height,
        )
        axes.append(figure.add_axes(inner))
        for axis in (axes[-1].xaxis, axes[-1].yaxis):
            axis.set_major_locator(
                MaxNLocator(3 if width < 4 and axis is axes[-1].xaxis else 6, steps=[1, 2, 2.5, 5, 10])
            )
    return figure, axes


def log_scale(axes: Axes, subs: tuple[float, ...] = (1,), along: str = "y") -> None:
    """Labelled with plain numbers at these multiples of each power of ten."""
    axes.set(**{f"{along}scale": "log"})
    axis = axes.yaxis if along == "y" else axes.xaxis
    axis.set(major_locator=LogLocator(subs=subs, numticks=8), minor_formatter=NullFormatter())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def legend_above(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper center", ncols=6, borderaxespad=0.2)


def short(text: str, width: int = 34) -> str:
    """Cut from the middle: long names tend to differ at their ends."""
    return text if len(text) <= width else f"{text[: width // 3]}…{text[-(width - width // 3 - 1) :]}"


def wrapped(text: str, width: int = 34) -> str:
    return "\n".join(textwrap.wrap(short(text, 2 * width - 8), width))


def level_ticks(axes: Axes, levels: list[str]) -> None:
    """Name the positions 0, 1, 2, ..., or as many of them as there is room for."""
    inches = axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi
    look: dict[str, Any] = {"fontsize": 7}
    step = math.ceil(len(levels) / 12)
    if step > 1 and max(map(len, levels)) <= 5:  # short codes fit upright, and closer together
        step, look = math.ceil(0.08 * len(levels) / inches), {"fontsize": 6, "rotation": 90}
    elif len("".join(levels[::step])) > 24:
        look |= {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(0, len(levels), step), [short(level, 15) for level in levels[::step]], **look)
    axes.set_xlim(-0.6, len(levels) - 0.4)
