"""One output's rows, loss and constraints, as every stage sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from kanbench.fitting.problem.losses import BINOMIAL, LOG, Loss
from kanbench.fitting.problem.norms import Norm
from kanbench.fitting.problem.rows import Rows, link_overflows
from kanbench.fitting.problem.work import charge
from kanbench.fitting.settings import Settings
from kanbench.network.agreement import best_constant
from kanbench.network.certificate import widened_box
from kanbench.network.graph import Floats, Ints, Mask, Network
from kanbench.network.intervals import GAP_HIGH, GAP_LOW, HIGH, LOW, PROVED
from kanbench.network.proof import first_violation, value_bounds

# The one tolerance: a fit is exact when this share of the null deviance, or of the targets' square, is left.
EXACT = 1e-22
_KNOWN_NOISE = 100.0  # for each row, which is far more than any deviance of two classes
_GAP_NEIGHBOURS = 10  # distinct values on each side, whose spacing a gap is compared with
_GAP_WIDTH = 25  # times that spacing. Among evenly random values one in a million gaps is as wide.


def _widest_gap(u: Floats) -> tuple[float, float]:
    """The stretch of an input's range that is most plainly empty, or (0, 0)."""
    values, k = np.unique(u), _GAP_NEIGHBOURS
    if len(values) < 4 * k:
        return 0.0, 0.0
    left = values[k : -k - 1]
    right = values[k + 1 : -k]
    spacing = (left - values[: -2 * k - 1] + values[2 * k + 1 :] - right) / (2 * k)
    at = int(((right - left) / spacing).argmax())
    return (left[at], right[at]) if right[at] - left[at] > _GAP_WIDTH * spacing[at] else (0.0, 0.0)


def boxes(X: Floats, levels: tuple[int, ...]) -> tuple[Floats, Floats]:
    """The box with its margin, and the box that holds only the rows' own ranges, less their gaps."""
    wide, tight = (np.zeros((X.shape[1], 4)) for _ in range(2))
    wide[:, :GAP_LOW] = widened_box(X, levels)
    tight[:, :GAP_LOW] = widened_box(X, levels, margin=0)
    for j in np.flatnonzero(np.array(levels) == 0):
        tight[j, GAP_LOW:] = _widest_gap(X[~np.isnan(X[:, j]), j])
    return wide, tight


@dataclass(frozen=True, eq=False)
class Problem:
    X: Floats
    y: Floats
    weights: Floats
    loss: Loss
    settings: Settings
    levels: tuple[int, ...]  # for each input, its number of categories; 0 for a number
    monotone: Ints
    wide_box: Floats
    tight_box: Floats
    is_tight: bool = False  # equations need be proved only on the tight box
    # The networks lack their link, which must not overflow once it is written in.
    is_before_link: bool = False
    judges_noise: bool = True  # False keeps the weights as they are, and leaves no outlier out
    norm: Norm | None = None  # takes the place of the sum of squares
    cache: dict[Any, Any] = field(default_factory=dict, init=False)  # for what later stages derive from it

    @classmethod
    def of(
        cls,
        X: Floats,
        y: Floats,
        settings: Settings | None = None,
        weights: Floats | None = None,
        levels: tuple[int, ...] | None = None,
        monotone: Any = None,
    ) -> Self:
        settings = settings or Settings()
        levels = levels or (0,) * X.shape[1]
        weights = np.ones(len(y)) if weights is None else weights / np.mean(weights)
        directions = np.zeros(len(levels), np.int64) if monotone is None else np.array(monotone, np.int64)
        return cls(X, y, weights, settings.make_loss(), settings, levels, directions, *boxes(X, levels))

    def covering(self, ranges: Mapping[int, tuple[float, float]]) -> Self:
        """With both boxes grown to hold these ranges of some inputs, whole."""
        wide, tight = self.wide_box.copy(), self.tight_box.copy()
        for j, (low, high) in ranges.items():
            for box in (wide, tight):
                box[j, :GAP_LOW] = min(box[j, LOW], low), max(box[j, HIGH], high)
            if low < tight[j, GAP_HIGH] and tight[j, GAP_LOW] < high:
                tight[j, GAP_LOW:] = 0
        return replace(self, wide_box=wide, tight_box=tight)

    def __getstate__(self) -> dict[str, Any]:
        """Without what can be derived again."""
        return {item.name: getattr(self, item.name) for item in fields(self)} | {"cache": {}}

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_inputs(self) -> int:
        return self.X.shape[1]

    @property
    def box(self) -> Floats:
        return self.tight_box if self.is_tight else self.wide_box

    def subset(self, rows: Ints | Mask | slice) -> "Problem":
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])

    def filled_inputs(self, rows: slice = slice(None)) -> Floats:
        """With the low end of its range in each gap, for equations that do not read it there."""
        return np.where(np.isnan(self.X[rows]), self.tight_box[:, LOW], self.X[rows])

    @cached_property
    def before_link(self) -> "Problem":
        return replace(self, is_before_link=True) if self.loss.link == LOG else self

    def reaching(self, box: Floats) -> "Problem":
        """With that box in place of the rows' own."""
        return replace(self, wide_box=boxes(box[:, :GAP_LOW].T, self.levels)[0], tight_box=box)

    def variant(self, rows: int, is_tight: bool) -> "Problem":
        """On at most that many of the first rows, which are in random order, and on either box."""
        key = min(rows, self.n_rows), is_tight
        if key == (self.n_rows, self.is_tight):
            return self
        if key not in self.cache:
            self.cache[key] = replace(self.subset(slice(rows)), is_tight=is_tight)
        return self.cache[key]

    def on_box_of(self, network: Network) -> "Problem":
        """On the wide box if the network is proved there, and else on the tight one."""
        return self.variant(self.n_rows, is_tight=not self.admits(network, self.wide_box))

    @cached_property
    def root_weights(self) -> Floats:
        return np.sqrt(self.weights)

    @cached_property
    def rows(self) -> Rows:
        return Rows(
            np.array(self.X.T, order="C"),
            np.array(self.y, ndmin=2),
            self.root_weights[None],
            self.loss.family,
            self.loss.link,
            self.box,
            self.monotone,
            self.floor,
            self.dispersion * (self.n_rows / self.score_rows(1.0)),
        )

    @cached_property
    def mean(self) -> float:
        return float(self.y[0] + np.average(self.y - self.y[0], weights=self.weights))

    @cached_property
    def null_deviance(self) -> float:
        if self.norm:
            level = self.norm.level
            centre = best_constant("quantile", level, self.y, self.weights) if level else self.mean
            return self.norm.deviance(self.y - centre, self.root_weights)
        return max(float(self.weights @ self.loss.deviance(self.y, np.full(self.n_rows, self.mean))), 0.0)

    @cached_property
    def floor(self) -> float:
        """The deviance at which a fit is exact."""
        root = self.at_mean[0]
        return EXACT * self.null_deviance + 1e-28 * float(root @ root) * self.null_eta**2 + 1e-290

    @property
    def null_eta(self) -> float:
        return self.loss.to_eta(self.mean)

    @cached_property
    def at_mean(self) -> tuple[Floats, Floats]:
        """The roots of the Fisher weights and the working residuals of the best constant."""
        return self.loss.working(self.y, np.full(self.n_rows, self.null_eta), self.root_weights)

    @cached_property
    def dispersion(self) -> float:
        """What a useless constant gains, over the mean deviance. It is 1 for the squared error."""
        if self.loss == Loss():
            return self.norm.dispersion if self.norm else 1.0
        root, residual = self.at_mean
        gain = (root**2 @ residual**2) / (root @ root)
        return float(gain * self.score_factor / (self.null_deviance + self.score_offset))

    @cached_property
    def score_offset(self) -> float:
        """A deviance scores `score_factor * log(deviance + score_offset)`, as if it estimated the noise.

        The noise of two classes is known. There a large offset makes the score the deviance itself.
        """
        return _KNOWN_NOISE * self.n_rows if self.loss.family == BINOMIAL else self.floor

    @cached_property
    def score_factor(self) -> float:
        return self.score_offset if self.loss.family == BINOMIAL else self.n_rows

    def score_rows(self, unexplained: float) -> float:
        """The rise of the score for a unit of the deviance's logarithm, where that share of it is left."""
        return max(unexplained * self.null_deviance, 1.0) if self.loss.family == BINOMIAL else self.n_rows

    @cached_property
    def varying(self) -> list[int]:
        return np.flatnonzero(self.X.min(axis=0) < self.X.max(axis=0)).tolist()

    @cached_property
    def is_constrained(self) -> bool:
        return bool(self.monotone.any())

    def row_deviances(self, network: Network) -> Floats:
        """Weighted, and huge but finite where the network overflows."""
        deviances = self.weights * self.loss.deviance(self.y, self.loss.mean(network.predict(self.X)[:, 0]))
        return np.where(deviances < 1e280, np.maximum(deviances, 0), 1e280)

    def deviance(self, network: Network) -> float:
        if self.norm:
            return min(self.norm.deviance(self.y - network.predict(self.X)[:, 0], self.root_weights), 1e280)
        return float(self.row_deviances(network).sum())

    def is_exact(self, deviance: float) -> bool:
        return deviance <= self.floor

    def unexplained(self, deviance: float) -> float:
        return (deviance + self.floor) / (self.null_deviance + self.floor)

    def noise(self, deviance: float) -> float:
        """The variance of one working residual."""
        return self.dispersion * (deviance + self.score_offset) / self.score_factor

    def bounds(self, network: Network, box: Floats | None = None) -> Floats | None:
        """Each value's bounds on the box, or None where the network may be undefined there."""
        program = network.program
        failed, known = value_bounds(program, program.theta, self.box if box is None else box)
        if failed != PROVED or (self.is_before_link and link_overflows(program, self.loss.link, known)):
            return None
        return known

    def admits(self, network: Network, box: Floats | None = None) -> bool:
        """Whether the certificate holds for a symbolic network."""
        program = network.program
        box = self.box if box is None else box
        if self.bounds(network, box) is None:
            return False
        if self.is_constrained:
            charge(4 * len(program.factors))
            return first_violation(program, program.theta, box, self.monotone) == PROVED
        return True
