"""Bar charts of mean absolute SHAP values, with models side by side on one scale."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from kanbench.report.drawing import COLOURS, WIDTH, panels, short

MAX_INPUTS = 20
_LABEL = "mean |SHAP|, in min-max scaled output units"


def plot_shap(tables: dict[str, pd.DataFrame]) -> Figure:
    """One output gives one chart with a bar for each model; several give a chart for each model."""
    values = pd.concat(tables, names=["model", None]).reset_index("model")
    totals = values.groupby("input", sort=False)["mean_abs_shap"].sum()
    inputs = list(totals.sort_values(ascending=False, kind="stable").index[:MAX_INPUTS])
    if values["output"].nunique() == 1:
        charts, series = {values["output"].iloc[0]: values}, "model"
    else:
        charts, series = dict(list(values.groupby("model", sort=False))), "output"
    names = list(values[series].unique())
    colours = (
        COLOURS if len(names) <= len(COLOURS) else colormaps["turbo"](np.linspace(0.05, 0.95, len(names)))
    )
    labels = [short(name) for name in inputs]
    height = 1.0 + len(inputs) * min(0.75, 0.14 + 0.09 * len(names))
    left = 0.3 + 0.07 * max(map(len, labels))
    columns = min(len(names), max(3, (120 if len(charts) > 1 else 60) // (6 + max(map(len, names)))))
    top = 0.2 * -(-len(names) // columns) if len(names) > 1 else 0.0
    size = (WIDTH / 2 if len(charts) > 1 else 5.5 + left, height)
    figure, axes = panels(len(charts), 2, size, left, top)
    for panel, (title, rows) in zip(axes, charts.items(), strict=True):
        bars = rows.pivot(index="input", columns=series, values="mean_abs_shap").reindex(
            index=inputs, columns=names
        )
        for position, name in enumerate(names):
            offset = 0.8 * ((position + 0.5) / len(names) - 0.5)
            panel.barh(np.arange(len(inputs)) + offset, bars[name], 0.8 / len(names), color=colours[position])
        panel.set_yticks(range(len(inputs)), labels)
        panel.set(xlim=(0, 1.05 * values["mean_abs_shap"].max() or 1), ylim=(len(inputs) - 0.5, -0.5))
        panel.set(xlabel=_LABEL, title=short(title, 60))
        panel.grid(axis="y", visible=False)
    if len(names) > 1:
        keys = [Patch(color=colour) for colour in colours[: len(names)]]
        labels = [" " + short(name, 28) for name in names]  # matplotlib hides labels that start with `_`
        figure.legend(
            keys,
            labels,
            loc="upper center",
            ncols=columns,
            borderaxespad=0.2,
            handlelength=1,
            columnspacing=1,
        )
    return figure
