"""The plots of a comparison."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kanbench.report.drawing import FAINT, INK, WIDTH, panels, short, wrapped
from kanbench.report.plots import draw_response
from kanbench.report.results import SavedCase


def plot_folds(folds: pd.DataFrame, metric: str, label: str) -> Figure:
    names = list(folds.groupby("candidate")[metric].mean().sort_values().index)
    schemes = folds.groupby("scheme", sort=False)
    figure = Figure(
        figsize=(min(WIDTH, 1.5 + 4.5 * len(schemes)), 1.0 + 0.28 * len(names)), layout="constrained"
    )
    axes = figure.subplots(1, len(schemes), sharex=True, sharey=True, squeeze=False)[0]
    for panel, (scheme, rows) in zip(axes, schemes, strict=True):
        # Folds differ more than models do, so the eye needs to follow one fold from model to model.
        by_fold = rows.pivot(index="candidate", columns="fold", values=metric).reindex(names)
        panel.plot(by_fold.to_numpy(), range(len(names)), color=FAINT, linewidth=0.6, alpha=0.6, zorder=0.9)
        panel.scatter(rows[metric], rows["candidate"].map(names.index), s=22, alpha=0.55, linewidths=0)
        means = rows.groupby("candidate")[metric].mean()
        panel.scatter(means, means.index.map(names.index), marker="|", s=170, color=INK)
        panel.set(title=scheme, xlabel=label)
    axes[0].set_yticks(range(len(names)), names)
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    return figure


def plot_features(features: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, size=(6.5, 3.3))
    for name, rows in features.groupby("candidate", sort=False):
        axes.plot(rows["features"], rows["rmse"], "o-", markersize=4, label=name)
    axes.set(xlabel="inputs", ylabel="RMSE", xticks=features["features"].unique())
    axes.legend()
    return figure


def _is_numeric(name: str, values: pd.Series, case: SavedCase) -> bool:
    return name not in case.spec["categorical"] and bool(pd.to_numeric(values, errors="coerce").notna().all())


def plot_curves(curves: dict[str, pd.DataFrame], case: SavedCase) -> Figure:
    figure, (axes,) = panels(1, size=(6.5, 3.6))
    for name, rows in curves.items():
        draw_response(axes, rows, not _is_numeric(rows["input"].iloc[0], rows["value"], case), name)
    axes.set_xlabel(short(case.labelled(rows["input"].iloc[0]), 80))
    axes.set_ylabel(wrapped(case.labelled(rows["output"].iloc[0]), 44))
    axes.legend()
    return figure


def plot_surfaces(surfaces: dict[str, pd.DataFrame], case: SavedCase) -> Figure:
    figure = Figure(figsize=(min(WIDTH, 4.5 * len(surfaces)), 3.7))
    figure.subplots_adjust(left=0.0, right=0.95, bottom=0.12, top=0.95, wspace=0.15)
    everything = pd.concat(surfaces.values())["predicted"]
    low, high = everything.min(), everything.max()
    for position, (name, rows) in enumerate(surfaces.items(), 1):
        axes = figure.add_subplot(1, len(surfaces), position, projection="3d")
        grids = []
        for key, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
            codes, levels = pd.factorize(rows[key])
            axis.set_major_locator(MaxNLocator(4))
            if _is_numeric(rows[f"input_{key}"].iloc[0], rows[key], case):
                grids.append(rows[key].astype(float).to_numpy())
            else:
                grids.append(codes.astype(float))
                step = -(-len(levels) // 6)
                axis.set_ticks(range(0, len(levels), step), [short(level, 10) for level in levels[::step]])
            axis.set_label_text(wrapped(case.labelled(rows[f"input_{key}"].iloc[0]), 30), fontsize=7)
        x, y, z = (
            np.reshape(grid, (-1, rows["x"].nunique())) for grid in (*grids, rows["predicted"].to_numpy())
        )
        axes.plot_surface(x, y, z, cmap="viridis", vmin=low, vmax=high, linewidth=0)
        axes.set_zlim(*((low, high) if high > low else (low - 1, high + 1)))
        axes.zaxis.set_major_locator(MaxNLocator(4))
        axes.tick_params(labelsize=7, pad=0)
        axes.set_title(name, loc="center")
    return figure
