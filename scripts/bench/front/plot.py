"""The plot of the front: unexplained variance against size, over all tables and on each."""

import math
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from scipy.stats import gmean

from kanbench.files import atomic_path
from kanbench.report.charts import COLOURS
from kanbench.report.drawing import png, style
from scripts.bench.front.curves import CAPS, OURS, PEERS

SIZES = range(5, 81)  # nodes; up to the longest readable equation
_LOOKS = {
    OURS: {"color": COLOURS[0], "linewidth": 2.4, "zorder": 3},
    PEERS[0]: {"color": COLOURS[1]},
    PEERS[1]: {"color": COLOURS[-1]},
}
_LABELS = {PEERS[1]: "PySR 0.16.8 (early 2024)"}
_INCHES = (11, 4.3)
_ROWS = 2  # of small panels
_NARROW = 4  # an axis that spans less than this factor has too few round logarithmic ticks


@style()
def draw(errors: pd.DataFrame, cpu_seconds: pd.Series, path: Path) -> None:
    """`errors` is from `errors_by_cap`, without gaps. `cpu_seconds` has each method's median."""
    figure = Figure(figsize=_INCHES, layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(2, 3), wspace=0.03)
    tables = errors.index.unique("table")

    overall = left.subplots()
    _curves(overall, errors.groupby("nodes").agg(gmean), subs=(1, 1.5, 2, 3, 5, 7))
    overall.set_xticks([SIZES[0], 10, *CAPS])
    overall.set_xlabel("size of the equation (nodes)", fontsize=10)
    overall.set_ylabel("unexplained variance on test rows", fontsize=10)
    overall.tick_params(labelsize=10)
    title = f"Geometric mean of {len(tables)} tables" if len(tables) > 1 else tables[0]
    overall.set_title(f"{title} (lower is better)", fontsize=11)
    labels = [f"{_LABELS.get(method, method)}, {cpu_seconds[method]:.0f} CPU s" for method in errors]
    figure.legend(overall.lines, labels, fontsize=11, loc="outside upper center", ncols=len(labels))

    columns = math.ceil(len(tables) / _ROWS)
    for position, table in enumerate(tables, 1):
        axes = right.add_subplot(_ROWS, columns, position)
        _curves(axes, errors.loc[table], subs=(1, 2, 5), thickness=0.7)
        axes.set_xticks(CAPS)
        axes.set_title(table)
        axes.tick_params(labelsize=7.5, length=2, pad=1.5)
    with atomic_path(path) as temporary:
        temporary.write_bytes(png(figure, is_compact=False))


def _curves(axes: Axes, errors: pd.DataFrame, subs: tuple[float, ...], thickness: float = 1) -> None:
    for method in errors:
        (line,) = axes.step(errors.index, errors[method], where="post", **_LOOKS[method])
        line.set_linewidth(thickness * line.get_linewidth())
    # An equation with a pole among the test rows would flatten the others, so its line leaves the panel.
    low, high = errors.min(axis=None), min(errors.max(axis=None), 1)
    axes.set(xscale="log", yscale="log", xlim=(SIZES[0], SIZES[-1]), ylim=(min(low, high) / 1.1, high * 1.1))
    axes.xaxis.set(minor_locator=NullLocator(), major_formatter="{x:g}")
    axes.yaxis.set(
        minor_locator=NullLocator(),
        major_locator=LogLocator(subs=subs, numticks=8)
        if high > _NARROW * low
        else MaxNLocator(4, steps=[1, 2, 5]),
        major_formatter=FuncFormatter(lambda share, _: f"{100 * share:.3g}%"),
    )
