"""Keep a few wild targets from bending the equation."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import ks_2samp, rankdata

from kanbench.fitting import splines
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.selection.tidy import significant
from kanbench.fitting.solver.marquardt import Fit
from kanbench.network.graph import Floats, Mask, Network

_WILD = 9  # median absolute residuals, which is six standard deviations of normal noise
_FEWEST = 3
_GAP = 3  # between one residual and the next smaller
_STRAY = 2  # times the range of nearly all targets, beyond that range
_ROWS_TO_JUDGE = 50
_POINTED_AT = 0.9  # the rank of a stray's prediction, towards its own side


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


def _stray_sides(y: Floats, everyone: Floats) -> Floats:
    """1 or -1 for a target far above or below nearly all others, and else 0."""
    few = _FEWEST + len(everyone) // 200
    low, high = np.sort(everyone)[[few, -1 - few]] if len(everyone) >= _ROWS_TO_JUDGE else (0, 0)
    margin = _STRAY * (high - low) if high > low else math.inf
    return 1.0 * (y > high + margin) - (y < low - margin)


def _without_strays(problem: Problem, fitted: Problem) -> tuple[Fit, float] | None:
    """One slipped decimal point bends the splines so far that their residuals no longer show it. A true
    extreme differs in that the other rows point towards it.

    Returns the splines without such rows, and a residual that only they exceed.
    """
    sides = _stray_sides(problem.y, problem.y)
    if not (strays := sides != 0).any():
        return None
    calm = fitted.subset(np.flatnonzero(_stray_sides(fitted.y, problem.y) == 0))
    spline = splines.fit_splines(calm, np.random.default_rng(problem.settings.seed), 1)
    ranks = rankdata(spline.network.predict(problem.X)[:, 0]) / problem.n_rows
    if np.median(np.where(sides > 0, ranks, 1 - ranks)[strays]) > _POINTED_AT:
        return None
    limit = 2 * float(_residuals(problem, spline.network)[~strays].max())
    return spline, limit + 1e-6 * float(np.ptp(calm.y))


def mute_outliers(
    problem: Problem, fitted: Problem, validation: Problem, spline: Fit
) -> tuple[Problem, Problem, Fit, float]:
    """Weight down stray targets, and the rows far from the splines if they hold most of the error and lie
    at random. The last result is the residual from which a row counts as wild.
    """
    wild_from = math.inf
    if problem.loss.log_link:
        return fitted, validation, spline, wild_from
    if found := _without_strays(problem, fitted):
        spline, wild_from = found
        fitted, validation = (_muted(rows, spline.network, wild_from / 2) for rows in (fitted, validation))
    searched, held_out = fitted, validation
    for _ in range(3):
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
