"""The length of an equation: the nodes of its expression tree, as it is printed.

Each symbol, constant, function, power, sum and product counts one, where `a - b` is `a + (-1)*b` and `a/b` is
`a*b**-1`. A hidden node that is read once counts as if it stood in that place. One that is read more often is
counted once, under a name, and each read of that name counts one.
"""

from kanbench.network.graph import Network, Shape, Term
from kanbench.network.library import FUNCTIONS


def output_sizes(network: Network, folded: bool = False) -> tuple[int, ...]:
    """Each output is counted as if it were the only one.

    With `folded`, leave out the constants that tidying will merge into weights and biases.
    """
    return tuple(_output_size(network, output, folded) for output in network.outputs)


def _output_size(network: Network, output: int, folded: bool) -> int:
    reads, size = {output: 0}, 0
    for number in range(output, network.n_inputs - 1, -1):
        if number not in reads:
            continue
        bias, terms = network.nodes[number - network.n_inputs]
        operands = len(terms) + (bias != 0)
        size += (operands > 1) + (bias != 0 or not terms)
        size -= reads[number] == 1  # it takes the place of its symbol
        for term in terms:
            size += _term_size(network, term, folded)
            for factor in term.factors:
                reads[factor.source] = reads.get(factor.source, 0) + 1
    return size


def _term_size(network: Network, term: Term, folded: bool) -> int:
    """With a symbol for each value that the term reads."""
    operands = len(term.factors) + (term.weight != 1)
    size = (operands > 1) + operands
    for factor in term.factors:
        if not isinstance(factor, Shape):
            continue
        function, is_linear = FUNCTIONS[factor.function], factor.is_linear
        scaled, shifted = factor.scale != 1, factor.shift != 0
        if folded:
            scaled = scaled and (function.fits_scale or factor.scale < 0)
            shifted = shifted and function.fits_shift and not (is_linear and len(term.factors) == 1)
            size -= shifted and _is_sum(network, factor.source)  # the shift will join that sum
        size += (not is_linear) * function.size + 2 * scaled + 2 * shifted
    return size


def _is_sum(network: Network, value: int) -> bool:
    if value < network.n_inputs:
        return False
    bias, terms = network.nodes[value - network.n_inputs]
    return len(terms) + (bias != 0) > 1
