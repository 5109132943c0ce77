"""Bar charts of mean absolute SHAP values, with models side by side on one scale."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from kanbench.report.charts import COLOURS, Axis, Chart, Charts, Marks

MAX_INPUTS = 20
_LABEL = "mean |SHAP|, in min-max scaled output units"


def shap_charts(tables: dict[str, pd.DataFrame], caption: str = "") -> Charts:
    """One output gives one chart with a bar for each model; several give a chart for each model."""
    values = pd.concat(tables, names=["model", None]).reset_index("model")
    totals = values.groupby("input", sort=False)["mean_abs_shap"].sum()
    inputs = list(totals.sort_values(ascending=False, kind="stable").index[:MAX_INPUTS])
    if values["output"].nunique() == 1:
        panels, series = {values["output"].iloc[0]: values}, "model"
    else:
        panels, series = dict(list(values.groupby("model", sort=False))), "output"
    names, colours = list(values[series].unique()), list(COLOURS)
    if len(names) > len(colours):
        colours = [to_hex(each) for each in colormaps["turbo"](np.linspace(0.05, 0.95, len(names)))]
    axes = Axis(_LABEL, (0, values["mean_abs_shap"].max() or 1)), Axis(levels=inputs)
    charts = []
    for title, rows in panels.items():
        bars = rows.pivot(index="input", columns=series, values="mean_abs_shap").reindex(
            inputs, columns=names
        )
        marks = []
        for position, name in enumerate(names):
            sides = np.arange(len(inputs))[:, None] + 0.8 * (
                np.array([position, position + 1]) / len(names) - 0.5
            )
            lengths = np.outer(bars[name], (0, 1))
            marks.append(Marks("bars", lengths, sides, colours[position], name=name * (len(names) > 1)))
        charts.append(Chart(marks, *axes, title, height=len(inputs) * min(66, 14 + 8 * len(names))))
    return Charts(charts, caption, is_wide=True)
