"""Edits that shorten the equation: drop a term, or snap a constant to a value that need not be printed.

Each is priced by the deviance that holding those constants costs, once the others have readjusted.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.costs import factor_cost, term_cost
from kanbench.fitting.edits.survey import Proposal, Survey, signature
from kanbench.fitting.solver.constants import UNITS
from kanbench.fitting.solver.linearisation import Linearisation, Place
from kanbench.fitting.solver.surgeon import Surgeon
from kanbench.network.graph import Network, Node, Shape, Table, Term
from kanbench.network.kernels import FIRST
from kanbench.network.program import with_constants
from kanbench.network.surgery import with_node, with_term

_NEAR = 0.07  # further from 1, a constant that could be 1 only says that the rows are few


class Drop(NamedTuple):
    targets: dict[int, float]  # {position in theta: the value that it is held at}
    saving: float  # in constants
    key: Hashable
    whole_term: bool = False


def _factor_drops(survey: Survey, place: Place, position: int, key: Hashable) -> Iterator[Drop]:
    factor, at = (
        place.term.factors[position],
        int(survey.network.program.factors[place.first_factor + position, FIRST]),
    )
    if isinstance(factor, Table):
        yield from (
            Drop({at + level: 0.0}, 1.0, (key, level)) for level, value in enumerate(factor.values) if value
        )
    elif isinstance(factor, Shape):
        if abs(abs(factor.scale) - 1) < _NEAR:
            yield Drop({at: math.copysign(1, factor.scale)}, 1.5, (key, position, "scale"))
        yield Drop({at + 1: 0.0}, 1.5, (key, position, "shift"))
        if factor.exponent % 0.5:
            for target in {round(factor.exponent), round(2 * factor.exponent) / 2}:
                saving = 1.0 if target else 1 + factor_cost(factor) / 2
                yield Drop({at + 2: target}, saving + (target % 1 == 0) / 4, (key, position, target))


def _drops(survey: Survey) -> list[Drop]:
    at, network = survey.at, survey.network
    theta, drops, reads = network.program.theta, [], Counter([factor.source for factor in network.factors()])
    drops += [
        Drop({k: 0.0}, 1.25, ("bias", len(node.terms))) for k, node in enumerate(network.nodes) if node.terms
    ]
    for place in at.places:
        key, count = signature(place.term.factors, network.n_inputs), len(place.term.factors)
        own = at.free.positions[[c for f in range(count) for c in at.own_columns(place.first_factor + f)]]
        targets = {place.weight_at: 0.0} | {p: theta[p] for p in own.tolist()}
        freed = sum([reads[f.source] == 1 for f in place.term.factors if f.source < network.n_inputs])
        drops.append(
            Drop(
                targets,
                term_cost(network, place.term) + survey.problem.input_cost * freed,
                (key, "term"),
                whole_term=True,
            )
        )
        if abs(abs(place.term.weight) - 1) < _NEAR:
            drops.append(Drop({place.weight_at: math.copysign(1, place.term.weight)}, 1.25, (key, "weight")))
        for position in range(count):
            drops += _factor_drops(survey, place, position, key)
    columns = at.free.columns.tolist()
    return [drop for drop in drops if columns[next(iter(drop.targets))] >= 0]


def _surgeon(at: Linearisation) -> Surgeon:
    return Surgeon(at.network.program.theta, at.free.positions, at.free.columns, at.root)


def _apply(survey: Survey, drops: list[Drop], readjusted: bool, network: Network) -> Network:
    surgeon = _surgeon(survey.at)
    for drop in drops:
        surgeon.hold(drop.targets)
    theta = surgeon.theta if readjusted else network.program.theta.copy()
    theta[list(surgeon.held)] = list(surgeon.held.values())
    return with_constants(network, theta)


class Removal(NamedTuple):
    promise: float
    drops: list[Drop]

    @property
    def key(self) -> Hashable:
        return tuple(drop.key for drop in self.drops)

    def starts(self, survey: Survey) -> Iterator[Network]:
        """With the other constants readjusted, which may overshoot, and with them as they are."""
        return (_apply(survey, self.drops, readjusted, survey.network) for readjusted in (True, False))


def find_removals(survey: Survey) -> list[Removal]:
    """Single drops, the most promising first."""
    surgeon, drops = _surgeon(survey.at), _drops(survey)
    survey.problem.meter.charge(100 + 12 * len(drops))
    rises = np.array([surgeon.cost(drop.targets) for drop in drops])
    promises = survey.promise(-rises, -np.array([drop.saving for drop in drops]))
    return [Removal(float(promises[i]), [drops[i]]) for i in np.argsort(-promises, kind="stable")]


def combine(survey: Survey, removals: list[Removal], forced: float = 0.0) -> Removal:
    """As many as still pay after those before them; with `forced`, also terms worth that many constants."""
    surgeon, chosen, total = _surgeon(survey.at), [], 0.0
    for removal in removals:
        (drop,) = removal.drops
        if surgeon.held.keys() & drop.targets.keys():
            continue
        promise = float(survey.promise(-surgeon.cost(drop.targets), -drop.saving))
        if promise > 0 or (forced > 0 and promise > 3 * removal.promise - 10):
            surgeon.hold(drop.targets)
            chosen.append(drop)
            total, forced = total + promise, forced - drop.saving
    return Removal(total, chosen)


def propose_rewrites(survey: Survey) -> list[Proposal]:
    """Shorter forms that no single constant leads to. Their worth is guessed here and settled by a refit."""
    at, network, allows, proposals = survey.at, survey.network, survey.problem.settings.allows, []

    def offer(key: Hashable, rewritten: Network) -> None:
        proposals.append(Proposal(survey.price, key, lambda _: rewritten))

    spreads = at.nodes.std(axis=1)
    for index, node in enumerate(network.nodes[:-1]):
        if node.bias in UNITS and spreads[index] > 3:
            offer(("unit bias", len(node.terms)), with_node(network, index, Node(0.0, node.terms)))
    for place in at.places:
        (weight, factors), key = place.term, signature(place.term.factors, network.n_inputs)
        if weight in UNITS:
            value = at.term_value(place)
            if value.std() < 0.1 * spreads[place.node]:
                offer(
                    ("unit term", key),
                    with_term(network, place.node, place.position, Term(0.0, factors), value.mean()),
                )
        for position, factor in enumerate(factors):
            f, simpler, sign = place.first_factor + position, None, 1.0
            if not isinstance(factor, Shape):
                continue
            if len(factors) > 1 and np.ptp(at.values[f]) < 0.02 * abs(at.values[f, 0]):
                simpler, sign = Shape(factor.source, exponent=0.0), float(at.values[f].mean())
            elif factor.function == "tanh" and at.slopes[f].max() < 0.01 and allows("sign"):
                simpler = Shape(factor.source, "sign", math.copysign(1, factor.scale), factor.shift)
            elif factor.function in ("sin", "cos") and factor.shift and allows("sin") and allows("cos"):
                quarters = (factor.function == "cos") - factor.scale * factor.shift / (math.pi / 2)
                if abs(quarters - round(quarters)) < 0.1:
                    simpler = Shape(factor.source, ("sin", "cos")[round(quarters) % 2], factor.scale)
                    sign = -1.0 if round(quarters) % 4 > 1 else 1.0
            if simpler:
                term = Term(weight * sign, (*factors[:position], simpler, *factors[position + 1 :]))
                offer(("rewrite", key, position), with_term(network, place.node, place.position, term))
    return proposals
