"""Edits that add a term at a site, priced with all the present constants readjusting."""

from functools import partial
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.costs import NODE_COST
from kanbench.fitting.dictionary.matching import FIRMNESS
from kanbench.fitting.dictionary.sources import Source
from kanbench.fitting.edits.forecast import GENTLE, Forecast, Proposal
from kanbench.fitting.edits.ranking import best_additions
from kanbench.fitting.edits.screening import NODE_MULTIPLIER
from kanbench.fitting.edits.sites import Site, promising_pairs
from kanbench.fitting.problem.work import charge
from kanbench.network.constants import ONE, ZERO
from kanbench.network.graph import Factor, Floats, Network, Shape, Table

_WEIGHT_NODES = 2  # a new term's weight, and its product sign
_WEIGHT_LENGTH = 1 + _WEIGHT_NODES * NODE_COST
_MOST_LEVELS = 60  # that get a value of their own in one edit
_OFFERED = 10  # additions, the best of a round
_COMBINED = 16  # additions from which a batch is picked
_BATCH_SHARE = 0.15  # of the first addition's promise, which a later one in the batch must have
_LEVEL_LENGTH = 1.5  # that a further level must earn: its value, and the choice of it
_BATCH_FIRMNESS = 0.1  # the share of an addition that the batch's earlier ones are not trusted to cancel


class Addition(NamedTuple):
    promise: float
    price: float
    nodes: float
    site: Site
    source: Source
    entry: int | Table  # of the source's shapes
    weight: float
    offset: float

    @property
    def curve(self) -> Floats:
        """weight * factor + offset, at the knots."""
        if isinstance(self.entry, Table):
            return np.array(self.entry.values)
        return self.weight * (self.source.shapes[self.entry] + self.source.middles[self.entry]) + self.offset

    def apply(self, share: float, network: Network) -> Network:
        source = self.source
        weight = share * self.weight
        offset = share * self.offset
        if isinstance(self.entry, Table):
            return self.site.add(
                Table(source.number, tuple([v * share for v in self.entry.values])), ONE, 0.0, network
            )
        factor: Factor = source.shape(self.site.forecast.table, self.entry, source.constants[self.entry])
        if isinstance(factor, Shape) and factor.is_linear and offset:
            offset += weight * factor.scale * (source.centre - factor.shift)
            weight = weight * factor.scale
            factor = Shape(source.number, shift=source.centre)
        return self.site.add(factor, weight, offset, network)

    @property
    def key(self) -> tuple:
        source = min(self.source.number, self.site.forecast.network.n_inputs)
        code = (
            -1
            if isinstance(self.entry, Table)
            else self.site.forecast.table.codes[self.source.entries[self.entry]]
        )
        return "add", self.site.key, source, code


def _eliminate(gram: Floats, pull: Floats, pivot: int) -> tuple[Floats, Floats]:
    """The normal equations that are left once one column is fitted: a step of forward selection."""
    column = gram[pivot] / gram[pivot, pivot]
    return gram - column[:, None] * gram[pivot], pull - column * pull[pivot]


def _new_term_cost(forecast: Forecast, site: Site, source: Source) -> tuple[float, float]:
    """The length and nodes of the addition, but for its factor."""
    is_new = source.number < forecast.network.n_inputs and not forecast.is_read[source.number]
    is_shared = source.number >= forecast.network.n_inputs  # the node then needs a name
    return site.cost[0] + forecast.prices.new_input * is_new + 2 * is_shared, site.cost[1] + 2 * is_shared


def _table(forecast: Forecast, site: Site, source: Source) -> list[Addition]:
    """A table with a value for each level that earns one, found by forward selection."""
    gram, pull = forecast.moments(site.vector, site.reach, source)
    rest, left, chosen, gain = gram, pull, list[int](), 0.0
    while len(chosen) < min(len(pull) - 1, _MOST_LEVELS):
        charge(25 + 0.003 * gram.size)
        gains = np.where(rest.diagonal() > 1e-9 * gram.diagonal(), left**2 / (rest.diagonal() + 1e-300), 0)
        level = int(gains.argmax())
        if not gains[level] > 0 or (
            chosen and forecast.worth(gains[level]) < forecast.price(_LEVEL_LENGTH, 0)
        ):
            break
        chosen.append(level)
        gain += gains[level]
        rest, left = _eliminate(rest, left, level)
    length, nodes = _new_term_cost(forecast, site, source)
    if not chosen or nodes + 1 > forecast.room:
        return []
    values = dict(
        zip(chosen, np.linalg.solve(gram[np.ix_(chosen, chosen)], pull[chosen]).tolist(), strict=True)
    )
    table = Table(source.number, tuple([values.get(level, ZERO) for level in range(len(pull))]))
    price = float(forecast.price(length + NODE_COST + len(chosen), nodes + 1))
    return [Addition(float(forecast.worth(gain)) - price, price, nodes + 1, site, source, table, 1.0, 0.0)]


def _shapes(forecast: Forecast, site: Site, source: Source) -> list[Addition]:
    length, nodes = _new_term_cost(forecast, site, source)
    length = length + _WEIGHT_LENGTH
    nodes = nodes + _WEIGHT_NODES
    if (room := forecast.room - nodes) < 1:
        return []
    problem = forecast.problem
    table = forecast.table
    per_score = forecast.deviance / forecast.problem.score_factor
    offset_price = forecast.price(*site.offset_cost)
    direction = 0.0
    if problem.is_constrained and source.number < problem.n_inputs:
        direction = float(problem.monotone[source.number] * np.sign(site.vector.sum()))
    prices = per_score * forecast.rate, per_score * forecast.prices.node, per_score * offset_price
    rooms = room if offset_price else 0.0, room - site.offset_cost[1]
    best = best_additions(
        source, table, *forecast.moments(site.vector, site.reach, source), prices, rooms, direction
    )
    charge(50)
    found = []
    for (entry, has_offset, gain, weight, offset), worth in zip(
        best.tolist(), forecast.worth(best[:, 2]).tolist(), strict=True
    ):
        if gain > 0:
            row = source.entries[int(entry)]
            size = nodes + table.sizes[row] + has_offset * site.offset_cost[1]
            price = (
                forecast.price(length + table.lengths[row], nodes + table.sizes[row])
                + has_offset * offset_price
            )
            found.append(Addition(worth - price, price, size, site, source, int(entry), weight, offset))
    return found


def find_additions(forecast: Forecast, pairs: int) -> list[Addition]:
    """The most promising first."""
    found = []
    for site, source in promising_pairs(forecast, pairs):
        found += (_table if source.is_categorical else _shapes)(forecast, site, source)
    return sorted(found, key=lambda addition: -addition.promise)


def _batch(forecast: Forecast, additions: list[Addition], most: int) -> list[Proposal]:
    """Several additions that explain different things, as one edit. It saves rounds while terms are cheap."""
    at = forecast.at
    curves = [addition.curve for addition in additions]
    columns = np.array(
        [a.site.vector * a.source.on_rows(curve) for a, curve in zip(additions, curves, strict=True)]
    )
    charge(150 + len(additions) * (15 + forecast.problem.n_rows * (0.008 + 1e-4 * len(at.root))))
    overlap = columns @ at.basis
    gram = (1 + FIRMNESS) * columns @ columns.T - overlap @ overlap.T
    pull = columns @ at.leftover
    gram += np.diag(
        [forecast.stiffness(a.site.reach) * (c @ c) for a, c in zip(additions, curves, strict=True)]
    )
    rest = gram
    left = pull
    prices = np.array([addition.price for addition in additions])
    chosen = list[int]()
    promises = list[float]()
    room = forecast.room
    while len(chosen) < most:
        firm = _BATCH_FIRMNESS * bool(chosen) * gram.diagonal()
        promise = forecast.worth(left**2 / (rest.diagonal() + firm + 1e-300)) - prices
        best = int(promise.argmax())
        room -= additions[best].nodes
        if best in chosen or not promise[best] > _BATCH_SHARE * sum(promises[:1]) or room < 0:
            break
        chosen.append(best)
        promises.append(promise[best])
        rest, left = _eliminate(rest, left, best)
    if len(chosen) < 2:
        return []
    shares = dict(
        zip(chosen, np.linalg.solve(gram[np.ix_(chosen, chosen)], pull[chosen]).tolist(), strict=True)
    )
    chosen.sort(key=lambda i: additions[i].site.kind == NODE_MULTIPLIER)  # it moves its node's terms

    def apply(part: float, network: Network) -> Network:
        for i in chosen:
            network = additions[i].apply(part * shares[i], network)
        return network

    key = ("add several", *[additions[i].key for i in chosen])
    return [Proposal(sum(promises), key, partial(apply, 1.0), partial(apply, GENTLE))]


def propose_additions(forecast: Forecast, additions: list[Addition], batch: int) -> list[Proposal]:
    proposals = [
        Proposal(a.promise, a.key, partial(a.apply, 1.0), partial(a.apply, GENTLE))
        for a in additions[:_OFFERED]
    ]
    paying = [addition for addition in additions[:_COMBINED] if addition.promise > 0]
    return proposals + (_batch(forecast, paying, batch) if batch > 1 and len(paying) > 1 else [])
