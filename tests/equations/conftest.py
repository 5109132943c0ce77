"""Hand-built models, so that these tests do not depend on what a fit finds."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kanbench.equations.equation import Variable
from kanbench.models.equation.domain import Domain
from kanbench.models.equation.model import EquationModel
from kanbench.network.graph import Network, Node, Shape, Table, Term
from kanbench.network.ladder import Certificate, Ladder, Rung
from kanbench.network.library import FUNCTIONS
from kanbench.network.size import output_sizes
from kanbench.tables.preparation.matrix import InputColumn, Preparation

NAMES = [
    *("lambda", "E", "1st", "a b", "a_b", "T (°C)", "${x}", "../x", "<b>x</b>", "=1+1"),
    *("e", "h1", "exp", "温度", 'end */ ??/\n"""\\', "Δp " + "long " * 40),
]
LEVELS = ("=2+2", "A", "a", "a*", 'it\'s */ "new"', "Steel", "07", "Maße", "two words")
BOX = (0.5, 2.0)


def model_of(network, inputs=None, outputs=None):
    """Valid wherever the inputs are within `BOX`."""
    inputs = inputs or [InputColumn(f"x{j}", "", (), 1.0) for j in range(network.n_inputs)]
    outputs = outputs or [Variable(f"y{i}") for i in range(len(network.outputs))]
    box = tuple((0.0, len(column.levels) - 1.0) if column.levels else BOX for column in inputs)
    certificate = Certificate(box, ((-1e9, 1e9),) * len(outputs), (0,) * len(inputs))
    rung = Rung(network, certificate, (1,) * len(outputs), (0.1,) * len(outputs))
    preparation = Preparation(tuple(inputs), {}, tuple(column.name for column in inputs))
    domain = Domain(box, (), ((-1e99, 1e99),) * len(outputs), {})
    return EquationModel(
        preparation, tuple(outputs), network, Ladder((rung,), 0), domain, flat_output=len(outputs) == 1
    )


def term(weight, *factors):
    return Term(weight, factors)


@pytest.fixture(scope="session")
def build():
    return model_of


@pytest.fixture(scope="session")
def awkward():
    """Every library function, odd constants, products, shared nodes, categories and hostile names."""
    steel, flag = len(NAMES), len(NAMES) + 1
    n = len(NAMES) + 3
    inputs = [InputColumn(name, "°C" if "°" in name else "", (), 1.25) for name in NAMES]
    inputs += [InputColumn("grade", "", LEVELS, 5.0), InputColumn("ok?", "", ("False", "True"), 0.0)]
    inputs += [InputColumn("unused", "m^2 %", (), 1.0)]
    smooth = [
        name for name in FUNCTIONS if name not in ("power", "abs", "ramp", "sign", "step", "sinh", "cosh")
    ]
    library = [term(0.1 * (i + 1), Shape(i, name, 0.4, 0.1)) for i, name in enumerate(smooth)]
    library += [term(-1.5, Shape(13, name, -2.0, 1.2)) for name in ("abs", "ramp", "sign", "step", "sinh")]
    library += [term(w, Shape(11, "step", 1.0, s)) for w, s in ((1.0, 1.1), (-1.0, 1.3))] + [
        term(0.5, Shape(11, "cosh"))
    ]
    powers = [term(1 / 3, Shape(14, exponent=p)) for p in (2, -1, -2, 0.5, -0.5, 1 / 3, 1.5, -0.731)]
    powers += [term(-1.0, Shape(15, "power", 1.0, 3.0, p)) for p in (1, 2, 3, -1)]
    repeated = Shape(0, "sin", math.pi, -1 / 7)
    grade = Table(steel, (1.0, -0.25, 0.0, 3e-7, 2.0, 1.125, 0.5, -2.0, 4.0))
    product = term(1 / (4 * math.pi), Shape(1), Shape(2, exponent=-2), Shape(3, exponent=-1), grade, repeated)
    extreme = term(3e25, Shape(4, "exp", 1e-3, 6e4), Shape(5, "power", 1.0, -1e7, -0.1))
    nodes = (
        Node(0.1 + 0.2, tuple(library)),
        Node(20.0, (*powers, term(1.0, Shape(n, "tanh", 0.1)), term(2.0, repeated))),
        Node(0.0, (product, extreme, term(0.5, Table(flag, (0.0, 1.0))), term(7.0, Shape(n), Shape(n + 1)))),
        Node(-4e-9),
        Node(5.0, tuple(term(0.01 * i, Shape(i % 16, "cos", 1 + i / 7.7, 0.3)) for i in range(1, 60))),
    )
    outputs = [
        Variable("q'' (kW/m²)", "kW/m²"),
        Variable("=A1"),
        Variable("y"),
        Variable("Y"),
        Variable("if"),
    ]
    return model_of(Network(n, nodes, (n + 2, n + 1, n + 3, n + 4, n + 1)), inputs, outputs)


@pytest.fixture(scope="session")
def rows():
    """Rows for `awkward`. From 21: gaps, a new level, out of range, undefined twice, and other spellings."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(*BOX, (30, len(NAMES))), columns=NAMES)
    frame["grade"] = np.resize(LEVELS, len(frame))
    frame["ok?"] = rng.random(len(frame)) < 0.5
    frame["unused"] = 1.5
    frame.loc[26:27, "unused"] = [np.nan, 99.0]
    frame.loc[21, ["E", "grade"]] = None
    frame.loc[22, "grade"] = "ab"
    frame.loc[23, "lambda"] = 2.5
    frame.loc[24, "E"] = -3.0
    frame.loc[25, "../x"] = 40.0
    frame = frame.astype({"grade": object, "ok?": object})
    frame.loc[26:, ["grade", "ok?"]] = [[7, "yes"], [" STEEL", "No"], ["N/A", 1], ["MASSE", "TRUE"]]
    frame.loc[30] = frame.loc[0]
    frame.loc[30, "grade"] = "two\r\n words\u00a0"
    return frame


@pytest.fixture(scope="session")
def large():
    """An output of some 2,500 nodes with long names and every digit, and the most levels that are allowed."""
    rng = np.random.default_rng(0)
    inputs = [InputColumn(f"temperature_of_the_coolant_{j}", "", (), 1.0) for j in range(2)]
    inputs += [InputColumn("station", "", tuple(f"s{i}" for i in range(1000)), 0.0)]
    terms = [
        term(rng.normal(), *(Shape(j % 2, "cos", rng.normal(), rng.normal()) for j in range(8)))
        for _ in range(50)
    ]
    station = Table(2, tuple((1e-100 * rng.normal(size=1000)).tolist()))
    return model_of(Network(3, (Node(1.0, (*terms, term(1e100, station))),), (3,)), inputs)


@pytest.fixture(scope="session")
def random_network():
    """Seeded networks that are defined on `BOX`."""

    def make(seed):
        rng = np.random.default_rng(seed)

        def number():
            return float(
                rng.choice([1.0, -1.0, 2.0, -2 / 3, math.pi / 2, rng.normal(), round(rng.normal(), 2)])
            )

        def factor(values):
            source = int(rng.integers(values))
            if source < 3 and rng.random() < 0.4:
                return Shape(
                    source, "power", 1.0, rng.choice([0, -0.3]), rng.choice([-2, -1, -0.5, 0.5, 0.8])
                )
            function = rng.choice(["power", "power", "sin", "tanh", "gaussian", "abs", "ramp", "atan"])
            return Shape(source, str(function), number(), rng.choice([0.0, number()]), rng.choice([1.0, 2.0]))

        def node(values):
            terms = [[factor(values) for _ in range(rng.integers(1, 3))] for _ in range(rng.integers(1, 3))]
            return Node(rng.choice([0.0, number()]), tuple(term(number(), *factors) for factors in terms))

        count = int(rng.integers(1, 4))
        return Network(3, tuple(node(3 + i) for i in range(count)), (2 + count,))

    return make


@pytest.fixture(scope="session")
def learned():
    """A model with a pole in a gap of `d`, whose second input followed the first. And rows for it."""
    rng = np.random.default_rng(0)
    a = rng.uniform(1, 5, 300)
    d = rng.choice([-1, 1], 300) * rng.uniform(1, 3, 300)
    X = np.column_stack(
        [a, (a - 3) ** 2 + rng.normal(1, 0.1, 300), rng.random(300), d, rng.random(300) < 0.2]
    )
    inputs = [InputColumn(name, "", (), 2.0) for name in ("a", "flow rate", "spare", "d")]
    inputs.append(InputColumn("mark", "", ("(empty)", "x"), 0.0))
    terms = term(1.0, Shape(0), Shape(1), Shape(3, exponent=-1)), term(1.0, Table(4, (0.0, 1.0)))
    network = Network(5, (Node(30.0, terms),), (5,))
    box = ((0.5, 6.0), (0.3, 6.0), (0.0, 1.0), (-4.0, 4.0), (0.0, 1.0))
    certificate = Certificate(box, ((-50.0, 110.0),), (0,) * 5, gaps=((3, -0.5, 0.5),))
    ladder = Ladder((Rung(network, certificate, output_sizes(network), (0.1,)),), 0)
    domain = Domain.learn(X, network.predict(X), np.zeros(X.shape, bool), network, ladder)
    rows = [
        *([*row[:4], "x" if row[4] else None] for row in X[:20].tolist()),
        [3, 4.5, 0.5, 2, None],  # within the ranges, but off the curve
        [3, 1, 0.5, 0.8, None],  # between the rows, though proved
        [3, 1, 0.5, 0, "x"],  # at the pole
        [5.5, 5, 0.5, 2, "n/a"],  # beyond the rows, though proved
        [np.nan, 2, 0.5, 2, None],
        [3, 1, 0.5, 2, "new"],
        [3, 1, np.nan, 2, None],
        [3, 1, 77, 2, None],
        *([*row, None] for row in rng.uniform([1, 0, 0, -3], [5, 5, 1, 3], (20, 4)).tolist()),
    ]
    model = replace(model_of(network, inputs), ladder=ladder, domain=domain)
    return model, pd.DataFrame(rows, columns=model.preparation.names)
