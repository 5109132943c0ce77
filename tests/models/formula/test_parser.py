import builtins

import numpy as np
import pandas as pd
import pytest

from kanbench import KANRegressor
from kanbench.errors import InputError
from kanbench.formulas.lowering import Draft, printed_network, working_network
from kanbench.formulas.tree import evaluate
from kanbench.models.formula.parser import read_formula
from kanbench.tables.preparation.matrix import Preparation

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.uniform(1, 2, 30),
        "lambda": RNG.uniform(1, 2, 30),
        "T wall [K]": RNG.uniform(1, 2, 30),
        "rig": np.resize(["A", "B's", "C"], 30),
    }
)
PREPARATION = Preparation.fit(TABLE)
MATRIX = PREPARATION.transform(TABLE).X
VALUES = {"a": 1.3, "b": -0.7, "C[A]": 1.0, "C[B's]": 2.0, "C[C]": 4.0}
x, lam, T, code = MATRIX.T


def read(text, outputs=("y",)):
    return read_formula(text, VALUES, PREPARATION, outputs)


def three_ways(text):
    """By the tree, by the network that is printed, and by the network that is fitted."""
    (tree,) = read(text).expressions
    draft = Draft(tree, VALUES, {}, 4)
    networks = printed_network(draft), working_network(draft)[0]
    return [evaluate(tree, MATRIX, VALUES) + 0 * x, *(network.predict(MATRIX)[:, 0] for network in networks)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2 + 2**-x**2", -(x**2) + 2 ** -(x**2)),
        ("a/x/lambda*b", 1.3 / x / lam * -0.7),
        ("`T wall [K]` − T_wall × pi", T - T * np.pi),
        ("C[rig]*x**C[rig]", 2**code * x ** (2**code)),
        ("{'A': a, \"B's\": a, 'C': -2}[rig] * a", np.where(code < 2, 1.3, -2) * 1.3),
        ("(rig == 'C') + 2*(rig != 'A')", (code == 2) + 2.0 * (code != 0)),
        ("(x > a) + 2*(x <= lambda) + 4*(1.5 >= x)", (x > 1.3) + 2 * (x <= lam) + 4 * (x <= 1.5)),
        (
            "max(x, lambda) - min(a, x) + maximum(0, x - a)",
            np.fmax(x, lam) - np.fmin(x, 1.3) + np.fmax(x - 1.3, 0),
        ),
        ("log10(x) + ln(x) + arctan(x)", np.log10(x) + np.log(x) + np.arctan(x)),
        ("h = x - a  # a comment\ng = h*h; y = g\n  + h", (x - 1.3) ** 2 + x - 1.3),
        ("h = x - a\n(h + 1)*h", (x - 0.3) * (x - 1.3)),
    ],
)
def test_formulas_mean_what_they_say(text, expected):
    for found in three_ways(text):
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-13)


def random_text(rng, depth):
    if depth == 0:
        return rng.choice(["x", "T_wall", "a", "b", "1", "2", "0.5", "0"])
    left, right = (random_text(rng, rng.integers(depth)) for _ in range(2))
    patterns = ["{} + {}", "{} - {}", "{}*{}", "-{}*{}", "({})*({})", "({})/(1 + ({})**2)", "-({}) + {}"]
    patterns += ["(0.5 + abs({}))**tanh({})", "sin({} - {})", "cos(({})*({}))", "exp(-({})**2)/2**({})"]
    return rng.choice(patterns).format(left, right)


def test_random_formulas_agree_with_python():
    rng, names = np.random.default_rng(1), vars(np) | {"x": x, "T_wall": T, "a": 1.3, "b": -0.7}
    for _ in range(300):
        text = random_text(rng, 5)
        for found in three_ways(text):
            np.testing.assert_allclose(found, eval(text, names), rtol=1e-10, atol=1e-12, err_msg=text)


@pytest.mark.parametrize(
    ("text", "marked", "message"),
    [
        ("a*lamda + 1", "lamda", "Closest: 'lambda'"),
        ("a*x + k", "k", "--constant k"),
        ("2 x", "x", "operator is missing"),
        ("a*(x + 1", "(", "not closed"),
        ("a*x)", ")", "an operator is needed"),
        ("a * * x", "*", "a number, a name or a bracket"),
        ("sqr(x)", "sqr", "Closest: 'sqrt'"),
        ("max(x)", "max", "two arguments"),
        ("a*rig", "rig", "categorical"),
        ("C[x]", "x", "--categorical x"),
        ("a[rig] + a", "a", "same index"),
        ("{'A': 1}[rig]", "rig", "no entry for"),
        ("y + 1", "y", "is the target"),
        ("x = 2; x", "x", "already"),
        ("learn()", "learn", "needs the columns"),
        ("learn(x + 1)", "+", "'\\)' is needed"),
        ("`x + 1", "`", "not closed"),
        ("1e999*x", "1e999", "too large"),
        ("x +\n  a*q", "q", "line 2, character 5"),
    ],
)
def test_a_mistake_is_pointed_at(text, marked, message):
    with pytest.raises(InputError, match=message) as raised:
        read(text)
    *_, line, marks = str(raised.value).splitlines()
    assert line[marks.index("^") : len(marks)] == marked


@pytest.mark.parametrize(
    "text",
    [
        "__import__('pathlib').Path('{path}').touch()",
        "open('{path}', 'w')",
        "x.__class__",
        "[c for c in x]",
        "(lambda: 1)()",
        "x if x else x",
        "f'{{x}}'",
    ],
)
def test_no_code_is_run(text, tmp_path, monkeypatch):
    with monkeypatch.context() as patched, pytest.raises(InputError, match="In the formula at character"):
        for name in ("eval", "exec"):
            patched.setattr(builtins, name, lambda *_: pytest.fail("the text was run"))
        read(text.format(path=tmp_path / "touched"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x+" * 60_000 + "x", "limit is 100,000"),
        ("(" * 5000 + "x" + ")" * 5000, "nest more than"),
        ("-" * 5000 + "x", "nest more than"),
        ("x**" * 5000 + "x", "nest more than"),
        ("h0 = x;" + "".join(f"h{k + 1} = h{k}*h{k};" for k in range(60)) + "h60", "written out"),
        ("max(x, " * 28 + "x" + ")" * 28, "written out"),
    ],
    ids=range(6),
)
def test_length_and_depth_are_limited(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_each_output_has_a_statement_and_its_own_constants():
    assert len(read("v = b*x\nu = a*x", ("u", "v")).expressions) == 2
    for text, message in (
        ("a*x", "one statement for each"),
        ("u = x", "no statement"),
        ("u = a; v = a*x", "share"),
    ):
        with pytest.raises(InputError, match=message):
            read(text, ("u", "v"))


@pytest.mark.parametrize(
    ("formula", "constants", "message"),
    [
        (None, {"a": 1}, "none is given"),
        (len, None, "must be text"),
        ("a*x", {"a": "1"}, "must be a number"),
        ("a*x", "a", "constants must be"),
        ("x*x", ["x"], "both a column and a constant"),
    ],
)
def test_bad_parameters_are_refused(formula, constants, message):
    with pytest.raises(InputError, match=message):
        KANRegressor(formula=formula, constants=constants).fit(TABLE, x)
