"""Matching library shapes to what the rows ask of one curve, without touching the rows again.

A curve d(u) is given by its values at a source's knots. Adding `site * d(u)` to the output, while the present
constants readjust, changes the deviance by d'Gd - 2p'd. `moments` gives G and p.
"""

import math

import numpy as np

from kanbench.fitting.dictionary.placements import Placements
from kanbench.fitting.dictionary.sources import Source, is_defined_on
from kanbench.fitting.solver.normal import cholesky, cholesky_solve
from kanbench.network.elementary import fast_log, shape_rows
from kanbench.network.graph import Floats, Ints
from kanbench.network.jit import compiled

FIRMNESS = 1e-4  # the share of a new curve that the present constants are not trusted to cancel
_REFINED = 14  # groups of shapes, those that fit best as they are placed
_STEPS = 4
# The columns of a match
ENTRY, CHANGE, WEIGHT, SCALE, SHIFT, EXPONENT, OFFSET = range(7)
_PLAIN_LENGTH = 5  # a shape of less is refined however it fits
_FIRST_DAMPING, _LEAST_RAISED_DAMPING = 1e-7, 1e-3
_DAMPING_RISE, _DAMPING_FALL = 30, 1e-3  # before each step, and after one that gains


@compiled
def orthonormal(vectors: Floats, chosen: Ints) -> Floats:
    """A basis, by rows, of the chosen columns of `vectors`."""
    basis = np.zeros((len(chosen), len(vectors)))
    for k, column in enumerate(chosen):
        new = basis[k]
        for a in range(len(new)):
            new[a] = vectors[a, column]
        whole = np.dot(new, new)
        for _ in range(2):  # once more, for rounding
            for earlier in range(k):
                overlap = 0.0
                for a in range(len(new)):
                    overlap += basis[earlier, a] * new[a]
                for a in range(len(new)):
                    new[a] -= overlap * basis[earlier, a]
        left = np.dot(new, new)
        new *= 1 / math.sqrt(left) if left > 1e-26 * whole else 0.0
    return basis


@compiled
def moments(
    basis: Floats, leftover: Floats, site: Floats, source: Source, stiffness: float, frozen: Floats
) -> tuple[Floats, Floats]:
    """G and p. `stiffness` is a ridge on the curve, and `frozen` spans, by rows, the directions of the
    basis in which the constants may not readjust."""
    count, constants = len(source.knots), basis.shape[1]
    diagonal = np.zeros(count)
    beside = np.zeros(count)
    pull = np.zeros(count)
    overlap = np.zeros((count, constants))
    for i in range(len(site)):
        b, right = source.bins[i], site[i] * source.along[i]
        left = site[i] - right
        diagonal[b] += left * left
        diagonal[b + 1] += right * right
        beside[b] += left * right
        pull[b] += left * leftover[i]
        pull[b + 1] += right * leftover[i]
        for a in range(constants):
            overlap[b, a] += left * basis[i, a]
        for a in range(constants):
            overlap[b + 1, a] += right * basis[i, a]
    if len(frozen):
        overlap -= np.dot(np.dot(overlap, frozen.T), frozen)
    gram = np.dot(overlap, overlap.T)
    gram *= -1
    for b in range(count):
        gram[b, b] += (1 + FIRMNESS) * diagonal[b] + stiffness
        if b + 1 < count:
            gram[b, b + 1] += (1 + FIRMNESS) * beside[b]
            gram[b + 1, b] += (1 + FIRMNESS) * beside[b]
    return gram, pull


@compiled
def shape_gains(source: Source, gram: Floats, pull: Floats) -> Floats:
    """For each shape f, the best c*f and the best c*f + o. Returns those two by shapes by (gain, c, o)."""
    bent = np.dot(source.shapes, gram)
    result = np.zeros((2, len(source.shapes), 3))
    flat = gram.sum() + 1e-300
    flat_pull = pull.sum()
    for d in range(len(source.shapes)):
        square, mixed, aligned, middle = 0.0, 0.0, 0.0, source.middles[d]
        for b in range(len(pull)):
            square += bent[d, b] * source.shapes[d, b]
            mixed += bent[d, b]
            aligned += source.shapes[d, b] * pull[b]
        whole = square + middle * (2 * mixed + middle * flat)
        whole_pull = aligned + middle * flat_pull
        if whole > 0:
            result[0, d, 0] = whole_pull * (whole_pull / whole)
            result[0, d, 1] = whole_pull / whole
        rest = square - mixed * (mixed / flat)
        if rest > 1e-14 * square:
            c = (aligned - mixed * (flat_pull / flat)) / rest
            result[1, d, 0] = c * rest * c + flat_pull * (flat_pull / flat)
            result[1, d, 1] = c
            result[1, d, 2] = (flat_pull - c * mixed) / flat - c * middle
    return result


@compiled
def _change(
    code: int, match: Floats, knots: Floats, gram: Floats, pull: Floats, old: Floats, work: Floats
) -> float:
    """What the matched curve changes in place of `old`. Rows 0 to 4 of `work` get its derivatives by the
    weight, scale, shift, exponent and offset, and row 5 the pull that is left."""
    shape_rows(code, match[SCALE], match[SHIFT], match[EXPONENT], knots, work[0], work[1])
    for b in range(len(knots)):
        slope = match[WEIGHT] * work[1, b]
        distance = knots[b] - match[SHIFT]
        work[1, b] = slope * distance
        work[2, b] = -slope * match[SCALE]
        work[3, b] = match[WEIGHT] * work[0, b] * fast_log(match[SCALE] * distance)
        work[4, b] = 1.0
        work[6, b] = match[WEIGHT] * work[0, b] + match[OFFSET] - old[b]
    change = 0.0
    for b in range(len(knots)):
        bent = 0.0
        for c in range(len(knots)):
            bent += gram[b, c] * work[6, c]
        change += work[6, b] * (bent - 2 * pull[b])
        work[5, b] = pull[b] - bent
    return change


@compiled
def _refine(
    code: int, match: Floats, moved: Ints, source: Source, gram: Floats, pull: Floats, old: Floats
) -> None:
    """A few damped Gauss-Newton steps on those of the match's five constants, within the function's
    domain."""
    work = np.empty((7, len(old)))
    spare = np.empty((7, len(old)))
    tangents = np.empty((len(moved), len(old)))
    added = np.empty(len(moved))
    match[CHANGE] = _change(code, match, source.knots, gram, pull, old, work)
    damping = _FIRST_DAMPING
    for _ in range(_STEPS if len(moved) > 1 + (moved[-1] == 4) else 0):
        for k, constant in enumerate(moved):
            for b in range(len(old)):
                tangents[k, b] = work[constant, b]
        normal = np.dot(np.dot(tangents, gram), tangents.T)
        for k in range(len(moved)):
            added[k] = damping * normal[k, k] + 1e-300
        is_definite, factor = cholesky(normal, added)
        if not is_definite:
            return
        trial = match.copy()
        step = cholesky_solve(factor, np.dot(tangents, work[5]))
        for k, constant in enumerate(moved):
            trial[WEIGHT + constant] += step[k]
        damping = max(_DAMPING_RISE * damping, _LEAST_RAISED_DAMPING)
        if is_defined_on(code, trial[SCALE], trial[SHIFT], trial[EXPONENT], source.bounds):
            trial[CHANGE] = _change(code, trial, source.knots, gram, pull, old, spare)
            if trial[CHANGE] < match[CHANGE]:
                work, spare, damping = spare, work, _DAMPING_FALL * damping
                for k in range(len(match)):
                    match[k] = trial[k]


@compiled
def best_matches(
    source: Source, table: Placements, gram: Floats, pull: Floats, old: Floats, with_offset: bool
) -> Floats:
    """The shapes that best take the place of the curve `old`, one for each group; a row of columns each.

    One matrix product picks each group's best placement. The best groups, and the plainest, are refined.
    """
    gains = shape_gains(source, gram, pull + np.dot(gram, old))[int(with_offset)]
    leaders = np.full(table.groups.max() + 1, -1)
    merits = np.zeros(table.groups.max() + 1)
    for entry, row in enumerate(source.entries):
        if gains[entry, 0] > merits[table.groups[row]]:
            leaders[table.groups[row]] = entry
            merits[table.groups[row]] = gains[entry, 0]
    matches = np.empty((len(leaders), 7))
    count = 0
    moved = np.empty(5, np.int64)
    for group, entry in enumerate(leaders):
        if entry < 0:
            continue
        row, match = source.entries[entry], matches[count]
        match[ENTRY] = entry
        match[WEIGHT] = gains[entry, 1]
        match[OFFSET] = gains[entry, 2]
        match[SCALE], match[SHIFT], match[EXPONENT] = source.constants[entry]
        is_promising = (merits > merits[group]).sum() < _REFINED or table.lengths[row] < _PLAIN_LENGTH
        size = 0
        for constant in range(5):
            if constant == 0 or (
                with_offset if constant == 4 else is_promising and table.is_free[row, constant - 1]
            ):
                moved[size] = constant
                size += 1
        _refine(table.codes[row], match, moved[:size], source, gram, pull, old)
        count += math.isfinite(match[CHANGE]) and match[WEIGHT] != 0
    return matches[:count]
