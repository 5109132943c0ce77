"""What an equation would predict for each row, had its constants been fitted without that row.

These are the refits to first order, under each loss's own rule.
"""

from statistics import NormalDist

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.solver.exact import Tangent, minimax_step
from kanbench.fitting.solver.linearisation import left_out_errors
from kanbench.network.graph import Floats, Network

# From this leverage a row has a constant to itself, and is taken to be off by ten times the noise.
_MOST_LEVERAGE = 0.99
_WORST_ROWS = 2000
_LEFT_OUT_REACH = 10.0  # so wide that only the other rows hold the constants back


def _for_worst(tangent: Tangent) -> Floats:
    """Only the rows that set the worst error have any say in the constants."""
    growth = np.zeros(len(tangent.errors))
    if len(growth) > 2 * _WORST_ROWS:  # the worst, and enough others to hold the fit everywhere
        rows = np.union1d(np.argsort(-np.abs(tangent.errors))[:_WORST_ROWS], np.arange(_WORST_ROWS))
        growth[rows] = _for_worst(Tangent(tangent.problem.subset(rows), tangent.network))
        return growth
    change, rows, support = minimax_step(tangent, 1.0)
    for row in support.tolist():
        without = minimax_step(tangent, _LEFT_OUT_REACH, rows, row)[0]
        growth[row] = change[row] - without[row]
    return np.where(growth * tangent.errors > 0, growth, 0)


def quantile_bandwidth(level: float, rows: int) -> float:
    """Hall and Sheather's, for a 95% interval, as a share of the rows on each side of the quantile."""
    normal = NormalDist()
    z = normal.inv_cdf(level)
    return float((1.5 * (normal.inv_cdf(0.975) * normal.pdf(z)) ** 2 / (2 * z * z + 1) / rows) ** (1 / 3))


def _for_quantile(tangent: Tangent, level: float, h: Floats) -> Floats:
    """A row pulls the fit by its slope, over the residuals' density at the quantile. That density comes from
    their order statistics."""
    problem = tangent.problem
    residuals = tangent.errors / problem.root_weights
    band = quantile_bandwidth(level, len(residuals))
    ends = np.clip([level - band, level + band], 0, 1)
    sparsity = np.ptp(np.quantile(residuals, ends)) / np.ptp(ends)
    return problem.root_weights * (level - (residuals < 0)) * sparsity * h / (1 - h)


def left_out_predictions(problem: Problem, network: Network) -> Floats:
    """The network's constants must have been fitted on this problem, which has no link."""
    tangent = Tangent(problem, network)
    if not tangent.constants or problem.is_exact(float(tangent.errors @ tangent.errors)):
        return tangent.eta
    leverages, followed = tangent.projection()
    h, leftover = np.minimum(leverages, _MOST_LEVERAGE), tangent.errors - followed
    growth = np.copysign(left_out_errors(leftover, h), leftover) - leftover
    if problem.norm:  # a row that has a constant to itself stays as doubtful as under least squares
        own = _for_quantile(tangent, problem.norm.level, h) if problem.norm.level else _for_worst(tangent)
        growth = np.where(leverages < _MOST_LEVERAGE, own, growth)
    return tangent.eta - np.nan_to_num(growth / tangent.roots, posinf=0, neginf=0)
