"""Rows that were pasted more than once. A copy on each side of a split would flatter the score."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kanbench.network.graph import Floats

_MOST_COPIES = 5  # of the average row; beyond it the repeats are a design, and their number is evidence


def are_copies(rows: int, distinct_inputs: int, targets_agree: bool) -> bool:
    """Where equal inputs have different targets the repeats are measurements, not copies."""
    return targets_agree and distinct_inputs < rows <= _MOST_COPIES * distinct_inputs


def copy_codes(inputs: pd.DataFrame, targets: Floats) -> NDArray[np.intp]:
    """A number for each row, shared by its copies. Without copies, these are the rows' positions."""
    if inputs.shape[1]:
        codes = pd.factorize(pd.util.hash_pandas_object(inputs, index=False, categorize=False))[0]
        firsts = np.unique(codes, return_index=True)[1]
        if are_copies(len(codes), len(firsts), bool((targets[firsts[codes]] == targets).all())):
            return codes
    return np.arange(len(inputs))
