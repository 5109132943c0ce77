"""Which rows train and which test. Rows that share a key (a date, a group) are never parted."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

from kanbench.errors import InputError

Rows = NDArray[np.intp]

_MOST_OVERSHOOT = 2
_KEY_NAMES = {"time": "different dates", "group": "groups"}


def _require(count: int, needed: int, scheme: str, purpose: str) -> None:
    if count < needed:
        keys = _KEY_NAMES.get(scheme, "rows")
        raise InputError(f"{purpose} needs at least {needed} {keys}, and there are {count}.")


def most_folds(scheme: str, keys: NDArray) -> int:
    """Each time fold needs a date to train on as well, and a random one two rows for its R²."""
    return len(np.unique(keys)) // (1 if scheme == "group" else 2)


def folds(
    scheme: str, keys: NDArray, count: int, seed: int, test_size: float = 0.3
) -> Iterator[tuple[Rows, Rows]]:
    """The training and test rows of each fold. `keys` holds each row's date, group or own number.

    The time scheme slides a window of a fixed number of dates, and tests on the dates just after it. The
    window is `count - 1` test periods long, which gives the proportions of the other schemes.
    """
    distinct, codes = np.unique(keys, return_inverse=True)
    purpose = f"The {scheme} scheme with {count} folds"
    if scheme == "time":
        _require(len(distinct), 2 * count - 1, scheme, purpose)
        period = len(distinct) // (2 * count - 1)
        splitter = TimeSeriesSplit(count, test_size=period, max_train_size=len(distinct) - count * period)
    elif scheme == "repeated":
        splitter = ShuffleSplit(count, test_size=test_size, random_state=seed)
    else:
        _require(len(distinct), count, scheme, purpose)
        splitter = KFold(count, shuffle=True, random_state=seed)
    for train, test in splitter.split(distinct):
        yield np.flatnonzero(np.isin(codes, train)), np.flatnonzero(np.isin(codes, test))


def scoring_folds(scheme: str, keys: NDArray, most: int, seed: int) -> list[tuple[Rows, Rows]]:
    """The folds that score a fit on all rows. Each trains on as many of them as it may.

    Through time, the later half of the dates is predicted period by period, from all dates before.
    """
    distinct, codes = np.unique(keys, return_inverse=True)
    _require(len(distinct), 3, scheme, "Cross-validation")
    if scheme != "time":
        return list(folds("group", keys, min(most, len(distinct)), seed))
    later = np.arange((len(distinct) + 1) // 2, len(distinct))
    periods = np.array_split(later, min(most, len(later)))
    return [(np.flatnonzero(codes < dates[0]), np.flatnonzero(np.isin(codes, dates))) for dates in periods]


def validation_mask(scheme: str, keys: NDArray, fraction: float, seed: int) -> NDArray[np.bool_]:
    """The training rows to validate on, by the fold's own scheme: the latest dates, or random keys."""
    distinct, codes, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    _require(len(distinct), 2, scheme, "Setting validation rows aside")
    held = min(max(1, round(fraction * len(distinct))), len(distinct) - 1)
    rank = np.arange(len(distinct))
    if scheme != "time":
        # A group far larger than the share asked for is taken last: too few rows would be left to fit.
        is_small = sizes <= _MOST_OVERSHOOT * fraction * len(keys)
        rank = np.argsort(np.lexsort((np.random.default_rng(seed).permutation(rank), is_small)))
    return rank[codes] >= len(distinct) - held
