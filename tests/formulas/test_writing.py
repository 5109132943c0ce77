import numpy as np

from kanbench.formulas.lowering import Draft, printed_network
from kanbench.formulas.writing import write_outputs
from kanbench.models.formula.parser import read_formula
from kanbench.network.constants import Held
from kanbench.network.graph import Network, Node, Shape, Table, Term
from kanbench.tables.preparation.matrix import InputColumn, Preparation

INPUTS = (InputColumn("c1"), InputColumn("a `b` [m]"), InputColumn("rig", levels=("A", "it's", "C]")))
PREPARATION = Preparation(INPUTS, {}, tuple(column.name for column in INPUTS))
FUNCTIONS = ["power"] * 4 + ["ramp", "step", "sin", "tanh", "gaussian", "abs", "atan", "sign"]


def random_network(rng):
    def constant(*plain):
        draw = rng.random()
        return Held(rng.choice(plain)) if draw < 0.5 else Held(rng.normal()) if draw < 0.6 else rng.normal()

    def factor(values):
        if (source := int(rng.integers(values))) == 2:
            return Table(2, tuple(constant(0) if rng.random() < 0.5 else rng.normal() for _ in range(3)))
        function = str(rng.choice(FUNCTIONS))
        exponent = Held(rng.choice([1, 1, 2, -1, -2]) if function == "power" else 1)
        return Shape(source, function, constant(1, 1, -1), constant(0, 0, 1 / 3), exponent)

    def node(values):
        sizes = rng.integers(1, 4, rng.integers(1, 4))
        terms = (Term(constant(1, -1), tuple(factor(values) for _ in range(size))) for size in sizes)
        return Node(constant(0, 0, 1), tuple(terms))

    return Network(3, tuple(node(values) for values in range(3, 7)), (6,))


def test_the_text_of_any_network_reads_back_as_the_same_function():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(20, 2)), rng.integers(3, size=20)])
    shared = 0
    for _ in range(300):
        network = random_network(rng)
        text, (names,) = write_outputs(network, [network], INPUTS, ["y"])
        values = {name: network.constants[at] for name, at in names.items()}
        formula = read_formula(text, values, PREPARATION, ["y"])
        assert formula.starts == values
        with np.errstate(all="ignore"):
            expected = network.predict(X)
            found = printed_network(Draft(formula.expressions[0], values, {}, 3)).predict(X)
        is_plain = np.abs(expected) < 1e6
        np.testing.assert_allclose(found[is_plain], expected[is_plain], rtol=1e-6, atol=1e-9, err_msg=text)
        shared += "h1 = " in text
    assert shared > 50
