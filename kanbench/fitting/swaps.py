"""Edits that put another library function in a place: for a factor, around a sum or a product, or beside them."""

from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from kanbench.fitting.additions import Addition, open_argument
from kanbench.fitting.dictionary import JOIN_COST, Source, numeric_source
from kanbench.fitting.linearisation import Place
from kanbench.fitting.matching import Match, best_matches
from kanbench.fitting.simplify import lone_linear
from kanbench.fitting.survey import Proposal, Survey, factor_cost, signature, term_cost
from kanbench.fitting.dev import T
from kanbench.network.certificate import value_bounds
from kanbench.network.graph import Floats, Network, Node, Shape, Term
from kanbench.network.surgery import select, with_node, with_term

_FIRMNESS = 1e-4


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
    gram, pull = survey.moments(site, source, _FIRMNESS, released)
    survey.problem.meter.charge(700)
    proposals = []
    for match in best_matches(source, gram, pull, old, with_offset, lambda change, cost: -survey.promise(-change, cost)):
        shape = match.shape
        if present and (shape.function, factor_cost(shape)) == (present.function, factor_cost(present)):
            if shape.exponent == present.exponent or present.exponent % 0.5:
                continue
        if shape.is_linear and with_offset:
            offset = match.offset + match.weight * (source.centre - shape.shift)
            match = match._replace(shape=shape._replace(shift=source.centre), offset=offset)
        promise = float(survey.promise(-match.change, match.cost - saving))
        proposals.append(Proposal(promise, (key, shape.function, round(shape.exponent)), partial(apply, match)))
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
    return _proposals(survey, site, source, np.ones(len(source.knots)), at.own_columns(f), False, -2 * JOIN_COST, key, apply)


def _wrap(survey: Survey, index: int, places: list[Place]) -> list[Proposal]:
    """Some terms of a node, summed as h, become c*f(h)."""
    at, network, node = survey.at, survey.network, survey.network.nodes[index]
    new, inner = network.n_inputs + len(network.nodes), Node(0.0, tuple(place.term for place in places))
    extended = with_node(network, len(network.nodes), inner)
    bounds = value_bounds(select(Network(network.n_inputs, extended.nodes, (new,)), 0), survey.problem.box)
    u = sum(p.term.weight * at.values[p.first_factor : p.first_factor + len(p.term.factors)].prod(axis=0) for p in places)
    survey.problem.meter.charge(1200)
    if bounds is None or not (source := numeric_source(new, u, tuple(bounds[-1].tolist()), survey.problem.settings.library, 16)):
        return []
    wrapped = {place.position for place in places}
    others = [term for position, term in enumerate(node.terms) if position not in wrapped]

    def apply(match: Match, _: Network) -> Network:
        outer = Node(node.bias + match.offset, (*others, Term(match.weight, (match.shape,))))
        return with_node(extended, index, outer)

    # The sum's scale must not stand in for the new function's, so one of its weights is released.
    released, key = _weight_column(survey, places[0]), ("wrap", signature(places[0].term.factors, new), len(places))
    return _proposals(survey, at.by_node[index], source, source.knots, released, True, -1 - JOIN_COST, key, apply, Shape(new))


def _reads(network: Network) -> list[frozenset[int]]:
    """For each value, the inputs that it depends on."""
    reads = [frozenset([j]) for j in range(network.n_inputs)]
    for node in network.nodes:
        reads.append(frozenset().union(*[reads[factor.source] for term in node.terms for factor in term.factors]))
    return reads


def _merge(survey: Survey) -> list[Proposal]:
    """Several terms of a sum, or factors of a product, that depend on one input alone become one function."""
    at, network, reads = survey.at, survey.network, _reads(survey.network)
    groups: dict[tuple[int, int, int], list[tuple[Place, int]]] = {}  # by input, node, and product or -1
    for place in at.places:
        own = [reads[factor.source] for factor in place.term.factors]
        whole = len(frozenset().union(*own)) == 1
        for position, inputs in enumerate(own):
            if len(inputs) == 1:
                groups.setdefault((min(inputs), place.node, -1 if whole else place.position), []).append((place, position))
    choices = [
        key
        for key, members in groups.items()
        if (len(members) > 1 or members[0][0].term.factors[members[0][1]].source >= network.n_inputs)
        and not survey.inputs[key[0]].is_categorical
    ]
    if not choices:
        return []
    j, index, product = key = choices[survey.rng.integers(len(choices))]
    source, members, node = survey.inputs[j], groups[key], network.nodes[index]
    points = np.repeat(survey.problem.X[:1], len(source.knots), axis=0)
    points[:, j] = source.knots
    values, places = network.values(points), list({place.position: place for place, _ in members}.values())
    if product < 0:
        site, old = at.by_node[index], sum(place.term(values) for place in places)
        kept = tuple(term for position, term in enumerate(node.terms) if position not in [p.position for p in places])
        emptied, place = with_node(network, index, Node(node.bias, kept)), places[0]._replace(position=len(kept), term=Term(1.0, ()))
    else:
        place, merged = places[0], [position for _, position in members]
        others = [position for position in range(len(place.term.factors)) if position not in merged]
        site = at.by_node[index] * place.term.weight * at.values[[place.first_factor + p for p in others]].prod(axis=0)
        old = Term(1.0, tuple(place.term.factors[p] for p in merged))(values)
        emptied, place = network, place._replace(term=Term(place.term.weight, tuple(place.term.factors[p] for p in others)))
    # Whatever else bends this input must not seem able to make up the difference.
    released = [c for p in at.places for c in _weight_column(survey, p) if p in places]
    for p in at.places:
        for position, factor in enumerate(p.term.factors):
            if reads[factor.source] == {j}:
                released += at.own_columns(p.first_factor + position)
                released += _weight_column(survey, p) if reads[network.n_inputs + p.node] == {j} else []
    saving = sum(term_cost(network, Term(1.0, (p.term.factors[position],))) for p, position in members) - 1.5

    def apply(match: Match, _: Network) -> Network:
        return _replace(place, len(place.term.factors), match, emptied)

    found = _proposals(survey, site, source, old, sorted(set(released)), product < 0, saving, ("merge", *key, len(members)), apply)
    # When the pieces were only mimicking one function, the refit gains far more than can be foreseen.
    return [proposal._replace(promise=max(proposal.promise, saving * survey.price)) for proposal in found[:1]] + found[1:]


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
    if rng.random() < T("MERGE", 0.5):
        proposals += _merge(survey)
    draw, (place, position) = rng.random(), spots[rng.integers(len(spots))]
    products = survey.problem.settings.max_factors > 1
    if draw < 0.25:
        last = len(survey.network.nodes) - 1
        if (outer := [p for p in places if p.node == last]) and (len(outer) > 1 or len(outer[0].term.factors) > 1):
            proposals += _wrap(survey, last, outer)
    elif draw < 0.4 and len(place.term.factors) > 1:
        proposals += _wrap(survey, place.node, [place])
    elif draw < 0.7 and products and len(spots) < 15:
        proposals += _multiply_argument(survey, place, position, numeric[rng.integers(len(numeric))])
    return proposals
