"""The plots of one fitted model, as PNG files in its folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kanbench.files import atomic_path
from kanbench.models.equation.model import EquationModel
from kanbench.report.blocks import number, share
from kanbench.report.drawing import (
    COLOURS,
    FAINT,
    WIDTH,
    level_ticks,
    log_scale,
    panels,
    png,
    short,
    style,
    wrapped,
)
from kanbench.report.importance import plot_shap
from kanbench.report.network import plot_network
from kanbench.report.results import SavedCase, SavedFit
from kanbench.report.rungs import READABLE, stand_ins
from kanbench.study.records import optional_csv
from kanbench.tables.preparation.matrix import InputColumn

MAX_OUTPUTS = 4  # that get a network and response curves of their own
MAX_PANELS = 24
MAX_POINTS = 3000
_BANDS = 20
_LOGARITHMIC_RANGE = 100


@style()
def write_plots(folder: str | os.PathLike[str]) -> None:
    fit = SavedFit(Path(folder))
    for name, figure in _figures(fit, SavedCase(fit.folder.parent)):
        with atomic_path(fit.folder / f"{name}.png") as temporary:
            temporary.write_bytes(png(figure))


def _figures(fit: SavedFit, case: SavedCase) -> Iterator[tuple[str, Figure]]:
    yield "parity", _parity(fit, case)
    if (shap := optional_csv(fit.folder / "shap.csv")) is not None:
        yield "shap", plot_shap({fit.name: shap})
    model = fit.model
    if model is None or model.ladder is None:
        return
    if len(model.ladder.rungs) > 1:
        yield "ladder", _ladder(model)
    response = optional_csv(fit.folder / "response.csv", text=("value",))
    for position, output in enumerate(model.output_names[:MAX_OUTPUTS]):
        yield f"network-{position + 1}", _network(model, position)
        behind = model.network.inputs_behind[model.network.outputs[position]]
        used = [model.preparation.inputs[j] for j in sorted(behind)]
        if response is not None and used:
            yield f"response-{position + 1}", _responses(response[response["output"] == output], used, case)


def _network(model: EquationModel, position: int) -> Figure:
    """The picture names its own rung, since MLflow and the folder show it without the page."""
    if not (shorter := stand_ins(model)):
        return plot_network(model, outputs=[position])
    title = f"Rung {shorter[0].rung}. The scored equation, rung {model.rung}, is too large to draw."
    return plot_network(shorter[0], outputs=[position], title=title)


def _parity(fit: SavedFit, case: SavedCase) -> Figure:
    """Predicted against actual for each output and, for the main kind of model, the residuals beside it."""
    by_output = dict(list(fit.predictions.groupby("output", sort=False))[:MAX_PANELS])
    is_pooled = case.has_counts(fit)
    per_output = 2 if fit.stage == "symbolic" and len(by_output) <= 6 else 1
    count = per_output * len(by_output)
    columns = 2 if count <= 2 else 4
    figure, axes = panels(count, columns, (4.4, 3.7) if count <= 2 else (WIDTH / columns, 2.5))
    for position, (output, rows) in enumerate(by_output.items()):
        actual, predicted = _bands(rows) if is_pooled else _points(rows)
        look: dict[str, Any] = {
            "s": 24 if is_pooled else 9,
            "alpha": 0.5 if len(actual) > 100 else 0.9,
            "linewidths": 0,
        }
        parity, name = axes[per_output * position], case.labelled(output)
        parity.scatter(actual, predicted, **look)
        if not case.is_squared and _spans_decades(actual):
            log_scale(parity, along="x")
            log_scale(parity, along="y")
        span = (
            min(parity.get_xlim()[0], parity.get_ylim()[0]),
            max(parity.get_xlim()[1], parity.get_ylim()[1]),
        )
        parity.plot(span, span, color=FAINT, linewidth=0.9, zorder=0.9)
        parity.set(xlim=span, ylim=span, xlabel="actual", ylabel="predicted")
        room, pad = (44, 6) if count <= 2 else (24, 13)  # in a narrow panel, above the axis's power of ten
        parity.set_title(name if len(name) <= room else short(output, room), loc="right", pad=pad)
        score = fit.scores().loc[output]
        text = f"R² {share(score['r2'])}" if case.is_squared else f"deviance {number(score['deviance'], 5)}"
        parity.text(0.04, 0.96, text, transform=parity.transAxes, va="top")
        if per_output == 2:
            residuals = axes[2 * position + 1]
            is_ratio = case.loss == "gamma"  # its errors are in proportion to the mean
            errors = actual / predicted if is_ratio else actual - predicted
            residuals.scatter(predicted, errors, color=COLOURS[1], **look)
            residuals.axhline(1 if is_ratio else 0, color=FAINT, linewidth=0.9)
            residuals.set(xlabel="predicted", ylabel=f"actual {'/' if is_ratio else '−'} predicted")
            if is_ratio and _spans_decades(errors):
                log_scale(residuals)
            residuals.set_title("residuals", loc="right", pad=pad)
    return figure


def _spans_decades(values: np.ndarray) -> bool:
    """Then a few large costs would press all the other rows into one corner."""
    return bool(0 < _LOGARITHMIC_RANGE * values.min() < values.max())


def _points(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    sample = rows.sample(MAX_POINTS, random_state=0) if len(rows) > MAX_POINTS else rows
    return sample["actual"].to_numpy(), sample["predicted"].to_numpy()


def _bands(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A single count says nothing, so rows are pooled in bands of equal weight by prediction."""
    rows = rows.sort_values("predicted", kind="stable")
    weight = rows["weight"].to_numpy() if "weight" in rows else np.ones(len(rows))
    band = np.minimum(_BANDS * (weight.cumsum() - weight / 2) // weight.sum(), _BANDS - 1).astype(int)
    total = np.bincount(band, weight)
    actual, predicted = (
        np.bincount(band, weight * rows[name])[total > 0] for name in ("actual", "predicted")
    )
    return actual / total[total > 0], predicted / total[total > 0]


def draw_response(axes: Axes, rows: pd.DataFrame, is_categorical: bool, label: str = "") -> None:
    if is_categorical:
        axes.plot(range(len(rows)), rows["predicted"], "o", markersize=4.5, label=label)
        level_ticks(axes, list(rows["value"]))
    else:
        axes.plot(rows["value"].astype(float), rows["predicted"], label=label)


def _responses(table: pd.DataFrame, used: list[InputColumn], case: SavedCase) -> Figure:
    curves = dict(list(table.groupby("input", sort=False)))
    swing = {column: np.ptp(curves[column.name]["predicted"].to_numpy()) for column in used}
    shown = sorted(used, key=swing.__getitem__, reverse=True)[:MAX_PANELS]
    figure, axes = panels(len(shown), 4, top=0.2)
    figure.text(
        0.01,
        1 - 0.2 / figure.get_figheight(),
        short(case.labelled(table["output"].iloc[0]), 90),
        weight="bold",
    )
    for panel, column in zip(axes, shown, strict=True):
        draw_response(panel, curves[column.name], bool(column.levels))
        panel.set_xlabel(wrapped(case.labelled(column.name)))
    if any(swing.values()):
        _share_scale(axes, table["predicted"].to_numpy(), multiplies=not case.is_squared)
    return figure


def _share_scale(axes: list[Axes], values: np.ndarray, multiplies: bool) -> None:
    """Under a log link effects multiply, and on a linear scale the largest would flatten the others."""
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.05 * (high - low)
    for panel in axes:
        if multiplies and 0 < 5 * low < high:
            log_scale(panel, (1, 2, 5) if high < 200 * low else (1,))
            panel.set_ylim(low / 1.15, high * 1.15)
        else:
            panel.set_ylim(low - margin, high + margin)


def _ladder(model: EquationModel) -> Figure:
    table = model.ladder_table()
    errors = table["validation_error"].clip(lower=1e-16)
    figure, (axes,) = panels(1, size=(5.6, 3.3), left=0.85)
    axes.plot(table["size"], errors, "o-", markersize=4)
    axes.plot(table["size"][model.rung], errors[model.rung], "o", color=COLOURS[1], markersize=9)
    for rung, point in enumerate(zip(table["size"], errors, strict=True)):
        # Neighbours are often close together, so their numbers take turns above and below the line.
        offset = (-4, 8) if rung == model.rung else (4, 5) if (model.rung - rung) % 2 == 0 else (-10, -10)
        axes.annotate(str(rung), point, xytext=offset, textcoords="offset points", fontsize=7.5)
    if errors.max() > 10 * errors.min():
        log_scale(axes)
    if table["size"].max() > READABLE:  # one long rung would push the others into a corner
        log_scale(axes, (1, 2, 5), "x")
    axes.set(xlabel="size (nodes an output)", ylabel="unexplained on validation rows")
    return figure
