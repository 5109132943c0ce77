"""The description length of an equation, counted in fitted constants.

    length = constants + nodes / 4 + the cost of each function + 2 for each hidden node and each product sign

The objective charges for it, and every edit is priced by what it adds to it or saves.
"""

from typing import NamedTuple

import numpy as np

from kanbench.network.graph import Floats, Ints
from kanbench.network.jit import allow_in_kernels, compiled
from kanbench.network.library import POWER, SPLINE, by_code
from kanbench.network.program import CODE, COUNT, FIRST, NODE, SOURCE, TERM, Program
from kanbench.network.size import factor_size, program_size, shape_size, term_size

allow_in_kernels(shape_size, factor_size, term_size, program_size)

NODE_COST = 0.25
JOIN_COST = 2.0
# A plain power of the source is the likeliest factor of all, above all with a whole or half exponent.
_PLAIN_POWER_COST, ODD_EXPONENT_COST = 0.4, 0.7
_SHIFTED_LINE_COST = 2.0  # of a factor u - s in a product
_FUNCTION_COSTS = by_code(lambda function: float(function.cost or 0))
_USUAL_EXPONENTS = -2.0, 5.0  # a steeper power soars just past the rows, and costs up to 2 more


def function_cost(code: int, exponent: float, is_shifted: bool, is_alone: bool) -> float:
    if code != POWER:
        return _FUNCTION_COSTS[code] if code < SPLINE else 0.0
    if exponent == 1:
        return _SHIFTED_LINE_COST if is_shifted and not is_alone else 0.0
    steepness = min(max(_USUAL_EXPONENTS[0] - exponent, exponent - _USUAL_EXPONENTS[1], 0.0), 2.0)
    return (
        (_FUNCTION_COSTS[code] if is_shifted else _PLAIN_POWER_COST)
        + ODD_EXPONENT_COST * (exponent % 0.5 != 0)
        + steepness
    )


allow_in_kernels(function_cost)


@compiled
def _function_cost(program: Program, f: int) -> float:
    code = program.factors[f, CODE]
    at = program.factors[f, FIRST]
    term = program.factors[f, TERM]
    if code >= SPLINE:
        return 0.0
    is_line = program.theta[at + 2] == 1
    is_shifted = program.theta[at + 1] != 0 or (
        program.factors[f, SOURCE] >= program.n_inputs and not is_line
    )
    return function_cost(
        code, program.theta[at + 2], is_shifted, program.term_ends[term + 1] - program.term_ends[term] == 1
    )


@compiled
def measure(program: Program, columns: Ints) -> tuple[int, int, float, int, int]:
    """The size; the free constants; the cost of all choices; the inputs read; and the output's plain
    slopes."""
    choices = JOIN_COST * (len(program.node_ends) - 1 - len(program.outputs))
    slopes = 0
    is_read = np.zeros(program.n_inputs + len(program.node_ends), np.int64)
    for f in range(len(program.factors)):
        cost = _function_cost(program, f)
        term = program.factors[f, TERM]
        is_alone = program.term_ends[term + 1] - program.term_ends[term] == 1
        choices += cost + JOIN_COST * (f > program.term_ends[term])
        slopes += cost == 0 and is_alone and program.factors[f, NODE] == program.outputs[0]
        is_read[program.factors[f, SOURCE]] = 1
    size = program_size(program, program.outputs, True)
    return size, columns.max() + 1, choices, is_read[: program.n_inputs].sum(), slopes


class Lengths(NamedTuple):
    """Each part's (length, nodes)."""

    factors: Floats  # of each factor alone
    terms: Floats  # with the hidden nodes that it reads
    nodes: Floats  # likewise


@compiled
def part_lengths(program: Program, columns: Ints) -> Lengths:
    n_nodes = len(program.node_ends) - 1
    of_factors = np.zeros((len(program.factors), 2))
    of_terms = np.zeros((len(program.term_ends) - 1, 2))
    of_nodes = np.zeros((n_nodes, 2))
    for node in range(n_nodes):
        of_nodes[node, 1] = program.theta[node] != 0
        of_nodes[node, 0] = JOIN_COST + (columns[node] >= 0) + NODE_COST * of_nodes[node, 1]
        for term in range(program.node_ends[node], program.node_ends[node + 1]):
            first = program.term_ends[term]
            last = program.term_ends[term + 1]
            size = term_size(program, term, True)
            length = (columns[n_nodes + term] >= 0) + NODE_COST * size + JOIN_COST * (last - first - 1)
            for f in range(first, last):
                at = program.factors[f, FIRST]
                inner = program.factors[f, SOURCE] - program.n_inputs
                own = _function_cost(program, f) + (columns[at : at + program.factors[f, COUNT]] >= 0).sum()
                of_factors[f, 1] = factor_size(program, f, last - first == 1, True)
                of_factors[f, 0] = own + NODE_COST * of_factors[f, 1]
                length += own + (of_nodes[inner, 0] if inner >= 0 else 0.0)
                of_terms[term, 1] += of_nodes[inner, 1] if inner >= 0 else 0.0
            of_terms[term, 0] = length
            of_terms[term, 1] += size
            for k in range(2):
                of_nodes[node, k] += of_terms[term, k]
    return Lengths(of_factors, of_terms, of_nodes)
