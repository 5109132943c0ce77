"""pykan's B-spline basis, without the arithmetic on its zeros.

Only `k + 1` of the splines are not zero at a point, yet pykan computes and differentiates them all. L-BFGS
amplifies any change of rounding into another fit, so these kernels repeat its operations in its order, and
leave the sums to torch. A test holds the trained model to pykan's own, bit for bit.
"""

from functools import reduce
from typing import Any

import numpy as np
import torch
from kan.spline import B_batch
from numba import njit
from torch import Tensor

from kanbench.network.graph import Floats
from kanbench.network.kernels import Ints

_LARGEST = 1e100  # pykan's zeros stay zeros while no ratio of knot distances overflows


def basis(x: Tensor, grid: Tensor, k: int) -> Tensor:
    """Rows by inputs by splines. What pykan makes of repeated knots or of NaN is left to pykan."""
    if x.is_cpu and k > 0 and grid.diff().min() > 1 / _LARGEST and x.abs().max() < _LARGEST:
        return _Basis.apply(x, grid, k)
    return B_batch(x, grid, k)


class _Basis(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, grid: Tensor, k: int) -> Tensor:
        points, knots = x.detach().contiguous().numpy(), grid.detach().contiguous().numpy()
        values, cells, triangles = _de_boor(points, knots, k)
        context.kept = points, knots, cells, triangles
        return torch.from_numpy(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        points, knots, cells, triangles = context.kept
        slopes, by_degree = gradient.contiguous().numpy(), []
        for degree in range(triangles.shape[2] - 1, 0, -1):
            slopes, parts = _step_back(slopes, points, knots, cells, triangles, degree)
            by_degree.append(torch.from_numpy(parts).sum(3).sum(0))
        return reduce(torch.add, reversed(by_degree)), None, None


@njit(cache=True, error_model="numpy")
def _de_boor(x: Floats, knots: Floats, k: int) -> tuple[Floats, Ints, Floats]:
    """The basis, each point's cell, and `triangles[row, input, degree, r]` for the spline `cell - r`.

    The last `r` is a spare zero, which `r = -1` reads.
    """
    rows, (inputs, count) = len(x), knots.shape
    values, triangles = np.zeros((rows, inputs, count - 1 - k)), np.zeros((rows, inputs, k + 1, k + 2))
    cells = np.empty((rows, inputs), np.int64)
    for n in range(rows):
        for i in range(inputs):
            u, cell = x[n, i], -1
            for j in range(count):
                cell += knots[i, j] <= u
            cells[n, i], triangles[n, i, 0, 0] = cell, 1.0
            for d in range(1, k + 1):
                for j in range(max(cell - d, 0), min(cell + 1, count - 1 - d)):
                    r = cell - j
                    rising = (u - knots[i, j]) / (knots[i, j + d] - knots[i, j])
                    falling = (knots[i, j + d + 1] - u) / (knots[i, j + d + 1] - knots[i, j + 1])
                    value = rising * triangles[n, i, d - 1, r] + falling * triangles[n, i, d - 1, r - 1]
                    triangles[n, i, d, r] = value
                    if d == k:
                        values[n, i, j] = value
    return values, cells, triangles


@njit(cache=True, error_model="numpy")
def _step_back(
    slopes: Floats, x: Floats, knots: Floats, cells: Ints, triangles: Floats, d: int
) -> tuple[Floats, Floats]:
    """From the gradient in the splines of degree `d`: that in degree `d - 1`, and the terms of that in x."""
    rows, inputs, count = slopes.shape
    lower, parts = np.zeros((rows, inputs, count + 1)), np.zeros((2, rows, inputs, count))
    for n in range(rows):
        for i in range(inputs):
            u, cell = x[n, i], cells[n, i]
            for j in range(max(cell - d, 0), min(cell + 1, count)):
                slope, r = slopes[n, i, j], cell - j
                left, right = knots[i, j + d] - knots[i, j], knots[i, j + d + 1] - knots[i, j + 1]
                parts[0, n, i, j] = slope * triangles[n, i, d - 1, r] / left
                parts[1, n, i, j] = -(slope * triangles[n, i, d - 1, r - 1] / right)
                lower[n, i, j] += slope * ((u - knots[i, j]) / left)
                lower[n, i, j + 1] += slope * ((knots[i, j + d + 1] - u) / right)
    return lower, parts
