"""Edits that add a term at a site, priced with all the present constants readjusting."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.costs import JOIN_COST
from kanbench.fitting.dictionary.sources import Source
from kanbench.fitting.edits.sites import Site, promising_pairs
from kanbench.fitting.edits.survey import GENTLE, Edit, Proposal, Survey, signature
from kanbench.network import binning
from kanbench.network.graph import Factor, Floats, Network, Node, Shape, Table, Term
from kanbench.network.surgery import with_node, with_term

_TERM_COST = 1.5  # its weight, and the nodes for the weight and the product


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


def _eliminate(gram: Floats, pull: Floats, pivot: int) -> tuple[Floats, Floats]:
    """The normal equations that are left once one column is fitted: a step of forward selection."""
    column = gram[pivot] / gram[pivot, pivot]
    return gram - np.outer(column, gram[pivot]), pull - column * pull[pivot]


def _table(survey: Survey, site: Site, source: Source) -> list[Addition]:
    """A table with a value for each level that earns one, found by forward selection."""
    gram, pull = survey.moments(site.vector, site.reach, source)
    rest, left, chosen, gain = gram, pull, list[int](), 0.0
    while len(chosen) < min(len(pull) - 1, 60):
        gains = np.where(rest.diagonal() > 1e-9 * gram.diagonal(), left**2 / (rest.diagonal() + 1e-300), 0)
        level = int(gains.argmax())
        if gains[level] <= 0 or (chosen and survey.promise(gains[level], 1.5) < 0):
            break
        chosen.append(level)
        gain += gains[level]
        rest, left = _eliminate(rest, left, level)
    if not chosen:
        return []
    curve = np.zeros(len(pull))
    curve[chosen] = np.linalg.solve(gram[np.ix_(chosen, chosen)], pull[chosen])
    cost, table = site.cost + 0.5 + len(chosen), Table(source.index, tuple(curve.tolist()))
    return [Addition(float(survey.promise(gain, cost)), cost, site, source, table, 1.0, 0.0, curve)]


def _shapes(survey: Survey, site: Site, source: Source) -> list[Addition]:
    """The best shape for the pair, and the best of another function."""
    gains = binning.shape_gains(source.shapes, *survey.moments(site.vector, site.reach, source))
    node = survey.network.nodes[site.node]
    offset_cost = 1.5 + JOIN_COST if site.parents else 0.5 * (node.bias == 0)
    costs = (
        source.costs
        + (
            site.cost
            + _TERM_COST
            + survey.problem.input_cost * (source.index not in survey.network.used_inputs)
        )
        + np.array([[0.0], [offset_cost]])
    )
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
        shape, curve = (
            source.shape(source.families[entry], source.constants[entry]),
            weight * source.shapes[entry] + offset,
        )
        if shape.is_linear and not site.parents:
            offset, shape = (
                offset + weight * (source.centre - shape.shift),
                shape._replace(shift=source.centre),
            )
        cost = float(costs[variant, entry])
        found.append(
            Addition(float(survey.promise(gain, cost)), cost, site, source, shape, weight, offset, curve)
        )
        promises[:, source.families == source.families[entry]] = -np.inf
    return found


def _together(survey: Survey, additions: list[Addition], most: int) -> list[Proposal]:
    """Several additions that explain different things, as one edit. It saves rounds while terms are cheap."""
    columns = np.array([a.site.vector * a.source.on_rows(a.curve) for a in additions])
    overlap = columns @ survey.at.basis
    gram, pull = (1 + 1e-4) * columns @ columns.T - overlap @ overlap.T, columns @ survey.at.leftover
    gram += np.diag([survey.stiffness(a.site.reach) * (a.curve @ a.curve) for a in additions])
    rest, left, costs = gram, pull, np.array([a.cost for a in additions])
    chosen, promises = list[int](), list[float]()
    while len(chosen) < most:
        promise = survey.promise(
            left**2 / (rest.diagonal() + 0.1 * bool(chosen) * gram.diagonal() + 1e-300), costs
        )
        best = int(promise.argmax())
        if best in chosen or promise[best] <= 0.15 * sum(promises[:1]):
            break
        chosen.append(best)
        promises.append(promise[best])
        rest, left = _eliminate(rest, left, best)
    if len(chosen) < 2:
        return []
    shares = np.linalg.solve(gram[np.ix_(chosen, chosen)], pull[chosen]).tolist()

    def apply(part: float, network: Network) -> Network:
        for i, share in zip(chosen, shares, strict=True):
            network = additions[i].edit(part * share)(network)
        return network

    key = tuple(additions[i].key for i in chosen)
    return [Proposal(sum(promises), key, partial(apply, 1.0), partial(apply, GENTLE))]


def find_additions(survey: Survey, pairs: int) -> list[Addition]:
    """The most promising first."""
    if not survey.inputs:
        return []
    found = [
        addition
        for site, source in promising_pairs(survey, pairs)
        for addition in (_table if source.is_categorical else _shapes)(survey, site, source)
    ]
    return sorted(found, key=lambda addition: -addition.promise)


def propose_additions(survey: Survey, additions: list[Addition], batch: int) -> list[Proposal]:
    singles = [
        Proposal(addition.promise, addition.key, addition.edit(), addition.edit(GENTLE))
        for addition in additions[:30]
    ]
    return singles + (_together(survey, additions[:24], batch) if batch > 1 and len(additions) > 1 else [])
