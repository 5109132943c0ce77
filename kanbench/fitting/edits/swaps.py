"""Edits that put another library function in place of a factor, around a sum, or into a product."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.costs import JOIN_COST, NODE_COST
from kanbench.fitting.dictionary.matching import CHANGE, ENTRY, OFFSET, SCALE, WEIGHT, best_matches
from kanbench.fitting.dictionary.sources import Source
from kanbench.fitting.edits.forecast import Forecast, Place, Proposal
from kanbench.fitting.edits.sites import open_argument
from kanbench.fitting.problem.work import charge
from kanbench.network.constants import ZERO, is_held
from kanbench.network.graph import Floats, Network, Node, Shape, Term
from kanbench.network.simplify import lone_linear
from kanbench.network.surgery import appended, ordered, with_node, with_term

_OFFERED = 2  # matches for one place
_WRAP_DRAW, _ARGUMENT_DRAW = 0.45, 0.75  # a draw below each takes that change, and any other a new factor


class Match(NamedTuple):
    """The curve `weight * shape + offset`."""

    shape: Shape
    weight: float
    offset: float


class Curve(NamedTuple):
    """A function of one source within the network, which a library shape might replace."""

    key: tuple
    source: Source
    site: Floats  # the output's derivative by the curve
    old: Floats  # at the knots
    frozen: list[int]  # the columns of the constants that go with it
    with_offset: bool
    saving: tuple[float, float]  # its length and nodes
    apply: Callable[[Match, Network], Network]
    present: Shape | None = None


def _is_refit(shape: Shape, present: Shape) -> bool:
    """Whether the solver alone could get from the present shape to this one."""
    if shape.function != present.function or (is_held(shape.exponent) and shape.exponent != present.exponent):
        return False
    is_alike = is_held(shape.exponent) == is_held(present.exponent) and (shape.shift == 0) == (
        present.shift == 0
    )
    return is_alike and (shape.scale > 0) == (present.scale > 0)


def replacements(forecast: Forecast, curve: Curve) -> list[Proposal]:
    source, table = curve.source, forecast.table
    gram, pull = forecast.moments(curve.site, 2 * float(np.abs(curve.old).max()), source, curve.frozen)
    matches = best_matches(source, table, gram, pull, curve.old, curve.with_offset)
    charge(400)
    rows = source.entries[matches[:, ENTRY].astype(np.int64)]
    nodes = table.sizes[rows] - curve.saving[1]
    promises = forecast.worth(-matches[:, CHANGE]) - forecast.price(
        table.lengths[rows] - curve.saving[0], nodes
    )
    proposals: list[Proposal] = []
    for k in np.argsort(-promises).tolist():
        if len(proposals) == _OFFERED:
            break
        if nodes[k] > forecast.room:
            continue
        shape = source.shape(table, int(matches[k, ENTRY]), matches[k, SCALE:OFFSET])
        if curve.present and _is_refit(shape, curve.present):
            continue
        match = Match(shape, float(matches[k, WEIGHT]), float(matches[k, OFFSET]) or ZERO)
        key = (*curve.key, shape.function, round(shape.exponent))
        proposals.append(Proposal(float(promises[k]), key, partial(curve.apply, match)))
    return proposals


def put(place: Place, match: Match, network: Network) -> Network:
    """Put the match in that slot of the term; the slot past the end multiplies it."""
    weight, factors = place.term
    term = Term(weight * match.weight, (*factors[: place.slot], match.shape, *factors[place.slot + 1 :]))
    return with_term(network, place.node, place.position, term, weight * match.offset)


def swap(forecast: Forecast, f: int) -> Curve | None:
    """f(u) becomes g(u)."""
    place = forecast.place(f)
    factor, alone = place.factor, len(place.term.factors) == 1
    if not isinstance(factor, Shape) or not (source := forecast.source(factor.source)):
        return None
    length, nodes = forecast.lengths.factors[f]
    return Curve(
        ("swap", forecast.key(place.term), place.slot),
        source,
        forecast.at.by_factor[f],
        factor(source.knots),
        forecast.own_columns(f),
        with_offset=alone and forecast.network.nodes[place.node].bias != 0,
        saving=(length, nodes),
        apply=partial(put, place),
        present=factor,
    )


def multiply(forecast: Forecast, f: int, source: Source) -> Curve:
    """The factor's term gains the factor g(u)."""
    place = forecast.place(f)
    return Curve(
        ("multiply", forecast.key(place.term), min(source.number, forecast.network.n_inputs)),
        source,
        forecast.at.by_factor[f] * forecast.at.values[f],
        np.ones(len(source.knots)),
        forecast.weight_column(f),
        with_offset=False,
        saving=(-JOIN_COST, 0),
        apply=partial(put, place._replace(slot=len(place.term.factors))),
    )


def multiply_node(forecast: Forecast, index: int, source: Source) -> Curve:
    """A node h becomes h * g(u)."""
    node = forecast.network.nodes[index]

    def apply(match: Match, network: Network) -> Network:
        network, whole = appended(network, Node(node.bias, node.terms))
        product = Term(match.weight, (Shape(whole), match.shape))
        return with_node(network, index, node._replace(bias=ZERO, terms=(product,)))

    return Curve(
        ("multiply", len(node.terms), min(source.number, forecast.network.n_inputs)),
        source,
        forecast.at.by_node[index] * forecast.at.nodes[index],
        np.ones(len(source.knots)),
        forecast.weight_column(forecast.program.term_ends[forecast.program.node_ends[index]]),
        with_offset=False,
        saving=(-2 * JOIN_COST, -1),
        apply=apply,
    )


def multiply_argument(forecast: Forecast, f: int, source: Source) -> Curve | None:
    """f(a*(u - s)) becomes f(a*(u*g(v) - s))."""
    at, place = forecast.at, forecast.place(f)
    factor = place.factor
    if not isinstance(factor, Shape) or factor.source not in forecast.inputs or lone_linear(place.term):
        return None

    def apply(match: Match, network: Network) -> Network:
        network, index = open_argument(place, ZERO, network)
        return with_term(network, index, 0, Term(match.weight, (Shape(factor.source), match.shape)))

    return Curve(
        ("multiply argument", forecast.key(place.term), place.slot, source.number),
        source,
        at.by_factor[f] * at.slopes[f] * factor.scale * forecast.value(factor.source),
        np.ones(len(source.knots)),
        forecast.own_columns(f, with_weight=False),
        with_offset=False,
        saving=(-2 * JOIN_COST, 0),
        apply=apply,
    )


def wrap(forecast: Forecast, index: int, positions: list[int]) -> Curve | None:
    """Those terms of a node, summed as h, become c*g(h)."""
    at = forecast.at
    program = forecast.program
    node = forecast.network.nodes[index]
    extended, new = appended(forecast.network, Node(ZERO, tuple([node.terms[i] for i in positions])))
    inner = ordered(extended, (new,))
    charge(80 + 4 * len(inner.program.factors))
    ends = program.term_ends[program.node_ends[index] :]
    values = sum(node.terms[i].weight * at.values[ends[i] : ends[i + 1]].prod(axis=0) for i in positions)
    bounds = forecast.problem.bounds(inner)
    if bounds is None or not (source := forecast.new_source(new, np.asarray(values), bounds[-1])):
        return None
    others = [term for position, term in enumerate(node.terms) if position not in positions]

    def apply(match: Match, _: Network) -> Network:
        terms = (*others, Term(match.weight, (match.shape,)))
        return with_node(extended, index, node._replace(bias=node.bias + match.offset, terms=terms))

    return Curve(
        ("wrap", forecast.key(node.terms[positions[0]]), len(positions)),
        source,
        at.by_node[index],
        source.knots,
        forecast.weight_column(ends[positions[0]]),  # the sum's scale must not stand in for the function's
        with_offset=node.bias != 0,
        saving=(NODE_COST - JOIN_COST, 0),
        apply=apply,
        present=Shape(new),
    )


def _wrapped_by_chance(forecast: Forecast, f: int) -> Curve | None:
    """A whole node, some of its terms, or the product that this factor stands in."""
    place, rng = forecast.place(f), forecast.rng
    count = len(forecast.network.nodes[place.node].terms)
    share = (
        1.0 if place.node in forecast.roots and rng.random() < 0.5 else rng.random() * (rng.random() < 0.5)
    )
    positions = [i for i in range(count) if i == place.position or rng.random() < share]
    is_whole_argument = len(positions) == count and place.node not in forecast.roots and count == 1
    if is_whole_argument or (len(positions) == 1 and lone_linear(place.term)):
        return None
    return wrap(forecast, place.node, positions)


def swap_by_chance(forecast: Forecast) -> list[Proposal]:
    curve = swap(forecast, forecast.choose(range(len(forecast.program.factors))))
    return replacements(forecast, curve) if curve else []


def restructure_by_chance(forecast: Forecast) -> list[Proposal]:
    """A wrap, or a new factor in a term or in an argument."""
    f = forecast.choose(range(len(forecast.program.factors)))
    draw = forecast.rng.random()
    source = forecast.numeric[forecast.choose(range(len(forecast.numeric)))]
    curve = None
    if draw < _WRAP_DRAW or forecast.problem.settings.max_factors == 1:
        curve = _wrapped_by_chance(forecast, f)
    elif draw < _ARGUMENT_DRAW:
        curve = multiply_argument(forecast, f, source)
    return replacements(forecast, curve or multiply(forecast, f, source))
