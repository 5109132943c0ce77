"""Edits that add a term: to a node, inside a function's argument, or as a factor of a product.

A site is a place where a new curve d(u) would change the output by site * d(u). Every site is screened
against every source by binning alone; the best pairs are then priced with all constants readjusting.
"""

from collections.abc import Callable, Hashable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary import JOIN_COST, Source
from kanbench.fitting.linearisation import Place
from kanbench.fitting.simplify import lone_linear
from kanbench.fitting.survey import Edit, Proposal, Survey, factor_cost, signature
from kanbench.network import binning
from kanbench.network.graph import Factor, Floats, Network, Node, Shape, Table, Term
from kanbench.network.surgery import with_node, with_term

_TERM_COST = 1.5  # its weight, and the nodes for the weight and the product
_MAX_SITES = 96


class Site(NamedTuple):
    vector: Floats
    node: int  # a new term may read the nodes before this one
    # Gives the network in which the site is a node of its own, and that node's index
    opened: Callable[[Network], tuple[Network, int]]
    key: Hashable
    cost: float = 0.0
    parents: tuple[Factor, ...] = ()  # factors that the new term starts with
    place: Place | None = None  # the term that the site multiplies


def _existing(index: int, network: Network) -> tuple[Network, int]:
    return network, index


def open_argument(place: Place, position: int, centre: float, network: Network) -> tuple[Network, int]:
    """f(a*(u - s)) becomes f(a*h), with a new node h = u - s."""
    weight, factors = network.nodes[place.node].terms[place.position]
    factor, index = factors[position], len(network.nodes)
    assert isinstance(factor, Shape)
    inner = Node(centre - factor.shift, (Term(1.0, (Shape(factor.source, shift=centre),)),))
    outer = factor._replace(source=network.n_inputs + index, shift=0.0)
    term = Term(weight, (*factors[:position], outer, *factors[position + 1 :]))
    return with_term(with_node(network, index, inner), place.node, place.position, term), index


def _open_multiplier(place: Place, network: Network) -> tuple[Network, int]:
    """The term gains the factor h, with a new node h = 1."""
    (weight, factors), index = network.nodes[place.node].terms[place.position], len(network.nodes)
    term = Term(weight, (*factors, Shape(network.n_inputs + index)))
    return with_term(with_node(network, index, Node(1.0)), place.node, place.position, term), index


def _sites(survey: Survey) -> list[Site]:
    at, network, most = survey.at, survey.network, survey.problem.settings.max_factors
    n_inputs, last = network.n_inputs, len(network.nodes) - 1
    sites = [
        Site(at.by_node[k], k, partial(_existing, k), ("node", min(last - k, 1), len(node.terms)))
        for k, node in enumerate(network.nodes)
    ]
    optional = []
    for place in at.places:
        factors, key = place.term.factors, signature(place.term.factors, n_inputs)
        if len(factors) < most:
            opened = partial(_open_multiplier, place)
            optional.append(Site(at.contribution(place), place.node, opened, ("times", key), 0.5 + 1.5 * JOIN_COST, place=place))
        for position, factor in enumerate(factors):
            f = place.first_factor + position
            if isinstance(factor, Shape) and factor.source in survey.inputs and not lone_linear(place.term):
                opened = partial(open_argument, place, position, survey.inputs[factor.source].centre)
                vector = at.by_factor[f] * at.slopes[f] * factor.scale
                optional.append(Site(vector, place.node, opened, ("inside", key, position), 0.25 + JOIN_COST))
            if len(factors) > 1 and factor.source < n_inputs:
                vector, opened = at.by_node[place.node] * at.values[f], partial(_existing, place.node)
                optional.append(Site(vector, place.node, opened, ("beside", key, position), factor_cost(factor) + JOIN_COST, (factor,)))
    if most > 1 and survey.problem.settings.allows("power"):
        for j, source in survey.inputs.items():
            if not source.is_categorical:
                k = last if survey.rng.random() < 0.7 else int(survey.rng.integers(last + 1))
                factor = Shape(j, shift=float(source.knots[len(source.knots) // 2]))
                vector = at.by_node[k] * factor(at.value(j))
                optional.append(Site(vector, k, partial(_existing, k), ("with", j), factor_cost(factor) + JOIN_COST, (factor,)))
    return sites + [optional[i] for i in survey.rng.permutation(len(optional))[:_MAX_SITES]]


def _screen(survey: Survey, sites: list[Site], count: int) -> list[tuple[Site, Source]]:
    """The pairs of site and source that are worth pricing: most by their binned gain, some by chance."""
    at, n_inputs = survey.at, survey.network.n_inputs
    sources = list(survey.inputs.values())
    if at.places:  # one node a round is offered as a source
        index = n_inputs + int(survey.rng.integers(len(at.nodes)))
        if index < survey.network.outputs[0] and survey.rng.random() < 0.4 and (source := survey.source(index)):
            sources.append(source)
    vectors = np.stack([site.vector for site in sites], axis=1)
    gains = np.array([binning.binned_gain(vectors, at.leftover, s.bins, len(s.knots), 4) for s in sources])
    survey.problem.meter.charge(15 * len(sites) + vectors.size * (0.003 + 0.0005 * len(sources)))
    gains[:, : len(at.nodes)] *= 1.5  # a plain term is the cheapest edit
    readable = np.array([[s.index < n_inputs + site.node for site in sites] for s in sources])
    order = np.argsort(np.where(readable, -gains, np.inf), axis=None)[: readable.sum()]
    sure = 2 * count // 3
    chosen = np.concatenate([order[:sure], survey.rng.permutation(order[sure:])[: count - sure]])
    return [(sites[i % len(sites)], sources[i // len(sites)]) for i in chosen.tolist()]


def _add(site: Site, factor: Factor, weight: float, offset: float, network: Network) -> Network:
    network, index = site.opened(network)
    end = len(network.nodes[index].terms)
    if site.parents and offset:
        inner = len(network.nodes)
        network = with_node(network, inner, Node(offset / weight, (Term(1.0, (factor,)),)))
        factor, offset = Shape(network.n_inputs + inner), 0.0
    return with_term(network, index, end, Term(weight, (*site.parents, factor)), offset)


class Addition(NamedTuple):
    promise: float
    cost: float
    site: Site
    source: Source
    factor: Factor
    weight: float
    offset: float
    curve: Floats  # weight * factor + offset, at the knots

    def edit(self, share: float = 1.0) -> Edit:
        factor, weight = self.factor, self.weight * share
        if isinstance(factor, Table) and self.weight == 1:  # its values are the constants
            factor, weight = factor._replace(values=tuple(share * value for value in factor.values)), 1.0
        return partial(_add, self.site, factor, weight, self.offset * share)

    @property
    def key(self) -> Hashable:
        return self.site.key, signature((self.factor,), len(self.source.bins))


def _table(survey: Survey, site: Site, source: Source) -> list[Addition]:
    """A table with a value for each level that earns one, found by forward selection."""
    gram, pull = survey.moments(site.vector, source, 1e-4)
    rest, left, chosen, gain = gram.copy(), pull.copy(), [], 0.0
    while len(chosen) < min(len(pull) - 1, 60):
        gains = np.where(rest.diagonal() > 1e-9 * gram.diagonal(), left**2 / (rest.diagonal() + 1e-300), 0)
        level = int(gains.argmax())
        if gains[level] <= 0 or (chosen and survey.promise(gains[level], 1.5) < 0):
            break
        chosen.append(level)
        gain += gains[level]
        column = rest[level] / rest[level, level]
        left, rest = left - column * left[level], rest - np.outer(column, rest[level])
    if not chosen:
        return []
    curve = np.zeros(len(pull))
    curve[chosen] = np.linalg.solve(gram[np.ix_(chosen, chosen)], pull[chosen])
    cost, table = site.cost + 0.5 + len(chosen), Table(source.index, tuple(curve.tolist()))
    return [Addition(float(survey.promise(gain, cost)), cost, site, source, table, 1.0, 0.0, curve)]


def _shapes(survey: Survey, site: Site, source: Source) -> list[Addition]:
    """The best shape for the pair, and the best of another function."""
    gains = binning.shape_gains(source.shapes, *survey.moments(site.vector, source, 1e-4))
    node = survey.network.nodes[site.node]
    offset_cost = 1.5 + JOIN_COST if site.parents else 0.5 * (node.bias == 0)
    costs = source.costs + (site.cost + _TERM_COST + survey.problem.input_cost * (source.index not in survey.network.used_inputs)) + np.array([[0.0], [offset_cost]])
    if source.index >= survey.network.n_inputs:
        costs += 2 + len(survey.network.nodes[source.index - survey.network.n_inputs].terms)
    elif direction := survey.problem.monotone[source.index]:
        rising = np.diff(source.shapes) * direction * np.sign(site.vector.sum())
        gains[:, :, 0] *= np.where(gains[:, :, 1] > 0, rising.min(axis=1) >= 0, rising.max(axis=1) <= 0)
    if not site.parents and (site.place or node.bias != 0):
        gains[0, :, 0] = 0
    promises, found = gains[:, :, 0] - survey.worth_of_constant * costs, []
    for _ in range(2):
        variant, entry = divmod(int(promises.argmax()), promises.shape[1])
        gain, weight, offset = gains[variant, entry].tolist()
        if gain <= 0 or promises[variant, entry] == -np.inf:
            break
        shape, curve = source.shape(source.families[entry], source.constants[entry]), weight * source.shapes[entry] + offset
        if shape.is_linear and not site.parents:
            offset, shape = offset + weight * (source.centre - shape.shift), shape._replace(shift=source.centre)
        cost = float(costs[variant, entry])
        found.append(Addition(float(survey.promise(gain, cost)), cost, site, source, shape, weight, offset, curve))
        promises[:, source.families == source.families[entry]] = -np.inf
    return found


def _together(survey: Survey, additions: list[Addition], most: int) -> list[Proposal]:
    """Several additions that explain different things, as one edit. It saves rounds while terms are cheap."""
    columns = np.array([a.site.vector * a.source.on_rows(a.curve) for a in additions])
    overlap = columns @ survey.at.basis
    gram, pull = (1 + 1e-4) * columns @ columns.T - overlap @ overlap.T, columns @ survey.at.leftover
    rest, left, costs = gram.copy(), pull.copy(), np.array([a.cost for a in additions])
    chosen, promises = [], []
    while len(chosen) < most:
        promise = survey.promise(left**2 / (rest.diagonal() + 0.1 * bool(chosen) * gram.diagonal() + 1e-300), costs)
        best = int(promise.argmax())
        if best in chosen or promise[best] <= 0.15 * sum(promises[:1]):
            break
        chosen.append(best)
        promises.append(promise[best])
        column = rest[best] / rest[best, best]
        left, rest = left - column * left[best], rest - np.outer(column, rest[best])
    if len(chosen) < 2:
        return []
    shares = np.linalg.solve(gram[np.ix_(chosen, chosen)], pull[chosen]).tolist()
    edits = [additions[i].edit(share) for i, share in zip(chosen, shares, strict=True)]
    key = tuple(additions[i].key for i in chosen)
    return [Proposal(sum(promises), key, lambda network: reduce(lambda n, edit: edit(n), edits, network))]


def find_additions(survey: Survey, pairs: int) -> list[Addition]:
    """The most promising first."""
    if not survey.inputs:
        return []
    found = [
        addition
        for site, source in _screen(survey, _sites(survey), pairs)
        for addition in (_table if source.is_categorical else _shapes)(survey, site, source)
    ]
    return sorted(found, key=lambda addition: -addition.promise)


def propose_additions(survey: Survey, additions: list[Addition], batch: int) -> list[Proposal]:
    singles = [Proposal(addition.promise, addition.key, addition.edit()) for addition in additions[:30]]
    return singles + (_together(survey, additions[:24], batch) if batch > 1 and len(additions) > 1 else [])
