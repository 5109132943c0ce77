"""Keep a few wild targets from hiding the equation's form. The final refit still weights them in full."""

from dataclasses import replace

import numpy as np
from scipy.stats import ks_2samp

from kanbench.fitting import splines
from kanbench.fitting.problem import Problem
from kanbench.fitting.solver import Fit
from kanbench.network.graph import Floats, Mask, Network

_WILD = 9  # median absolute residuals, which is six standard deviations of normal noise


def _residuals(problem: Problem, network: Network) -> Floats:
    return np.abs(problem.whole.root_weights * (problem.y - network.predict(problem.X)[:, 0]))


def _are_scattered(wild: Mask, columns: Floats) -> bool:
    """Kolmogorov and Smirnov's test on each column. Wild rows that keep together are a real feature."""
    tests = ks_2samp(columns[wild], columns[~wild], method="asymp")
    return bool(tests.pvalue.min() >= 0.05 / min(columns.shape[1], 10))


def _muted(problem: Problem, network: Network, limit: float) -> Problem:
    return replace(
        problem, weights=problem.weights / np.maximum(_residuals(problem, network) / limit, 1) ** 4
    )


def mute_outliers(fitted: Problem, validation: Problem, spline: Fit) -> tuple[Problem, Problem, Fit]:
    """Weight down the rows far from the spline fit, if they hold most of its error and lie at random."""
    searched, held_out = fitted, validation
    for _ in range(0 if fitted.loss.log_link else 3):
        residuals, predicted = _residuals(fitted, spline.network), spline.network.predict(fitted.X)
        limit = _WILD * float(np.median(residuals))
        wild = residuals > limit
        dominant = (
            limit > 0
            and 3 <= wild.sum() <= 0.1 * len(wild)
            and wild @ residuals**2 > 0.6 * residuals @ residuals
        )
        if not dominant or not _are_scattered(wild, np.column_stack([fitted.X, predicted])):
            break
        searched = _muted(fitted, spline.network, limit / 2)
        spline = splines.fit_splines(searched, np.random.default_rng(fitted.settings.seed), 1)
        held_out = _muted(validation, spline.network, limit / 2)
    return searched, held_out, spline
