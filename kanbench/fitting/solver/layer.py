"""One wide layer of tanh units on weighted sums, for one target or for several.

    targets = [tanh(design @ inner.T), design] @ outer.T

All weights are fitted together, by Levenberg-Marquardt with a weight decay of the size of the noise, and then
pruned by optimal brain surgery. The Hessian is a Kronecker product, so several targets cost hardly more than
one.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from kanbench.fitting.problem.work import charge, meter
from kanbench.network.graph import Floats, Mask

_FIRST_SPREAD = 0.8  # of a unit's argument over the rows
_FIRST_DAMPING, _ATTEMPTS = 1.0, 6
_DAMPING_FALL, _DAMPING_RISE = 1 / 3, 5  # after a step that gains, and after one that does not
_TRAINING_STEPS, _REPAIR_STEPS = 40, 6
_USUAL_STEPS = 80  # of training and pruning together
_CONVERGED = 2e-3  # of the loss
_PRUNED_SHARE = 0.1  # of the weights, at a time
# Times the decay, on the moves that make up for a dropped weight, since tanh is linear only nearby
_TRUST = 100.0
_VALUES_PER_WEIGHT = 4  # the least
_MOST_LEVERAGE = 0.7


def _step_cost(rows: int, units: int, width: int, targets: int) -> float:
    """In microseconds."""
    inner, weights = units * width, units * width + targets * (units + width)
    return (
        200 + rows * (0.03 * units + 0.004 * inner + 5e-5 * inner**2) + 0.012 * weights**2 + 1e-5 * weights**3
    )


def training_work(rows: int, units: int, width: int, targets: int) -> float:
    """About what training and pruning take together."""
    return 1e-6 * _USUAL_STEPS * _step_cost(rows, units, width, targets)


def _solve(matrix: Floats, right: Floats) -> Floats:
    """Reads only the matrix's lower triangle, and may overwrite it."""
    factor = cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, right, check_finite=False)


class Layer:
    def __init__(self, design: Floats, targets: Floats, root_weights: Floats, inner: Floats) -> None:
        """`inner` is units by the design's columns. The targets should be of order one."""
        self.design = design
        self.root_weights = root_weights[:, None]
        self.targets = targets * self.root_weights
        self.units, self.width = inner.shape
        basis = self._basis(inner)
        outer = np.linalg.solve(basis.T @ basis + np.eye(basis.shape[1]), basis.T @ self.targets).T
        self.theta: Floats = np.concatenate([inner.ravel(), outer.ravel()])
        self.is_kept: Mask = np.ones(len(self.theta), dtype=bool)
        self._damping = _FIRST_DAMPING

    @classmethod
    def trained(
        cls,
        design: Floats,
        targets: Floats,
        root_weights: Floats,
        units: int,
        rng: np.random.Generator,
        steps: int = _TRAINING_STEPS,
    ) -> "Layer":
        width, count = design.shape[1], targets.shape[1]
        units = max(min(units, targets.size // (_VALUES_PER_WEIGHT * (width + count))), 1)
        layer = cls(design, targets, root_weights, rng.normal(0, _FIRST_SPREAD / width**0.5, (units, width)))
        layer.train(steps)
        return layer

    def on(self, design: Floats, targets: Floats, root_weights: Floats) -> "Layer":
        """The same weights with other rows."""
        layer = Layer(design, targets, root_weights, self.split(self.theta)[0])
        layer.theta, layer.is_kept = self.theta.copy(), self.is_kept.copy()
        return layer

    def split(self, theta: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The inner weights, and the outer as targets by (units and the design's columns)."""
        inner, outer = np.split(theta, [self.units * self.width])
        return inner.reshape(self.units, self.width), outer.reshape(-1, self.units + self.width)

    def _basis(self, inner: Floats) -> Floats:
        return np.hstack([np.tanh(self.design @ inner.T), self.design]) * self.root_weights

    def predict(self, design: Floats) -> Floats:
        inner, outer = self.split(self.theta)
        return np.hstack([np.tanh(design @ inner.T), design]) @ outer.T

    def _residual(self, theta: Floats) -> Floats:
        inner, outer = self.split(theta)
        return self.targets - self._basis(inner) @ outer.T

    def _derivatives(self) -> tuple[Floats, Floats, Floats]:
        """A target's Jacobian is [slopes * its row of `reads`, basis] in its own columns."""
        inner, outer = self.split(self.theta)
        values = np.tanh(self.design @ inner.T)
        slopes = ((1 - values**2) * self.root_weights)[:, :, None] * self.design[:, None, :]
        reads = np.repeat(outer[:, : self.units], self.width, axis=1)
        return slopes.reshape(len(values), -1), reads, self._basis(inner)

    def _normal_equations(self) -> tuple[Floats, Floats, float]:
        """For the weights that are kept, with their decay; and the noise's variance, which is that decay."""
        slopes, reads, basis = self._derivatives()
        residual = self._residual(self.theta)
        noise = float(np.mean(residual**2)) + 1e-14
        count, first, size = len(reads), slopes.shape[1], basis.shape[1]
        hessian = np.zeros((len(self.theta),) * 2)
        hessian[:first, :first] = (slopes.T @ slopes) * (reads.T @ reads)
        across, square = basis.T @ slopes, basis.T @ basis
        for k in range(count):
            own = slice(first + k * size, first + (k + 1) * size)
            hessian[own, :first], hessian[own, own] = across * reads[k], square
        gradient = np.concatenate([((residual.T @ slopes) * reads).sum(axis=0), (residual.T @ basis).ravel()])
        kept = np.flatnonzero(self.is_kept)
        hessian = hessian[kept][:, kept]  # only its lower triangle is filled
        hessian[np.diag_indices(len(kept))] += noise
        charge(_step_cost(len(slopes), self.units, self.width, count))
        return hessian, (gradient - noise * self.theta)[kept], noise

    def train(self, steps: int) -> None:
        for _ in range(steps):
            hessian, gradient, noise = self._normal_equations()
            loss = noise * (self.targets.size + self.theta @ self.theta)
            for _ in range(_ATTEMPTS):
                trial = self.theta.copy()
                damped = hessian + self._damping * np.eye(len(hessian))
                try:
                    trial[self.is_kept] += _solve(damped, gradient)
                except LinAlgError:
                    trial[:] = np.nan
                gain = loss - np.sum(self._residual(trial) ** 2) - noise * trial @ trial
                self._damping *= _DAMPING_FALL if gain > 0 else _DAMPING_RISE
                if gain > 0:
                    self.theta = trial
                    break
            if not gain > _CONVERGED * loss or meter().overdue:
                return

    def _covariance(self, trust: float = 0.0) -> tuple[Floats, float]:
        hessian, _, noise = self._normal_equations()
        hessian[np.diag_indices(len(hessian))] += trust * noise + 1e-11 * hessian.diagonal()
        return _solve(hessian, np.eye(len(hessian))), noise

    def prune(self, price: float = np.inf) -> bool:
        """Drop the weights that are missed least, if each costs less than `price` times the noise."""
        covariance, noise = self._covariance(_TRUST)
        is_bias = np.zeros(len(self.theta), dtype=bool)
        inner, outer = self.split(is_bias)
        inner[:, 0] = outer[:, self.units] = True
        kept = np.flatnonzero(self.is_kept)
        values, is_open = self.theta[kept], ~is_bias[kept]
        variances = covariance.diagonal().copy()
        pulls = np.zeros((max(round(_PRUNED_SHARE * is_open.sum()), 1), len(kept)))
        for done, pull in enumerate(pulls):
            costs = np.where(is_open, values**2 / np.maximum(variances, 1e-300), np.inf)
            at = costs.argmin()
            if not costs[at] < price * noise:
                break
            pull[:] = (covariance[at] - pulls[:done, at] @ pulls[:done]) / np.sqrt(variances[at])
            values -= pull * values[at] / pull[at]
            variances -= pull**2
            is_open[at] = self.is_kept[kept[at]] = False
        self.theta[kept] = values
        inner, outer = self.split(self.is_kept)
        is_idle = ~(inner[:, 1:].any(axis=1) & outer[:, : self.units].any(axis=0))
        inner[is_idle] = outer[:, : self.units][:, is_idle] = False
        self.theta *= self.is_kept
        self.train(_REPAIR_STEPS)
        return bool(self.is_kept.sum() < len(kept))

    def leverages(self) -> Floats:
        """Of each row, averaged over the targets."""
        covariance = np.zeros((len(self.theta),) * 2)
        covariance[np.ix_(self.is_kept, self.is_kept)] = self._covariance()[0]
        slopes, reads, basis = self._derivatives()
        first, size = slopes.shape[1], basis.shape[1]
        across, square = np.zeros((size, first)), np.zeros((size, size))
        for k, row in enumerate(reads):
            own = slice(first + k * size, first + (k + 1) * size)
            across += covariance[own, :first] * row
            square += covariance[own, own]
        by_slopes = slopes @ (covariance[:first, :first] * (reads.T @ reads)) + 2 * basis @ across
        total = (by_slopes * slopes).sum(axis=1) + ((basis @ square) * basis).sum(axis=1)
        return np.minimum(total / len(reads), _MOST_LEVERAGE)
