"""Projection pursuit: the direction a for which c * f(a'z) best explains the residual, with the present
constants readjusting."""

import numpy as np

from kanbench.fitting.solver.normal import cholesky, cholesky_solve
from kanbench.network.elementary import shape_rows
from kanbench.network.graph import Floats
from kanbench.network.jit import compiled

_STEPS = 4
_FIRMNESS = 1e-3  # the share of a new node that the present constants are not trusted to cancel
_FIRST_DAMPING = 0.1
_DAMPING_FALL, _DAMPING_RISE = 0.25, 8.0


@compiled
def _columns(
    code: int, exponent: float, directions: Floats, design: Floats, site: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each direction: site * (f - its mean), site * f', and (the mean of f, the variance of f)."""
    z = np.dot(directions, design)
    rows = len(site)
    values = np.empty_like(z)
    slopes = np.empty_like(z)
    summary = np.empty((len(z), 2))
    for k in range(len(z)):
        value, slope = values[k], slopes[k]
        shape_rows(code, 1.0, 0.0, exponent, z[k], value, slope)
        mean = value.sum() / rows
        summary[k, 0] = mean
        summary[k, 1] = np.dot(value, value) / rows - mean * mean
        for i in range(rows):
            value[i] = site[i] * (value[i] - mean)
            slope[i] = site[i] * slope[i]
    return values, slopes, summary


@compiled
def _gains(
    columns: Floats, variances: Floats, basis: Floats, leftover: Floats, stiffness: float
) -> tuple[Floats, Floats]:
    """For each column, the fall in deviance and the weight that gives it."""
    overlap = np.dot(columns, basis)
    pull = np.dot(columns, leftover)
    gains = np.zeros(len(columns))
    weights = np.zeros(len(columns))
    for k in range(len(columns)):
        mass = (
            (1 + _FIRMNESS) * np.dot(columns[k], columns[k])
            - np.dot(overlap[k], overlap[k])
            + stiffness * variances[k]
        )
        if mass > 0:
            gains[k] = pull[k] * (pull[k] / mass)
            weights[k] = pull[k] / mass
    return gains, weights


@compiled
def pursue(
    code: int,
    exponent: float,
    draws: Floats,
    refined: int,
    design: Floats,
    site: Floats,
    basis: Floats,
    leftover: Floats,
    stiffness: float,
) -> tuple[Floats, float, float, float]:
    """Damped Gauss-Newton steps on the best few of the drawn directions. `design` holds the features by rows.

    Returns the best direction, its gain, its weight and the mean of f.
    """
    values, _, summary = _columns(code, exponent, draws, design, site)
    first_gains = _gains(values, summary[:, 1], basis, leftover, stiffness)[0]
    width = len(design)
    best = (draws[0].copy(), 0.0, 0.0, 0.0)
    tangents = np.empty((width + 1, len(site)))
    for _ in range(refined):
        start = first_gains.argmax()
        first_gains[start] = -1.0
        direction = draws[start].copy()
        trial = draws[start].copy()
        gain = 0.0
        damping = _FIRST_DAMPING / _DAMPING_FALL
        normal = np.eye(width + 1)
        pull = np.zeros(width + 1)
        for step in range(_STEPS + 1):
            value, slope, summary = _columns(code, exponent, trial.reshape(1, width), design, site)
            gains, weights = _gains(value, summary[:, 1], basis, leftover, stiffness)
            damping *= _DAMPING_FALL if gains[0] > gain else _DAMPING_RISE
            if gains[0] > best[1]:
                best = trial, gains[0], weights[0], summary[0, 0]
            if step == _STEPS:
                break
            if gains[0] > gain:
                direction, gain = trial, gains[0]
                for j in range(width + 1):
                    for i in range(len(site)):
                        tangents[j, i] = weights[0] * slope[0, i] * design[j, i] if j < width else value[0, i]
                overlap = np.dot(tangents, basis)
                normal = (1 + _FIRMNESS) * np.dot(tangents, tangents.T) - np.dot(overlap, overlap.T)
                pull = np.dot(tangents, leftover) - weights[0] * normal[width]
            is_definite, factor = cholesky(normal, damping * np.diag(normal) + 1e-300)
            if not is_definite:
                break
            trial = direction + cholesky_solve(factor, pull)[:width]
    return best
