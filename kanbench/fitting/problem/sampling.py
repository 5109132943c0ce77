"""Which rows each stage sees."""

from dataclasses import replace

import numpy as np

from kanbench.fitting.problem.losses import BINOMIAL, NORMAL
from kanbench.fitting.problem.problem import Problem

_MOST_SEARCH_ROWS = 16_000
# A row of a deviance loss holds far less information. With more than this, a job affords too few edits.
_MOST_SEARCH_COUNTS = 70_000
_MOST_SEARCH_CLASSES = 25_000
_LEAST_NEED = 1e-3  # of the mean, so that every row has a chance


def most_search_rows(problem: Problem) -> int:
    most = {NORMAL: _MOST_SEARCH_ROWS, BINOMIAL: _MOST_SEARCH_CLASSES}
    return most.get(problem.loss.family, _MOST_SEARCH_COUNTS)


def search_rows(problem: Problem, rng: np.random.Generator) -> Problem:
    """From a large table, whose rows are in random order, a sample.

    Under a deviance loss most of the information sits in a few rows, such as those with a claim. They are
    drawn more often and weighted down to match.
    """
    most = most_search_rows(problem)
    if problem.n_rows <= most:
        return problem
    if problem.loss.family == NORMAL:
        return problem.subset(slice(most))
    chance = problem.weights * (np.abs(problem.y - problem.mean) + _LEAST_NEED * problem.mean)
    for _ in range(20):  # each round hands on what the rows that are sure to be drawn cannot use
        chance = np.minimum(chance * most / chance.sum(), 1)
    drawn = np.flatnonzero(rng.random(problem.n_rows) < chance)
    weights = problem.weights[drawn] / chance[drawn]
    return replace(problem.subset(drawn), weights=weights / weights.mean())
