"""The charts of the governance section. The first model of each table is the one under review."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from kanbench.report.charts import COLOURS, Axis, Chart, Marks, colour, joined_points, span_of
from kanbench.report.fit_charts import MAX_PANELS

_STRIP = 0.2  # of a panel's curves' height, for the bars of weight below them


def chance_limits(expected: Any) -> tuple[Any, Any]:
    """The central 95% of actual over expected, for Poisson counts with these means."""
    low, high = stats.poisson.interval(0.95, expected)
    return low / expected, high / expected


def ranking_charts(lift: pd.DataFrame, lorenz: pd.DataFrame, are_counts: bool) -> list[Chart]:
    by_model = list(lift.groupby("model", sort=False))
    first = by_model[0][1]
    rates, curves, ratios = [], [], [_chance_band(first["band"], first)] if are_counts else []
    for position, (name, rows) in enumerate(by_model):
        rates += _curve(rows["band"], rows["actual"], position, str(name))
        ratios += _curve(rows["band"], rows["actual"] / rows["expected"], position)
    for position, (_, rows) in enumerate(lorenz.groupby("model", sort=False)):
        curves += _curve(rows["weight_share"], rows["actual_share"], position)[:1]
    tenths, shares = (
        Axis("tenth, by prediction"),
        (Axis("share of the weight", (0, 1)), Axis("share of the total", (0, 1))),
    )
    return [
        Chart(rates, tenths, Axis("actual mean"), "lift"),
        Chart(ratios, tenths, Axis("actual / expected"), "calibration", guide=1),
        Chart(curves, *shares, "Lorenz curve", guide="diagonal"),
    ]


def factor_charts(table: pd.DataFrame, value: str, neutral: float, are_counts: bool = False) -> list[Chart]:
    charts = []
    for factor, rows in list(table.groupby("factor", sort=False))[:MAX_PANELS]:
        weights, marks = rows.drop_duplicates("level").set_index("level")["weight"], []
        for position, (name, own) in enumerate(rows.groupby("model", sort=False)):
            places = weights.index.get_indexer(own["level"])
            if are_counts and not position:
                marks.append(_chance_band(places, own))
            marks += _curve(places, own[value], position, str(name))
        low, high = span_of([neutral], *(each.y for each in marks))
        strip = _STRIP * (high - low or 1)
        heights = low - strip + np.outer(0.9 * strip * weights / weights.max(), (0, 1))
        bars = Marks("bars", np.add.outer(np.arange(len(weights)), (-0.4, 0.4)), heights, "#cfd4d9")
        axes = Axis(levels=list(weights.index)), Axis(ticks_from=low)
        charts.append(Chart([bars, *marks], *axes, str(factor), guide=neutral))
    return charts


def _curve(x: ArrayLike, y: ArrayLike, position: int, name: str = "") -> list[Marks]:
    return joined_points(x, y, colour(position), name, 1 if position else 2)


def _chance_band(places: Any, rows: pd.DataFrame) -> Marks:
    limits = np.column_stack(chance_limits((rows["weight"] * rows["expected"]).to_numpy()))
    return Marks("bars", np.add.outer(np.asarray(places), (-0.5, 0.5)), limits, COLOURS[0], opacity=0.13)
