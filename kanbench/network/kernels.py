"""Compiled forward and backward passes over a `Program`."""

from typing import NamedTuple

import numpy as np

from kanbench.network.elementary import fast_log, shape_rows
from kanbench.network.graph import Floats, Ints
from kanbench.network.jit import compiled
from kanbench.network.library import SPLINE, TABLE, evaluate
from kanbench.network.program import CODE, COUNT, DEGREE, FIRST, KNOT, MAX_DEGREE, SOURCE, Program


class Pass(NamedTuple):
    """What a forward pass keeps, each by rows."""

    nodes: Floats
    values: Floats  # of the factors
    slopes: Floats  # of each factor's function, by its argument


@compiled
def _basis(knots: Floats, first: int, count: int, degree: int, u: float, work: Floats) -> int:
    """The degree + 1 B-splines that are not zero at u, by de Boor's recurrence; returns the first's index.

    work[0] gets their values, continued along the tangent outside the base interval; work[1] their slopes.
    """
    x = min(max(u, knots[first + degree]), knots[first + count])
    span, width = first + degree, count - degree
    while width > 1:
        half = width // 2
        span += half if knots[span + half] <= x else 0
        width -= half
    while span > first + degree and knots[span] == knots[span + 1]:
        span -= 1
    work[0, 0], work[1, 0] = 1.0, 0.0
    for order in range(1, degree + 1):
        carried, previous = 0.0, 0.0
        for r in range(order):
            right = knots[span + r + 1]
            left = knots[span + r + 1 - order]
            share = work[0, r] / (right - left) if right > left else 0.0
            work[0, r] = carried + (right - x) * share
            work[1, r] = order * (previous - share)
            carried, previous = (x - left) * share, share
        work[0, order], work[1, order] = carried, order * previous
    if u != x:
        for r in range(degree + 1):
            work[0, r] += (u - x) * work[1, r]
    return span - first - degree


@compiled
def predict(program: Program, X: Floats) -> Floats:
    """Row by row and with no stored slopes, so that one row is as quick as it can be."""
    factors, theta, knots = program.factors, program.theta, program.knots
    n_inputs, n_nodes = X.shape[1], len(program.node_ends) - 1
    result = np.empty((len(X), len(program.outputs)))
    values = np.empty(n_inputs + n_nodes)
    work = np.empty((2, MAX_DEGREE + 1))
    for i in range(len(X)):
        for j in range(n_inputs):
            values[j] = X[i, j]
        for node in range(n_nodes):
            total = theta[node]
            for term in range(program.node_ends[node], program.node_ends[node + 1]):
                product = theta[n_nodes + term]
                for f in range(program.term_ends[term], program.term_ends[term + 1]):
                    code = factors[f, CODE]
                    u = values[factors[f, SOURCE]]
                    at = factors[f, FIRST]
                    if code == TABLE:
                        product *= theta[at + min(max(int(u), 0), factors[f, COUNT] - 1)]
                    elif code == SPLINE:
                        at += _basis(knots, factors[f, KNOT], factors[f, COUNT], factors[f, DEGREE], u, work)
                        value = 0.0
                        for r in range(factors[f, DEGREE] + 1):
                            value += theta[at + r] * work[0, r]
                        product *= value
                    else:
                        product *= evaluate(code, theta[at] * (u - theta[at + 1]), theta[at + 2])[0]
                total += product
            values[n_inputs + node] = total
        for j in range(len(program.outputs)):
            result[i, j] = values[n_inputs + program.outputs[j]]
    return result


@compiled
def _spline_rows(program: Program, theta: Floats, f: int, u: Floats, value: Floats, slope: Floats) -> None:
    knots, work = program.knots, np.empty((2, MAX_DEGREE + 1))
    knot = program.factors[f, KNOT]
    count = program.factors[f, COUNT]
    degree = program.factors[f, DEGREE]
    for i in range(len(u)):
        first = program.factors[f, FIRST] + _basis(knots, knot, count, degree, u[i], work)
        height, steepness = 0.0, 0.0
        for r in range(degree + 1):
            height += theta[first + r] * work[0, r]
            steepness += theta[first + r] * work[1, r]
        value[i], slope[i] = height, steepness


@compiled
def forward(program: Program, theta: Floats, inputs: Floats, start: int, stop: int) -> Pass:
    """On the rows from `start` to `stop` of `inputs`, which is inputs by rows."""
    factors = program.factors
    n_inputs = len(inputs)
    n_nodes = len(program.node_ends) - 1
    rows = stop - start
    nodes = np.empty((n_nodes, rows))
    product = np.empty(rows)
    values = np.empty((len(factors), rows))
    slopes = np.empty((len(factors), rows))
    for node in range(n_nodes):
        total = nodes[node]
        total[:] = theta[node]
        for term in range(program.node_ends[node], program.node_ends[node + 1]):
            product[:] = theta[n_nodes + term]
            for f in range(program.term_ends[term], program.term_ends[term + 1]):
                code, source, at = factors[f, CODE], factors[f, SOURCE], factors[f, FIRST]
                u = inputs[source, start:stop] if source < n_inputs else nodes[source - n_inputs]
                value, slope = values[f], slopes[f]
                if code == TABLE:
                    for i in range(rows):
                        value[i], slope[i] = theta[at + int(u[i])], 0.0
                elif code == SPLINE:
                    _spline_rows(program, theta, f, u, value, slope)
                else:
                    shape_rows(code, theta[at], theta[at + 1], theta[at + 2], u, value, slope)
                for i in range(rows):
                    product[i] *= value[i]
            for i in range(rows):
                total[i] += product[i]
    return Pass(nodes, values, slopes)


@compiled
def _coefficient_rows(
    program: Program, f: int, u: Floats, pull: Floats, columns: Ints, jacobian: Floats
) -> None:
    """The Jacobian's rows for a table's values or a spline's coefficients."""
    at, count = program.factors[f, FIRST], program.factors[f, COUNT]
    for position in range(at, at + count):
        if columns[position] >= 0:
            jacobian[columns[position], :] = 0.0
    if program.factors[f, CODE] == TABLE:
        for i in range(len(u)):
            if columns[at + int(u[i])] >= 0:
                jacobian[columns[at + int(u[i])], i] = pull[i]
        return
    knots, work = program.knots, np.empty((2, MAX_DEGREE + 1))
    knot, degree = program.factors[f, KNOT], program.factors[f, DEGREE]
    for i in range(len(u)):
        lowest = at + _basis(knots, knot, count, degree, u[i], work)
        for r in range(degree + 1):
            if columns[lowest + r] >= 0:
                jacobian[columns[lowest + r], i] = pull[i] * work[0, r]


@compiled
def _shape_constant_rows(
    theta: Floats,
    at: int,
    u: Floats,
    value: Floats,
    slope: Floats,
    pull: Floats,
    columns: Ints,
    jacobian: Floats,
) -> None:
    """The Jacobian's rows for a library function's scale, shift and exponent."""
    scale, shift = theta[at], theta[at + 1]
    if columns[at] >= 0:
        row = jacobian[columns[at]]
        for i in range(len(u)):
            row[i] = pull[i] * slope[i] * (u[i] - shift)
    if columns[at + 1] >= 0:
        row = jacobian[columns[at + 1]]
        for i in range(len(u)):
            row[i] = -scale * pull[i] * slope[i]
    if columns[at + 2] >= 0:
        row = jacobian[columns[at + 2]]
        for i in range(len(u)):
            row[i] = pull[i] * value[i] * fast_log(scale * (u[i] - shift))


@compiled
def backward(
    program: Program,
    theta: Floats,
    inputs: Floats,
    start: int,
    passed: Pass,
    output: int,
    seed: Floats,
    columns: Ints,
) -> tuple[Floats, Floats, Floats]:
    """`seed` times the derivative of the node `output` by each free constant, node and factor, by rows.

    `columns` gives each constant's row in the Jacobian, or -1 where it is not fitted.
    """
    factors = program.factors
    n_inputs = len(inputs)
    n_nodes = len(program.node_ends) - 1
    rows = len(seed)
    jacobian = np.empty((columns.max() + 1, rows))
    by_node = np.zeros((n_nodes, rows))
    by_factor = np.empty((len(factors), rows))
    for i in range(rows):
        by_node[output, i] = seed[i]
    for node in range(n_nodes - 1, -1, -1):
        outer = by_node[node]
        if columns[node] >= 0:
            row = jacobian[columns[node]]
            for i in range(rows):
                row[i] = outer[i]
        for term in range(program.node_ends[node], program.node_ends[node + 1]):
            first = program.term_ends[term]
            last = program.term_ends[term + 1]
            weight = theta[n_nodes + term]
            for f in range(first, last):
                code, source, at = factors[f, CODE], factors[f, SOURCE], factors[f, FIRST]
                pull, value, slope = by_factor[f], passed.values[f], passed.slopes[f]
                for i in range(rows):
                    pull[i] = outer[i]
                for other in range(first, last):
                    if other != f:
                        partner = passed.values[other]
                        for i in range(rows):
                            pull[i] *= partner[i]
                if f == first and columns[n_nodes + term] >= 0:
                    row = jacobian[columns[n_nodes + term]]
                    for i in range(rows):
                        row[i] = pull[i] * value[i]
                for i in range(rows):
                    pull[i] *= weight
                u = (
                    inputs[source, start : start + rows]
                    if source < n_inputs
                    else passed.nodes[source - n_inputs]
                )
                if code >= SPLINE:
                    _coefficient_rows(program, f, u, pull, columns, jacobian)
                else:
                    _shape_constant_rows(theta, at, u, value, slope, pull, columns, jacobian)
                if source >= n_inputs:
                    inner = by_node[source - n_inputs]
                    scale = 1.0 if code >= SPLINE else theta[at]
                    for i in range(rows):
                        inner[i] += scale * pull[i] * slope[i]
    return jacobian, by_node, by_factor
