"""The start for a law of the form y = (a monomial) * g(another monomial), as dimensional analysis gives.

In logarithms that is a KAN with one spline: log|y| = a'log|x| + spline(the second monomial). Its misfit tells
which monomial it is, and what is left is a search in one variable.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from kanbench.fitting.dictionary.matching import moments
from kanbench.fitting.dictionary.sources import binned_source
from kanbench.fitting.problem.inputs import most_relevant
from kanbench.fitting.problem.losses import Loss
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import charge
from kanbench.fitting.search.objective import Objective
from kanbench.fitting.starts.monomials import monomial_ratios
from kanbench.fitting.starts.plain import Context, constant
from kanbench.fitting.starts.transformed import any_transform, inner_search, with_any_floor
from kanbench.network.constants import ONE, ZERO, Held
from kanbench.network.graph import Floats, Network, Node, Shape, Term
from kanbench.network.surgery import composed, single, topped

_MOST_INPUTS = 7
_FEWEST_ROWS = 80
_FIRST_DEGREE = 3  # monomials of up to this many inputs are all tried, and the best are then climbed from
_CLIMBS = 3
_CLEAR = 0.35  # the spline must leave no more than this share of the power law's error
_SURE, _SURE_WORK = (
    0.15,
    0.03,
)  # with less left than this, each search in one variable gets this much work at least
_SMALLEST = 1e-12  # of the median target
_SEARCHES = 2  # in one variable


class _Regression:
    """log|y| on the logarithms of the inputs, and on a spline of one monomial."""

    def __init__(self, X: Floats, y: Floats) -> None:
        self.X = X / np.median(np.abs(X), axis=0)
        self.logs = np.log(np.abs(X))
        self.target = np.log(np.abs(y))
        self.design = np.column_stack([self.logs - self.logs.mean(axis=0), np.ones(len(y))])
        self.basis = np.ascontiguousarray(np.linalg.qr(self.design)[0])
        self.residual = self.target - self.basis @ (self.target @ self.basis)
        self.misfits: dict[tuple[int, ...], float] = {}

    def spline(self, exponents: tuple[int, ...]) -> tuple[float, Floats]:
        """The squared error that is left, and the spline on the rows."""
        charge(150)
        u = (self.X ** np.array(exponents)).prod(axis=1)
        source = binned_source(np.arcsinh(1e6 * u))  # a logarithm that keeps the sign
        if len(source.knots) < 3:
            return float(self.residual @ self.residual), np.zeros(len(u))
        gram, pull = moments(
            self.basis, self.residual, np.ones(len(u)), source, 1e-6, np.empty((0, len(self.design.T)))
        )
        curve = np.linalg.solve(gram, pull).astype(np.float64)
        return float(self.residual @ self.residual - pull @ curve), source.on_rows(curve)

    def misfit(self, exponents: tuple[int, ...]) -> float:
        if not any(exponents) or math.gcd(*exponents) > 1 or max(map(abs, exponents)) > 3:
            return math.inf
        if next(filter(None, exponents)) < 0:
            exponents = tuple(-e for e in exponents)
        if exponents not in self.misfits:
            self.misfits[exponents] = self.spline(exponents)[0]
        return self.misfits[exponents]

    def best_monomial(self) -> tuple[int, ...]:
        count = self.X.shape[1]
        firsts = [e for e in product((0, 1, -1), repeat=count) if sum(map(abs, e)) <= _FIRST_DEGREE]
        for exponents in sorted(firsts, key=self.misfit)[: 2 * _CLIMBS : 2]:
            while True:
                moves = [
                    (*exponents[:j], exponents[j] + way, *exponents[j + 1 :])
                    for j in range(count)
                    for way in (1, -1)
                ]
                if self.misfit(nearest := min(moves, key=self.misfit)) >= self.misfit(exponents):
                    break
                exponents = nearest
        return min(self.misfits, key=self.misfits.__getitem__)

    def prefactor(self, exponents: tuple[int, ...], rng: np.random.Generator) -> Floats:
        """The first monomial's exponents. Any power of the second can move between them, so few are kept."""
        slopes = np.linalg.lstsq(self.design, self.target - self.spline(exponents)[1])[0][:-1]
        inner = np.array(exponents)
        options = [np.rint(2 * (slopes - slopes[j] / inner[j] * inner)) / 2 for j in np.flatnonzero(inner)]
        return min(options, key=lambda option: np.abs(option).sum() + rng.random())


def _monomial(problem: Problem, inputs: list[int], exponents: Floats) -> Term:
    """Scaled to be near 1, unless it is so already."""
    factors = tuple(Shape(j, exponent=Held(e)) for j, e in zip(inputs, exponents.tolist(), strict=True) if e)
    size = math.prod(float(np.median(np.abs(f(problem.X[:, f.source])))) for f in factors)
    return Term(ONE if 1e-2 < size < 1e2 else 1 / size, factors)


def similarity(context: Context) -> Iterator[Network]:
    problem, rng = context.problem, context.rng
    inputs = [
        j
        for j in most_relevant(problem, _MOST_INPUTS)
        if not problem.levels[j] and np.mean(problem.X[:, j] != 0) > 0.9
    ]
    usable = problem.X[:, inputs].all(axis=1) & (np.abs(problem.y) > _SMALLEST * np.median(np.abs(problem.y)))
    if len(inputs) < 2 or usable.sum() < _FEWEST_ROWS or problem.loss != Loss() or problem.is_constrained:
        return
    regression = _Regression(problem.X[usable][:, inputs], problem.y[usable])
    exponents = regression.best_monomial()
    left = regression.misfit(exponents) / (regression.residual @ regression.residual + 1e-300)
    if left > _CLEAR:
        return
    work = max(context.work / _SEARCHES / 3, _SURE_WORK * min(problem.settings.effort, 1) * (left < _SURE))
    for attempt in range(_SEARCHES):
        outer = _monomial(problem, inputs, regression.prefactor(exponents, rng))
        inner = single(
            problem.n_inputs, ZERO, [_monomial(problem, inputs, np.array(exponents) * (-1.0) ** attempt)]
        )
        size = outer(list(problem.X.T)) if outer.factors else np.ones(problem.n_rows)
        u = inner.predict(problem.X)
        bounds = problem.bounds(inner)
        if bounds is None or not (np.isfinite(size).all() and size.all()):
            continue
        weights = with_any_floor(problem, rng).weights * size**2
        reduced = Problem.of(u, problem.y / size, problem.settings, weights)
        inside = context._replace(objective=Objective.of(replace(reduced, is_tight=True)), work=work)
        for curve in [
            *inner_search(inside, inside.problem, constant),
            *any_transform(inside),
            *monomial_ratios(inside),
        ]:
            whole = composed(curve, inner)
            yield topped(whole, Node(ZERO, (Term(outer.weight, (*outer.factors, Shape(whole.outputs[0]))),)))
