"""Compiled CPU kernels for the layers.

At any point only a window of neighbouring basis functions is non-zero. For n rows, a window is
    first  (inputs, n)         the number of its first basis function
    values (inputs, width, n)  that function and the following ones
    slopes (inputs, width, n)  their derivatives
Near the ends of the grid a window overhangs the basis, and those entries are skipped. Rows are the last axis,
so the loops over them become vector instructions. Coefficients are (inputs, basis functions, outputs).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kanbench.network.jit import compiled

Array = NDArray[Any]


@compiled
def bspline_window(x: Array, knots: Array, degree: int) -> tuple[Array, Array, Array]:
    """De Boor's recursion, which raises the degree of the pieces on one cell step by step."""
    n, n_inputs = x.shape
    last = knots.shape[1] - 1
    first = np.zeros((n_inputs, n), np.int32)
    values = np.zeros((n_inputs, degree + 1, n), x.dtype)
    slopes = np.zeros_like(values)
    u = np.empty(n, x.dtype)
    near = np.empty((2 * degree, n), x.dtype)  # the knots around each row's cell
    for i in range(n_inputs):
        t, cell, value, slope = knots[i], first[i], values[i], slopes[i]
        for r in range(n):
            inside = not (x[r, i] < t[0] or x[r, i] >= t[last])
            value[0, r] = inside
            u[r] = x[r, i] if inside else t[0]
        for j in range(1, last):  # counting has no branches to mispredict, unlike a search
            knot = t[j]
            for r in range(n):
                cell[r] += u[r] >= knot
        for p in range(2 * degree):
            for r in range(n):
                near[p, r] = t[np.uint32(min(max(cell[r] + p + 1 - degree, 0), last))]
        for d in range(1, degree + 1):
            for p in range(d - 1, -1, -1):
                _raise_degree(
                    u,
                    near[degree - d + p],
                    near[degree + p],
                    value[p],
                    value[p + 1],
                    slope[p],
                    slope[p + 1],
                    d if d == degree else 0,
                )
        for r in range(n):
            cell[r] -= degree
    return first, values, slopes


@compiled
def _raise_degree(
    u: Array,
    left: Array,
    right: Array,
    value: Array,
    above: Array,
    slope: Array,
    slope_above: Array,
    degree: int,
) -> None:
    """Share one piece between itself and its upper neighbour. `degree` is 0 before the last step."""
    factor = u.dtype.type(degree)
    for r in range(len(u)):
        scaled = value[r] / (right[r] - left[r])
        above[r] += (u[r] - left[r]) * scaled
        value[r] = (right[r] - u[r]) * scaled
        slope_above[r] += factor * scaled
        slope[r] = -factor * scaled


@compiled
def gaussian_window(x: Array, centres: Array, reach: int) -> tuple[Array, Array, Array]:
    """The nearest Gaussian and `reach` more on each side.

    With d the distance in spacings, g(d) = exp(-d**2) and g(d - 1) = g(d) * exp(2 * d - 1), so two
    exponentials give them all.
    """
    n, n_inputs = x.shape
    count = centres.shape[1]
    real = x.dtype.type
    first = np.empty((n_inputs, n), np.int32)
    values = np.empty((n_inputs, 2 * reach + 1, n), x.dtype)
    slopes = np.empty_like(values)
    distance, growth = np.empty(n, x.dtype), np.empty(n, x.dtype)
    for i in range(n_inputs):
        value, slope = values[i], slopes[i]
        density = real(count - 1) / (centres[i, count - 1] - centres[i, 0])
        for r in range(n):
            u = (x[r, i] - centres[i, 0]) * density
            is_far = u < -reach - 1 or u > count + reach
            nearest = -reach - 1 if is_far else 0 if math.isnan(u) else math.floor(u + 0.5)
            first[i, r] = nearest - reach
            distance[r] = 0 if is_far else u - nearest
            value[reach, r] = math.exp(-distance[r] * distance[r])
            growth[r] = math.exp(real(2) * distance[r])
        for step in range(reach):
            decay = real(math.exp(-2 * step - 1))
            for r in range(n):
                value[reach + step + 1, r] = value[reach + step, r] * growth[r] * decay
            for r in range(n):
                value[reach - step - 1, r] = value[reach - step, r] / growth[r] * decay
        for p in range(2 * reach + 1):
            offset = real(p - reach)
            for r in range(n):
                slope[p, r] = real(2) * (offset - distance[r]) * density * value[p, r]
    return first, values, slopes


@compiled
def spread(first: Array, values: Array, count: int) -> Array:
    """The whole basis, (inputs, count, n), for a matrix product."""
    n_inputs, width, n = values.shape
    design = np.zeros((n_inputs, count, n), values.dtype)
    for i in range(n_inputs):
        for p in range(width):
            for r in range(n):
                b = np.uint32(first[i, r] + p)  # a negative number wraps to a large one
                if b < count:
                    design[i, b, r] = values[i, p, r]
    return design


@compiled
def collect(first: Array, slopes: Array, design_gradient: Array) -> Array:
    """The gradient of the inputs, (inputs, n), from that of `spread`'s result."""
    n_inputs, width, n = slopes.shape
    gradient = np.zeros((n_inputs, n), slopes.dtype)
    for i in range(n_inputs):
        for p in range(width):
            for r in range(n):
                b = np.uint32(first[i, r] + p)
                if b < design_gradient.shape[1]:
                    gradient[i, r] += slopes[i, p, r] * design_gradient[i, b, r]
    return gradient


@compiled
def contract(first: Array, values: Array, coefficients: Array) -> Array:
    """The layer's outputs, (outputs, n), without forming the whole basis."""
    n_inputs, width, n = values.shape
    _, count, n_outputs = coefficients.shape
    y = np.zeros((n_outputs, n), values.dtype)
    for i in range(n_inputs):
        for o in range(n_outputs):
            for p in range(width):
                for r in range(n):
                    b = np.uint32(first[i, r] + p)
                    if b < count:
                        y[o, r] += values[i, p, r] * coefficients[i, b, o]
    return y


@compiled
def contract_backward(
    first: Array, values: Array, slopes: Array, coefficients: Array, y_gradient: Array
) -> tuple[Array, Array]:
    """The gradients of the inputs, (inputs, n), and of the coefficients, from that of `contract`'s result."""
    n_inputs, width, n = values.shape
    _, count, n_outputs = coefficients.shape
    x_gradient, gradient = np.zeros((n_inputs, n), values.dtype), np.zeros_like(coefficients)
    for i in range(n_inputs):
        for o in range(n_outputs):
            for p in range(width):
                for r in range(n):
                    b = np.uint32(first[i, r] + p)
                    if b < count:
                        gradient[i, b, o] += values[i, p, r] * y_gradient[o, r]
                        x_gradient[i, r] += slopes[i, p, r] * coefficients[i, b, o] * y_gradient[o, r]
    return x_gradient, gradient


@compiled
def whole_layer(
    x: Array,
    first: Array,
    values: Array,
    coefficients: Array,
    spline_weight: Array | None,
    residual_weight: Array | None,
) -> Array:
    """Outputs (n, outputs) with both edge weights, for so few rows that each call into torch would count."""
    n_inputs, width, n = values.shape
    _, count, n_outputs = coefficients.shape
    y, edge = np.zeros((n, n_outputs), x.dtype), np.empty(n_outputs, x.dtype)
    for r in range(n):
        for i in range(n_inputs):
            edge[:] = 0
            for p in range(width):
                b = np.uint32(first[i, r] + p)
                if b < count:
                    for o in range(n_outputs):
                        edge[o] += values[i, p, r] * coefficients[i, b, o]
            silu = x.dtype.type(x[r, i] / (1 + math.exp(-x[r, i])))
            for o in range(n_outputs):
                y[r, o] += edge[o] if spline_weight is None else edge[o] * spline_weight[i, o]
                if residual_weight is not None:
                    y[r, o] += silu * residual_weight[i, o]
    return y
