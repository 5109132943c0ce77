"""The figures by which an actuary judges a pricing model.

With an exposure, targets and predictions are rates and the exposure is the weight, so that a weighted total
is a number of claims.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kanbench.loss_names import DEVIANCES
from kanbench.network.graph import Floats
from kanbench.study.metrics import deviance_scale, score
from kanbench.tables.preparation.matrix import InputColumn, Preparation

_BANDS = 10
_CURVE_POINTS = 101
_FACTOR_COLUMNS = ["model", "factor", "level", "weight", "actual", "expected", "actual_to_expected"]


def governance_tables(
    X: pd.DataFrame,
    y: Floats,
    weights: Floats | None,
    predictions: Mapping[str, Floats],
    loss: str,
    tweedie_power: float = 1.5,
    has_exposure: bool = False,
) -> dict[str, pd.DataFrame]:
    """The tables summary, lift, lorenz and factors for one output, with rows for each model."""
    y = np.asarray(y, dtype=np.float64)
    weights = np.ones(len(y)) if weights is None else weights
    bandings = list(_bandings(X, weights))
    summary, lifts, curves, factors = [], [], [], []
    for model, predicted in predictions.items():
        predicted = np.asarray(predicted, dtype=np.float64)
        totals = pd.DataFrame({"weight": weights, "actual": weights * y, "expected": weights * predicted})
        ranked = _running_totals(totals, predicted)
        lift = _lift(ranked)
        scores = score(y, predicted, weights, loss, tweedie_power)
        _, actual, expected = totals.sum()
        summary.append(
            {
                "model": model,
                "deviance": scores["deviance"] * deviance_scale(weights, has_exposure),
                "deviance_explained": scores["d2"],
                "gini": _gini(ranked) if (y >= 0).all() else np.nan,
                "lift": _ratio(lift.actual.iloc[-1], lift.actual.iloc[0]),
                "actual": actual,
                "expected": expected,
                "actual_to_expected": _ratio(actual, expected),
            }
        )
        lifts.append(lift.assign(model=model))
        curves.append(_lorenz(ranked).assign(model=model))
        factors += [_by_level(totals, *banding).assign(model=model) for banding in bandings]
    return {
        "summary": pd.DataFrame(summary),
        "lift": pd.concat(lifts, ignore_index=True)[["model", "band", "weight", "actual", "expected"]],
        "lorenz": pd.concat(curves, ignore_index=True)[["model", "weight_share", "actual_share"]],
        "factors": pd.concat(factors, ignore_index=True)[_FACTOR_COLUMNS],
    }


def relativities(
    predict: Callable[[Floats], Floats],
    inputs: Sequence[InputColumn],
    X: Floats,
    weights: Floats | None,
    loss: str,
    outputs: Sequence[str],
) -> pd.DataFrame:
    """The mean prediction over all prepared rows with a factor held at each level, against its heaviest's.

    That is a ratio under a log link, and a difference for the squared error. A band of a numeric factor
    stands at evenly spaced quantiles of its own rows, since the effect may vary much within it.
    """
    weights = np.ones(len(X)) if weights is None else weights
    # Shuffled, or a table sorted by another input would meet a band's quantiles in that order
    order = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    X, weights, tables = X[order], weights[order], []
    for position, column in enumerate(inputs):
        x, rows = X[:, position], np.array(X, order="F")
        codes, levels = _levels(column, x, weights)
        means = np.empty((len(levels), len(outputs)))
        for code in range(len(levels)):
            rows[:, position] = _spread(x[codes == code], weights[codes == code], weights)
            means[code] = np.average(predict(rows), axis=0, weights=weights)
        weight = np.bincount(codes, weights)
        base = means[weight.argmax()]
        relativity = means - base if loss not in DEVIANCES else _ratio(means, base)
        factor = pd.DataFrame({"factor": column.name, "level": levels, "weight": weight})
        tables += [factor.assign(relativity=relativity[:, j], output=name) for j, name in enumerate(outputs)]
    return pd.concat(tables, ignore_index=True)


def _spread(values: Floats, weights: Floats, row_weights: Floats) -> Floats:
    """A value for each row, so that by weight they are distributed as the given ones."""
    shares = (row_weights.cumsum() - row_weights / 2) / row_weights.sum()
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")


def _ratio(above: Any, below: Any) -> Any:
    return above / np.where(below > 0, below, np.nan)


def _running_totals(totals: pd.DataFrame, predicted: Floats) -> pd.DataFrame:
    """From the lowest prediction up. Ties are pooled, so the order of the rows does not matter."""
    running = totals.groupby(predicted, sort=True).sum().cumsum()
    return pd.concat([pd.DataFrame(0.0, index=[0], columns=totals.columns), running], ignore_index=True)


def _at_shares(ranked: pd.DataFrame, points: int) -> pd.DataFrame:
    weight = np.linspace(0, ranked.weight.iloc[-1], points)
    return pd.DataFrame({name: np.interp(weight, ranked.weight, column) for name, column in ranked.items()})


def _gini(ranked: pd.DataFrame) -> float:
    """Twice the area between the diagonal and the Lorenz curve: 0 for a random ranking."""
    total = ranked.iloc[-1]
    return float(1 - 2 * _ratio(np.trapezoid(ranked.actual, ranked.weight), total.actual * total.weight))


def _lorenz(ranked: pd.DataFrame) -> pd.DataFrame:
    curve, total = _at_shares(ranked, _CURVE_POINTS), ranked.iloc[-1]
    return pd.DataFrame({f"{name}_share": _ratio(curve[name], total[name]) for name in ("weight", "actual")})


def _lift(ranked: pd.DataFrame) -> pd.DataFrame:
    bands = _at_shares(ranked, _BANDS + 1).diff().iloc[1:]
    return _as_rates(bands).assign(band=bands.index)


def _as_rates(totals: pd.DataFrame) -> pd.DataFrame:
    return totals.assign(**{name: _ratio(totals[name], totals.weight) for name in ("actual", "expected")})


def _by_level(totals: pd.DataFrame, name: str, codes: NDArray[np.intp], levels: list[str]) -> pd.DataFrame:
    table = _as_rates(totals.groupby(codes).sum())
    return table.assign(
        factor=name, level=pd.Series(levels), actual_to_expected=_ratio(table.actual, table.expected)
    )


def _bandings(X: pd.DataFrame, weights: Floats) -> Iterator[tuple[str, NDArray[np.intp], list[str]]]:
    preparation = Preparation.fit(X)
    for column, x in zip(preparation.inputs, preparation.transform(X).X.T, strict=True):
        yield column.name, *_levels(column, x, weights)


def _levels(column: InputColumn, x: Floats, weights: Floats) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's level or band, and the labels of those that occur."""
    if column.levels:
        present, codes = np.unique(x, return_inverse=True)
        return codes, [column.levels[int(code)] for code in present]
    tops = np.unique(x)
    if len(tops) > _BANDS + 2:
        shares = np.linspace(0, 1, _BANDS + 1)[1:-1]
        tops = np.unique([*np.quantile(x, shares, weights=weights, method="inverted_cdf"), tops[-1]])
    codes = np.searchsorted(tops, x)
    bands = pd.Series(x).groupby(codes).agg(["min", "max"])
    labels = [f"{low:.7g}" if low == high else f"{low:.7g} to {high:.7g}" for low, high in bands.to_numpy()]
    return codes, labels
