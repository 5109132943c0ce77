"""Compiled sums over rows, by the bin that one value falls in. They let a search price many edits at once."""

import math

import numpy as np

from kanbench.network.graph import Floats
from kanbench.network.intervals import are_defined
from kanbench.network.kernels import Ints, compiled, shape_rows


@compiled
def locate(knots: Floats, u: Floats) -> tuple[Ints, Floats]:
    """Each value's interval between the knots, and how far along it the value lies."""
    bins, along = np.empty(len(u), np.int64), np.empty(len(u))
    for i in range(len(u)):
        low, width = 0, len(knots) - 1
        while width > 1:
            half = width // 2
            low += half if knots[low + half] <= u[i] else 0
            width -= half
        bins[i], along[i] = low, min(max((u[i] - knots[low]) / (knots[low + 1] - knots[low]), 0.0), 1.0)
    return bins, along


@compiled
def binned_gain(sites: Floats, stiffness: Floats, residual: Floats, bins: Ints, count: int) -> Floats:
    """For each column s of `sites`, the fall in squared error from adding s * (a constant for each bin).

    Three resolutions, each four times coarser, are tried, less what noise alone would gain. `stiffness`
    is a ridge on each site's constants.
    """
    n, n_sites = sites.shape
    pull, mass = np.zeros((count, n_sites)), np.zeros((count, n_sites))
    noise = 0.0
    for i in range(n):
        b, r = bins[i], residual[i]
        noise += r * r / n
        for s in range(n_sites):
            pull[b, s] += sites[i, s] * r
            mass[b, s] += sites[i, s] * sites[i, s]
    best = np.full(n_sites, -math.inf)
    for s in range(n_sites):
        for width in (1, 4, 16):
            gain = 0.0
            for first in range(0, count, width):
                p, m = 0.0, 0.0
                for b in range(first, min(first + width, count)):
                    p, m = p + pull[b, s], m + mass[b, s]
                if m > 0:
                    gain += (p * p - m * noise) / (m + stiffness[s])
            best[s] = max(best[s], gain)
    return best


@compiled
def hat_moments(
    basis: Floats, residual: Floats, site: Floats, bins: Ints, along: Floats, count: int
) -> tuple[Floats, Floats, Floats]:
    """With M = site * (the hat functions on the knots): M'M, M'basis and M'residual."""
    gram, overlap, pull = np.zeros((count, count)), np.zeros((count, basis.shape[1])), np.zeros(count)
    for i in range(len(site)):
        b, right = bins[i], site[i] * along[i]
        left = site[i] - right
        gram[b, b] += left * left
        gram[b, b + 1] += left * right
        gram[b + 1, b + 1] += right * right
        pull[b] += left * residual[i]
        pull[b + 1] += right * residual[i]
        lower, upper, row = overlap[b], overlap[b + 1], basis[i]
        for p in range(len(row)):
            lower[p] += left * row[p]
        for p in range(len(row)):
            upper[p] += right * row[p]
    for b in range(count - 1):
        gram[b + 1, b] = gram[b, b + 1]
    return gram, overlap, pull


@compiled
def shape_gains(shapes: Floats, gram: Floats, pull: Floats) -> Floats:
    """For each row f of `shapes`, the best c*f and the best c*f + o against the quadratic v'Gv - 2 pull'v.

    Returns (without o, with o) by shapes by (gain, c, o).
    """
    bent, result = shapes @ gram, np.zeros((2, len(shapes), 3))
    flat, flat_pull = gram.sum() + 1e-300, pull.sum()
    for d in range(len(shapes)):
        square, mixed, aligned = 0.0, 0.0, 0.0
        for b in range(len(pull)):
            square += bent[d, b] * shapes[d, b]
            mixed += bent[d, b]
            aligned += shapes[d, b] * pull[b]
        if square > 0:
            result[0, d, 0], result[0, d, 1] = aligned * aligned / square, aligned / square
        rest = square - mixed * mixed / flat
        if rest > 1e-14 * square:
            c = (aligned - mixed * flat_pull / flat) / rest
            result[1, d, 0] = c * c * rest + flat_pull * flat_pull / flat
            result[1, d, 1], result[1, d, 2] = c, (flat_pull - c * mixed) / flat
    return result


@compiled
def shape_table(codes: Ints, constants: Floats, knots: Floats) -> Floats:
    """Shapes by knots, for rows (scale, shift, exponent) of constants."""
    result, slope = np.empty((len(codes), len(knots))), np.empty(len(knots))
    for d in range(len(codes)):
        shape_rows(codes[d], constants[d, 0], constants[d, 1], constants[d, 2], knots, result[d], slope)
    return result


@compiled
def _linearise(
    code: int, state: Floats, knots: Floats, gram: Floats, pull: Floats, old: Floats
) -> tuple[float, Floats, Floats]:
    """For the curve c*f(a*(u - s); p) + o with state (c, a, s, p, o): the change d'Gd - 2 pull'd that it
    makes in place of `old`, its derivatives by the state, and the pull that is left."""
    tangents, slope, difference = np.ones((5, len(knots))), np.empty(len(knots)), np.empty(len(knots))
    shape_rows(code, state[1], state[2], state[3], knots, tangents[0], slope)
    for b in range(len(knots)):
        z, steepness = state[1] * (knots[b] - state[2]), slope[b] if abs(slope[b]) < math.inf else 0.0
        tangents[1, b] = state[0] * steepness * (knots[b] - state[2])
        tangents[2, b] = -state[0] * steepness * state[1]
        tangents[3, b] = state[0] * tangents[0, b] * math.log(z) if state[3] % 0.5 != 0 and z > 0 else 0.0
        difference[b] = state[0] * tangents[0, b] + state[4] - old[b]
    left, change = gram @ difference, 0.0
    for b in range(len(knots)):
        change += difference[b] * (left[b] - 2 * pull[b])
        left[b] = pull[b] - left[b]
    return change, tangents, left


@compiled
def _damped_step(normal: Floats, step: Floats, movable: Floats, damping: float) -> None:
    """Solve a tiny positive system in place by Gauss-Jordan; LAPACK's call would cost more than the work."""
    size = len(step)
    for i in range(size):
        normal[i, i] *= 1 + damping
    for i in range(size):
        if movable[i] and normal[i, i] > 0:
            for j in range(size):
                if j != i:
                    ratio = normal[j, i] / normal[i, i]
                    step[j] -= ratio * step[i]
                    for column in range(size):
                        normal[j, column] -= ratio * normal[i, column]
    for i in range(size):
        step[i] = step[i] / normal[i, i] if movable[i] and normal[i, i] > 0 else 0.0


@compiled
def refine_curves(
    codes: Ints,
    states: Floats,
    movable: Floats,
    knots: Floats,
    bounds: Floats,
    gram: Floats,
    pull: Floats,
    old: Floats,
) -> Floats:
    """A few Levenberg-Marquardt steps on each row of `states`, within its domain. Returns the changes."""
    changes = np.empty(len(codes))
    for d in range(len(codes)):
        change, tangents, left = _linearise(codes[d], states[d], knots, gram, pull, old)
        damping = 1e-7
        for _ in range(4):
            trial = tangents @ left
            _damped_step(tangents @ gram @ tangents.T, trial, movable[d], damping)
            for i in range(5):
                trial[i] += states[d, i]
            damping = max(damping * 30, 1e-3)
            if are_defined(codes[d : d + 1], trial[1:4].reshape(1, 3), bounds[0], bounds[1])[0]:
                attempt = _linearise(codes[d], trial, knots, gram, pull, old)
                if attempt[0] < change:
                    (change, tangents, left), damping = attempt, damping * 1e-3
                    for i in range(5):
                        states[d, i] = trial[i]
        changes[d] = change
    return changes
