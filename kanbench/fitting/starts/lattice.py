"""Sparse ratios of sums of monomials, found by linear algebra.

If t = N/D with D = 1 - (a sum of monomials), then t = N + t * (that sum) is linear in all the coefficients.
The search is over which monomials appear. A monomial is a row of exponents for the atoms, which are inputs
and plain functions of them. It moves by a step from a fixed list, and one matrix product prices all steps at
once.
"""

import math
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.matching import orthonormal
from kanbench.fitting.solver.normal import cholesky, cholesky_solve
from kanbench.network.elementary import shape_rows
from kanbench.network.graph import Floats, Singles
from kanbench.network.jit import compiled
from kanbench.network.library import EXP

EXACT = 1e-19  # the normal equations can show no smaller share of error
_EXPONENT_COST = 0.12  # of a term's, for each atom of a monomial
_LARGEST_EXPONENT = 13
_LEAST = 1e-18  # smaller numbers would make slow denormals
_INDEPENDENT = 3e-6  # the least share of a new column that lies outside the others
_CHECKED = 2  # steps from each base, the best by the linear problem, are solved in full
_FIRST_DAMPING, _DAMPING_FALL, _DAMPING_RISE = 1e-2, 5, 4


class Lattice(NamedTuple):
    atoms: Floats  # by rows
    atom_costs: Floats
    steps: Floats  # by atoms: their exponents
    step_values: Singles  # rows by steps, in single precision
    step_squares: Singles
    t: Floats
    weights: Floats  # their roots
    price: float  # of a term, in the logarithm of the error


class Ratio(NamedTuple):
    score: float
    error: float
    terms: Floats  # the exponents, and a last column that is 1 in the denominator
    coefficients: Floats
    weights: Floats  # the lattice's, over the denominator


@compiled
def _column(lattice: Lattice, term: Floats) -> Floats:
    column = lattice.t.copy() if term[-1] else np.ones(len(lattice.t))
    for a in range(len(lattice.atoms)):
        atom, whole = lattice.atoms[a], math.floor(term[a])
        if term[a] != whole:
            for i in range(len(column)):
                column[i] *= math.sqrt(atom[i])
        for _ in range(abs(whole)):
            for i in range(len(column)):
                column[i] = column[i] * atom[i] if whole > 0 else column[i] / atom[i]
    return column


@compiled
def _columns(lattice: Lattice, terms: Floats) -> Floats:
    columns = np.empty((len(terms), len(lattice.t)))
    for k in range(len(terms)):
        column = _column(lattice, terms[k])
        for i in range(len(column)):
            columns[k, i] = column[i]
    return columns


@compiled
def solve(lattice: Lattice, terms: Floats) -> Ratio:
    """Least squares, twice if there is a denominator to weight by (Sanathanan and Koerner 1963)."""
    columns = _columns(lattice, terms)
    weights = lattice.weights.copy()
    rows = len(lattice.t)
    design = np.empty_like(columns)
    coefficients = np.zeros(len(terms))
    error = math.inf
    length = 0.0
    for k in range(len(terms)):
        length += 1 + _EXPONENT_COST * np.dot(
            np.minimum(np.abs(terms[k, :-1]), 2.0) ** 0.5, lattice.atom_costs
        )
    for _ in range(2 if terms[:, -1].any() else 1):
        for k in range(len(terms)):
            for i in range(rows):
                design[k, i] = columns[k, i] * weights[i]
        gram = np.dot(design, design.T)
        is_definite, factor = cholesky(gram, 1e-15 * np.diag(gram))
        if not is_definite or np.abs(terms).max() > _LARGEST_EXPONENT:
            return Ratio(math.inf, math.inf, terms, coefficients, weights)
        coefficients = cholesky_solve(factor, np.dot(design, lattice.t * weights))
        numerator = np.dot(coefficients * (1 - terms[:, -1]), columns)
        below = np.dot(coefficients * terms[:, -1], columns)
        error = 0.0
        for i in range(rows):
            denominator = 1 - below[i] / lattice.t[i] if lattice.t[i] != 0 else 1.0
            error += ((lattice.t[i] - numerator[i] / denominator) * lattice.weights[i]) ** 2
            weights[i] = lattice.weights[i] / (abs(denominator) + 1e-9)
    score = math.log(error + EXACT) + lattice.price * length if error < math.inf else math.inf
    return Ratio(score, error, terms, coefficients, weights)


@compiled
def best_extension(lattice: Lattice, kept: Floats, weights: Floats, bases: Floats) -> Ratio:
    """The kept terms with one more, which is one step from one of the bases."""
    count = len(kept)
    rows = len(lattice.t)
    target = lattice.t * weights
    design = _columns(lattice, kept)
    for k in range(count):
        for i in range(rows):
            design[k, i] *= weights[i]
    basis = orthonormal(design.T.copy(), np.arange(count))
    residual = target - np.dot(np.dot(basis, target), basis)
    residual /= math.sqrt(np.dot(residual, residual)) + 1e-300
    # Single precision is enough to rank the steps, and twice as fast.
    probes = np.empty((len(bases) * (count + 1), rows), np.float32)
    squares = np.empty((len(bases), rows), np.float32)
    for b in range(len(bases)):
        column = _column(lattice, bases[b]) * weights
        column /= math.sqrt(np.dot(column, column)) + 1e-300
        for i in range(rows):
            squares[b, i] = column[i] * column[i] + _LEAST
        for k in range(count + 1):
            for i in range(rows):
                value = column[i] * (basis[k, i] if k < count else residual[i])
                probes[b * (count + 1) + k, i] = value if abs(value) > _LEAST else 0.0
    products = np.dot(probes, lattice.step_values)
    masses = np.dot(squares, lattice.step_squares)
    gains = np.empty(len(lattice.steps))
    terms = np.empty((count + 1, kept.shape[1]))
    for k in range(count):
        for a in range(kept.shape[1]):
            terms[k, a] = kept[k, a]
    best = Ratio(math.inf, math.inf, terms, residual[:0], weights)
    for b, base in enumerate(bases):
        for s in range(len(gains)):
            gains[s] = masses[b, s]
        for k in range(b * (count + 1), b * (count + 1) + count):
            for s in range(len(gains)):
                gains[s] -= products[k, s] * products[k, s]
        for s in range(len(gains)):
            pull = np.float64(products[b * (count + 1) + count, s])
            gains[s] = pull * pull / gains[s] if gains[s] > _INDEPENDENT * masses[b, s] else 0.0
        for _ in range(_CHECKED):
            step = gains.argmax()
            gains[step] = 0.0
            for a in range(len(base)):
                terms[-1, a] = base[a] + (lattice.steps[step, a] if a < len(lattice.atoms) else 0.0)
            found = solve(lattice, terms.copy())
            if found.score < best.score:
                best = found
    return best


@compiled
def _relaxed_errors(
    lattice: Lattice, fixed: Floats, is_below: Floats, logs: Floats, state: Floats
) -> tuple[Floats, Floats]:
    """The weighted errors of t, and their Jacobian by each term's coefficient and changes of exponent."""
    (count, rows), width = fixed.shape, len(logs) + 1
    constants = state.reshape(count, width)
    values = np.empty((count, rows))
    slope = np.empty(rows)
    numerator = np.zeros(rows)
    denominator = np.ones(rows)
    jacobian = np.empty((len(state), rows))
    for k in range(count):
        shape_rows(EXP, 1.0, 0.0, 1.0, np.dot(constants[k, 1:], logs), values[k], slope)
        total = denominator if is_below[k] else numerator
        for i in range(rows):
            values[k, i] *= fixed[k, i]
            total[i] += constants[k, 0] * values[k, i]
    for k in range(count):
        own = jacobian[k * width]
        for i in range(rows):
            own[i] = (
                values[k, i]
                * lattice.weights[i]
                / denominator[i]
                * (-numerator[i] / denominator[i] if is_below[k] else 1.0)
            )
        for j in range(len(logs)):
            for i in range(rows):
                jacobian[k * width + 1 + j, i] = constants[k, 0] * own[i] * logs[j, i]
    for i in range(rows):
        slope[i] = (lattice.t[i] - numerator[i] / denominator[i]) * lattice.weights[i]
    return slope, jacobian


@compiled
def relax(
    lattice: Lattice, fixed: Floats, is_below: Floats, logs: Floats, start: Floats, steps: int
) -> Floats:
    """Let the exponents take any value, by Levenberg-Marquardt. No step on the lattice moves all terms at
    once.

    Term k is c * fixed[k] * exp(a @ logs), and `start` holds a row (c, a) for each.
    """
    state, damping = start.ravel().copy(), _FIRST_DAMPING
    errors, jacobian = _relaxed_errors(lattice, fixed, is_below, logs, state)
    hessian = np.dot(jacobian, jacobian.T)
    gradient = np.dot(jacobian, errors)
    for _ in range(steps):
        is_definite, factor = cholesky(hessian, np.full(len(state), damping))
        trial = state + cholesky_solve(factor, gradient)
        after, jacobian = _relaxed_errors(lattice, fixed, is_below, logs, trial)
        if is_definite and np.dot(after, after) < np.dot(errors, errors):
            state, errors, damping = trial, after, damping / _DAMPING_FALL
            hessian = np.dot(jacobian, jacobian.T)
            gradient = np.dot(jacobian, errors)
        else:
            damping *= _DAMPING_RISE
    return state.reshape(start.shape)
