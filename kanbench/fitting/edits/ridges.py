"""The edit that adds a whole hidden node: a function of a weighted sum of several inputs, or of a product of
two.

Adding one edge at a time cannot reach such a node when no part of it helps alone.
"""

from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.costs import JOIN_COST, NODE_COST, function_cost
from kanbench.fitting.dictionary.sources import Source
from kanbench.fitting.edits.forecast import GENTLE, Forecast, Proposal
from kanbench.fitting.edits.pursuit import pursue
from kanbench.fitting.problem.work import charge
from kanbench.network.constants import Held
from kanbench.network.graph import Floats, Network, Node, Shape, Term
from kanbench.network.library import CODES, FUNCTIONS
from kanbench.network.surgery import appended, with_term


class Ridge(NamedTuple):
    function: str
    exponent: float = 1.0
    spread: float = 1.0  # of the argument over the rows, in the drawn directions
    features: str = "plain"  # or "logarithms", which gives a power law, "product" or "quadratic"


_RIDGES = (  # drawn from
    Ridge("tanh"),
    Ridge("gaussian"),
    Ridge("ramp"),
    Ridge("power", 2.0),
    Ridge("exp"),
    Ridge("exp", features="logarithms"),
    Ridge("sin", spread=1.5),
    Ridge("sin", spread=2.0, features="product"),
)
_MAX_INPUTS = {"plain": 8, "logarithms": 8, "product": 2, "quadratic": 3}
_NODES_PER_INPUT = 3
_DRAWS, _REFINED = 40, 3
_REFIT_GAIN = 1.7  # a joint refit gets much more from a new node than it explains on arrival
_UNREAD_ODDS = 0.2  # of an input that is not in the equation, against 1 for each time that one is read
_ALL_INPUTS_CHANCE = 0.6  # that a ridge reads as many inputs as it may
_LONG_TAIL = 2.5  # the range above the median, over that below it
_LEAST_LOG_RANGE = 1.1  # largest over least. On a narrower one, exponents would run into the hundreds.
_DRAWN_SPREADS, _DRAWN_OFFSET = (0.4, 1.3), 0.7  # in the ridge's own spreads
_STIFFNESS = 100  # times that of an added term


def _feature(forecast: Forecast, source: Source, ridge: Ridge) -> Shape:
    """A long-tailed positive input enters by its logarithm."""
    first = source.knots[0]
    middle = source.knots[len(source.knots) // 2]
    last = source.knots[-1]
    is_skewed = ridge.features == "logarithms" or (
        ridge.features == "plain" and last - middle > _LONG_TAIL * (middle - first)
    )
    is_wide = source.bounds[0] > 0 and last > _LEAST_LOG_RANGE * first
    if is_skewed and is_wide and forecast.problem.settings.allows("log"):
        return Shape(source.number, "log")
    return Shape(source.number, shift=source.centre)


def _inputs(forecast: Forecast, most: int) -> list[Source]:
    rng = forecast.rng
    numeric = [source for source in forecast.numeric if not forecast.problem.monotone[source.number]]
    odds = _UNREAD_ODDS + forecast.is_read[[source.number for source in numeric]]
    count = min(len(numeric), most)
    count = count if count < 3 or rng.random() < _ALL_INPUTS_CHANCE else int(rng.integers(2, count))
    return [numeric[i] for i in np.sort(np.argsort(rng.exponential(size=len(odds)) / odds)[:count])]


def _pairs(ridge: Ridge, count: int) -> list[tuple[int, int]]:
    if ridge.features == "quadratic":
        return list(combinations_with_replacement(range(count), 2))
    return [(0, 1)] if ridge.features == "product" else []


def _inner_node(ridge: Ridge, features: list[Shape], means: Floats, slopes: Floats, bias: float) -> Node:
    """`bias + slopes @ design`. With a product of two features, that is written as one product."""
    if ridge.features == "product":
        a, b, c = slopes.tolist()
        shifts = features[0].shift + means[0] - b / c, features[1].shift + means[1] - a / c
        product = tuple(
            Shape(f.source, shift=float(shift)) for f, shift in zip(features, shifts, strict=True)
        )
        return Node(float(bias - a * b / c), (Term(c, product),))
    lines, terms = slopes[: len(features)].copy(), []
    bias -= float(lines @ means)
    for (a, b), slope in zip(_pairs(ridge, len(features)), slopes[len(features) :].tolist(), strict=True):
        terms.append(Term(slope, (features[a], features[b])))
        lines[a] -= slope * means[b]
        lines[b] -= slope * means[a]
        bias += slope * means[a] * means[b]
    return Node(
        float(bias), (*(Term(slope, (f,)) for slope, f in zip(lines.tolist(), features, strict=True)), *terms)
    )


def _add(root: int, inner: Node, ridge: Ridge, weight: float, mean: float, network: Network) -> Network:
    network, value = appended(network, inner)
    term = Term(weight, (Shape(value, ridge.function, exponent=Held(ridge.exponent)),))
    return with_term(network, root, len(network.nodes[root].terms), term, -weight * mean)


def _design(forecast: Forecast, ridge: Ridge, features: list[Shape]) -> tuple[Floats, Floats]:
    """The centred features, their products where the ridge has them, and a row of ones; and the means."""
    values = np.array([feature(forecast.value(feature.source)) for feature in features])
    means = values.mean(axis=1)
    values -= means[:, None]
    products = [values[a] * values[b] for a, b in _pairs(ridge, len(features))]
    return np.vstack([values, *products, np.ones(forecast.problem.n_rows)]), means


def fit_ridge(forecast: Forecast, ridge: Ridge) -> list[Proposal]:
    at = forecast.at
    rng = forecast.rng
    settings = forecast.problem.settings
    rows = forecast.problem.n_rows
    own_nodes = 4 + FUNCTIONS[ridge.function].size
    root = forecast.choose(forecast.roots)
    most = int(min((forecast.room - own_nodes) / _NODES_PER_INPUT, _MAX_INPUTS[ridge.features]))
    is_allowed = (
        settings.allows(ridge.function, ridge.exponent)
        and settings.allows("power")
        and settings.hidden_layers
    )
    if (
        most < 1
        or not is_allowed
        or len(sources := _inputs(forecast, most)) < 2 - (ridge.features == "quadratic")
    ):
        return []
    features = [_feature(forecast, source, ridge) for source in sources]
    design, means = _design(forecast, ridge, features)
    spreads = np.sqrt(np.einsum("ki,ki->k", design, design) / rows) + 1e-300
    draws = rng.normal(size=(_DRAWS, len(design)))
    lengths = ridge.spread * rng.uniform(*_DRAWN_SPREADS, (_DRAWS, 1))
    draws[:, :-1] *= lengths / np.linalg.norm(draws[:, :-1], axis=1)[:, None]
    draws[:, -1] *= _DRAWN_OFFSET * ridge.spread
    code = CODES[ridge.function]
    stiffness = _STIFFNESS * forecast.stiffness(forecast.reaches[root])
    charge(250 + rows * (_DRAWS + 4 * _REFINED * (len(design) + 2)) * (0.004 + 6e-5 * len(at.root)))
    direction, gain, weight, mean = pursue(
        code,
        ridge.exponent,
        draws,
        _REFINED,
        design / spreads[:, None],
        at.by_node[root],
        at.basis,
        at.leftover,
        stiffness,
    )
    if not (gain > 0 and direction.all()):
        return []
    inner = _inner_node(ridge, features, means, (direction / spreads)[:-1], direction[-1])
    nodes = own_nodes + _NODES_PER_INPUT * (len(design) - 1 - (ridge.features == "product"))
    new_inputs = np.count_nonzero(forecast.is_read[[feature.source for feature in features]] == 0)
    length = len(design) + 1 + NODE_COST * nodes + JOIN_COST + function_cost(code, ridge.exponent, True, True)
    promise = forecast.worth(_REFIT_GAIN * gain) - forecast.price(
        length + new_inputs * forecast.prices.new_input, nodes
    )
    edits = [partial(_add, root, inner, ridge, share * weight, mean) for share in (1.0, GENTLE)]
    return [Proposal(float(promise), ("add node", rng.random()), *edits)]


def propose_ridge(forecast: Forecast) -> list[Proposal]:
    return fit_ridge(forecast, _RIDGES[forecast.choose(range(len(_RIDGES)))])
