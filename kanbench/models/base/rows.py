"""Keeping a row's copies together, and the order of the table out, when rows are set aside."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kanbench.errors import InputError
from kanbench.models.base.inputs import TrainingData
from kanbench.network.graph import Floats, Mask
from kanbench.tables.preparation.copies import copy_codes

_MOST_DISTINCT = 0.8  # of the rows. With more distinct settings, whole weights are no counts.
_MOST_TRIALS = 1_000_000


def standard_form(data: TrainingData, merges: bool = True) -> TrainingData:
    """The rows in an order that depends only on their values, with copies merged into weights.

    Sorting a table then leaves its equation alone, and no copy of a fitted row flatters the validation error.
    Where nothing is chosen, `merges` is False and each row counts as one measurement.
    """
    weights = np.ones(len(data.X)) if data.weights is None else data.weights
    order = np.lexsort((weights, _sort_key(data.Y), _sort_key(data.X)))
    X, Y, weights = data.X[order], data.Y[order], weights[order]
    repeats = (X[1:] == X[:-1]).all(axis=1) & (Y[1:] == Y[:-1]).all(axis=1)
    firsts = np.flatnonzero(np.append(True, ~repeats))
    if merges and repeats.any() and copy_codes(pd.DataFrame(X), Y).max() + 1 < len(X):
        X, Y, weights, order = X[firsts], Y[firsts], np.add.reduceat(weights, firsts), order[firsts]
    return replace(data, X=X, imputed=data.imputed[order], Y=Y, weights=weights)


def counted_rows(data: TrainingData) -> TrainingData | None:
    """A row for each trial, if the table gives counts of two classes at settings that repeat."""
    weights = data.weights
    if weights is None or (weights % 1).any() or weights.max() == 1:
        return None
    if len(np.unique(data.X, axis=0)) > _MOST_DISTINCT * len(data.X):
        return None
    rows = np.repeat(
        np.arange(len(weights)), np.ceil(weights * min(_MOST_TRIALS / weights.sum(), 1)).astype(int)
    )
    validation = None if data.validation is None else data.validation[rows]
    return replace(
        data, X=data.X[rows], imputed=data.imputed[rows], Y=data.Y[rows], weights=None, validation=validation
    )


def calibration_rows(
    table: pd.DataFrame, Y: Floats, validation: Mask | None, fraction: float, seed: int
) -> tuple[Mask, Mask]:
    """A random draw from the rows that do not validate, and that draw with its copies."""
    keys = copy_codes(table, Y)
    firsts = np.unique(keys, return_index=True)[1]
    free = np.setdiff1d(keys, [] if validation is None else keys[validation])
    count = round(fraction * len(firsts))
    if not 0 < count < len(free):
        raise InputError(f"calibration_fraction={fraction} takes {count} of {len(free)} rows.")
    chosen = np.random.default_rng([seed, len(free)]).choice(free, count, replace=False)
    return np.isin(np.arange(len(keys)), firsts[chosen]), np.isin(keys, chosen)


def _sort_key(columns: Floats) -> Floats:
    """A fixed blend of the scaled columns. Unlike a hash, it survives a change of units or last digits."""
    key = np.zeros(len(columns))
    shares = 1 + np.random.default_rng(0).random(size=(columns.shape[1],))
    for column, share in zip(columns.T, shares, strict=True):
        key += share * (column - column.min()) / (np.ptp(column) or 1.0)
    return key
