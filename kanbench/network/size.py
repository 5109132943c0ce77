"""The length of an equation: the nodes of its expression tree, with every hidden node written out."""

from kanbench.network.graph import Network, Shape, Term
from kanbench.network.library import FUNCTIONS


def _term_size(term: Term, sizes: list[int], sums: list[bool], folded: bool) -> int:
    operands = len(term.factors) + (term.weight != 1)
    size = (operands > 1) + (term.weight != 1)
    for factor in term.factors:
        size += sizes[factor.source]
        if not isinstance(factor, Shape):
            continue
        function = FUNCTIONS[factor.function]
        scaled, shifted = factor.scale != 1, factor.shift != 0
        if folded:
            scaled = scaled and (function.fits_scale or factor.scale < 0)
            shifted = shifted and function.fits_shift and not (factor.is_linear and len(term.factors) == 1)
        size += (not factor.is_linear) * function.size + 2 * scaled + shifted * (2 - sums[factor.source])
    return size


def output_sizes(network: Network, folded: bool = False) -> tuple[int, ...]:
    """With `folded`, leave out the constants that tidying will merge into weights and biases."""
    sizes, sums = [1] * network.n_inputs, [False] * network.n_inputs
    for node in network.nodes:
        operands = len(node.terms) + (node.bias != 0)
        size = (operands > 1) + (node.bias != 0)
        sizes.append(max(1, size + sum([_term_size(term, sizes, sums, folded) for term in node.terms])))
        sums.append(operands > 1)
    return tuple(sizes[output] for output in network.outputs)
