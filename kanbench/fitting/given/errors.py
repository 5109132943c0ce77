"""Standard errors of an equation's constants.

With J the weighted Jacobian of the predictions, their covariance is s**2 * inverse(J'J), where s**2 is the
sum of the squared Pearson residuals over (rows - constants). So weights count only relative to each other.

A printed constant may be rounded by more than its standard error. One Gauss-Newton step tells by how much,
and its interval is Student's t times the root of the sum of both squares.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri, stdtrit

from kanbench.fitting.given.slopes import Slopes
from kanbench.fitting.problem.losses import BINOMIAL, IDENTITY
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.solver.left_out import quantile_bandwidth
from kanbench.network.form import Estimates
from kanbench.network.graph import Floats, Mask, Network

COVERAGE = 0.95
_ROWS_PER_BLOCK = 2048
_MOST_FACTORED = 20_000  # rows. On more, J'J is summed, which is quicker than QR but keeps half the digits.
_RESOLUTIONS = {True: 1e-11, False: 2e-7}  # the least singular value that is not rounding, by whether QR ran
_INVOLVED = 1e-6  # of a constant's squared length, in the directions that the rows do not determine
_NORMAL_QUARTILES = 1.349  # standard deviations apart
_WIDEST_BAND = 0.9  # of the rows beyond the quantile
_PASSED_THROUGH = 0.5  # of such a row's density, which still keeps H from being singular
_DECIMALS = 7  # of a correlation


class Information(NamedTuple):
    root: Floats  # J'J is root.T @ root once each constant is multiplied by its length
    gradient: Floats  # J' times the residuals, likewise
    lengths: Floats  # of J's columns
    squares: float  # of the Pearson residuals
    rows: int

    @property
    def resolution(self) -> float:
        return _RESOLUTIONS[self.rows <= _MOST_FACTORED]

    def of(self, columns: list[int]) -> "Information":
        return self._replace(
            root=self.root[:, columns], gradient=self.gradient[columns], lengths=self.lengths[columns]
        )

    def repeats(self) -> Mask:
        """The constants whose effect those before them can make up for."""
        basis = np.zeros((0, len(self.root)))
        is_repeat = np.zeros(len(self.lengths), bool)
        for k in np.flatnonzero(self.lengths):
            rest = self.root[:, k] - (basis @ self.root[:, k]) @ basis
            rest -= (basis @ rest) @ basis  # twice, or rounding would leave a part of them
            is_repeat[k] = (length := np.linalg.norm(rest)) < 10 * self.resolution
            basis = basis if is_repeat[k] else np.vstack([basis, rest / length])
        return is_repeat


def _of_squares(problem: Problem, network: Network, positions: Sequence[int]) -> Information:
    loss, count = replace(problem.loss, link=IDENTITY), len(positions)
    is_factored = problem.n_rows <= _MOST_FACTORED
    total: Any = np.zeros((count, count))
    gradient, squares = np.zeros(count), 0.0
    for start in range(0, problem.n_rows if count else 0, _ROWS_PER_BLOCK):
        rows = slice(start, start + _ROWS_PER_BLOCK)
        slopes = Slopes(network, positions, problem.X[rows])
        theta, passed = slopes.forward()
        roots, residuals = loss.working(
            problem.y[rows], passed.nodes[slopes.output], problem.root_weights[rows]
        )
        jacobian, residuals = slopes.backward(theta, passed, roots)[0], np.nan_to_num(residuals)
        squares += float(residuals @ residuals)
        gradient += jacobian @ residuals
        total = (
            np.linalg.qr(np.vstack([total, jacobian.T]), "r")
            if is_factored
            else total + jacobian @ jacobian.T
        )
    lengths = np.linalg.norm(total, axis=0) if is_factored else np.sqrt(total.diagonal())
    lengths = np.where(np.isfinite(lengths), lengths, 0.0)
    units = np.where(lengths > 0, lengths, np.inf)
    root = np.nan_to_num(total / units if is_factored else total / units / units[:, None])
    if not is_factored:
        eigenvalues, vectors = np.linalg.eigh(root)
        root = np.sqrt(np.maximum(eigenvalues, 0))[:, None] * vectors.T
    # Against a constraint, what is left of the gradient is not from rounding.
    gradient = np.zeros(count) if problem.is_constrained else np.nan_to_num(gradient / units)
    if loss.family == BINOMIAL:  # whose variance is known
        squares = problem.noise(0.0) * (problem.n_rows - count)
    return Information(root, gradient, lengths, squares, problem.n_rows)


def _densities(residuals: Floats, level: float) -> Floats:
    """Each row's part in the density of the noise at its quantile: a normal kernel, whose width follows Hall
    and Sheather."""
    reach = min(quantile_bandwidth(level, len(residuals)), _WIDEST_BAND * min(level, 1 - level))
    spread = min(residuals.std(), np.ptp(np.quantile(residuals, [0.25, 0.75])) / _NORMAL_QUARTILES)
    # A normal kernel with this width has the variance of a flat one between those two quantiles.
    width = (ndtri(level + reach) - ndtri(level - reach)) * spread / math.sqrt(12)
    return np.exp(-0.5 * (residuals / width) ** 2) / (width * math.sqrt(2 * math.pi))


def _of_quantile(problem: Problem, network: Network, positions: Sequence[int], level: float) -> Information:
    """Powell's sandwich, which allows the noise to vary: the covariance is level * (1 - level) times
    inverse(H) M inverse(H), with M = J'WWJ and H = J'WFJ for the densities F."""
    residuals = problem.y - network.predict(problem.X)[:, 0]
    densities = _densities(residuals, level)
    # The fit passes through one row for each constant, which is no evidence of any density there.
    densities[np.argsort(np.abs(residuals))[: len(positions)]] *= _PASSED_THROUGH
    outer, inner = (
        _of_squares(replace(problem, weights=problem.weights * factors), network, positions)
        for factors in (problem.weights, np.nan_to_num(densities))
    )
    if not np.array_equal(inner.lengths > 0, outer.lengths > 0):  # too few rows lie near the quantile
        return outer._replace(squares=math.nan)
    half = inner.root * inner.lengths / np.where(outer.lengths > 0, outer.lengths, 1.0)
    root = np.linalg.pinv(outer.root.T, outer.resolution) @ half.T @ half
    norms = np.linalg.norm(root, axis=0)
    squares = level * (1 - level) * problem.n_rows
    return Information(
        root / np.where(norms > 0, norms, 1.0), 0 * norms, outer.lengths * norms, squares, problem.n_rows
    )


def information(problem: Problem, network: Network, positions: Sequence[int]) -> Information:
    """The network gives the mean, with any link written in. A worst error rests on a few rows, and gives no
    standard errors."""
    if problem.norm and problem.norm.level and positions:
        return _of_quantile(problem, network, positions, problem.norm.level)
    known = _of_squares(problem, network, positions)
    return known._replace(squares=math.nan) if problem.norm else known


def estimates(values: Mapping[str, float], known: Information) -> Estimates:
    names = np.array(list(values), dtype=object)
    seen = np.flatnonzero(known.lengths)  # a comparison's threshold has no slope, and so no error
    _, singular, directions = np.linalg.svd(known.root[:, seen], full_matrices=False)
    is_kept = singular > known.resolution
    unseen = directions[~is_kept].T @ directions[~is_kept]
    is_indistinct = unseen.diagonal() > _INVOLVED
    groups = connected_components(np.abs(unseen) > _INVOLVED)[1] if is_indistinct.any() else seen
    indistinct = tuple(tuple(names[seen[groups == group]]) for group in np.unique(groups[is_indistinct]))
    degrees = known.rows - int(is_kept.sum()) - (len(names) - len(seen))
    inverse = directions[is_kept] / singular[is_kept, None]  # the inverse of J'J is inverse.T @ inverse
    spread, columns = inverse[:, ~is_indistinct], seen[~is_indistinct]
    norms = np.linalg.norm(spread, axis=0)
    errors = math.sqrt(known.squares / max(degrees, 1)) * norms / known.lengths[columns]
    roundings = (inverse @ known.gradient[seen]) @ spread / known.lengths[columns]
    reaches = stdtrit(degrees, (1 + COVERAGE) / 2) * np.hypot(errors, roundings)
    if not np.isfinite(reaches).all():  # as with no more rows than constants
        return Estimates(tuple(names), tuple(values.values()), (None,) * len(names), indistinct=indistinct)
    correlations = ((spread / norms).T @ (spread / norms))[np.tril_indices(len(norms), -1)]
    return Estimates(
        tuple(names),
        tuple(values.values()),
        tuple(map(dict(zip(columns.tolist(), errors.tolist(), strict=True)).get, range(len(names)))),
        tuple(correlations.clip(-1, 1).round(_DECIMALS).tolist()),
        tuple(reaches.tolist()),
        indistinct,
    )
