"""Edits that put another library function in place of a factor, around a sum, or into a product."""

from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from kanbench.fitting.dictionary.costs import JOIN_COST, factor_cost, term_cost
from kanbench.fitting.dictionary.matching import Match, best_matches
from kanbench.fitting.dictionary.sources import Source, numeric_source
from kanbench.fitting.edits.additions import Addition
from kanbench.fitting.edits.sites import open_argument
from kanbench.fitting.edits.survey import Proposal, Survey, signature
from kanbench.fitting.solver.linearisation import Place
from kanbench.network.certificate import value_bounds
from kanbench.network.graph import Floats, Network, Node, Shape, Term
from kanbench.network.simplify import lone_linear
from kanbench.network.surgery import select, with_node, with_term

Spot = tuple[Place, int]  # a term, and the position of one of its factors


def _is_refit(shape: Shape, present: Shape) -> bool:
    """Whether the solver alone could get from the present shape to this one."""
    alike = (shape.function, factor_cost(shape)) == (present.function, factor_cost(present))
    return alike and (shape.exponent == present.exponent or present.exponent % 0.5 != 0)


def _proposals(
    survey: Survey,
    site: Floats,
    source: Source,
    old: Floats,
    released: list[int],
    with_offset: bool,
    saving: float,
    key: Hashable,
    apply: Callable[[Match, Network], Network],
    present: Shape | None = None,
) -> list[Proposal]:
    gram, pull = survey.moments(site, 2 * float(np.abs(old).max()), source, released)
    survey.problem.meter.charge(700)
    proposals = []
    for match in best_matches(
        source, gram, pull, old, with_offset, lambda change, cost: -survey.promise(-change, cost)
    ):
        shape = match.shape
        if present and _is_refit(shape, present):
            continue
        if shape.is_linear and with_offset:
            offset = match.offset + match.weight * (source.centre - shape.shift)
            match = match._replace(shape=shape._replace(shift=source.centre), offset=offset)
        promise = float(survey.promise(-match.change, match.cost - saving))
        proposals.append(
            Proposal(promise, (key, shape.function, round(shape.exponent)), partial(apply, match))
        )
        if len(proposals) == 2:
            break
    return proposals


def _replace(place: Place, position: int, match: Match, network: Network) -> Network:
    """Put the match at that position of the term; the position past the end multiplies it."""
    weight, factors = place.term
    term = Term(weight * match.weight, (*factors[:position], match.shape, *factors[position + 1 :]))
    return with_term(network, place.node, place.position, term, weight * match.offset)


def _weight_column(survey: Survey, place: Place) -> list[int]:
    column = int(survey.at.free.columns[place.weight_at])
    return [column] * (column >= 0)


def _swap(survey: Survey, place: Place, position: int) -> list[Proposal]:
    factor, f = place.term.factors[position], place.first_factor + position
    if not isinstance(factor, Shape) or not (source := survey.source(factor.source)):
        return []
    released = _weight_column(survey, place) + survey.at.own_columns(f)
    key = ("swap", signature(place.term.factors, survey.network.n_inputs), position)
    alone, apply = len(place.term.factors) == 1, partial(_replace, place, position)
    site, old = survey.at.by_factor[f], factor(source.knots)
    return _proposals(survey, site, source, old, released, alone, factor_cost(factor), key, apply, factor)


def _multiply(survey: Survey, place: Place, source: Source) -> list[Proposal]:
    key = ("multiply", signature(place.term.factors, survey.network.n_inputs), source.index)
    site, old = survey.at.contribution(place), np.ones(len(source.knots))
    apply = partial(_replace, place, len(place.term.factors))
    return _proposals(survey, site, source, old, _weight_column(survey, place), False, -JOIN_COST, key, apply)


def _multiply_argument(survey: Survey, place: Place, position: int, source: Source) -> list[Proposal]:
    """f(a*(u - s)) becomes f(a*(u*g(v) - s))."""
    at, factor, f = survey.at, place.term.factors[position], place.first_factor + position
    if not isinstance(factor, Shape) or factor.source not in survey.inputs or lone_linear(place.term):
        return []

    def apply(match: Match, network: Network) -> Network:
        network, index = open_argument(place, position, 0.0, network)
        return with_term(network, index, 0, Term(match.weight, (Shape(factor.source), match.shape)))

    site = at.by_factor[f] * at.slopes[f] * factor.scale * at.value(factor.source)
    key = ("argument", signature(place.term.factors, survey.network.n_inputs), position, source.index)
    return _proposals(
        survey, site, source, np.ones(len(source.knots)), at.own_columns(f), False, -2 * JOIN_COST, key, apply
    )


def _wrap(survey: Survey, index: int, places: list[Place]) -> list[Proposal]:
    """Some terms of a node, summed as h, become c*f(h)."""
    at, network, node = survey.at, survey.network, survey.network.nodes[index]
    new, inner = network.n_inputs + len(network.nodes), Node(0.0, tuple(place.term for place in places))
    extended = with_node(network, len(network.nodes), inner)
    bounds = value_bounds(select(Network(network.n_inputs, extended.nodes, (new,)), 0), survey.problem.box)
    u = np.sum([at.term_value(place) for place in places], axis=0)
    survey.problem.meter.charge(1200)
    if bounds is None or not (
        source := numeric_source(new, u, tuple(bounds[-1].tolist()), survey.problem.settings.library, 16)
    ):
        return []
    wrapped = {place.position for place in places}
    others = [term for position, term in enumerate(node.terms) if position not in wrapped]

    def apply(match: Match, _: Network) -> Network:
        outer = Node(node.bias + match.offset, (*others, Term(match.weight, (match.shape,))))
        return with_node(extended, index, outer)

    # The sum's scale must not stand in for the new function's, so one of its weights is released.
    released, key = (
        _weight_column(survey, places[0]),
        ("wrap", signature(places[0].term.factors, new), len(places)),
    )
    return _proposals(
        survey,
        at.by_node[index],
        source,
        source.knots,
        released,
        True,
        -1 - JOIN_COST,
        key,
        apply,
        Shape(new),
    )


def _groups(survey: Survey, reads: list[frozenset[int]]) -> dict[tuple[int, int, int], list[Spot]]:
    """Factors that depend on one input alone, by that input, their node and their product (-1: the sum)."""
    groups: dict[tuple[int, int, int], list[Spot]] = {}
    for place in survey.at.places:
        own = [reads[factor.source] for factor in place.term.factors]
        product = -1 if len(frozenset().union(*own)) == 1 else place.position
        for position, inputs in enumerate(own):
            if len(inputs) == 1 and not survey.inputs[min(inputs)].is_categorical:
                groups.setdefault((min(inputs), place.node, product), []).append((place, position))
    return {
        key: [(place, position), *others]
        for key, ((place, position), *others) in groups.items()
        if others or place.term.factors[position].source >= survey.network.n_inputs
    }


def _columns_bending(survey: Survey, reads: list[frozenset[int]], j: int) -> list[int]:
    """The constants of every function of input j alone."""
    columns = []
    for place in survey.at.places:
        if reads[survey.network.n_inputs + place.node] == {j}:
            columns += _weight_column(survey, place)
        for position, factor in enumerate(place.term.factors):
            if reads[factor.source] == {j}:
                columns += survey.at.own_columns(place.first_factor + position)
    return columns


def _merge(survey: Survey) -> list[Proposal]:
    """Several terms of a sum, or factors of a product, that depend on one input alone become one function."""
    at, network, reads = survey.at, survey.network, survey.network.inputs_behind
    if not (groups := _groups(survey, reads)):
        return []
    j, index, product = key = list(groups)[survey.rng.integers(len(groups))]
    source, spots, node = survey.inputs[j], groups[key], network.nodes[index]
    points = np.repeat(survey.problem.X[:1], len(source.knots), axis=0)
    points[:, j] = source.knots
    values, places = network.values(points), {place.position: place for place, _ in spots}
    pieces, place = tuple(p.term.factors[position] for p, position in spots), spots[0][0]
    if product < 0:
        site, old = at.by_node[index], np.sum([p.term(values) for p in places.values()], axis=0)
        kept = tuple(term for position, term in enumerate(node.terms) if position not in places)
        emptied = with_node(network, index, Node(node.bias, kept))
        place = place._replace(position=len(kept), term=Term(1.0, ()))
    else:
        (weight, factors), emptied = place.term, network
        others = [position for position in range(len(factors)) if (place, position) not in spots]
        site = at.by_node[index] * weight * at.values[[place.first_factor + p for p in others]].prod(axis=0)
        old = Term(1.0, pieces)(values)
        place = place._replace(term=Term(weight, tuple(factors[p] for p in others)))
    # Whatever else bends this input must not seem able to make up the difference.
    released = {c for p in places.values() for c in _weight_column(survey, p)} | {
        *_columns_bending(survey, reads, j)
    }
    saving = sum(term_cost(network, Term(1.0, (piece,))) for piece in pieces) - 1.5

    def apply(match: Match, _: Network) -> Network:
        return _replace(place, len(place.term.factors), match, emptied)

    name = ("merge", *key, len(spots))
    found = _proposals(survey, site, source, old, sorted(released), product < 0, saving, name, apply)
    # When the pieces were only mimicking one function, the refit gains far more than can be foreseen.
    return [first._replace(promise=max(first.promise, saving * survey.price)) for first in found[:1]] + found[
        1:
    ]


def propose_swaps(survey: Survey, additions: list[Addition], count: int) -> list[Proposal]:
    """Swaps at `count` places drawn by chance, and products where the additions point to one."""
    rng, places, proposals = survey.rng, survey.at.places, []
    numeric = [source for source in survey.inputs.values() if not source.is_categorical]
    if not places or not numeric:
        return []
    for addition in additions[:3]:
        if addition.site.place and not addition.source.is_categorical:
            proposals += _multiply(survey, addition.site.place, addition.source)
            break
    spots = [(place, position) for place in places for position in range(len(place.term.factors))]
    for place, position in (spots[i] for i in rng.permutation(len(spots))[:count]):
        proposals += _swap(survey, place, position)
    if rng.random() < 0.5:
        proposals += _merge(survey)
    draw, (place, position) = rng.random(), spots[rng.integers(len(spots))]
    products = survey.problem.settings.max_factors > 1
    if draw < 0.25:
        last = len(survey.network.nodes) - 1
        if (outer := [p for p in places if p.node == last]) and (
            len(outer) > 1 or len(outer[0].term.factors) > 1
        ):
            proposals += _wrap(survey, last, outer)
    elif draw < 0.4 and len(place.term.factors) > 1:
        proposals += _wrap(survey, place.node, [place])
    elif draw < 0.7 and products and len(spots) < 15:
        proposals += _multiply_argument(survey, place, position, numeric[rng.integers(len(numeric))])
    return proposals
