"""Equations for a search to begin from."""

from dataclasses import replace

import numpy as np

from kanbench.fitting.problem import Problem
from kanbench.fitting.search import Search, Workshop
from kanbench.fitting.solver import Fit, minimise
from kanbench.network.graph import Factor, Network, Node, Shape, Table, Term
from kanbench.network.surgery import single, with_node

_TINY = 1e-9


def constant(problem: Problem) -> Network:
    return single(problem.n_inputs, problem.loss.link(problem.mean))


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


def _exponential(problem: Problem, network: Network, sign: float) -> Network:
    """sign * exp(network), in which each logarithm of the outer sum becomes a power."""
    values, (log_weight, terms) = network.values(problem.X[:2000]), network.nodes[-1]
    factors: list[Factor] = []
    rest = []
    for term in terms:
        first = term.factors[0]
        if len(term.factors) == 1 and isinstance(first, Shape) and first.function == "log":
            typical = float(first(values[first.source]).mean())
            factors.append(Shape(first.source, "power", first.scale * np.exp(-typical), first.shift, term.weight))
            log_weight += term.weight * typical
        else:
            rest.append(term)
    typical = float(sum(term(values).mean() for term in rest))
    factors.append(Shape(network.outputs[0], "exp", shift=typical))
    outer = Node(0.0, (Term(sign * float(np.exp(log_weight + typical)), tuple(factors)),))
    inner = with_node(network, len(network.nodes) - 1, Node(0.0, tuple(rest)))
    return Network(network.n_inputs, (*inner.nodes, outer), (network.outputs[0] + 1,))


def has_logarithm(problem: Problem) -> bool:
    one_sign = problem.y.min() > 0 or problem.y.max() < 0
    return one_sign and not problem.loss.log_link and problem.settings.allows("exp")


def from_logarithm(shop: Workshop, work: float) -> Fit | None:
    """Search for log|y|, where products are sums and relative errors count, and take the exponential."""
    problem, sign = shop.problem, float(np.sign(shop.problem.y[0]))
    logged = replace(problem, y=np.log(sign * problem.y), monotone=problem.monotone * int(sign))
    inner = Workshop(logged, shop.rng, shop.inputs)
    start = refined(inner, linear(inner, logarithmic=True), 4) or refined(inner, constant(logged))
    if start is None:
        return None
    if power_law := refined(shop, _exponential(problem, start.network, sign), 4):
        shop.record(power_law)
        if power_law.deviance < 1e3 * problem.floor:
            return power_law
    search = Search(inner, start)
    search.run(work)
    return refined(shop, _exponential(problem, search.best.network, sign))
