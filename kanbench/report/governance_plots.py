"""The plots of the governance section. The first model of each table is the one under review."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from kanbench.report.drawing import COLOURS, FAINT, WIDTH, legend_above, level_ticks, panels, short
from kanbench.report.plots import MAX_PANELS


def chance_limits(expected: Any) -> tuple[Any, Any]:
    """The central 95% of actual over expected, for Poisson counts with these means."""
    low, high = stats.poisson.interval(0.95, expected)
    return low / expected, high / expected


def plot_ranking(lift: pd.DataFrame, lorenz: pd.DataFrame, are_counts: bool) -> Figure:
    figure, (rates, ratios, curves) = panels(3, 3, (WIDTH / 3, 3.1), top=0.25)
    by_model = list(lift.groupby("model", sort=False))
    for position, (name, rows) in enumerate(by_model):
        rates.plot(rows["band"], rows["actual"], "o-", label=name, **_look(position))
        ratios.plot(rows["band"], rows["actual"] / rows["expected"], "o-", **_look(position))
    for position, (_, rows) in enumerate(lorenz.groupby("model", sort=False)):
        curves.plot(rows["weight_share"], rows["actual_share"], **_look(position))
    if are_counts:
        _chance_band(ratios, by_model[0][1]["band"], by_model[0][1])
    ratios.axhline(1, color=FAINT, linewidth=0.9)
    curves.plot((0, 1), (0, 1), color=FAINT, linewidth=0.9)
    tenths = {"xticks": range(1, 11), "xlabel": "tenth, by prediction"}
    rates.set(title="lift", ylabel="actual mean", **tenths)
    ratios.set(title="calibration", ylabel="actual / expected", **tenths)
    curves.set(title="Lorenz curve", xlabel="share of the weight", ylabel="share of the actual total")
    legend_above(figure, rates)
    return figure


def plot_by_factor(table: pd.DataFrame, value: str, neutral: float, are_counts: bool = False) -> Figure:
    factors = list(table.groupby("factor", sort=False))[:MAX_PANELS]
    figure, axes = panels(len(factors), 3, (WIDTH / 3, 2.4), left=0.6, top=0.25)
    for panel, (factor, rows) in zip(axes, factors, strict=True):
        weights = rows.drop_duplicates("level").set_index("level")["weight"]
        for position, (name, own) in enumerate(rows.groupby("model", sort=False)):
            places = weights.index.get_indexer(own["level"])
            panel.plot(places, own[value], "o-", label=name, **_look(position))
            if are_counts and not position:
                _chance_band(panel, places, own)
        panel.axhline(neutral, color=FAINT, linewidth=0.9)
        _weight_bars(panel, weights)
        level_ticks(panel, list(weights.index))
        panel.set_title(short(factor, 44))
    legend_above(figure, axes[0])
    return figure


def _look(position: int) -> dict[str, Any]:
    if position:
        return {"markersize": 2.5, "linewidth": 0.9, "alpha": 0.8}
    return {"markersize": 4, "linewidth": 1.8, "zorder": 3}


def _chance_band(axes: Axes, places: Any, rows: pd.DataFrame) -> None:
    low, high = chance_limits((rows["weight"] * rows["expected"]).to_numpy())
    axes.bar(places, high - low, 1, bottom=low, color=COLOURS[0], alpha=0.13, linewidth=0, zorder=0.9)
    axes.use_sticky_edges = False


def _weight_bars(axes: Axes, weights: pd.Series) -> None:
    """In a strip of their own, below the curves."""
    low, high = axes.get_ylim()
    strip = 0.2 * (high - low)
    axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick <= high])
    heights = 0.95 * strip * weights / weights.max()
    axes.bar(range(len(weights)), heights, bottom=low - strip, color="#cfd4d9", zorder=0.8)
    axes.set_ylim(low - strip, high)
