"""The pieces of a `Network` that stand for the edges and layers of a torch KAN, ours or pykan's."""

from collections.abc import Callable, Sequence

import numpy as np

from kanbench.network.graph import Floats, Network, Node, Shape, Spline, Term


def residual_terms(source: int, weight: float) -> list[Term]:
    return [Term(weight, (Shape(source, "silu"),))] if weight else []


def spline_terms(source: int, knots: Floats, coefficients: Floats, degree: int) -> list[Term]:
    """A sum of B-splines that fades to zero at the outermost knots and stays zero beyond them.

    A `Spline` continues along its tangents. Zero coefficients on further knots make both tangents zero.
    """
    step = (knots[-1] - knots[0]) / (len(knots) - 1)
    if step == 0 or not coefficients.any():  # pykan collapses the grid of a constant input
        return []
    padding = step * np.arange(1, degree + 2)
    padded = np.concatenate([knots[0] - padding[::-1], knots, knots[-1] + padding])
    spline = Spline(source, tuple(padded.tolist()), tuple(np.pad(coefficients, degree + 1).tolist()), degree)
    return [Term(1.0, (spline,))]


def layered_network(widths: Sequence[int], edge: Callable[[int, int, int, int], Node]) -> Network:
    """`edge(layer, i, j, source)` gives what input i, which is value number `source`, adds to output j."""
    nodes = []
    first = 0
    for layer, (n_in, n_out) in enumerate(zip(widths, widths[1:], strict=False)):
        for j in range(n_out):
            edges = [edge(layer, i, j, first + i) for i in range(n_in)]
            nodes.append(Node(float(sum(e.bias for e in edges)), tuple(t for e in edges for t in e.terms)))
        first += n_in
    return Network(widths[0], tuple(nodes), tuple(range(first, first + widths[-1])))
