"""Putting training rows into a standard form before validation rows are drawn from them."""

from dataclasses import replace

import numpy as np

from kanbench.models.inputs import TrainingData
from kanbench.network.graph import Floats

_MOST_COPIES = 5  # of the average row; beyond it the repeats are a design, and their number is evidence


def standard_form(data: TrainingData) -> TrainingData:
    """The rows in an order that depends only on their values, with copies merged into weights.

    Sorting a table then leaves its equation alone, and no copy of a fitted row flatters the validation error.
    Where equal inputs have different targets the repeats are measurements, not copies, and all of them stay.
    """
    weights = np.ones(len(data.X)) if data.weights is None else data.weights
    order = np.lexsort((weights, _sort_key(data.Y), _sort_key(data.X)))
    X, Y, weights = data.X[order], data.Y[order], weights[order]
    repeats = (X[1:] == X[:-1]).all(axis=1)
    firsts = np.flatnonzero(np.append(True, ~repeats))
    are_copies = repeats.any() and (Y[1:][repeats] == Y[:-1][repeats]).all()
    if are_copies and len(X) <= _MOST_COPIES * len(firsts):
        X, Y, weights = X[firsts], Y[firsts], np.add.reduceat(weights, firsts)
    return replace(data, X=X, Y=Y, weights=weights)


def _sort_key(columns: Floats) -> Floats:
    """A fixed blend of the scaled columns. Unlike a hash, it survives a change of units or last digits."""
    key = np.zeros(len(columns))
    shares = 1 + np.random.default_rng(0).random(size=(columns.shape[1],))
    for column, share in zip(columns.T, shares, strict=True):
        key += share * (column - column.min()) / (np.ptp(column) or 1.0)
    return key
