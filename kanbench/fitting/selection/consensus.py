"""A second opinion that needs no targets: where independent searches agree, between the rows.

A few hundred validation rows seldom land on a narrow spike, and the best of many equations on them is often
just lucky. Thousands of points between the rows do land on it, and there the other searches outvote it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.local import Search
from kanbench.fitting.search.scoring import between_rows

_POINTS = 4096
_QUORUM = 3


def consensus(leaders: Sequence[Search]) -> Problem | None:
    """Points between the rows, with the median of the searches' predictions as their targets."""
    if len(leaders) < _QUORUM:
        return None
    problem = leaders[0].problem
    X = between_rows(problem, _POINTS, leaders[0].shop.rng)
    median = np.median([leader.best.network.predict(X)[:, 0] for leader in leaders], axis=0)
    return replace(problem, X=X, y=problem.loss.mean(median), weights=np.ones(_POINTS))
