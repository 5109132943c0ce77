"""What all kinds of edit share: the sources that they may read, and the price of an edit."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.sources import Source, categorical_source, numeric_source
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.solver.linearisation import Linearisation
from kanbench.network import binning
from kanbench.network.certificate import value_bounds
from kanbench.network.graph import Factor, Floats, Network, Shape
from kanbench.network.library import FUNCTIONS

# An edit appends nodes and terms and renumbers nothing, so several can be applied before one `simplify`.
Edit = Callable[[Network], Network]


_FIRMNESS = 1e-4  # the share of a new curve that the present constants are not trusted to cancel
GENTLE = 0.15  # of the whole step


class Proposal(NamedTuple):
    promise: float  # the fall in score that the linearisation predicts
    key: Hashable  # names the edit across rounds, so that a failure is remembered
    edit: Edit
    gentle: Edit | None = None  # a small step the same way, for when the whole one leaves the linear range


def price(problem: Problem) -> float:
    """The score that each constant must earn, beyond what leaving rows out already charges."""
    return 1.45 * problem.settings.parsimony * problem.dispersion


def input_sources(problem: Problem) -> dict[int, Source]:
    sources = {}
    for j in problem.varying:
        column = problem.whole.inputs[j]
        if problem.levels[j]:
            sources[j] = categorical_source(j, column, problem.levels[j])
        elif source := numeric_source(j, column, tuple(problem.box[j].tolist()), problem.settings.library):
            sources[j] = source
    return sources


def signature(factors: tuple[Factor, ...], n_inputs: int) -> Hashable:
    return tuple([(min(f.source, n_inputs), f.function if isinstance(f, Shape) else "") for f in factors])


class Survey:
    """One round's view of a fitted network."""

    def __init__(self, at: Linearisation, inputs: dict[int, Source], rng: np.random.Generator) -> None:
        self.at, self.inputs, self.rng = at, inputs, rng
        self.problem, self.network, self.price = at.problem, at.network, price(at.problem)
        self._rate = self.price + 1.5 * self.problem.dispersion  # with the rise in leave-one-out error
        self.worth_of_constant = self._rate * (at.deviance + self.problem.floor) / self.problem.n_rows
        self._sources: dict[int, Source | None] = dict(inputs)

    @cached_property
    def bounds(self) -> Floats:
        bounds = value_bounds(self.network, self.problem.box)
        assert bounds is not None, "the search holds only certified networks"
        return bounds

    def source(self, index: int) -> Source | None:
        if index not in self._sources:
            self.problem.meter.charge(900 + 0.03 * self.problem.n_rows)
            bounds, library = tuple(self.bounds[index].tolist()), self.problem.settings.library
            self._sources[index] = numeric_source(index, self.at.value(index), bounds, library, 16)
        return self._sources[index]

    def promise(self, gain: Floats | float, cost: Floats | float) -> Floats:
        """The fall in score when the deviance falls by `gain` and the equation grows by `cost` constants."""
        share = np.minimum(gain / (self.at.deviance + self.problem.floor), 0.999)
        return -self.problem.n_rows * np.log1p(-share) - self._rate * cost

    def stiffness(self, reach: float) -> float:
        """The ridge that keeps a step within `reach` unless the rows insist."""
        return 0.3 * self.problem.noise(self.at.deviance) / (reach * reach + 1e-300)

    @cached_property
    def reaches(self) -> list[float]:
        """For each node, the change of its value over which the output follows it about linearly."""
        n_inputs, nodes = self.network.n_inputs, self.at.nodes
        reaches = np.maximum(3 * nodes.std(axis=1), np.abs(nodes.mean(axis=1))).tolist()
        for factor in self.network.factors():
            if (
                factor.source >= n_inputs
                and isinstance(factor, Shape)
                and FUNCTIONS[factor.function].fits_scale
            ):
                reaches[factor.source - n_inputs] = 1.5 / abs(factor.scale)
        reaches[-1] = 1.0 if self.problem.loss.log_link else float(np.ptp(self.problem.y))
        return reaches

    def moments(
        self, site: Floats, reach: float, source: Source, released: list[int] | None = None
    ) -> tuple[Floats, Floats]:
        """G and p such that adding site * d(u) changes the deviance by d'Gd - 2p'd, for d at the knots.

        The present constants, but for the `released` ones, readjust. The linearisation holds for d up to
        about `reach`.
        """
        at = self.at
        gram, overlap, pull = binning.hat_moments(
            at.basis, at.leftover, site, source.bins, source.along, len(source.knots)
        )
        self.problem.meter.charge(120 + len(site) * (0.008 + 0.0004 * overlap.shape[1]))
        gram *= 1 + _FIRMNESS
        gram.flat[:: len(gram) + 1] += self.stiffness(reach)
        if released:
            directions = np.linalg.qr(at.root[:, released])[0]
            overlap -= overlap @ directions @ directions.T
        return gram - overlap @ overlap.T, pull
