"""The length of an equation: the nodes of its expression tree, as it is printed.

Each symbol, constant, function, power, sum and product counts one, where `a - b` is `a + (-1)*b` and `a/b` is
`a*b**-1`. An indicator such as `(x > 3)` counts three. A hidden node that is read once counts as if it stood
in that place. One that is read more often is counted once, under a name, and each read of that name counts
one.

With `folded`, the constants that tidying will merge into weights and biases are left out. The functions on a
`Program` run both as they are and compiled.
"""

import numpy as np

from kanbench.network.constants import is_held
from kanbench.network.graph import Ints, Network
from kanbench.network.library import EXP, LOG, POWER, SPLINE, STEP, by_code
from kanbench.network.program import CODE, FIRST, SOURCE, Program

LARGEST_FOLDED_EXPONENT = 30.0  # the shift of an exponential is folded into its weight up to e to this power
_SIZES = by_code(lambda function: function.size)
_FITS_SCALE, _FITS_SHIFT = by_code(lambda f: f.fits_scale), by_code(lambda f: f.fits_shift)


def output_sizes(network: Network, folded: bool = False) -> tuple[int, ...]:
    """Each output is counted as if it were the only one."""
    program = network.program
    return tuple(int(program_size(program, output, folded)) for output in program.outputs[:, None])


def total_size(network: Network) -> int:
    """Of all outputs together, so that a node which they share counts once."""
    return int(program_size(network.program, network.program.outputs, False))


def size_shares(network: Network) -> tuple[int, ...]:
    """They add up to the total size. What outputs share is divided by how much of it each one reads."""
    program, alone, total = network.program, np.array(output_sizes(network)), total_size(network)
    if alone.sum() <= total:
        return tuple(alone.tolist())
    own = np.array(
        [total - program_size(program, np.delete(program.outputs, k), False) for k in range(len(alone))]
    )
    read = np.maximum(alone - own, 0)
    ends = np.rint(np.cumsum(own + read * (total - own.sum()) / read.sum()))
    return tuple(np.diff(ends, prepend=0).astype(int).tolist())


def count_constants(network: Network) -> int:
    """Those that were fitted and are printed."""
    return sum(not is_held(constant) and abs(constant) not in (0, 1) for constant in network.constants)


def shape_size(code: int, scale: float, shift: float, exponent: float, alone: bool, folded: bool) -> int:
    """With a symbol for the value that it reads. `alone` says that it is its term's only factor."""
    if code == STEP:
        return 3
    is_linear = code == POWER and exponent == 1
    scaled = scale != 1
    shifted = shift != 0
    if folded:
        keeps_sign = scale < 0 and exponent % 1 + (code != POWER) != 0
        scaled = scaled and (_FITS_SCALE[code] or keeps_sign or (code == LOG and not alone))
        is_far = code == EXP and abs(scale * shift) >= LARGEST_FOLDED_EXPONENT
        shifted = shifted and (_FITS_SHIFT[code] or is_far) and not (is_linear and alone)
    return 1 + (0 if is_linear else _SIZES[code]) + 2 * int(scaled) + 2 * int(shifted)


def factor_size(program: Program, f: int, alone: bool, folded: bool) -> int:
    code = program.factors[f, CODE]
    at = program.factors[f, FIRST]
    theta = program.theta
    return 1 if code >= SPLINE else shape_size(code, theta[at], theta[at + 1], theta[at + 2], alone, folded)


def term_size(program: Program, term: int, folded: bool) -> int:
    """With a symbol for each value that the term reads."""
    first = program.term_ends[term]
    last = program.term_ends[term + 1]
    is_indicator = (program.factors[first:last, CODE] == STEP).all()  # its weight is printed even if it is 1
    has_weight = int(program.theta[len(program.node_ends) - 1 + term] != 1 or is_indicator)
    size = int(last - first + has_weight > 1) + has_weight
    for f in range(first, last):
        size += factor_size(program, f, last - first == 1, folded)
    return size


def program_size(program: Program, outputs: Ints, folded: bool) -> int:
    reads = np.zeros(len(program.node_ends) - 1, np.int64)
    size = 0
    is_output = np.zeros(len(reads), np.int64)
    for output in outputs:
        is_output[output] = 1
    for node in range(len(reads) - 1, -1, -1):
        if reads[node] + is_output[node] == 0:
            continue
        first = program.node_ends[node]
        last = program.node_ends[node + 1]
        has_bias = program.theta[node] != 0
        size += int(last - first + has_bias > 1) + int(has_bias or last == first)
        size -= int(reads[node] == 1 and not is_output[node])  # it takes the place of its symbol
        for term in range(first, last):
            size += term_size(program, term, folded)
        for f in range(program.term_ends[first], program.term_ends[last]):
            if program.factors[f, SOURCE] >= program.n_inputs:
                reads[program.factors[f, SOURCE] - program.n_inputs] += 1
    return size
