"""Keep a few wild targets from bending the equation."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import ks_2samp

from kanbench.fitting import splines
from kanbench.fitting.problem import Problem
from kanbench.fitting.solver import Fit
from kanbench.fitting.tidy import significant
from kanbench.network.graph import Floats, Mask, Network

_WILD = 9  # median absolute residuals, which is six standard deviations of normal noise
_FEWEST = 3
_GAP = 3  # between one residual and the next smaller


class Wild(NamedTuple):
    """The rows that the final refit weights down."""

    rows: int = 0
    shift: float = 0.0  # what they add to the mean, where that is beyond chance


def _residuals(problem: Problem, network: Network) -> Floats:
    return np.abs(problem.whole.root_weights * (problem.y - network.predict(problem.X)[:, 0]))


def _culprits(residuals: Floats, limit: float) -> Mask:
    """Splines bend towards a gross error, so its neighbours look wild too. A gap in size tells them apart."""
    sizes = np.sort(residuals[residuals > limit])[::-1][_FEWEST - 1 :]
    gaps = np.flatnonzero(sizes[:-1] > _GAP * sizes[1:])
    return residuals >= sizes[gaps[-1] if len(gaps) else -1]


def _are_scattered(wild: Mask, columns: Floats) -> bool:
    """Kolmogorov and Smirnov's test on each column. Wild rows that keep together are a real feature."""
    tests = ks_2samp(columns[wild], columns[~wild], method="asymp")
    return bool(tests.pvalue.min() >= 0.05 / min(columns.shape[1], 10))


def _muted(problem: Problem, network: Network, limit: float) -> Problem:
    return replace(
        problem, weights=problem.weights / np.maximum(_residuals(problem, network) / limit, 1) ** 4
    )


def mute_outliers(fitted: Problem, validation: Problem, spline: Fit) -> tuple[Problem, Problem, Fit, float]:
    """Weight down the rows far from the spline fit, if they hold most of its error and lie at random.

    The last result is the residual from which a row counts as wild.
    """
    searched, held_out, wild_from = fitted, validation, math.inf
    for _ in range(0 if fitted.loss.log_link else 3):
        residuals, predicted = _residuals(fitted, spline.network), spline.network.predict(fitted.X)
        limit = _WILD * float(np.median(residuals))
        wild = residuals > limit
        dominant = (
            limit > 0
            and _FEWEST <= wild.sum() <= 0.1 * len(wild)
            and wild @ residuals**2 > 0.6 * residuals @ residuals
        )
        if not dominant or not _are_scattered(
            _culprits(residuals, limit), np.column_stack([fitted.X, predicted])
        ):
            break
        searched = _muted(fitted, spline.network, limit / 2)
        spline = splines.fit_splines(searched, np.random.default_rng(fitted.settings.seed), 1)
        held_out = _muted(validation, spline.network, limit / 2)
        wild_from = limit
    return searched, held_out, spline, wild_from


def mute_for_refit(problem: Problem, network: Network, wild_from: float) -> tuple[Problem, Wild]:
    """Judge all rows by the searched equation, which may explain some that the splines could not.

    Rows that lie at random can move only the mean, so nothing else is lost by weighting them down.
    """
    if wild_from == math.inf or not (rows := int((_residuals(problem, network) > wild_from).sum())):
        return problem, Wild()
    muted = _muted(problem, network, wild_from / 2)
    pulls = (problem.weights - muted.weights) * (problem.y - network.predict(problem.X)[:, 0])
    is_one_sided = abs(pulls.sum()) > 2 * np.linalg.norm(pulls)
    return muted, Wild(rows, significant(pulls.sum() / problem.weights.sum(), 2) if is_one_sided else 0.0)
