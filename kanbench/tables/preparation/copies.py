"""Rows that were pasted more than once. A copy on each side of a split would flatter the score."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kanbench.network.graph import Floats

Codes = NDArray[np.intp]

_MOST_COPIES = 5  # of the average row; beyond it the repeats are a design, and their number is evidence
_LEAST_KAPPA = 0.25


def _codes(table: pd.DataFrame) -> Codes:
    return pd.factorize(pd.util.hash_pandas_object(table, index=False, categorize=False))[0]


def _equal_pairs(codes: Codes) -> float:
    counts = np.bincount(codes)
    return float(counts @ (counts - 1))


def _are_copies(inputs: Codes, targets: Codes) -> bool:
    """Repeated measurements seldom have equal targets, or no more often than any two rows (Cohen's kappa)."""
    agreement = _equal_pairs(pd.factorize(inputs * len(targets) + targets)[0]) / _equal_pairs(inputs)
    chance = _equal_pairs(targets) / (len(targets) * (len(targets) - 1))
    return agreement - chance >= _LEAST_KAPPA * (1 - chance)


def copy_codes(inputs: pd.DataFrame, targets: Floats) -> Codes:
    """A number for each row, shared by equal inputs if the table has copies, and else the row's position."""
    if inputs.shape[1]:
        codes = _codes(inputs)
        distinct = codes.max(initial=-1) + 1
        if distinct < len(codes) <= _MOST_COPIES * distinct and _are_copies(
            codes, _codes(pd.DataFrame(targets))
        ):
            return codes
    return np.arange(len(inputs))
