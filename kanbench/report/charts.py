"""A chart as data. The page draws it as SVG with the browser's own text, and matplotlib as a PNG file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from kanbench.network.graph import Floats
from kanbench.report.blocks import short

INK, FAINT = "#1c2733", "#98a3ae"
COLOURS = ("#1f6fb2", "#e08214", "#2a9d74", "#c44e7c", "#7a5fb5", "#8c6d46", "#56b4e9", "#666f78")

_MARGIN = 0.05  # of the values' range, on each side
_ROOM = 30  # characters along a panel
_MOST_LEVELS = 22  # that are named along a panel
_BINS = (7, 5, 4, 3, 2)  # the most that leave their labels room are taken
_MOST_TICKS = 6
_LOCATORS = {bins: MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]) for bins in _BINS}


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


@dataclass(frozen=True)
class Axis:
    label: str = ""
    span: tuple[float, float] | None = None  # by default that of the marks; a margin is added
    log: bool = False
    levels: Sequence[str] = ()  # the names of the positions 0, 1, 2, ...
    ticks_from: float = -math.inf


@dataclass(frozen=True)
class Marks:
    """For bars, x and y each hold pairs: the two sides of each bar."""

    kind: Literal["points", "line", "bars"]
    x: ArrayLike
    y: ArrayLike
    colour: str = COLOURS[0]
    size: float = 2.0  # pixels across a point or a line
    opacity: float = 1.0
    name: str = ""  # in the legend


class Scale(NamedTuple):
    start: float
    end: float
    log: bool
    ticks: list[tuple[float, str]]  # each value with its label

    def place(self, values: ArrayLike) -> Floats:
        """From 0 at the axis's start to 1 at its end."""
        numbers = np.asarray(values, dtype=np.float64)
        with np.errstate(all="ignore"):
            return ((np.log10(numbers) if self.log else numbers) - self.start) / (self.end - self.start)

    @property
    def longest(self) -> int:
        return max((len(label) for _, label in self.ticks), default=0)


@dataclass(frozen=True)
class Chart:
    marks: Sequence[Marks]
    x: Axis
    y: Axis
    title: str = ""
    remark: str = ""  # in the top left corner
    labels: Sequence[tuple[float, float, str]] = ()  # beside points
    guide: Literal["diagonal"] | float | None = None  # or the height of a level line
    height: int = 170  # pixels

    @cached_property
    def x_scale(self) -> Scale:
        return _scale(self.x, [marks.x for marks in self.marks], is_across=True)

    @cached_property
    def y_scale(self) -> Scale:
        level = [[self.guide]] if isinstance(self.guide, int | float) else []
        return _scale(self.y, [*(marks.y for marks in self.marks), *level], is_across=False)

    @property
    def has_upright_levels(self) -> bool:
        """Whether the names along the bottom must be turned to fit."""
        return bool(self.x.levels) and (self.x_scale.longest + 1) * len(self.x.levels) > _ROOM

    def placed(self) -> list[tuple[Marks, Floats, Floats]]:
        """The guide and the marks, in the unit square."""
        found = [(marks, self.x_scale.place(marks.x), self.y_scale.place(marks.y)) for marks in self.marks]
        if self.guide is None:
            return found
        ends = np.array([0.0, 1.0])
        heights = ends if self.guide == "diagonal" else self.y_scale.place([self.guide] * 2)
        return [(Marks("line", (), (), FAINT, 1), ends, heights), *found]


@dataclass(frozen=True)
class Charts:
    """Panels that share a legend and a caption, side by side as far as there is room."""

    charts: Sequence[Chart]
    caption: str = ""
    title: str = ""
    is_wide: bool = False  # two to a line, and not three or four

    @property
    def legend(self) -> dict[str, str]:
        """The colour of each name."""
        return {marks.name: marks.colour for chart in self.charts for marks in chart.marks if marks.name}


def joined_points(x: ArrayLike, y: ArrayLike, colour: str, name: str = "", size: float = 2) -> list[Marks]:
    return [Marks("line", x, y, colour, size, name=name), Marks("points", x, y, colour, 2 + 2 * size)]


def span_of(*values: ArrayLike) -> tuple[float, float]:
    numbers = np.concatenate([np.ravel(np.asarray(part, dtype=np.float64)) for part in values])
    finite = numbers[np.isfinite(numbers)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)


def _scale(axis: Axis, values: Sequence[ArrayLike], is_across: bool) -> Scale:
    if axis.levels:
        names = [
            (float(position), short(name, 15 if is_across else 22))
            for position, name in enumerate(axis.levels)
        ]
        if is_across:
            return Scale(-0.6, len(names) - 0.4, False, names[:: math.ceil(len(names) / _MOST_LEVELS)])
        return Scale(len(names) - 0.5, -0.5, False, names)
    low, high = axis.span or span_of(*values)
    is_log = axis.log and 0 < 5 * low <= high  # a narrower range has too few round values to label
    if is_log:
        low, high = math.log10(low), math.log10(high)
    is_flat = high - low <= 1e-12 * max(abs(low), abs(high))
    margin = _MARGIN * ((abs(low) or 1) if is_flat else high - low)
    start, end = low - margin, high + margin
    for bins in _BINS:
        found = _log_ticks(start, end, bins) if is_log else _LOCATORS[bins].tick_values(start, end)
        scale = Scale(start, end, is_log, [])
        shown = [tick for tick, at in zip(found, scale.place(found), strict=True) if 0 <= at <= 1]
        scale = scale._replace(
            ticks=_labelled([tick for tick in shown if tick >= axis.ticks_from], end - start, is_log)
        )
        if len(scale.ticks) <= _MOST_TICKS and is_across * len(scale.ticks) * (scale.longest + 2) <= _ROOM:
            break
    return scale


def _log_ticks(start: float, end: float, bins: int) -> list[float]:
    decades = end - start
    multiples = (1, 2, 5) if 3 * decades <= bins + 2 else (1, 3) if 2 * decades <= bins + 2 else (1,)
    powers = range(math.floor(start), math.ceil(end) + 1, math.ceil(decades / (bins + 1)))
    return [multiple * 10.0**power for power in powers for multiple in multiples]


def _labelled(ticks: list[float], width: float, is_log: bool) -> list[tuple[float, str]]:
    """With the digits that tell the ticks apart."""
    values = (
        ticks if is_log else [round(float(tick), 4 - math.floor(math.log10(width))) + 0.0 for tick in ticks]
    )
    largest = max(map(abs, values), default=0)

    def label(value: float) -> str:
        if not value or 1e-3 <= (value if is_log else largest) < 1e6:
            return np.format_float_positional(value, 12, fractional=False, trim="-")
        return (
            np.format_float_scientific(value, 10, trim="-", exp_digits=1).replace("+", "").replace(".e", "e")
        )

    return [(tick, label(value).replace("-", "−")) for tick, value in zip(ticks, values, strict=True)]
