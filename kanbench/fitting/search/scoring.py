"""The score that the search lowers: leave-one-out error, a price on length, and a price on spikes."""

import math
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.costs import JOIN_COST, NODES_PER_CONSTANT, choice_cost
from kanbench.fitting.edits.survey import price
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.solver.constants import free_constants
from kanbench.fitting.solver.linearisation import Linearisation
from kanbench.fitting.solver.marquardt import Fit
from kanbench.network import kernels
from kanbench.network.certificate import value_bounds, widened_box
from kanbench.network.graph import Floats, Network, Shape
from kanbench.network.simplify import lone_linear
from kanbench.network.size import output_sizes

_PROBES = 384
_POOLING = 1.25


class Scored(NamedTuple):
    network: Network
    deviance: float
    score: float  # in units of twice the log-likelihood
    size: int


def between_rows(problem: Problem, count: int, rng: np.random.Generator) -> Floats:
    """Points between and just beyond the rows."""
    X, (low, high) = problem.X, problem.box.T
    extremes = np.concatenate([X.argmin(axis=0), X.argmax(axis=0)])[: count // 2]
    anchors = X[np.concatenate([extremes, rng.integers(len(X), size=count - len(extremes))])]
    others, spread = X[rng.permutation(len(X))[:200]], X.std(axis=0) + 1e-300
    distances = ((others / spread) ** 2).sum(axis=1) - 2 * (anchors / spread) @ (others / spread).T
    neighbours = others[np.argsort(distances, axis=1)[:, min(2, len(others) - 1)]]
    near = np.clip(anchors + rng.uniform(-0.3, 0.7, anchors.shape) * (neighbours - anchors), low, high)
    return np.where(problem.few_valued, np.where(rng.random(near.shape) < 0.3, neighbours, anchors), near)


def _probes(problem: Problem, rng: np.random.Generator) -> Floats:
    """Points between the rows, then points all over the box; as inputs by points."""
    near, (low, high) = between_rows(problem, _PROBES, rng), problem.box.T
    far = low + (high - low) * np.clip(rng.uniform(-0.15, 1.15, near.shape), 0, 1)
    points = np.concatenate([near, far])
    return np.ascontiguousarray(np.where(np.array(problem.levels) > 0, points.round(), points).T)


class Judge:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.price, self._probes = problem, price(problem), _probes(problem, rng)
        self._surroundings = widened_box(problem.box.T, problem.levels, margin=0.25)
        self._sane = float(problem.y.min()), float(problem.y.max())
        if problem.loss.log_link:  # the largest rates come from tiny exposures, so the top is a quantile
            usual = np.quantile(problem.y, 0.99, weights=problem.weights, method="inverted_cdf")
            middle = problem.loss.link(problem.mean)
            self._sane = middle - 6, max(problem.loss.link(usual), middle + 3)

    def length(self, network: Network) -> tuple[int, int, float]:
        """The size, the number of constants, and what both add to the score."""
        size, constants = output_sizes(network, folded=True)[0], len(free_constants(network).positions)
        program = network.program
        functions = sum([choice_cost(f) for f in network.factors() if isinstance(f, Shape)])
        joins = len(program.factors) - len(program.term_ends) + len(network.nodes)
        choices = functions + JOIN_COST * joins + self.problem.input_cost * len(network.used_inputs)
        cost = constants + size / NODES_PER_CONSTANT + choices
        # On few rows a missed slope does more harm than a needless one, and a needless curve more than both.
        slopes = sum([lone_linear(term) is not None for term in network.nodes[-1].terms])
        cost += min(1, 60 / self.problem.n_rows) ** 2 * (3 * (functions + JOIN_COST * joins) - 1.5 * slopes)
        # As in the corrected AIC, the price rises as the rows run out.
        scarcity = 1 / max(1 - 2 * constants / self.problem.n_rows, 1e-3)
        return size, constants, self.price * cost * scarcity

    def misfit(self, deviance: float) -> float:
        return self.problem.n_rows * math.log(max(deviance, 0) + 1e3 * self.problem.floor)

    def _beyond(self, values: Floats, margin: float) -> float:
        """The logarithm of how far values leave the targets' range, past a margin in units of that range."""
        low, high = self._sane
        excess = math.log1p(
            max(max(low - values.min(), values.max() - high) / (high - low + 1e-300) - margin, 0)
        )
        return max(excess, min(values.max() - high - margin, 30)) if self.problem.loss.log_link else excess

    def _spikes(self, on_probes: Floats) -> float:
        return 0.2 * self._beyond(on_probes[:_PROBES], 0.2) + 0.04 * self._beyond(on_probes[_PROBES:], 0.5)

    def spikes(self, network: Network) -> float:
        """The share of the error that its wild values on the probe points count for."""
        return self._spikes(network.predict(self._probes.T)[:, 0])

    def risk(self, at: Linearisation) -> float:
        """A price for what may go wrong on new rows, as a share of the error that the equation must win back.
        A true law that looks risky earns it many times over."""
        problem, program = self.problem, at.network.program
        trace = kernels.forward(*program.structure, program.theta, self._probes)
        seed = np.full(2 * _PROBES, math.sqrt(at.by_node[-1] @ at.by_node[-1] / problem.n_rows))
        jacobian = kernels.backward(
            *program.structure, program.theta, self._probes, trace, seed, at.free.columns
        )[0]
        problem.meter.charge(150 + 8 * len(program.factors))
        bounds = value_bounds(at.network, problem.box)
        if bounds is None:
            return math.inf

        spikes = self._spikes(trace[0][-1]) + 0.015 * self._beyond(bounds[-1], 3)
        spikes += 0.06 * (value_bounds(at.network, self._surroundings) is None)  # a pole just outside the box
        # The variance of a prediction between the rows, beyond that on them, in units of the noise
        variance = ((at.root @ jacobian[:, :_PROBES]) ** 2).sum() / _PROBES - 2 * at.leverage.mean()
        memorised = np.maximum(at.leverage - 0.6, 0).sum() / 0.4  # rows that have a constant to themselves
        share = spikes + 0.15 * math.log1p(max(variance, 0)) + 0.02 * memorised
        # Where most of the deviance is noise, no edit could win back a share of all of it.
        explained = 1 - at.deviance / (problem.null_deviance + problem.floor)
        return min(problem.n_rows, max(5000 * explained, 700)) * problem.dispersion * share

    def _held_out(self, at: Linearisation) -> float:
        """The leave-one-out deviance. Squared errors are pooled with a lower power than two, since a gain
        that comes from a few rows seldom carries over to new ones."""
        if self.problem.is_exact(at.deviance):
            return 0.0
        if self.problem.loss.log_link:
            return at.deviance + float(at.left_out @ at.left_out - at.residual @ at.residual)
        return self.problem.n_rows * float(np.mean(np.abs(at.left_out) ** _POOLING)) ** (2 / _POOLING)

    def assess(self, fit: Fit) -> tuple[Scored, Linearisation]:
        at = Linearisation(self.problem, fit)
        size, _, length = self.length(fit.network)
        score = self.misfit(self._held_out(at)) + length + self.risk(at)
        return Scored(fit.network, fit.deviance, score if math.isfinite(score) else math.inf, size), at
