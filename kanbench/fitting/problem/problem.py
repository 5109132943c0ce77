"""One output's rows, loss and constraints, as every stage sees them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kanbench.fitting.problem.budget import Meter
from kanbench.fitting.problem.losses import Loss
from kanbench.fitting.settings import Settings
from kanbench.network import intervals
from kanbench.network.graph import Floats, Network
from kanbench.network.kernels import Ints
from kanbench.network.program import Program

ROWS_PER_CHUNK = 2048  # a chunk's Jacobian stays in cache, and memory does not grow with the rows
EXACT = 1e-25  # the share of the null deviance at which rounding error is all that is left


class Chunk(NamedTuple):
    inputs: Floats  # inputs by rows
    y: Floats
    weights: Floats
    root_weights: Floats


@dataclass(frozen=True)
class Problem:
    X: Floats
    y: Floats
    weights: Floats
    loss: Loss
    settings: Settings
    levels: tuple[int, ...]
    box: Floats
    monotone: Ints
    meter: Meter = field(default_factory=Meter)
    map: Callable[..., Iterator[Any]] = map  # a thread pool's, for large tables

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_inputs(self) -> int:
        return self.X.shape[1]

    def subset(self, rows: Ints | slice) -> "Problem":
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])

    def _chunk(self, rows: slice) -> Chunk:
        weights = self.weights[rows]
        return Chunk(np.ascontiguousarray(self.X[rows].T), self.y[rows], weights, np.sqrt(weights))

    @cached_property
    def whole(self) -> Chunk:
        return self._chunk(slice(None))

    @cached_property
    def chunks(self) -> list[Chunk]:
        if self.n_rows <= 2 * ROWS_PER_CHUNK:
            return [self.whole]
        return [self._chunk(slice(i, i + ROWS_PER_CHUNK)) for i in range(0, self.n_rows, ROWS_PER_CHUNK)]

    @cached_property
    def mean(self) -> float:
        return float(self.y[0] + np.average(self.y - self.y[0], weights=self.weights))

    @cached_property
    def null_deviance(self) -> float:
        return max(float(self.weights @ self.loss.deviance(self.y, np.full(self.n_rows, self.mean))), 0.0)

    @cached_property
    def floor(self) -> float:
        """The deviance below which differences are rounding error."""
        return EXACT * self.null_deviance + 1e-29 * self.n_rows * self.mean**2 + 1e-300

    @cached_property
    def dispersion(self) -> float:
        """What a useless constant gains, over the mean deviance. It is 1 for unweighted squared error."""
        eta = np.full(self.n_rows, self.loss.link(self.mean))
        root, residual = self.loss.working(self.y, eta, self.whole.root_weights)
        gain = (root**2 @ residual**2) / (root @ root)
        return float(gain * self.n_rows / (self.null_deviance + self.floor))

    @cached_property
    def varying(self) -> list[int]:
        return np.flatnonzero(self.X.min(axis=0) < self.X.max(axis=0)).tolist()

    @cached_property
    def few_valued(self) -> NDArray[np.bool_]:
        """The inputs that are categories or take two values: nothing lies between those."""
        two = ((self.X.min(axis=0) == self.X) | (self.X.max(axis=0) == self.X)).all(axis=0)
        return two | (np.array(self.levels) > 0)

    @cached_property
    def input_cost(self) -> float:
        """In constants, for each input that an equation reads. The more there are, the more fit by chance."""
        return max(0.0, 3 * float(np.log(max(len(self.varying), 1) / 6)))

    @cached_property
    def is_constrained(self) -> bool:
        return bool(self.monotone.any())

    def row_deviances(self, network: Network) -> Floats:
        """Weighted, and huge but finite where the network overflows."""
        deviances = self.weights * self.loss.deviance(self.y, self.loss.mean(network.predict(self.X)[:, 0]))
        return np.where(deviances < 1e140, np.maximum(deviances, 0), 1e140)

    def is_exact(self, deviance: float) -> bool:
        return deviance <= 1e3 * self.floor

    def noise(self, deviance: float) -> float:
        """The variance of one working residual."""
        return self.dispersion * (deviance + self.floor) / self.n_rows

    def first_undefined(self, program: Program, theta: Floats) -> int:
        return intervals.bounds(*program[:3], theta, self.box, -1)[0]

    def first_not_monotone(self, program: Program, theta: Floats) -> int:
        if not self.is_constrained:
            return intervals.PROVED
        self.meter.charge(5 * len(program.factors))
        return intervals.first_not_monotone(*program[:3], theta, self.box, self.monotone, program.outputs[0])

    def admits(self, network: Network) -> bool:
        """Whether the certificate holds for a symbolic network."""
        program = network.program
        return (
            bool(np.isfinite(program.theta).all())
            and self.first_undefined(program, program.theta) == intervals.PROVED
            and self.first_not_monotone(program, program.theta) == intervals.PROVED
        )
