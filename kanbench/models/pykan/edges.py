"""The paper's conversion: each edge becomes the one function c * f(a * u + b) + d that is nearest to it.

`auto_symbolic` tries a grid of a and b for every f, on every row. Here the engine's dictionary places each
f on 32 knots, and a short descent on the rows finishes it. No edge is added or fitted to the targets.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from kanbench.fitting.dictionary.matching import ENTRY, OFFSET, SCALE, best_matches, moments
from kanbench.fitting.dictionary.placements import placements
from kanbench.fitting.dictionary.sources import Source, is_defined_on, numeric_source
from kanbench.fitting.selection.rounding import significant
from kanbench.network.certificate import MARGIN, certify
from kanbench.network.graph import Floats, Network, Node, Shape, Table, Term
from kanbench.network.intervals import Interval
from kanbench.network.library import CODES, FUNCTIONS
from kanbench.network.program import with_values

# pykan's, by our names. Its sign is our jump, which is placed apart.
LIBRARY = (
    *("x", "x^2", "x^3", "x^4", "x^5", "1/x", "1/x^2", "1/x^3", "1/x^4", "1/x^5"),
    *("sqrt", "1/sqrt(x)", "x^1.5", "exp", "log", "abs", "sin", "cos", "tan"),
    *("tanh", "asin", "acos", "atan", "atanh", "gaussian"),
)
_EVALUATIONS = 60  # on the rows, for each function
_FIRST_STEP = 0.1  # in the scale's logarithm, and in widths of the function for the shift
_LEAST_GAIN = 1e-9  # of an edge's variance, for which a function is preferred to a line
# A function that follows a spline's last wiggle can soar just beyond the rows. Within the margin of their
# range, it may stray from its mean by this many times the spline's whole rise.
_MOST_STRAY = 2
_DIGITS = range(4, 16)  # significant ones, tried in turn
_ROUNDING_ERROR = 1e-4  # the mean square that rounding may change an output by, over that of its errors


class _Edge(NamedTuple):
    """One spline on the training rows."""

    u: Floats
    curve: Floats  # less its mean
    weights: Floats  # they sum to 1
    beyond: Floats  # a value of u just outside the rows, at each end

    def fit(self, shape: Shape) -> tuple[float, float, float]:
        """The mean squared misfit of c * shape + d at the best c and d, and those two."""
        values = shape(self.u)
        mean = self.weights @ values
        values = values - mean
        c = (self.weights * values) @ self.curve / (self.weights @ values**2)
        misfit = self.weights @ (self.curve - c * values) ** 2
        is_tame = np.abs(c * (shape(self.beyond) - mean)).max() <= _MOST_STRAY * np.ptp(self.curve)
        return float(misfit) if is_tame and np.isfinite(misfit) else np.inf, float(c), float(-c * mean)

    def misfit(self, shape: Shape) -> float:
        return self.fit(shape)[0]


def _jump(edge: _Edge, number: int) -> Shape:
    """The step between the two rows where it explains most."""
    order = np.argsort(edge.u)
    u, weights = edge.u[order], edge.weights[order]
    below = np.cumsum(weights)[:-1]
    gains = np.cumsum(weights * edge.curve[order])[:-1] ** 2 / (below * (1 - below))
    last = np.argmax(np.where(np.diff(u) > 0, gains, -1))
    return Shape(number, "step", shift=float(u[last] + u[last + 1]) / 2)


def _polished(edge: _Edge, shape: Shape, source: Source) -> Shape:
    """With the scale and shift that fit the rows best, among those that keep it defined."""
    function = FUNCTIONS[shape.function]
    axes = np.eye(2)[[function.fits_scale, function.fits_shift]]
    width = min(source.knots[-1] - source.knots[0], 1 / abs(shape.scale))

    def moved(step: Floats) -> Shape:
        stretch, slide = step @ axes
        return shape._replace(
            scale=float(shape.scale * np.exp(stretch)), shift=float(shape.shift + slide * width)
        )

    def misfit(step: Floats) -> float:
        trial = moved(step)
        code, exponent = CODES[trial.function], float(trial.exponent)
        is_defined = is_defined_on(code, trial.scale, trial.shift, exponent, source.bounds)
        return edge.misfit(trial) if is_defined else np.inf

    simplex = _FIRST_STEP * np.eye(len(axes) + 1, len(axes), -1)
    options = {"maxfev": _EVALUATIONS, "initial_simplex": simplex, "fatol": np.inf}
    return moved(minimize(misfit, simplex[0], method="Nelder-Mead", options=options).x)


def _curved_shapes(edge: _Edge, source: Source) -> Iterator[Shape]:
    table, site = placements(LIBRARY), np.sqrt(edge.weights)
    gram, pull = moments(np.empty((len(site), 0)), site * edge.curve, site, source, 0.0, np.empty((0, 0)))
    matches = best_matches(source, table, gram, pull, np.zeros(len(pull)), True)
    shapes = [source.shape(table, int(match[ENTRY]), match[SCALE:OFFSET]) for match in matches]
    starts = {(shape.function, shape.exponent): shape for shape in sorted(shapes, key=edge.misfit)[::-1]}
    yield from (_polished(edge, shape, source) for shape in starts.values() if not shape.is_linear)
    yield _jump(edge, source.number)


def _nearest(edge: _Edge, number: int, bounds: Interval) -> Node:
    """The best function of value `number` that is proved finite within its bounds."""
    if (source := numeric_source(number, edge.u, np.array([*bounds, 0.0, 0.0]), placements(LIBRARY))) is None:
        return Node(0.0)
    margin = _LEAST_GAIN * (edge.weights @ edge.curve**2)
    shapes = [Shape(number), *_curved_shapes(edge, source)]
    for shape in sorted(shapes, key=lambda shape: edge.misfit(shape) - margin * shape.is_linear):
        _, c, d = edge.fit(shape)
        alone = Node(d, (Term(c, (shape._replace(source=0),)),))
        if c and certify(Network(1, (alone,), (1,)), [bounds]):
            return Node(d, (Term(c, (shape,)),))
    return Node(0.0)


def _converted(
    node: Node, old: list[Floats], new: list[Floats], weights: Floats, bounds: list[Interval]
) -> Node:
    """A category's table stays. A spline and its residual branch are one edge.

    An edge is to give its `old` values from the `new` ones of its source, so misfits do not pile up.
    """
    bias, terms, curves = node.bias, [], dict[int, Floats]()
    for term in node.terms:
        if isinstance(factor := term.factors[0], Table):
            terms.append(term)
        else:
            curves[factor.source] = curves.get(factor.source, 0) + term(old)
    for number, curve in curves.items():
        mean = float(weights @ curve)
        u = new[number]
        beyond = np.clip([u.min() - MARGIN * np.ptp(u), u.max() + MARGIN * np.ptp(u)], *bounds[number])
        function = _nearest(_Edge(u, curve - mean, weights, beyond), number, bounds[number])
        bias += mean + function.bias
        terms += function.terms
    return Node(bias, tuple(terms))


def convert_edges(spline: Network, X: Floats, weights: Floats | None, box: Floats) -> Network:
    """The same graph with library functions, which are defined for all inputs within the box."""
    weights = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    old = spline.values(X)
    new = old[: spline.n_inputs]
    bounds = [(low, high) for low, high in box.tolist()]
    nodes: list[Node] = []
    with np.errstate(all="ignore"):
        for node in spline.nodes:
            nodes.append(_converted(node, old, new, weights, bounds))
            new.append(sum((term(new) for term in nodes[-1].terms), np.full(len(X), nodes[-1].bias)))
            certificate = certify(Network(spline.n_inputs, tuple(nodes), (len(bounds),)), box)
            assert certificate, "each of its terms was proved"
            bounds += certificate.bounds
    return Network(spline.n_inputs, tuple(nodes), spline.outputs)


def with_few_digits(formula: Network, X: Floats, Y: Floats, box: Floats) -> Network:
    """All constants get the fewest digits that keep the predictions and the proof."""
    exact = formula.predict(X)
    allowed = _ROUNDING_ERROR * np.mean((exact - Y) ** 2, axis=0)
    for digits in _DIGITS:
        short = with_values(formula, np.array([significant(value, digits) for value in formula.constants]))
        if certify(short, box) and (np.mean((short.predict(X) - exact) ** 2, axis=0) <= allowed).all():
            return short
    return formula
