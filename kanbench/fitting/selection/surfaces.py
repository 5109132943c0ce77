"""A response surface: a full polynomial, with each degree's coefficients shrunk as far as the rows say.

Some smooth tables have hundreds of small interactions. None pays for itself, so no search adds them, but
together they are most of what a short equation leaves unexplained.
"""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.problem import Chunk, Problem
from kanbench.fitting.solver.linearisation import inverse_root
from kanbench.network.graph import Floats, Network, Node, Shape, Term

Monomial = tuple[int, ...]  # the inputs that are multiplied, in order

_MAX_DEGREE = 6
_MAX_TERMS = 500
_AS_GOOD = 1.1  # times the best degree's error


class _Moments(NamedTuple):
    """Weighted sums of products of the monomials and the centred target."""

    gram: Floats
    pull: Floats
    total: float
    rows: int


def _monomials(inputs: Sequence[int], degree: int) -> list[Monomial]:
    return [m for order in range(degree + 1) for m in combinations_with_replacement(inputs, order)]


def _frame(problem: Problem) -> tuple[Floats, Floats]:
    """Each input's centre, as a round number, and its half range."""
    low, high = problem.X.min(axis=0), problem.X.max(axis=0)
    half = np.where(high > low, (high - low) / 2, 1.0)
    places = (-np.floor(np.log10(half / 2))).astype(int).tolist()
    return np.array(list(map(round, ((low + high) / 2).tolist(), places))), half


def _moments(problem: Problem, monomials: list[Monomial]) -> _Moments:
    centres, halves = _frame(problem)

    def on_chunk(chunk: Chunk) -> Floats:
        z, columns = (chunk.inputs - centres[:, None]) / halves[:, None], {monomials[0]: chunk.root_weights}
        for monomial in monomials[1:]:
            columns[monomial] = columns[monomial[:-1]] * z[monomial[-1]]
        design = np.array([*columns.values(), chunk.root_weights * (chunk.y - problem.mean)])
        return design @ design.T

    sums = sum(map(on_chunk, problem.chunks), np.zeros((len(monomials) + 1,) * 2))
    return _Moments(sums[:-1, :-1], sums[-1, :-1], float(sums[-1, -1]), problem.n_rows)


def _shrunk(moments: _Moments, monomials: list[Monomial]) -> tuple[Floats, float]:
    """The coefficients, and their error by generalised cross-validation.

    Each degree has a ridge of its own, found by MacKay's updates of the evidence.
    """
    count, degrees = len(monomials), np.array([len(monomial) for monomial in monomials])
    gram, pull = moments.gram[:count, :count], moments.pull[:count]
    ridge = np.full(count, 1e-3)
    for _ in range(5):
        root = inverse_root(gram, ridge)
        coefficients = root.T @ (root @ pull)
        determined = np.maximum(1 - ridge * (root**2).sum(axis=0), 1e-9)
        left = max(moments.total + coefficients @ (gram @ coefficients - 2 * pull), 1e-14 * moments.total)
        spare = moments.rows - determined.sum()
        precision = np.bincount(degrees, determined) / (np.bincount(degrees, coefficients**2) + 1e-300)
        ridge = np.clip(left / spare * precision[degrees], 1e-10, 1e10)
    return coefficients, float(left / spare**2)


def choose_monomials(problem: Problem, inputs: Sequence[int]) -> list[Monomial] | None:
    """Those of the lowest degree that is about as good as the best. None where a surface cannot serve."""
    settings, most = problem.settings, min(problem.n_rows / 2, _MAX_TERMS)
    degrees = [d for d in range(2, _MAX_DEGREE + 1) if math.comb(len(inputs) + d, d) <= most]
    if (
        not (degrees and inputs)
        or problem.loss.log_link
        or any(problem.levels[j] for j in inputs)
        or settings.max_factors < 2
        or not settings.allows("power")
    ):
        return None
    candidates = [_monomials(inputs, degree) for degree in degrees]
    moments = _moments(problem, candidates[-1])
    errors = [_shrunk(moments, monomials)[1] for monomials in candidates]
    return next((m for m, e in zip(candidates, errors, strict=True) if e <= _AS_GOOD * min(errors)), None)


def fit_surface(problem: Problem, monomials: list[Monomial]) -> Network:
    """In Horner's form, which is the shortest: a node is a constant plus inputs times other nodes."""
    centres, halves = _frame(problem)
    scaled = _shrunk(_moments(problem, monomials), monomials)[0].tolist()
    weights = {m: c / float(halves[list(m)].prod()) for m, c in zip(monomials, scaled, strict=True)}
    weights[()] += problem.mean
    nodes: list[Node] = []

    def add_node(head: Monomial) -> int:
        terms = []
        for j in (j for j in range(problem.n_inputs) if (*head, j) in weights):
            centred = Shape(j, shift=float(centres[j]))
            if (*head, j, j) in weights:
                terms.append(Term(1.0, (centred, Shape(add_node((*head, j))))))
            else:
                terms.append(Term(weights[(*head, j)], (centred,)))
        nodes.append(Node(weights[head], tuple(terms)))
        return problem.n_inputs + len(nodes) - 1

    output = add_node(())
    return Network(problem.n_inputs, tuple(nodes), (output,))
