"""The plots of a comparison."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kanbench.report.blocks import short
from kanbench.report.charts import FAINT, INK, Axis, Chart, Marks, colour, joined_points, span_of
from kanbench.report.drawing import wrapped
from kanbench.report.fit_charts import response_marks
from kanbench.report.results import SavedCase


def fold_charts(folds: pd.DataFrame, metric: str, label: str) -> list[Chart]:
    names = list(folds.groupby("candidate")[metric].mean().sort_values().index)
    axes, places, charts = (
        (Axis(label, span_of(folds[metric])), Axis(levels=names)),
        np.arange(len(names)),
        [],
    )
    for scheme, rows in folds.groupby("scheme", sort=False):
        # Folds differ more than models do, so the eye needs to follow one fold from model to model.
        by_fold = rows.pivot(index="candidate", columns="fold", values=metric).reindex(names)
        marks = [Marks("line", scores, places, FAINT, 0.8, 0.6) for _, scores in by_fold.items()]
        marks.append(Marks("points", rows[metric], rows["candidate"].map(names.index), size=7, opacity=0.55))
        means = zip(by_fold.mean(axis=1), places, strict=True)
        marks += [Marks("line", (mean, mean), (place - 0.3, place + 0.3), INK) for mean, place in means]
        charts.append(Chart(marks, *axes, str(scheme), height=28 * len(names)))
    return charts


def features_chart(features: pd.DataFrame) -> Chart:
    counts, marks = sorted(features["features"].unique()), []
    for position, (name, rows) in enumerate(features.groupby("candidate", sort=False)):
        marks += joined_points(rows["features"].map(counts.index), rows["rmse"], colour(position), str(name))
    return Chart(marks, Axis("inputs", levels=list(map(str, counts))), Axis("RMSE"), height=220)


def _is_numeric(name: str, values: pd.Series, case: SavedCase) -> bool:
    return name not in case.spec["categorical"] and bool(pd.to_numeric(values, errors="coerce").notna().all())


def curves_chart(curves: dict[str, pd.DataFrame], case: SavedCase) -> Chart:
    first = next(iter(curves.values()))
    name, values = first["input"].iloc[0], list(first["value"])
    is_categorical = not _is_numeric(name, first["value"], case)
    marks = [
        response_marks(
            list(rows["value"]), rows["predicted"].to_numpy(), is_categorical, colour(position), model
        )
        for position, (model, rows) in enumerate(curves.items())
    ]
    across = Axis(case.labelled(name), levels=values * is_categorical)
    return Chart(marks, across, Axis(case.labelled(first["output"].iloc[0])), height=220)


def plot_surface(name: str, rows: pd.DataFrame, span: tuple[float, float], case: SavedCase) -> Figure:
    """Small enough for a telephone's screen to show it at its own size."""
    figure, (low, high) = Figure(figsize=(3.7, 3.3)), span
    axes: Any = figure.add_axes((0.03, 0.12, 0.84, 0.82), projection="3d")
    grids = []
    for key, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        codes, levels = pd.factorize(rows[key])
        axis.set_major_locator(MaxNLocator(3))
        if _is_numeric(rows[f"input_{key}"].iloc[0], rows[key], case):
            grids.append(rows[key].astype(float).to_numpy())
        else:
            grids.append(codes.astype(float))
            step = -(-len(levels) // 6)
            axis.set_ticks(range(0, len(levels), step), [short(level, 10) for level in levels[::step]])
        axis.set_label_text(wrapped(case.labelled(rows[f"input_{key}"].iloc[0]), 26))
    x, y, z = (np.reshape(grid, (-1, rows["x"].nunique())) for grid in (*grids, rows["predicted"].to_numpy()))
    axes.plot_surface(x, y, z, cmap="viridis", vmin=low, vmax=high, linewidth=0)
    axes.set_zlim(*((low, high) if high > low else (low - 1, high + 1)))
    axes.zaxis.set_major_locator(MaxNLocator(4))
    axes.tick_params(pad=0)
    axes.set_title(name, loc="center")
    return figure
