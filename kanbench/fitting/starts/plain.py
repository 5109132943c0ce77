"""The starts that need no search of their own."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.inputs import input_sources
from kanbench.fitting.problem.inputs import most_relevant
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.objective import Objective
from kanbench.fitting.solver.fit import minimise
from kanbench.fitting.splines.symbolize import symbolize
from kanbench.network.constants import ONE, ZERO
from kanbench.network.graph import Floats, Network, Node, Shape, Table, Term
from kanbench.network.surgery import single, topped

_TINY = 1e-9  # of the target's spread: a slope of exactly zero would be simplified away
_DECAY_STEPS = 150  # of the solver: sums of exponentials converge slowly
_MOST_SLOPES = 30
_SYMBOLIC_PRICE = 2.0  # times the objective's, since edges are matched without the rise in left-out error
_DECAY_COUNTS, _DECAY_TOLERANCE = (2, 3, 4), 1e-5
_FASTEST_RATE, _RATE_JITTER = 3.0, (0.7, 1.4)  # over the span, for each decay of the sum


class Context(NamedTuple):
    """What a start may use."""

    objective: Objective
    rng: np.random.Generator
    work: float
    max_size: float
    node_price: float

    @property
    def problem(self) -> Problem:
        return self.objective.problem


Start = Callable[[Context], Iterable[Network]]


def given(network: Network, context: Context) -> Iterator[Network]:
    yield network


def constant(context: Context) -> Iterator[Network]:
    yield single(context.problem.n_inputs, context.problem.null_eta)


def from_splines(spline: Network, context: Context) -> Iterator[Network]:
    yield symbolize(context.problem, spline, _SYMBOLIC_PRICE * context.objective.price)


def linear(context: Context, logarithmic: bool = False, most: int = _MOST_SLOPES) -> Iterator[Network]:
    """The GLM before its fit: a slope for each number, or for its logarithm, and a value for each level."""
    problem = context.problem
    terms = []
    sources = input_sources(context.problem)
    size = _TINY * np.sqrt(problem.noise(problem.null_deviance) / np.mean(problem.at_mean[0] ** 2))
    for source in (sources[j] for j in most_relevant(problem, most) if j in sources):
        j = source.number
        if source.is_categorical:
            base = np.bincount(problem.X[:, j].astype(int)).argmax()
            terms.append(
                Term(ONE, (Table(j, tuple(ZERO if i == base else size for i in range(problem.levels[j]))),))
            )
        else:
            shape = Shape(j, "log") if logarithmic and source.bounds[0] > 0 else Shape(j, shift=source.centre)
            terms.append(
                Term(float(size * (problem.monotone[j] or 1) / np.ptp(shape(source.knots))), (shape,))
            )
    yield single(problem.n_inputs, problem.null_eta, terms)


def least_squares(problem: Problem, columns: Floats) -> Floats:
    """The constant and the weights of those columns, given by rows, in one scoring step from the mean."""
    root, residual = problem.at_mean
    design = root * np.vstack([np.ones(problem.n_rows), columns])
    lengths = np.linalg.norm(design, axis=1) + 1e-300
    weights = np.linalg.lstsq((design / lengths[:, None]).T, residual)[0] / lengths
    weights[0] += problem.null_eta
    return weights


def from_other_outputs(others: Sequence[Network], context: Context) -> Iterator[Network]:
    """Their equations, scaled to this output. Related outputs often share a form."""
    for network in others:
        if np.isfinite(values := network.predict(context.problem.X).T).all():
            bias, slope = least_squares(context.problem, values).tolist()
            yield topped(network, Node(bias, (Term(slope, (Shape(network.outputs[0]),)),)))


def exponential_sums(context: Context) -> Iterator[Network]:
    """Two to four decays in the most relevant input, at evenly spread rates. One edit at a time seldom gets
    there, since each added decay changes all the others."""
    problem = context.problem
    sources = input_sources(context.problem)
    for j, count, has_bias in itertools.product(most_relevant(problem, 1), _DECAY_COUNTS, (False, True)):
        if j in sources and not sources[j].is_categorical:
            knots = sources[j].knots
            rates = np.geomspace(1, _FASTEST_RATE * count, count) * context.rng.uniform(*_RATE_JITTER)
            rates /= knots[-1] - knots[0]
            decays = [Shape(j, "exp", -rate, float(knots[0])) for rate in rates.tolist()]
            bias, *weights = least_squares(
                problem, np.array([decay(problem.X[:, j]) for decay in decays])
            ).tolist()
            terms = [
                Term(w + bias / count * (not has_bias), (decay,))
                for w, decay in zip(weights, decays, strict=True)
            ]
            network = single(problem.n_inputs, bias if has_bias else ZERO, terms)
            yield minimise(problem, network, _DECAY_STEPS, _DECAY_TOLERANCE).network
