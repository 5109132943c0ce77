import ast
import math
import re
import shutil
import subprocess

import numpy as np
import pytest
import sympy
from matplotlib.mathtext import MathTextParser

from kanbench.equations.constants import constant, decimal
from kanbench.equations.expressions import count_nodes
from kanbench.equations.latex import aligned_rows, latex_lines, latex_symbol
from kanbench.equations.names import Names
from kanbench.network.graph import Network, Node, Shape, Term


def typed_back(text, row):
    """Evaluate equations.txt with nothing but its own legend."""
    inputs, outputs = (
        {symbol: ast.literal_eval(name) for symbol, name in re.findall(LEGEND, part, re.MULTILINE)}
        for part in text.split("# Outputs\n")
    )
    scope = dict(vars(np)) | {symbol: row[name] for symbol, name in inputs.items()}
    exec(text, scope)
    return [scope[symbol] for symbol in outputs]


LEGEND = r"""^#   (\w+): ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


def evaluate(expression, columns):
    symbols = sorted(expression.free_symbols, key=str)
    return sympy.lambdify(symbols, expression, [np])(*(columns[symbol.name] for symbol in symbols))


def test_the_text_typed_back_in_is_the_model(awkward, rows):
    clean, text = rows[:21], awkward.text()
    typed = [typed_back(text, row) for row in clean.astype({"ok?": str}).to_dict("records")]
    np.testing.assert_allclose(typed, awkward.predict(clean), rtol=1e-12)


def test_the_sympy_expressions_are_the_model(awkward, rows):
    clean = rows[:21]
    columns = {name: column.to_numpy() for name, column in clean.items()}
    for name in ("grade", "ok?"):
        columns |= {f"{name}={level}": 1.0 * (columns[name] == level) for level in set(columns[name])}
    assert tuple(awkward.equations_) == awkward.output_names
    for expression, expected in zip(awkward.equations_.values(), awkward.predict(clean).T, strict=True):
        np.testing.assert_allclose(evaluate(expression, columns), expected, rtol=1e-10)


@pytest.mark.parametrize("seed", range(40))
def test_random_networks_print_what_they_compute(seed, random_network, build):
    model = build(random_network(seed))
    X = np.random.default_rng(seed).uniform(0.5, 2, (20, 3))
    columns = dict(zip(model.preparation.names, X.T, strict=True))
    for value in (typed_back(model.text(), columns)[0], evaluate(model.equations_["y0"], columns)):
        np.testing.assert_allclose(value, model.predict(X), rtol=1e-10, atol=1e-12)


def test_a_reciprocal_of_a_reciprocal_keeps_its_brackets(build):
    inner = Node(0.0, (Term(1.0, (Shape(0, exponent=-2),)),))
    outer = Node(0.0, (Term(3.0, (Shape(1), Shape(2, exponent=-1))),))
    text = build(Network(2, (inner, outer), (3,))).text()
    assert typed_back(text, {"x0": 2.0, "x1": 5.0}) == pytest.approx([60])


def test_brackets_in_a_formula_are_no_unit():
    columns = ["Fe/(Fe+Mg)", "log(Re)", "T(K)", "backlog(h)", "G (kg/s)"]
    assert Names().for_columns(columns) == ["Fe_Fe_Mg", "log_Re", "T", "backlog", "G"]


@pytest.mark.parametrize(
    ("term", "text"),
    [
        (Term(2.5, (Shape(0, "sin", 0.3, 1.7),)), "2.5*sin(0.3*(x0 - 1.7))"),
        (Term(1 / (4 * math.pi), (Shape(0), Shape(1, exponent=-2))), "x0/(4*pi*x1**2)"),
        (Term(-1.0, (Shape(0, exponent=-0.5),)), "-1/sqrt(x0)"),
        (Term(4e9, (Shape(0, shift=-2 / 3, exponent=1 / 3),)), "4e9*(x0 + 2/3)**(1/3)"),
        (Term(0.3333, (Shape(1, "gaussian", 2.0),)), "0.3333*exp(-(2*x1)**2)"),
        (Term(2.0, (Shape(0, "ramp", -1.0, 1.5),)), "2*maximum(1.5 - x0, 0)"),
        (Term(1.0, (Shape(0, "exp", 0.5, 2000.0),)), "exp(0.5*(x0 - 2000))"),
    ],
)
def test_constants_print_as_stored(term, text, build):
    assert build(Network(2, (Node(0.0, (term,)),), (2,))).text(legend=False) == f"y0 = {text}\n"


def test_no_constant_loses_a_bit():
    rng = np.random.default_rng(0)
    for value in rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500):
        assert float(constant(value)) == float(decimal(value)) == value


def test_a_large_shift_does_not_overflow_in_sympy(build):
    model = build(Network(1, (Node(0.0, (Term(1.0, (Shape(0, "exp", 0.5, 2000.0),)),)),), (1,)))
    assert evaluate(model.equations_["y0"], {"x0": 2002.0}) == pytest.approx(math.e)


def test_a_short_equation_is_one_line_but_for_a_node_that_is_read_twice(build):
    link = Network(
        1, (Node(1.0, (Term(2.0, (Shape(0),)),)), Node(0.0, (Term(1.0, (Shape(1, "exp"),)),))), (2,)
    )
    assert build(link).text(legend=False) == "y0 = exp(1 + 2*x0)\n"
    assert count_nodes(build(link).equations_["y0"]) == 6
    twice = Network(1, (link.nodes[0], Node(0.0, (Term(1.0, (Shape(1), Shape(1, "exp"))),))), (2,))
    assert build(twice).text(legend=False) == "h1 = 1 + 2*x0\ny0 = h1*exp(h1)\n"


def test_valid_names_are_kept_and_all_symbols_differ(awkward):
    symbols = awkward.equation.symbols
    assert symbols.inputs[:6] == ("lambda_", "E", "x_1st", "a_b_2", "a_b", "T")
    everything = {*symbols.values, *symbols.outputs, *symbols.tables.values()}
    assert len({latex_symbol(symbol) for symbol in everything}) == len(everything)
    assert len(set(symbols.values)) == len(symbols.values)


def test_long_names_keep_the_words_that_tell_them_apart():
    names = [
        "Retard moyen de tous les trains au départ",
        "Retard moyen de tous les trains à l'arrivée",
        "Pressure in the secondary loop of steam generator 1",
        "Pressure in the secondary loop of steam generator 2",
        "averageTemperatureOfTheSecondaryCoolantAtInlet",
        "averageTemperatureOfTheSecondaryCoolantAtOutlet",
    ]
    symbols = Names().for_columns(names)
    assert [symbol.split("_")[-1] for symbol in symbols] == ["depart", "arrivee", "1", "2", "Inlet", "Outlet"]
    assert max(map(len, symbols)) <= 30
    assert Names().for_columns(["T (in)", "T (out)", "G [kg/s]"]) == ["T_in", "T_out", "G"]


def test_matplotlib_typesets_every_term(awkward):
    parser, equation = MathTextParser("path"), awkward.equation
    terms = [f"{left} = {term}" for left, terms in latex_lines(equation) for term in terms[:18]]
    for latex in terms:
        assert parser.parse(f"${latex}$").width > 0


def test_the_latex_document_keeps_names_as_text(awkward):
    document = awkward.latex()
    assert r"\$\{x\}" in document and r"m\textasciicircum{}2 \%" in document and "<U+6E29>" in document
    unescaped = re.sub(r"\\[\\{}$]", "", document)
    assert unescaped.count("{") == unescaped.count("}") and unescaped.count("$") % 2 == 0


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("name", ["awkward", "large"])
def test_the_latex_document_compiles_and_fits_the_page(name, request, tmp_path):
    request.getfixturevalue(name).export(tmp_path / "m.tex", "latex")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "m.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-1000:]
    assert not re.findall(r"Overfull \\hbox.*", result.stdout)


def test_a_product_that_is_broken_over_lines_keeps_its_sign_and_factors(build):
    shapes = tuple(Shape(0, "sin", 1.23456789 + i, 9.87654321) for i in range(4))
    network = Network(1, (Node(1.0, (Term(-2.5, (*shapes, Shape(0, exponent=-2))),)),), (1,))
    rows = aligned_rows(build(network).equation)
    assert rows.startswith(r"y_{0} &= 1 -2.5 \cdot \sin") and rows.endswith(r"\cdot \frac{1}{x_{0}^{2}}")
    assert rows.count(r"\sin") == 4 and r"&\quad \cdot" in rows
