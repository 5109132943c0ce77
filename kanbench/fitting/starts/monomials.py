"""The start that finds the target, or a power or the logarithm of it, as a sparse ratio of polynomials.

It is a best-first search over sets of monomials, for all those functions of the target at once.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from kanbench.fitting.problem.inputs import most_relevant
from kanbench.fitting.problem.losses import Loss
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import charge, meter
from kanbench.fitting.starts.atoms import Atoms, monomial_values
from kanbench.fitting.starts.lattice import EXACT, Lattice, Ratio, best_extension, relax, solve
from kanbench.fitting.starts.plain import Context
from kanbench.fitting.starts.transformed import Transform, transforms, with_any_floor
from kanbench.network.algebra import completed_squares
from kanbench.network.graph import Floats, Network
from kanbench.network.simplify import simplify

_ROWS = 128
_MOST_INPUTS = 9
_MOST_TERMS = 10
_TERM_PRICE = 0.15  # the share of the error that a term must remove to stay
# Sets are explored in the order of log(error) + these for each term, and for each visit so far. On noise-free
# rows every term of a mere approximation pays, so the first is far above the price.
_EXPLORED_TERM, _EXPLORED_VISIT = 1.5, 2.0
_GROWTH = 4  # terms added in one visit, at most
_RELAXING_CHANCE, _RELAXING_STEPS, _JITTER = 0.5, 40, 0.3
# Backward elimination: the most inputs and terms, the (degree, terms of the denominator), and how many are
# tried
_DENSE_INPUTS, _MOST_DENSE = 3, 20
_DENSE_FORMS, _DENSE_TRIES = ((2, 1), (2, 2), (3, 1), (3, 1), (3, 2), (3, 3), (4, 0), (4, 1)), 3
_PLAINLY_EXACT = 6  # terms. With more, an approximation can get as close.
_DRAFTS = 3
_DIVIDING_CHANCE = 0.45  # that a visit may give the ratio a denominator
_JITTER_FACTORS, _DENOMINATOR_STARTS = (1, 1, 4), (-0.1, 0.3, 1.0)  # drawn from
_COPY_RIDGE = 0.1  # keeps the copies of a term from cancelling


@dataclass(frozen=True)
class _Target:
    """One function t of the target, in units of its median, and the atoms to write it in."""

    transform: Transform
    t: Floats
    unit: float
    atoms: Atoms
    lattice: Lattice

    @classmethod
    def of(cls, problem: Problem, transform: Transform, atoms: Atoms) -> "_Target":
        """Errors in t are weighted to be errors in the target, as a share of its sum of squares."""
        t, slopes = transform.apply(problem.X, problem.y)
        unit = float(np.median(np.abs(t))) or 1.0
        weights = (
            problem.root_weights * np.abs(slopes) * (unit / np.linalg.norm(problem.root_weights * problem.y))
        )
        tables = atoms.values, atoms.costs, atoms.steps, atoms.step_values, atoms.step_squares
        return cls(transform, t, unit, atoms, Lattice(*tables, t / unit, weights, _TERM_PRICE))

    def solve(self, terms: Floats) -> Ratio:
        charge(20 + 3 * len(terms))
        return solve(self.lattice, terms)

    def extended(self, kept: Floats, weights: Floats, bases: Floats) -> Ratio:
        size = self.atoms.step_values.size
        charge(40 + 2e-4 * size + len(bases) * (len(kept) + 2) * (4 + 3.5e-5 * size))
        return best_extension(self.lattice, kept, weights, bases)

    def power_law(self) -> Ratio:
        """Or a constant, for a logarithm."""
        term = np.zeros((1, len(self.atoms.atoms) + 1))
        logs = np.log(np.abs(self.lattice.t) + 1e-300).clip(-50, 50)
        if self.transform.power:
            exponents = np.linalg.lstsq(self.atoms.logs.T, logs - logs.mean())[0]
            term[0, : len(exponents)] = self.atoms.nearest(exponents)
        return self.solve(term)

    def exchanged(self, ratio: Ratio, rng: np.random.Generator) -> Ratio:
        """Move or drop each term in turn, until none gains."""
        unmoved, terms = 0, ratio.terms
        while unmoved < len(terms) and ratio.score < math.inf:
            first, kept = terms[:1], terms[1:].copy()
            bases = np.vstack([first, terms[rng.integers(len(terms))]])
            bases[1, -1] = bases[0, -1]
            best = self.extended(kept, ratio.weights, bases)
            if len(kept) and kept[:, -1].min() == 0:
                best = min(best, self.solve(kept), key=lambda option: option.score)
            if best.score < ratio.score - 1e-3:
                ratio, terms, unmoved = best, best.terms, 0
            else:
                terms = np.vstack([kept, first])
                unmoved = unmoved + 1
        return ratio

    def grown(self, ratio: Ratio, may_divide: bool, count: int) -> Ratio:
        """By forward selection, a step from any present monomial, on either side of the fraction."""
        for _ in range(min(count, min(_MOST_TERMS, len(self.t) // 3) - len(ratio.terms))):
            bases = np.vstack([ratio.terms, np.zeros(ratio.terms.shape[1])])
            if may_divide:
                bases = np.vstack([bases, np.column_stack([bases[:, :-1], 1 - bases[:, -1]])])
            if (
                ratio.error < EXACT
                or (longer := self.extended(ratio.terms, ratio.weights, bases)).score == math.inf
            ):
                break
            ratio = longer
        return ratio

    def relaxed(self, ratio: Ratio, above: int, below: int, rng: np.random.Generator) -> Ratio:
        """Split the numerator's terms until there are that many, start that many in the denominator, let all
        exponents move freely, and round them."""
        atoms = self.atoms
        lattice = self.lattice
        parents = rng.permutation(ratio.terms[ratio.terms[:, -1] == 0])
        terms = np.vstack([parents[np.arange(above) % len(parents)], np.zeros((below, parents.shape[1]))])
        terms[above:, -1] = 1
        fixed = monomial_values(atoms.values, terms[:, :-1])
        spreads = np.maximum(atoms.logs.std(axis=1), 0.5)
        jitter = _JITTER * rng.choice(_JITTER_FACTORS)
        start = rng.normal(0, jitter, (len(terms), len(spreads) + 1)) / np.append(1, spreads)
        start[above:, 0] = rng.choice(_DENOMINATOR_STARTS, below)
        columns = fixed * np.exp(start[:, 1:] @ atoms.logs)
        design = columns[:above] * lattice.weights / (1 + start[above:, 0] @ columns[above:])
        if not np.isfinite(gram := design @ design.T).all():
            return ratio
        ridge = _COPY_RIDGE * np.diag(gram.diagonal() + 1e-300)
        start[:above, 0] = np.linalg.solve(gram + ridge, design @ (lattice.t * lattice.weights))
        charge(400 + _RELAXING_STEPS * (4 + 3 * len(terms) + 0.012 * start.size**2))
        moved = relax(lattice, fixed, terms[:, -1].copy(), atoms.logs, start, _RELAXING_STEPS)
        terms[:, : len(spreads)] = atoms.nearest(terms[:, : len(spreads)] + moved[:, 1:])
        distinct = dict.fromkeys(map(tuple, terms[terms[:, :-1].any(axis=1) | (terms[:, -1] == 0)].tolist()))
        return self.solve(np.array(list(distinct)))

    def thinned(self, degree: int, below: int) -> Ratio:
        """By backward elimination from a full polynomial, over a denominator with that many terms. Where
        inputs depend on each other, no term need be of use before the others are there."""
        count = len(self.atoms.inputs)
        width = len(self.atoms.atoms) + 1
        degree = max(
            d
            for d in range(1, degree + 1)
            if d == 1 or math.comb(count + d, d) <= min(_MOST_DENSE, len(self.t) / 3)
        )
        powers = [e for e in product(range(degree + 1), repeat=count) if sum(e) <= degree]
        ratio = self.solve(np.pad(np.array(powers, dtype=np.float64), ((0, 0), (0, width - count))))
        for _ in range(below):
            options = [
                np.vstack([ratio.terms, np.append(term[:-1], 1)])
                for term in ratio.terms
                if 0 < term[:-1].sum() <= 2 and not term[-1]
            ]
            ratio = min(map(self.solve, options), key=lambda option: option.score)
        best = ratio
        while len(ratio.terms) > 1 and ratio.score < math.inf:
            options = [np.delete(ratio.terms, k, axis=0) for k in range(len(ratio.terms))]
            ratio = min(
                map(self.solve, [terms for terms in options if terms[:, -1].min() == 0]),
                key=lambda option: option.score,
            )
            best = min(best, ratio, key=lambda option: option.score + _EXPLORED_TERM * len(option.terms))
        return best

    def visited(self, ratio: Ratio, rng: np.random.Generator) -> Ratio:
        may_divide = bool(rng.random() < _DIVIDING_CHANCE)
        if rng.random() < _RELAXING_CHANCE:
            above = rng.integers(2 - may_divide, 5 - may_divide)
            below = may_divide * rng.integers(1, 3)
            return self.exchanged(self.relaxed(ratio, int(above), int(below), rng), rng)
        return self.exchanged(self.grown(ratio, may_divide, int(rng.integers(1, _GROWTH + 1))), rng)


@dataclass
class _Entry:
    target: _Target
    ratio: Ratio
    visits: int = 0

    @property
    def priority(self) -> float:
        return self.ratio.score + _EXPLORED_TERM * len(self.ratio.terms) + _EXPLORED_VISIT * self.visits


def _with_squares(network: Network) -> Network | None:
    """With every square completed, if there is one. The proof cannot see that x**2 - 2*x*y + y**2 >= 0."""
    found = None
    with suppress(ArithmeticError):
        network = simplify(network)
        while draft := next(
            (d for index in range(len(network.nodes)) for d in completed_squares(network, index)), None
        ):
            found = network = simplify(draft)
    return found


def monomial_ratios(context: Context) -> Iterator[Network]:
    problem = context.problem.variant(_ROWS, True)
    rng = context.rng
    until = meter().spent + context.work
    inputs = [j for j in most_relevant(context.problem, _MOST_INPUTS) if not problem.levels[j]]
    if not inputs or problem.loss != Loss():
        return
    problem = with_any_floor(problem, rng)
    atoms = cache(lambda with_functions: Atoms(problem, inputs, with_functions))
    entries: dict[float, _Entry] = {}

    def add(target: _Target, ratio: Ratio) -> bool:
        """Whether the search is over."""
        if ratio.score < math.inf:
            entries.setdefault(round(ratio.score, 7), _Entry(target, ratio))
        return (ratio.error < EXACT and len(ratio.terms) <= _PLAINLY_EXACT) or not meter().within(until)

    is_over = False
    for with_functions, transform in [
        (w, transform) for w in (False, True) for transform in transforms(problem)[::-1]
    ]:
        if not (is_over and entries) and (with_functions or transform.power):
            target = _Target.of(problem, transform, atoms(with_functions))
            ratio = target.exchanged(target.power_law(), rng)
            is_over = add(
                target, ratio._replace(score=ratio.score + 1e-6 * (transform.power + 9 * with_functions))
            )
    if len(inputs) <= _DENSE_INPUTS and not is_over:
        target = _Target.of(problem, Transform(1), atoms(False))
        for degree, below in rng.permutation(_DENSE_FORMS)[:_DENSE_TRIES].tolist():
            is_over = is_over or add(target, target.exchanged(target.thinned(degree, below), rng))
    while entries and not is_over:
        # The function of the target is drawn first, so that the leading one cannot starve the others.
        drawn = (
            list(entries.values())[rng.integers(min(len(entries), 9))].target if rng.random() < 0.5 else None
        )
        entry = min(
            (e for e in entries.values() if drawn is None or e.target is drawn), key=lambda e: e.priority
        )
        entry.visits += 1
        is_over = add(entry.target, entry.target.visited(entry.ratio, rng))
    by_score = sorted(entries.values(), key=lambda entry: entry.ratio.score)[:1]
    by_length = sorted(
        entries.values(), key=lambda entry: entry.ratio.score + _EXPLORED_TERM * len(entry.ratio.terms)
    )
    for entry in (by_score + [entry for entry in by_length if entry is not by_score[0]])[:_DRAFTS]:
        target = entry.target
        network = target.transform.invert(
            target.atoms.network(entry.ratio.terms, entry.ratio.coefficients, target.unit), target.t
        )
        yield network
        if (squared := _with_squares(network)) is not None:
            yield squared
