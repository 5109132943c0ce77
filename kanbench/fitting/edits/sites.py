"""The places where a term can be added, and which of them are worth a closer look.

At a site, a new curve d(u) would change the output by site * d(u). Every site is screened against every
source by binning alone.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.costs import JOIN_COST, factor_cost
from kanbench.fitting.dictionary.sources import Source
from kanbench.fitting.edits.survey import Survey, signature
from kanbench.fitting.solver.linearisation import Place
from kanbench.network import binning
from kanbench.network.graph import Factor, Floats, Network, Node, Shape, Term
from kanbench.network.library import FUNCTIONS
from kanbench.network.simplify import lone_linear
from kanbench.network.surgery import with_node, with_term

_MAX_SITES = 96


class Site(NamedTuple):
    vector: Floats
    reach: float  # the largest new curve for which the vector is a fair guide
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


def _term_sites(survey: Survey, place: Place) -> Iterator[Site]:
    """As a multiplier of the term, inside one of its factors, or in a new product with one of them."""
    at, factors, n_inputs = survey.at, place.term.factors, survey.network.n_inputs
    key = signature(factors, n_inputs)
    if len(factors) < survey.problem.settings.max_factors:
        opened, cost = partial(_open_multiplier, place), 0.5 + 1.5 * JOIN_COST
        yield Site(at.contribution(place), 2.0, place.node, opened, ("times", key), cost, place=place)
    for position, factor in enumerate(factors):
        f, source = place.first_factor + position, survey.inputs.get(factor.source)
        if isinstance(factor, Shape) and source and not lone_linear(place.term):
            opened = partial(open_argument, place, position, source.centre)
            vector = at.by_factor[f] * at.slopes[f] * factor.scale
            reach = 1.5 / abs(factor.scale) if FUNCTIONS[factor.function].fits_scale else np.ptp(source.knots)
            yield Site(vector, float(reach), place.node, opened, ("inside", key, position), 0.25 + JOIN_COST)
        if len(factors) > 1 and source:
            yield _product_site(survey, place.node, factor, at.values[f], ("beside", key, position))


def _product_site(survey: Survey, node: int, factor: Factor, values: Floats, key: Hashable) -> Site:
    reach = 2 * survey.reaches[node] / float(np.abs(values).max() + 1e-300)
    vector, cost = survey.at.by_node[node] * values, factor_cost(factor) + JOIN_COST
    return Site(vector, reach, node, partial(_existing, node), key, cost, (factor,))


def _sites(survey: Survey) -> list[Site]:
    """Each node, and a sample of the other sites."""
    at, settings, last = survey.at, survey.problem.settings, len(survey.network.nodes) - 1
    sites = []
    for k, node in enumerate(survey.network.nodes):
        key = ("node", k == last, len(node.terms))
        sites.append(Site(at.by_node[k], survey.reaches[k], k, partial(_existing, k), key))
    others = [site for place in at.places for site in _term_sites(survey, place)]
    for j, source in survey.inputs.items():
        if settings.max_factors > 1 and settings.allows("power") and not source.is_categorical:
            k = last if survey.rng.random() < 0.7 else int(survey.rng.integers(last + 1))
            centred = Shape(j, shift=float(source.knots[len(source.knots) // 2]))
            others.append(_product_site(survey, k, centred, centred(at.value(j)), ("with", j)))
    return sites + [others[i] for i in survey.rng.permutation(len(others))[:_MAX_SITES]]


def promising_pairs(survey: Survey, count: int) -> list[tuple[Site, Source]]:
    """The pairs of site and source that are worth pricing: most by their binned gain, some by chance."""
    at, n_inputs = survey.at, survey.network.n_inputs
    sites, sources = _sites(survey), list(survey.inputs.values())
    if at.places:  # one node a round is offered as a source
        index = n_inputs + int(survey.rng.integers(len(at.nodes)))
        if (
            index < survey.network.outputs[0]
            and survey.rng.random() < 0.4
            and (source := survey.source(index))
        ):
            sources.append(source)
    vectors = np.stack([site.vector for site in sites], axis=1)
    stiffness = np.array([3 * survey.stiffness(site.reach) for site in sites])
    gains = np.array(
        [binning.binned_gain(vectors, stiffness, at.leftover, s.bins, len(s.knots)) for s in sources]
    )
    survey.problem.meter.charge(15 * len(sites) + vectors.size * (0.003 + 0.0005 * len(sources)))
    gains[:, : len(at.nodes)] *= 1.5  # a plain term is the cheapest edit
    readable = np.array([[s.index < n_inputs + site.node for site in sites] for s in sources])
    order = np.argsort(-gains, axis=None)
    order = order[readable.flat[order]]
    sure = 2 * count // 3
    chosen = np.concatenate([order[:sure], survey.rng.permutation(order[sure:])[: count - sure]])
    return [(sites[i % len(sites)], sources[i // len(sites)]) for i in chosen.tolist()]
