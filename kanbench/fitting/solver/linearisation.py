"""A fitted network to first order. Edits are priced on it, and it gives the leave-one-out errors."""

from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.rows import Rows
from kanbench.fitting.solver.free import free_constants
from kanbench.fitting.solver.normal import curvature_scales, inverse_root, weighted_errors
from kanbench.network.graph import Floats, Ints
from kanbench.network.jit import compiled
from kanbench.network.kernels import backward, forward
from kanbench.network.program import Program

_RIDGE = 1e-7  # of each constant's curvature; it fades as the fit becomes exact
_ROUNDING = 1e-14  # the least such ridge
_MAX_LEVERAGE = 0.9999


class Linearisation(NamedTuple):
    """All derivatives carry the root of the Fisher weight, so that plain least squares applies to them."""

    deviance: float
    nodes: Floats  # each node's values, by rows
    values: Floats  # each factor's
    slopes: Floats
    by_node: Floats  # the output's derivative by each node
    by_factor: Floats
    residual: Floats
    leftover: Floats  # the part of the residual that the present constants cannot remove
    basis: Floats  # rows by constants, orthonormal: the Jacobian is basis @ factor.T
    factor: Floats
    root: Floats  # the inverse of `factor`, so that the constants' covariance is root.T @ root
    leverage: Floats  # how far each row's prediction follows its own target, from 0 to 1
    columns: Ints  # see `Free`
    positions: Ints


@compiled
def linearise(program: Program, rows: Rows, null_deviance: float) -> Linearisation:
    free = free_constants(program)
    n_rows = rows.inputs.shape[1]
    output = program.outputs[0]
    passed = forward(program, program.theta, rows.inputs, 0, n_rows)
    deviance, weights, residual = weighted_errors(rows, 0, passed.nodes[output], 0)
    jacobian, by_node, by_factor = backward(
        program, program.theta, rows.inputs, 0, passed, output, weights, free.columns
    )
    hessian = np.dot(jacobian, jacobian.T)
    count = len(free.positions)
    ridge = _RIDGE * min(1.0, 1e3 * deviance / (null_deviance + rows.floor))
    added = curvature_scales(hessian, free.columns[output])
    for a in range(count):
        added[a] = ridge * added[a] + _ROUNDING * hessian[a, a] + 1e-300
        added[a] += rows.dispersion * deviance / n_rows * free.stiffness[a]
    factor, root = inverse_root(hessian, added)
    basis = np.dot(jacobian.T, root.T)
    along = np.dot(residual, basis)
    leftover = np.empty(n_rows)
    leverage = np.empty(n_rows)
    for i in range(n_rows):
        followed, square = 0.0, 0.0
        for a in range(count):
            followed += basis[i, a] * along[a]
            square += basis[i, a] * basis[i, a]
        leftover[i], leverage[i] = residual[i] - followed, square
    return Linearisation(
        max(deviance, 0.0),
        passed.nodes,
        passed.values,
        passed.slopes,
        by_node,
        by_factor,
        residual,
        leftover,
        basis,
        factor,
        root,
        leverage,
        free.columns,
        free.positions,
    )


@compiled
def left_out_errors(residual: Floats, leverage: Floats) -> Floats:
    """The size of each row's residual in a fit without that row: |r| / (1 - h), for leverage h.

    A row that has a constant to itself has no residual to enlarge. So the error is at least what the noise s
    alone would make it, which tends to s * h / sqrt(1 - h).
    """
    errors = np.empty(len(residual))
    noise = np.sqrt(np.dot(residual, residual) / len(residual))
    for i in range(len(errors)):
        h = min(leverage[i], _MAX_LEVERAGE)
        errors[i] = max(abs(residual[i]) / (1 - h), noise * h / np.sqrt(1 - h))
    return errors
