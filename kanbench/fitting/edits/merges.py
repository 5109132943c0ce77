"""The edit that puts one function in place of several terms or factors which depend on one value alone."""

import numpy as np

from kanbench.fitting.edits.forecast import Forecast, Place, Proposal
from kanbench.fitting.edits.swaps import Curve, Match, put, replacements
from kanbench.fitting.problem.work import charge
from kanbench.network.constants import ONE
from kanbench.network.graph import Floats, Network, Table, Term
from kanbench.network.program import NODE, SOURCE, TERM
from kanbench.network.surgery import with_node

_IN_SUM = -1


def _chains(network: Network) -> list[set[int]]:
    """For each value: itself, and every earlier value of which alone it is a function."""
    chains = [{j} for j in range(network.n_inputs)]
    for node in network.nodes:
        sources = [
            set() if isinstance(f, Table) else chains[f.source] for term in node.terms for f in term.factors
        ]
        chains.append({len(chains)} | (set.intersection(*sources) if sources else set()))
    return chains


def _groups(forecast: Forecast, chains: list[set[int]]) -> dict[tuple[int, int, int], list[int]]:
    """Factors that depend on one numeric value alone, by that value, their node and their product."""
    ends = forecast.program.term_ends.tolist()
    levels = forecast.problem.levels
    rows = forecast.program.factors[:, [SOURCE, TERM, NODE]].tolist()
    groups: dict[tuple[int, int, int], list[int]] = {}
    for f, (source, term, node) in enumerate(rows):
        for base in sorted(chains[source]) if source >= len(levels) or not levels[source] else ():
            is_own_term = all(base in chains[rows[other][0]] for other in range(ends[term], ends[term + 1]))
            groups.setdefault((base, node, _IN_SUM if is_own_term else term), []).append(f)
    return {key: fs for key, fs in groups.items() if len(fs) > 1 or rows[fs[0]][0] != key[0]}


def _columns_bending(forecast: Forecast, chains: list[set[int]], base: int) -> set[int]:
    """The constants of every function of that value alone."""
    columns = set[int]()
    for f, (source, node) in enumerate(forecast.program.factors[:, [SOURCE, NODE]].tolist()):
        if base in chains[source]:
            columns.update(
                forecast.own_columns(f, with_weight=base in chains[forecast.network.n_inputs + node])
            )
    return columns


def _values_along(network: Network, chains: list[set[int]], base: int, knots: Floats) -> list[Floats]:
    """Of the functions of that value alone, where it equals the knots. The other entries mean nothing."""
    values = [knots] * len(chains)
    for number, node in enumerate(network.nodes, network.n_inputs):
        if base in chains[number] and number != base:
            values[number] = node.bias + np.sum([term(values) for term in node.terms], axis=0)
    return values


def merge_by_chance(forecast: Forecast) -> list[Proposal]:
    at = forecast.at
    network = forecast.network
    program = forecast.program
    chains = _chains(forecast.network)
    charge(30 + 5 * len(program.factors))
    if not (groups := _groups(forecast, chains)):
        return []
    base, index, product = key = list(groups)[forecast.choose(range(len(groups)))]
    if not (source := forecast.source(base)):
        return []
    fs = groups[key]
    node = network.nodes[index]
    values = _values_along(network, chains, base, source.knots)
    places = [forecast.place(f) for f in fs]
    inner = program.factors[fs, SOURCE]
    charge(150)
    saving = forecast.lengths.factors[fs].sum(axis=0) + 2 * (len(fs) - 1)
    for number in set(inner[inner > base].tolist()) - set(range(network.n_inputs)):
        saving += forecast.lengths.nodes[number - network.n_inputs]
        saving -= forecast.lengths.nodes[base - network.n_inputs] if base >= network.n_inputs else 0
    if product == _IN_SUM:
        terms = {place.position: place.term for place in places}
        site = at.by_node[index]
        old = np.sum([term(values) for term in terms.values()], axis=0)
        kept = tuple(term for position, term in enumerate(node.terms) if position not in terms)
        network = with_node(network, index, node._replace(terms=kept))
        place = Place(index, len(kept), Term(ONE, ()), 0)
    else:
        (weight, factors), first = places[0].term, program.term_ends[product]
        others = [slot for slot in range(len(factors)) if first + slot not in fs]
        site = at.by_node[index] * weight * at.values[first + np.array(others)].prod(axis=0)
        old = Term(1.0, tuple(place.factor for place in places))(values)
        place = places[0]._replace(
            term=Term(weight, tuple(factors[slot] for slot in others)), slot=len(others)
        )

    def apply(match: Match, _: Network) -> Network:
        return put(place, match, network)

    # Whatever else bends this value must not seem able to make up the difference.
    frozen = sorted(_columns_bending(forecast, chains, base).union(*map(forecast.weight_column, fs)))
    name = ("merge", min(base, network.n_inputs), product == _IN_SUM, len(fs))
    found = replacements(
        forecast, Curve(name, source, site, old, frozen, product == _IN_SUM, tuple(saving), apply)
    )
    # When the pieces were only mimicking one function, the refit gains far more than can be foreseen.
    hope = forecast.prices.length * float(saving[0])
    return [first._replace(promise=max(first.promise, hope)) for first in found[:1]] + found[1:]
