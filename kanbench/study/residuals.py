"""Where an equation errs: its points against the measurements, its worst rows, and its errors by group."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kanbench.loss_names import MEASURES
from kanbench.network.agreement import Agreement, agreement_by_group, row_errors
from kanbench.network.graph import Floats
from kanbench.study.metrics import unit_deviances
from kanbench.study.protocol import Protocol, Sample
from kanbench.tables.cells import distinct_labels
from kanbench.tables.preparation.matrix import EMPTY_LEVEL, InputColumn

BANDS = 20
INPUT = "input."  # before an input's name in a table whose other columns are ours
_MOST_POINTS, _MOST_POINTS_IN_ALL = 3000, 6000  # of one output, and of all together
_WORST_ROWS = 10
_MOST_OUTPUTS = 4  # whose errors are given by group


def are_counts(actual: Any, weights: Any, loss: str, has_two_weights: bool) -> bool:
    """Whether the targets are numbers of events, or such numbers over the rows' exposures or weights.

    With an exposure and further weights only their product is known, and the targets are taken to be counts.
    """
    readings = (actual, actual * (1 if weights is None else weights))
    return loss == "poisson" and (
        has_two_weights
        or any(np.allclose(totals, totals.round(), rtol=1e-9, atol=1e-9) for totals in readings)
    )


def most_points(outputs: int) -> int:
    return min(_MOST_POINTS, _MOST_POINTS_IN_ALL // outputs)


def parity_points(
    actual: Floats, predicted: Floats, weights: Floats | None, is_pooled: bool, most: int
) -> tuple[Floats, Floats]:
    """The rows, or a sample. A single count says nothing, so counts are pooled in bands of equal weight."""
    if not is_pooled:
        sample = np.sort(np.random.default_rng(0).permutation(len(actual))[:most])
        return actual[sample], predicted[sample]
    order = np.argsort(predicted, kind="stable")
    weight = np.ones(len(actual)) if weights is None else weights[order]
    band = np.minimum(BANDS * (weight.cumsum() - weight / 2) // weight.sum(), BANDS - 1).astype(int)
    total = np.bincount(band, weight)
    sums = [np.bincount(band, weight * values[order])[total > 0] for values in (actual, predicted)]
    return sums[0] / total[total > 0], sums[1] / total[total > 0]


def parity_table(rows: Sample, by_rung: Sequence[Floats], is_pooled: bool) -> pd.DataFrame:
    Y, most, parts = rows.y.to_numpy(dtype=np.float64), most_points(rows.y.shape[1]), []
    for rung, predicted in enumerate(by_rung):
        for j, output in enumerate(rows.y):
            points = parity_points(Y[:, j], predicted[:, j], rows.weights, is_pooled, most)
            parts.append(
                pd.DataFrame({"rung": rung, "output": output, "actual": points[0], "predicted": points[1]})
            )
    return pd.concat(parts)


def worst_rows(rows: Sample, by_rung: Sequence[Floats], protocol: Protocol) -> pd.DataFrame:
    """For each rung, the cells that add most to the share of their output's deviance that is unexplained."""
    Y = rows.y.to_numpy(dtype=np.float64)
    weights = np.ones(len(Y)) if rows.weights is None else rows.weights

    def deviances(predicted: Floats) -> Floats:
        with np.errstate(all="ignore"):
            if protocol.loss in MEASURES:
                return (weights[:, None] > 0) * row_errors(protocol.loss, protocol.quantile, Y, predicted)
            flat = unit_deviances(Y.ravel(), predicted.ravel(), protocol.loss, protocol.tweedie_power)
        return weights[:, None] * flat.reshape(Y.shape)

    totals = deviances(np.broadcast_to(np.average(Y, axis=0, weights=weights), Y.shape)).sum(axis=0)
    scales, found = np.where(totals > 0, totals, 1), []
    for rung, predicted in enumerate(by_rung):
        worst = np.argsort(-deviances(predicted) / scales, axis=None, kind="stable")[:_WORST_ROWS]
        cells = zip(*np.unravel_index(worst, Y.shape), strict=True)
        found += [(rung, i, rows.y.columns[j], Y[i, j], predicted[i, j]) for i, j in cells]
    table = pd.DataFrame(found, columns=["rung", "row", "output", "actual", "predicted"])
    inputs = rows.X.iloc[table["row"].to_numpy()].add_prefix(INPUT)
    return table.assign(row=inputs.index).join(inputs.reset_index(drop=True))


def _factors(rows: Sample, inputs: Sequence[InputColumn]) -> Iterator[tuple[str, NDArray, list[str]]]:
    """Each column that names groups or holds categories, with the rows' codes and the labels."""
    columns = {} if rows.groups is None else {str(rows.groups.name): rows.groups}
    columns |= {column.name: rows.X[column.name] for column in inputs if column.levels}
    for name, column in columns.items():
        codes, labels = distinct_labels(column)
        yield name, np.where(codes < 0, len(labels), codes), [*labels, EMPTY_LEVEL]


def group_errors(rows: Sample, by_rung: Sequence[Floats], inputs: Sequence[InputColumn]) -> pd.DataFrame:
    """A residual is the measurement less the prediction."""
    Y, records = rows.y.to_numpy(dtype=np.float64), []
    weights = np.ones(len(Y)) if rows.weights is None else rows.weights
    for factor, codes, labels in _factors(rows, inputs):
        counts, totals = np.bincount(codes), np.bincount(codes, weights)
        for rung, predicted in enumerate(by_rung):
            for j, output in enumerate(rows.y.columns[:_MOST_OUTPUTS]):
                errors = Y[:, j] - predicted[:, j]
                figures = agreement_by_group(Y[:, j], predicted[:, j], weights, codes)
                sums = np.array([np.bincount(codes, weights * each) for each in (Y[:, j], errors, errors**2)])
                for k in np.flatnonzero(totals):
                    actual, bias, mse = sums[:, k] / totals[k]
                    records.append(
                        (rung, output, factor, labels[k], counts[k], actual, bias, mse**0.5, *figures[k])
                    )
    names = ["rung", "output", "factor", "level", "rows", "mean_actual", "mean_residual", "rmse"]
    return pd.DataFrame(records, columns=[*names, *Agreement._fields])
