"""Choosing the pairs of site and source that are worth pricing, and opening a site for a new term."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from kanbench.fitting.dictionary.costs import JOIN_COST, NODE_COST
from kanbench.fitting.dictionary.sources import Source
from kanbench.fitting.edits import screening
from kanbench.fitting.edits.forecast import Forecast, Place
from kanbench.fitting.edits.screening import ARGUMENT, AT_NODE, INPUT, KIND, NODE_MULTIPLIER, PARTNER, SUM
from kanbench.fitting.problem.work import charge
from kanbench.network.constants import ONE, ZERO
from kanbench.network.graph import Factor, Floats, Ints, Network, Node, Shape, Term
from kanbench.network.surgery import appended, with_node, with_term

_MAX_SITES = 56  # besides the sums
_MAX_SOURCES = 24  # screened in a round: those in the equation, and others by chance
_SUM_BONUS = 1.5  # a plain term is the cheapest edit
_SURE_SHARE = (
    2 / 3
)  # of the pairs are the best by screening. It ignores the present constants, so it can err.
_HIDDEN_SOURCE_CHANCE = 0.3
_MULTIPLIERS = ("linear", "linear", "exp", "reciprocal")  # 1 + d, exp(d) and 1 / (1 - d) agree for small d
_MULTIPLIER_NODES = {"linear": 0, "exp": 1, "reciprocal": 2}
_SHIFTED_INPUT = 3.75, 3.0  # the length and the nodes of a factor u - s
_READ_HEAD_START = 0.7  # of an input that the equation reads, in a draw from 0 to 1 for a place among many
_OUTPUT_HOST_CHANCE = 0.7  # that an input's site is in the output, and not in any node
_MEDIAN_ROWS = 1000


def open_argument(place: Place, centre: float, network: Network) -> tuple[Network, int]:
    """f(a*(u - s)) becomes f(a*h), with a new node h = u - s. Returns that node's index."""
    weight, factors = network.nodes[place.node].terms[place.position]
    factor = factors[place.slot]
    assert isinstance(factor, Shape)
    network, inner = appended(
        network, Node(centre - factor.shift, (Term(ONE, (Shape(factor.source, shift=centre),)),))
    )
    outer = factor._replace(source=inner, shift=ZERO)
    term = Term(weight, (*factors[: place.slot], outer, *factors[place.slot + 1 :]))
    return with_term(network, place.node, place.position, term), inner - network.n_inputs


class Site:
    def __init__(self, forecast: Forecast, row: Ints, vector: Floats, reach: float) -> None:
        self.forecast, self.vector, self.reach = forecast, vector, reach
        self.kind, self.node, self.part = row.tolist()
        node = forecast.network.nodes[self.node]
        allows = forecast.problem.settings.allows
        # What opening the site adds, and then what an offset to the new curve adds: (length, nodes)
        self.cost = (0.0, float(len(node.terms) + (node.bias != 0) == 1))
        self.offset_cost = (0.0, 0.0)
        self.multiplier = "linear"
        if self.kind == SUM:
            self.offset_cost = (1 + NODE_COST, 1.0) if node.bias == 0 else (0.0, 0.0)
        elif self.kind == ARGUMENT:
            self.cost = JOIN_COST + NODE_COST, 1.0
        elif self.kind in (PARTNER, INPUT):
            length, nodes = forecast.lengths.factors[self.part] if self.kind == PARTNER else _SHIFTED_INPUT
            self.cost = (length + JOIN_COST, nodes + self.cost[1])
            self.offset_cost = (1 + 2 * NODE_COST + JOIN_COST, 2.0)
        else:
            if allows("exp") and allows("power", -1):
                self.multiplier = _MULTIPLIERS[forecast.choose(range(len(_MULTIPLIERS)))]
            nodes = _MULTIPLIER_NODES[self.multiplier] + (self.kind == NODE_MULTIPLIER)
            self.cost = 1.5 * JOIN_COST + (2 + nodes) * NODE_COST, float(nodes)

    @cached_property
    def place(self) -> Place:
        return self.forecast.place(self.part)

    @cached_property
    def key(self) -> Hashable:
        if self.kind in (SUM, NODE_MULTIPLIER):
            return (
                self.kind,
                self.node in self.forecast.roots,
                len(self.forecast.network.nodes[self.node].terms),
            )
        return (
            (self.kind, self.part)
            if self.kind == INPUT
            else (self.kind, self.forecast.key(self.place.term), self.place.slot)
        )

    def add(self, factor: Factor, weight: float, offset: float, network: Network) -> Network:
        """The network with the curve `weight * factor + offset` at this site."""
        if self.kind in (PARTNER, INPUT):
            if offset:
                network, inner = appended(network, Node(offset / weight, (Term(ONE, (factor,)),)))
                factor = Shape(inner)
            median = _medians(self.forecast)[self.part] if self.kind == INPUT else 0.0
            partner = self.place.factor if self.kind == PARTNER else Shape(self.part, shift=float(median))
            return _with_new_term(network, self.node, Term(weight, (partner, factor)), ZERO)
        term, offset = Term(weight, (factor,)), offset or ZERO
        if self.kind == SUM:
            return _with_new_term(network, self.node, term, offset)
        if self.kind == ARGUMENT:
            centre = self.forecast.inputs[self.place.factor.source].centre
            return _with_new_term(*open_argument(self.place, centre, network), term, offset)
        return self._multiplied(term, offset, network)

    def _multiplied(self, term: Term, offset: float, network: Network) -> Network:
        if self.multiplier == "exp":
            network, inner = appended(network, Node(offset, (term,)))
            multiplier = Shape(inner, "exp")
        else:
            way = ONE if self.multiplier == "linear" else -ONE
            network, inner = appended(
                network, Node(ONE + way * offset, (Term(way * term.weight, term.factors),))
            )
            multiplier = Shape(inner, exponent=way)
        if self.kind == NODE_MULTIPLIER:
            node = network.nodes[self.node]
            network, whole = appended(network, Node(node.bias, node.terms))
            return with_node(
                network, self.node, node._replace(bias=ZERO, terms=(Term(ONE, (Shape(whole), multiplier)),))
            )
        weight, factors = network.nodes[self.node].terms[self.place.position]
        return with_term(network, self.node, self.place.position, Term(weight, (*factors, multiplier)))


def _with_new_term(network: Network, node: int, term: Term, offset: float) -> Network:
    return with_term(network, node, len(network.nodes[node].terms), term, offset)


def _medians(forecast: Forecast) -> Floats:
    problem = forecast.problem
    if "medians" not in problem.cache:
        problem.cache["medians"] = np.median(problem.X[:_MEDIAN_ROWS], axis=0)
    return problem.cache["medians"]


def _sources(forecast: Forecast) -> list[Source]:
    sources, rng = list(forecast.inputs.values()), forecast.rng
    if len(sources) > _MAX_SOURCES:
        ranks = rng.random(len(sources)) - _READ_HEAD_START * (forecast.is_read[list(forecast.inputs)] > 0)
        sources = [sources[i] for i in np.argsort(ranks)[:_MAX_SOURCES]]
    hidden = len(forecast.network.nodes) - 1
    if hidden and rng.random() < _HIDDEN_SOURCE_CHANCE:
        sources += filter(None, [forecast.source(forecast.network.n_inputs + forecast.choose(range(hidden)))])
    return sources


def promising_pairs(forecast: Forecast, count: int) -> list[tuple[Site, Source]]:
    at = forecast.at
    rng = forecast.rng
    problem = forecast.problem
    n_nodes = len(forecast.network.nodes)
    sources = _sources(forecast)
    lines = [s.number for s in sources if s.number < problem.n_inputs and not s.is_categorical]
    lines = lines if problem.settings.allows("power") else []
    is_in_output = rng.random(len(lines)) < _OUTPUT_HOST_CHANCE
    hosts = np.where(is_in_output, n_nodes - 1, rng.integers(n_nodes, size=len(lines)))
    table = screening.list_sites(
        forecast.program, problem.settings.max_factors, np.array(lines, np.int64), hosts
    )
    if len(table) > n_nodes + _MAX_SITES:
        table = table[
            np.append(np.arange(n_nodes), n_nodes + rng.permutation(len(table) - n_nodes)[:_MAX_SITES])
        ]
    shared = forecast.program, at, problem.rows.inputs, _medians(forecast), forecast.reaches
    vectors, reaches = screening.unit_vectors(table, *shared)
    residual = (at.leftover / np.sqrt(at.leftover @ at.leftover / problem.n_rows + 1e-300)).astype(np.float32)
    stiffness = 3 * forecast.stiffness(reaches)
    gains = np.array([screening.binned_gains(vectors, stiffness, residual, source) for source in sources])
    charge(
        150
        + 8 * len(sources)
        + problem.n_rows * (0.003 * len(table) + len(sources) * (0.006 + 0.00025 * len(table)))
    )
    gains[:, table[:, KIND] == SUM] *= _SUM_BONUS
    readable = np.array([source.number for source in sources])[:, None] < problem.n_inputs + table[:, AT_NODE]
    order = np.argsort(-gains, axis=None, kind="stable")
    order = order[readable.flat[order]]
    sure = round(_SURE_SHARE * count)
    sites: dict[int, Site] = {}
    pairs = []
    for chosen in [*order[:sure].tolist(), *rng.permutation(order[sure:])[: count - sure].tolist()]:
        source, k = divmod(chosen, len(table))
        if k not in sites:
            charge(12 + 0.002 * problem.n_rows)
            sites[k] = Site(forecast, table[k], *screening.site_vector(table[k], *shared))
        pairs.append((sites[k], sources[source]))
    return pairs
