"""Equations for a search to begin from."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.local import Search
from kanbench.fitting.search.workshop import Workshop
from kanbench.fitting.solver.marquardt import Fit, minimise
from kanbench.network.graph import Network, Node, Shape, Table, Term
from kanbench.network.surgery import single, topped

_TINY = 1e-9
_SIBLINGS = 6  # the latest outputs that are tried, so that the cost grows only with their number


class Given(NamedTuple):
    """What is known before an output's search begins."""

    spline: Fit
    only_spline: bool  # a user's own network, which no other start may replace
    siblings: Sequence[Network] = ()  # earlier outputs' equations


def linear(shop: Workshop, logarithmic: bool = False) -> Network:
    """The GLM before its fit: a slope for each number, or for its logarithm, and a value for each level."""
    problem, terms = shop.problem, []
    size = _TINY * (1.0 if problem.loss.log_link else float(problem.y.std()))
    for j, source in shop.inputs.items():
        if source.is_categorical:
            values = np.full(len(source.knots), size)
            values[np.bincount(problem.X[:, j].astype(int)).argmax()] = 0
            terms.append(Term(1.0, (Table(j, tuple(values.tolist())),)))
        else:
            shape = Shape(j, "log") if logarithmic and source.bounds[0] > 0 else Shape(j, shift=source.centre)
            terms.append(Term(size * (problem.monotone[j] or 1) / np.ptp(shape(source.knots)), (shape,)))
    return single(problem.n_inputs, problem.loss.link(problem.mean) or size, terms)


def refined(shop: Workshop, draft: Network, iterations: int = 10) -> Fit | None:
    network = shop.prepare(draft)
    fit = minimise(shop.problem, network, iterations) if network else None
    return fit if fit and np.isfinite(fit.deviance) else None


def plain(shop: Workshop) -> Fit:
    """The best constant."""
    return Fit(
        single(shop.problem.n_inputs, shop.problem.loss.link(shop.problem.mean)), shop.problem.null_deviance
    )


def from_sibling(shop: Workshop, siblings: Sequence[Network]) -> Fit | None:
    """The earlier output's equation that suits this one best. Related outputs often share a form."""
    problem, fits = shop.problem, []
    middle = problem.loss.link(problem.mean)
    root, target = problem.loss.working(
        problem.y, np.full(problem.n_rows, middle), problem.whole.root_weights
    )
    for network in siblings[-_SIBLINGS:]:
        values = network.predict(problem.X)[:, 0]
        centre = float(root**2 @ values / (root @ root))
        column = root * (values - centre)
        slope = float(column @ target / (column @ column + 1e-300))
        scaled = Node(middle - slope * centre, (Term(slope, (Shape(network.outputs[0]),)),))
        if slope and (fit := refined(shop, topped(network, scaled), 2)):
            fits.append(fit)
    return minimise(problem, min(fits, key=lambda fit: fit.deviance).network, 12) if fits else None


def _exponential(problem: Problem, network: Network, sign: float) -> Network:
    typical = float(np.log(np.abs(problem.y)).mean())
    factor = Shape(network.outputs[0], "exp", shift=typical)
    return topped(network, Node(0.0, (Term(sign * float(np.exp(typical)), (factor,)),)))


def has_logarithm(problem: Problem) -> bool:
    one_sign = problem.y.min() > 0 or problem.y.max() < 0
    return one_sign and not problem.loss.log_link and problem.settings.allows("exp")


def from_logarithm(shop: Workshop, work: float) -> Fit | None:
    """Search for log|y|, where products are sums and relative errors count, and take the exponential."""
    problem, sign = shop.problem, float(np.sign(shop.problem.y[0]))
    logged = replace(problem, y=np.log(sign * problem.y), monotone=problem.monotone * int(sign))
    inner = Workshop(logged, shop.rng, shop.inputs)
    start = refined(inner, linear(inner, logarithmic=True), 4) or plain(inner)
    if power_law := refined(shop, _exponential(problem, start.network, sign), 4):
        shop.record(power_law)
        if problem.is_exact(power_law.deviance):
            return power_law
    search = Search(inner, start)
    search.run(work, patience=math.inf)
    return refined(shop, _exponential(problem, search.best.network, sign))
