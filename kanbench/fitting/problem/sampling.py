"""Which rows each stage sees."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.settings import Settings
from kanbench.network.graph import Mask

_MIN_ROWS_TO_SPLIT = 20
_MAX_VALIDATION_ROWS = 100_000


def random_validation(rows: int, settings: Settings) -> Mask:
    count = round(settings.validation_fraction * rows) * (rows >= _MIN_ROWS_TO_SPLIT)
    return np.random.default_rng(settings.seed).permutation(rows) < count


def search_rows(problem: Problem, rows: NDArray[np.intp], rng: np.random.Generator) -> Problem:
    """The rows that the structure is searched on, shuffled. From a large table it takes a sample.

    Under a deviance loss most of the information sits in a few rows, such as those with a claim. They are
    drawn more often and weighted down to match.
    """
    problem = problem.subset(rng.permutation(rows))
    most = 110_000 if problem.loss.log_link else 16_000
    if problem.n_rows <= most:
        return problem
    if not problem.loss.log_link:
        return problem.subset(np.arange(most))
    need = problem.weights * (np.abs(problem.y - problem.mean) + 1e-3 * problem.mean)
    chance = np.minimum(need * most / need.sum(), 1)
    for _ in range(20):
        chance = np.minimum(chance * most / chance.sum(), 1)
    drawn = np.flatnonzero(rng.random(problem.n_rows) < chance)
    weights = problem.weights[drawn] / chance[drawn]
    return replace(problem.subset(drawn), weights=weights / weights.mean())


def split(problem: Problem, validation: Mask, rng: np.random.Generator) -> tuple[Problem, Problem]:
    """The rows to search on, and those that choose between equations; the same rows if none are marked."""
    fitted = search_rows(problem, np.flatnonzero(~validation), rng)
    if not validation.any():
        return fitted, fitted
    return fitted, problem.subset(rng.permutation(np.flatnonzero(validation))[:_MAX_VALIDATION_ROWS])
