"""The rise in deviance from taking a part out of the network, once the other constants have readjusted.

With J = B L' for the orthonormal basis B, removing the contribution c and fixing the constants F raises the
deviance by |c|^2 - |w|^2 + |P w|^2, where w = B'c and P projects on the columns F of L^-1. The constants then
move by L^-T (w - P w). Holding a constant at another value is the case where c is a column of J times that
change, which is optimal brain surgery (Hassibi and Stork 1993).
"""

from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.costs import JOIN_COST, NODE_COST, ODD_EXPONENT_COST, Lengths, function_cost
from kanbench.fitting.dictionary.matching import orthonormal
from kanbench.fitting.solver.linearisation import Linearisation
from kanbench.network.graph import Floats, Ints, Mask
from kanbench.network.jit import compiled
from kanbench.network.library import POWER, SPLINE, TABLE, by_code
from kanbench.network.program import CODE, COUNT, FIRST, NODE, SOURCE, TERM, Program

DROP_TERM, DROP_FACTOR, HOLD = range(3)
_NEAR = 0.07  # further from 1, a constant that could be 1 only says that the rows are few
_FITS_SCALE = by_code(lambda function: function.fits_scale)
_NEAR_THIRD = 0.01  # an exponent is tried as a third only from this close


class Removals(NamedTuple):
    kinds: Ints
    parts: Ints  # the factor, the first factor of the term, or the position of the constant
    targets: Floats  # the value at which a constant is held, or that takes a factor's place
    savings: Floats  # (length, nodes)
    images: Floats  # w
    outside: Floats  # |c|^2 - |w|^2, and what c has to do with the residual
    fixed: Mask  # F
    rises: Floats
    masses: Floats  # |c|^2 about its mean, for a term or a factor


@compiled
def readjust(root: Floats, image: Floats, fixed: Mask) -> tuple[float, Floats]:
    """|P w|^2 and w - P w."""
    directions = orthonormal(root, np.flatnonzero(fixed))
    rest = image.copy()
    rise = 0.0
    for k in range(len(directions)):
        along = np.dot(directions[k], image)
        rise += along * along
        for a in range(len(rest)):
            rest[a] -= along * directions[k, a]
    return rise, rest


@compiled
def _fix_factor(program: Program, columns: Ints, reads: Ints, factor: int, fixed: Mask) -> None:
    """Mark the constants of the factor, and of the nodes that only it reads."""
    factors = program.factors
    n_nodes = len(program.node_ends) - 1
    gone = np.zeros(len(columns), np.bool_)
    for f in range(factor, -1, -1):
        if f == factor or gone[factors[f, NODE]]:
            gone[factors[f, FIRST] : factors[f, FIRST] + factors[f, COUNT]] = True
            gone[n_nodes + factors[f, TERM]] = f != factor
            if factors[f, SOURCE] >= program.n_inputs and reads[factors[f, SOURCE]] == 1:
                gone[factors[f, SOURCE] - program.n_inputs] = True
    for position, column in enumerate(columns):
        if column >= 0 and gone[position]:
            fixed[column] = True


@compiled
def _holds(program: Program, columns: Ints) -> list[tuple[int, float, float, float]]:
    """(position, value, length saved, nodes saved) for each free constant that could take a plain value."""
    theta, n_nodes = program.theta, len(program.node_ends) - 1
    found = [
        (node, 0.0, 1 + NODE_COST, 1.0)
        for node in range(n_nodes)
        if program.node_ends[node + 1] > program.node_ends[node]
    ]
    units = [(node, 0.0) for node in range(n_nodes - 1)]
    is_gauged = np.zeros(len(program.term_ends), np.bool_)  # the weight is not the one that will be printed
    for f in range(len(program.factors)):
        code, at = program.factors[f, CODE], program.factors[f, FIRST]
        if code == TABLE:
            for level in range(program.factors[f, COUNT]):
                found.append((at + level, 0.0, 1.0, 0.0))
        if code >= SPLINE:
            continue
        is_gauged[program.factors[f, TERM]] |= not _FITS_SCALE[code] and abs(theta[at]) != 1 and code == POWER
        exponent = theta[at + 2]
        is_alone = (
            program.term_ends[program.factors[f, TERM] + 1] - program.term_ends[program.factors[f, TERM]] == 1
        )
        plainer = function_cost(code, exponent, True, is_alone) - function_cost(
            code, exponent, False, is_alone
        )
        found.append((at + 1, 0.0, 1 + 2 * NODE_COST + plainer, 2.0))
        units += [(at, 2.0), (at + 1, 0.0)]
        whole = np.rint(theta[at + 2])
        half = np.rint(2 * theta[at + 2]) / 2
        third = np.rint(3 * theta[at + 2]) / 3
        if whole != 0:
            length = 1 + NODE_COST + ODD_EXPONENT_COST + (whole == 1)
            found.append((at + 2, whole, length, 2.0 * (whole == 1)))
        if half != whole:
            found.append((at + 2, half, 1 + ODD_EXPONENT_COST, 0.0))
        if third != whole and abs(third - theta[at + 2]) < _NEAR_THIRD:
            found.append((at + 2, third, 1.0, 0.0))
    units += [(n_nodes + term, 1.5) for term in range(len(program.term_ends) - 1) if not is_gauged[term]]
    for position, nodes in units:
        if abs(abs(theta[position]) - 1) < _NEAR:
            saved = nodes * (theta[position] > 0)
            found.append((position, np.sign(theta[position]), 1 + NODE_COST * saved, saved))
    return [hold for hold in found if columns[hold[0]] >= 0]


@compiled
def find_removals(
    program: Program, at: Linearisation, lengths: Lengths, reads: Ints, input_cost: float
) -> Removals:
    """Of each term, each factor of a product, and each constant. `reads` counts each value's readers."""
    factors = program.factors
    ends = program.term_ends
    n_nodes = len(program.node_ends) - 1
    drops = [(DROP_TERM, ends[term]) for term in range(len(ends) - 1)]
    drops += [
        (DROP_FACTOR, f)
        for f in range(len(factors))
        if ends[factors[f, TERM] + 1] - ends[factors[f, TERM]] > 1
    ]
    holds = _holds(program, at.columns)
    total = len(drops) + len(holds)
    count = len(at.root)
    kinds = np.full(total, HOLD)
    parts = np.empty(total, np.int64)
    targets = np.zeros(total)
    savings = np.zeros((total, 2))
    images = np.empty((total, count))
    outside = np.zeros(total)
    fixed = np.zeros((total, count), np.bool_)
    contributions = np.empty((len(drops), len(at.residual)))
    for k, (kind, part) in enumerate(drops):
        kinds[k] = kind
        parts[k] = part
        term = factors[part, TERM]
        pull = at.by_factor[part]
        value = at.values[part]
        if kind == DROP_FACTOR:
            targets[k] = np.dot(pull * pull, value) / (np.dot(pull, pull) + 1e-300)
            inner = factors[part, SOURCE] - program.n_inputs
            for unit in range(2):
                savings[k, unit] = lengths.factors[part, unit] + (
                    lengths.nodes[inner, unit] if inner >= 0 else 0.0
                )
            savings[k, 0] += JOIN_COST
        else:
            savings[k, 0] = lengths.terms[term, 0]
            savings[k, 1] = lengths.terms[term, 1]
            if at.columns[n_nodes + term] >= 0:
                fixed[k, at.columns[n_nodes + term]] = True
        for f in range(part, ends[term + 1] if kind == DROP_TERM else part + 1):
            _fix_factor(program, at.columns, reads, f, fixed[k])
            savings[k, 0] += input_cost * (
                factors[f, SOURCE] < program.n_inputs and reads[factors[f, SOURCE]] == 1
            )
        for i in range(len(value)):
            contributions[k, i] = pull[i] * (value[i] - targets[k])
    projected = np.dot(contributions, at.basis)
    rises = np.empty(total)
    masses, level = np.zeros(total), at.by_node[program.outputs[0]]
    for k in range(total):
        if k < len(drops):
            mean = np.dot(contributions[k], level)
            masses[k] = np.dot(contributions[k], contributions[k]) - mean * (mean / np.dot(level, level))
            for a in range(count):
                images[k, a] = projected[k, a]
            lost = np.dot(contributions[k], contributions[k]) - np.dot(projected[k], projected[k])
            outside[k] = max(lost, 0.0) + 2 * np.dot(contributions[k], at.leftover)
        else:
            parts[k], targets[k], savings[k, 0], savings[k, 1] = holds[k - len(drops)]
            column = at.columns[parts[k]]
            fixed[k, column] = True
            for a in range(count):
                images[k, a] = at.factor[column, a] * (program.theta[parts[k]] - targets[k])
        rises[k] = outside[k] + readjust(at.root, images[k], fixed[k])[0]
    return Removals(kinds, parts, targets, savings, images, outside, fixed, rises, masses)
