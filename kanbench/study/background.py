"""The few weighted rows that stand for the training table when SHAP leaves an input out."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from kanbench.network.graph import Floats

_RESTARTS = 10  # of k-means, as in shap.kmeans
_DRAWS = 500  # of stratified samples, from which the best balanced is kept


@dataclass(frozen=True)
class Background:
    rows: Floats
    weights: Floats  # they sum to 1
    kind: str  # "centres" or "rows"


def spans(table: Floats) -> Floats:
    """Of the columns, for min-max scaling."""
    span = np.ptp(table, axis=0)
    return np.where(span > 0, span, 1.0)


def _clusters(points: Floats, count: int) -> list[NDArray[np.intp]]:
    """The rows of each k-means cluster."""
    count = min(count, len(np.unique(points, axis=0)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # points that differ only in their last bits
        labels = KMeans(count, n_init=_RESTARTS, random_state=0).fit_predict(points)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _shares(clusters: list[NDArray[np.intp]]) -> Floats:
    sizes = np.array([len(rows) for rows in clusters])
    return sizes / sizes.sum()


def centres(X: Floats, numeric: Sequence[int], count: int) -> Background:
    """k-means on the min-max scaled numeric inputs, with each coordinate moved to a value that occurs."""
    columns = X[:, numeric]
    clusters = _clusters((columns - columns.min(axis=0)) / spans(columns), count)
    nearest = [np.abs(X - X[rows].mean(axis=0)).argmin(axis=0) for rows in clusters]
    return Background(np.take_along_axis(X, np.array(nearest), axis=0), _shares(clusters), "centres")


def stratified_rows(
    predict: Callable[[Floats], Floats], X: Floats, used: Sequence[int], count: int, rng: np.random.Generator
) -> Background:
    """Real rows, for inputs whose codes have no order and no mean.

    A row is described by its effects: for each input, the prediction at one fixed row that is given this
    row's value of that input. One row is drawn from each k-means cluster of the effects, so a rare level that
    matters gets its own. Of many such draws, the one whose mean effects are nearest the table's is kept.
    """
    varied = (np.where(np.arange(X.shape[1]) == position, X, X[0]) for position in used)
    effects = np.nan_to_num(np.hstack([predict(X), *map(predict, varied)]), posinf=0, neginf=0)
    effects -= effects.mean(axis=0)
    clusters = _clusters(effects, count)
    weights = _shares(clusters)
    draws = np.column_stack([rng.choice(rows, _DRAWS) for rows in clusters])
    standard = effects / spans(effects)
    best = min(draws, key=lambda draw: np.linalg.norm(weights @ standard[draw]))
    return Background(X[best], weights, "rows")
