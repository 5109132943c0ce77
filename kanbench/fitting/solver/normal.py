"""The deviance and the normal equations of a network's constants, and solving those."""

import math

import numpy as np

from kanbench.fitting.problem.losses import inverse_link, unit_deviance, working
from kanbench.fitting.problem.norms import smoothed
from kanbench.fitting.problem.rows import Rows
from kanbench.fitting.solver.free import Free
from kanbench.network.graph import Floats
from kanbench.network.jit import allow_in_kernels, compiled
from kanbench.network.kernels import backward, forward
from kanbench.network.program import Program

allow_in_kernels(inverse_link, unit_deviance, working, smoothed)

_ROWS_PER_CHUNK = 384  # a chunk's Jacobian stays in cache, and memory does not grow with the rows
_ABSORBED = 1e-8  # the least share of a column's curvature that counts as its own


@compiled
def weighted_errors(rows: Rows, output: int, eta: Floats, start: int) -> tuple[float, Floats, Floats]:
    """From that row on: the deviance, the roots of the Fisher weights, and the working residuals."""
    y = rows.targets[output, start : start + len(eta)]
    root_weights = rows.root_weights[output, start : start + len(eta)]
    if rows.smoothing.scale:
        parts, root, residual = smoothed(rows.smoothing, y - eta, root_weights)
        return parts.sum(), root, residual
    mean = inverse_link(rows.link, eta)
    deviances = unit_deviance(rows.family, y, mean)
    deviance = 0.0
    for i in range(len(y)):
        deviance += root_weights[i] * root_weights[i] * deviances[i]
    root, residual = working(rows.family, rows.link, y, mean, root_weights)
    return deviance, root, residual


@compiled
def normal_equations(
    program: Program, theta: Floats, free: Free, rows: Rows, with_derivatives: bool
) -> tuple[float, Floats, Floats]:
    """The deviance, J'WJ and J'Wr, summed over the outputs and over chunks of rows."""
    count = len(free.positions) if with_derivatives else 0
    n_rows = rows.inputs.shape[1]
    deviance = 0.0
    hessian = np.zeros((count, count))
    gradient = np.zeros(count)
    chunks = max(1, round(n_rows / _ROWS_PER_CHUNK))
    for chunk in range(chunks):
        start = n_rows * chunk // chunks
        stop = n_rows * (chunk + 1) // chunks
        passed = forward(program, theta, rows.inputs, start, stop)
        for output, node in enumerate(program.outputs):
            part, root, residual = weighted_errors(rows, output, passed.nodes[node], start)
            deviance += part
            if count:
                jacobian = backward(program, theta, rows.inputs, start, passed, node, root, free.columns)[0]
                square = np.dot(jacobian, jacobian.T)
                pull = np.dot(jacobian, residual)
                for a in range(count):
                    gradient[a] += pull[a]
                    for b in range(count):
                        hessian[a, b] += square[a, b]
    return (max(deviance, 0.0) if math.isfinite(deviance) else math.inf), hessian, gradient


@compiled
def curvature_scales(hessian: Floats, bias: int) -> Floats:
    """Marquardt's scales, less the part of each column that the output's bias, in column `bias`, can absorb.

    Without that, an input that varies little around a large mean would be damped to a standstill.
    """
    scales = np.ones(len(hessian))
    for a in range(len(hessian)):
        if hessian[a, a] > 0:
            shared = hessian[bias, a] * (hessian[bias, a] / hessian[bias, bias]) if bias >= 0 else 0.0
            scales[a] = max(hessian[a, a] - shared, 0) + _ABSORBED * hessian[a, a]
    return scales


@compiled
def cholesky(matrix: Floats, added: Floats) -> tuple[bool, Floats]:
    """Whether matrix + diag(added) is positive definite, and its lower factor. numba's own raises instead."""
    factor = np.zeros(matrix.shape)
    for a in range(len(matrix)):
        row = factor[a]
        for b in range(a + 1):
            other, total = factor[b], matrix[a, b]
            for c in range(b):
                total -= row[c] * other[c]
            if b < a:
                row[b] = total / other[b]
            elif total + added[a] > 0:
                row[a] = math.sqrt(total + added[a])
            else:
                return False, factor
    return True, factor


@compiled
def cholesky_solve(factor: Floats, right: Floats) -> Floats:
    x = right.copy()
    for a in range(len(x)):
        total = x[a]
        for b in range(a):
            total -= factor[a, b] * x[b]
        x[a] = total / factor[a, a]
    for a in range(len(x) - 1, -1, -1):
        x[a] /= factor[a, a]
        for b in range(a):
            x[b] -= factor[a, b] * x[a]
    return x


@compiled
def inverse_root(hessian: Floats, added: Floats) -> tuple[Floats, Floats]:
    """Lower-triangular L and R = L^-1, with LL' = hessian + diag(added). It adds more where rounding needs
    it."""
    is_definite, factor = cholesky(hessian, added)
    for boost in range(1, 12):
        if not is_definite:
            is_definite, factor = cholesky(hessian, added * 100.0**boost)
    root = np.zeros(hessian.shape)
    for a in range(len(added) if is_definite else 0):
        root[a, a] = 1.0
        for b in range(a):
            for c in range(b + 1):
                root[a, c] -= factor[a, b] * root[b, c]
        for c in range(a + 1):
            root[a, c] /= factor[a, a]
    return factor, root
