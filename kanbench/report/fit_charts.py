"""The charts of one fitted model, which the page shows and its folder holds as pictures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kanbench.loss_names import RELATIVE
from kanbench.models.equation.conformal import is_relative
from kanbench.models.equation.model import EquationModel
from kanbench.network.graph import Floats
from kanbench.report.charts import COLOURS, Axis, Chart, Charts, Marks, joined_points, span_of
from kanbench.report.classes import class_charts
from kanbench.report.ladder import ScoredLadder
from kanbench.report.results import SavedCase, SavedFit, candidate
from kanbench.report.tables import metric_cell
from kanbench.study.metrics import error_metric
from kanbench.study.residuals import BANDS, most_points, parity_points

MAX_OUTPUTS = 4  # that get a network and response curves of their own
MAX_PANELS = 24
_WITH_RESIDUALS = 6  # outputs
_LOGARITHMIC_RANGE = 100
_LABEL_RATIO = 1.2  # of two rungs' sizes, below which their numbers would overlap
_SHARES = (1e-16, 10)  # the least and the most that the ladder's axis shows


def first_outputs(case: SavedCase, limit: int) -> str:
    first = "first" if limit == 1 else f"first {limit}"
    return f", for the {first} of the {len(case.outputs)} outputs" if len(case.outputs) > limit else ""


def parity_charts(fit: SavedFit, case: SavedCase, rung: int | None = None) -> Charts:
    """Predicted against actual for each output and, for an equation, the residuals beside it."""
    if case.classes:
        return class_charts(fit, case, rung)
    is_pooled, charts = case.has_counts(fit), []
    scores = fit.scores() if rung is None else fit.rung_scores(rung)
    is_single = len(case.outputs) == 1
    has_residuals = fit.stage == "symbolic" and len(case.outputs) <= _WITH_RESIDUALS
    for output, actual, predicted in _points(fit, case, rung, is_pooled):
        size, opacity = (7 if len(actual) <= 100 else 4.5), (0.9 if len(actual) <= 100 else 0.5)
        is_log = (case.has_log_link or case.loss in RELATIVE) and _spans_decades(actual)
        span, height = span_of(actual, predicted), 260 if is_single else 160
        score = scores.loc[output]
        metric = "r2" if case.is_squared else error_metric(case.loss)
        text = (
            f"{'R²' if case.is_squared else case.error_name} {metric_cell(metric, score[metric], case.loss)}"
        )
        axes = Axis("actual", span, is_log), Axis("predicted", span, is_log)
        points = Marks("points", actual, predicted, size=size, opacity=opacity)
        charts.append(Chart([points], *axes, case.labelled(output), text, guide="diagonal", height=height))
        if has_residuals:
            is_ratio = is_relative(case.loss)
            errors = actual / predicted if is_ratio else actual - predicted
            points = Marks("points", predicted, errors, COLOURS[1], size, opacity)
            up = Axis(f"actual {'/' if is_ratio else '−'} predicted", log=is_ratio and _spans_decades(errors))
            title = "residuals"
            charts.append(Chart([points], Axis("predicted"), up, title, guide=float(is_ratio), height=height))
    caption = f"{candidate(fit.name, fit.stage) if rung is None else f'Rung {rung}'} on {case.scored_rows}"
    if is_pooled:
        caption += f", pooled in {BANDS} bands of equal weight by prediction"
    elif fit.result["rows"]["test"] > (most := most_points(len(case.outputs))):
        caption += f" (a random {most:,} of them)"
    return Charts(charts, f"{caption}{first_outputs(case, MAX_PANELS)}.", is_wide=is_single or has_residuals)


def _points(
    fit: SavedFit, case: SavedCase, rung: int | None, is_pooled: bool
) -> Iterator[tuple[str, Floats, Floats]]:
    saved = None if rung is None else fit.of_rung("ladder_parity.csv", rung)
    for output, rows in list((fit.predictions if saved is None else saved).groupby("output", sort=False))[
        :MAX_PANELS
    ]:
        points = rows["actual"].to_numpy(float), rows["predicted"].to_numpy(float)
        if saved is None:
            weights = rows["weight"].to_numpy() if "weight" in rows else None
            points = parity_points(*points, weights, is_pooled, most_points(len(case.outputs)))
        yield str(output), *points


def _spans_decades(values: Floats) -> bool:
    """Then a few large costs would press all the other rows into one corner."""
    return bool(0 < _LOGARITHMIC_RANGE * values.min() < values.max())


def response_marks(
    values: list[str], predicted: Floats, is_categorical: bool, colour: str, name: str = ""
) -> Marks:
    if is_categorical:
        return Marks("points", range(len(values)), predicted, colour, 7, name=name)
    return Marks("line", np.array(values, dtype=float), predicted, colour, name=name)


def response_charts(fit: SavedFit, case: SavedCase, model: EquationModel) -> dict[int, Charts]:
    """By the position of each output that has inputs: that model's curves, on the grids of response.csv."""
    inputs, network, curves = model.preparation.inputs, model.network, {}
    for j in network.used_inputs if fit.response_grids else ():
        column, values = inputs[j], fit.response_grids[inputs[j].name]
        X = np.tile([each.fill for each in inputs], (len(values), 1)).astype(np.float64)
        X[:, j] = [column.levels.index(value) if column.levels else float(value) for value in values]
        curves[j] = model.predict_prepared(X)
    sheets = {}
    for position, output in enumerate(model.output_names[:MAX_OUTPUTS]):
        own = {
            j: Y[:, position]
            for j, Y in curves.items()
            if j in network.inputs_behind[network.outputs[position]]
        }
        if not own:
            continue
        # Under a log link effects multiply, and on a linear scale the largest would flatten the others.
        up, charts = Axis(span=span_of(*own.values()), log=case.has_log_link), []
        for j in sorted(own, key=lambda j: -np.ptp(own[j]))[:MAX_PANELS]:
            values, is_categorical = fit.response_grids[inputs[j].name], bool(inputs[j].levels)
            across = Axis(case.labelled(inputs[j].name), levels=values * is_categorical)
            charts.append(
                Chart([response_marks(values, own[j], is_categorical, COLOURS[0])], across, up, height=140)
            )
        sheets[position] = Charts(charts, title=case.labelled(output))
    return sheets


def ladder_chart(ladder: ScoredLadder) -> Charts:
    rungs, chosen = ladder.rungs, ladder.model.rung
    shares = pd.DataFrame({"expected": rungs["validation_error"], "test": 1 - rungs["d2"]}).clip(*_SHARES)
    marks = [
        Marks("points", [rungs["size"][chosen]], [shares["test"][chosen]], COLOURS[1], 18, 0.3),
        *joined_points(rungs["size"], shares["expected"], COLOURS[0], "expected"),
        *joined_points(rungs["size"], shares["test"], COLOURS[1], ladder.case.tested, 1.5),
    ]
    apart = rungs[~(rungs["size"].shift(-1) < _LABEL_RATIO * rungs["size"])]
    labels = [(size, shares.loc[rung].max(), str(rung)) for rung, size in apart["size"].items()]
    axes = (
        Axis(ladder.case.size_name, log=True),
        Axis("share unexplained", log=True),
    )
    return Charts([Chart(marks, *axes, labels=labels, height=240)], is_wide=True)
