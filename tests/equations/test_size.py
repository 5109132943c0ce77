"""The stored size against a count of the printed text, which Python's own parser reads."""

import ast
import math
from collections import Counter

import numpy as np
import pytest

from kanbench.network.graph import Network, Node, Shape, Table, Term
from kanbench.network.library import FUNCTIONS
from kanbench.network.size import output_sizes
from kanbench.tables.preparation.matrix import InputColumn

INPUTS = [InputColumn("a"), InputColumn("b"), InputColumn("grade", "", ("cast", "rolled"))]
PRINTED = [name for name in FUNCTIONS if name != "silu"]
WEIGHTS = (1.0, 1.0, -1.0, 2.0, -2 / 3, 1 / 7, math.pi / 2, -1 / (4 * math.pi), 0.37, -4e9)


def is_constant(tree):
    return all(node.id == "pi" for node in ast.walk(tree) if isinstance(node, ast.Name))


def operands(tree, kinds):
    """A chain of those operators as (operator, operand). An operand in brackets becomes an `Expr`."""
    if not (isinstance(tree, ast.BinOp) and isinstance(tree.op, kinds)):
        return [(kinds[0], tree)]
    left, right = tree.left, tree.right
    starts = (left.lineno, left.col_offset) == (tree.lineno, tree.col_offset)
    ends = (right.end_lineno, right.end_col_offset) == (tree.end_lineno, tree.end_col_offset)
    return [
        *operands(left if starts else ast.Expr(left), kinds),
        (type(tree.op), right if ends else ast.Expr(right)),
    ]


def count_sum(tree):
    terms = operands(tree, (ast.Add, ast.Sub))
    return (len(terms) > 1) + sum(count_term(term, operator is ast.Sub) for operator, term in terms)


def count_term(tree, negative):
    """Its sign and its numbers, above and below the line, are one constant."""
    if is_constant(tree):
        return 1
    above, below = [], []
    for operator, factor in operands(tree, (ast.Mult, ast.Div)):
        if isinstance(factor, ast.UnaryOp):
            negative, factor = True, factor.operand
        if operator is ast.Div:
            inside = factor.value if isinstance(factor, ast.Expr) else factor
            below += [part for _, part in operands(inside, (ast.Mult,))]
        else:
            above.append(factor)
    numbers = [ast.unparse(factor) for factor in above + below if is_constant(factor)]
    is_reciprocal = below and all(map(is_constant, above))  # its 1 is no constant
    counts = [1] if negative or set(numbers) - ({"1"} if is_reciprocal else set()) else []
    counts += [count_factor(factor) for factor in above if not is_constant(factor)]
    counts += [
        count_factor(factor) + 2 * (not is_power(factor)) for factor in below if not is_constant(factor)
    ]
    return (len(counts) > 1) + sum(counts)


def is_power(tree):
    return isinstance(getattr(tree, "op", None), ast.Pow) or (
        isinstance(tree, ast.Call) and tree.func.id == "sqrt"
    )


def count_factor(tree):
    if isinstance(tree, ast.Name):
        return 1
    if isinstance(tree, ast.Expr):
        return count_sum(tree.value)
    if isinstance(tree, ast.Compare):
        return 1 + count_sum(tree.left) + count_sum(tree.comparators[0])
    if isinstance(tree, ast.Call):
        return 1 + is_power(tree) + sum(map(count_sum, tree.args))
    return 1 + count_sum(tree.left) + count_sum(tree.right) if is_power(tree) else count_sum(tree)


def printed_size(text, output):
    """The lines that the output needs. A name that they read once only stands for its line."""
    lines = {line.targets[0].id: line.value for line in ast.parse(text).body}
    lines = {name: value for name, value in lines.items() if not isinstance(value, ast.Subscript)}
    reads, size = Counter({output: 0}), 0
    for name, value in reversed(lines.items()):
        if name in reads:
            size += count_sum(value) - (reads[name] == 1)
            reads.update(node.id for node in ast.walk(value) if isinstance(node, ast.Name))
    return size


def network_of(rng):
    def number():
        return float(rng.choice(WEIGHTS))

    def factor(values):
        source = int(rng.integers(values))
        if source == 2:
            return Table(source, (number(), number()))
        function = str(rng.choice(PRINTED)) if rng.random() < 0.6 else "power"
        exponent = float(rng.choice([1, 1, 2, 3, -1, -2, 0.5, -0.5, 1 / 3, -0.731]))
        if function == "step":  # with no shift, the bias of a node that it reads would move across the sign
            return Shape(source, function, number(), number())
        if (function, exponent) == ("power", -1):
            # Of a sum: the text does not say whether 1/(a*b) is one reciprocal or two.
            return Shape(source, function, float(rng.choice([1, -1])), number(), exponent)
        return Shape(source, function, number(), float(rng.choice([0, number()])), exponent)

    def node(values):
        terms = [[factor(values) for _ in range(rng.integers(1, 4))] for _ in range(rng.integers(1, 3))]
        return Node(float(rng.choice([0, number()])), tuple(Term(number(), tuple(f)) for f in terms))

    last = int(rng.integers(3, 8))
    nodes = tuple(node(values) for values in range(3, last + 1))
    return Network(3, nodes, tuple({last, int(rng.integers(3, last + 1))}))


@pytest.mark.parametrize("seed", range(4))
def test_the_size_is_that_of_the_printed_text(seed, build):
    rng = np.random.default_rng(seed)
    for _ in range(50):
        network = network_of(rng)
        model = build(network, INPUTS)
        text = model.text(legend=False)
        assert output_sizes(network) == tuple(printed_size(text, y) for y in model.output_names), text


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("y = 0", 1),
        ("y = a - b", 5),
        ("y = 3*a**2/b", 8),
        ("y = a/(4*pi*b**2)", 6),
        ("h1 = a + b\ny = exp(h1)", 4),
        ("h1 = a + b\ny = h1*exp(h1)", 7),
    ],
)
def test_the_count_itself(text, size):
    assert printed_size(text, "y") == size


def test_a_constant_has_one_node():
    assert output_sizes(Network(1, (Node(0.0), Node(2.5)), (1, 2))) == (1, 1)
