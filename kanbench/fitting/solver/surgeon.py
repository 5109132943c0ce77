"""Holding constants at chosen values while the others readjust, as in optimal brain surgery."""

import numpy as np

from kanbench.network.graph import Floats
from kanbench.network.kernels import Ints


class Surgeon:
    """The constants and their covariance, as more and more of them are held."""

    def __init__(self, theta: Floats, positions: Ints, columns: Ints, root: Floats) -> None:
        self.theta, self.positions, self.columns = theta.copy(), positions, columns
        self.covariance = root.T @ root
        self._least = 1e-12 * self.covariance.diagonal() + 1e-300
        self.held: dict[int, float] = {}

    def cost(self, targets: dict[int, float]) -> float:
        """The rise in deviance from holding constants at these values."""
        if len(targets) == 1:
            ((position, target),) = targets.items()
            column = self.columns[position]
            return (self.theta[position] - target) ** 2 / max(
                self.covariance[column, column], self._least[column]
            )
        columns, gaps = self.columns[list(targets)], self.theta[list(targets)] - list(targets.values())
        block = self.covariance[columns][:, columns] + np.diag(self._least[columns])
        return abs(float(gaps @ np.linalg.solve(block, gaps)))

    def hold(self, targets: dict[int, float]) -> None:
        for position, target in targets.items():
            column = self.columns[position]
            if self.covariance[column, column] > self._least[column]:
                response = self.covariance[column] / self.covariance[column, column]
                self.theta[self.positions] += response * (target - self.theta[position])
                self.covariance -= np.outer(response, self.covariance[column])
        self.held |= targets
        self.theta[list(self.held)] = list(self.held.values())
