"""Small tables on which KAN tools commonly fail, with default settings and scored on fresh rows."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score

from kanbench import KANRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::kanbench.models.equation.RangeWarning")


def table(columns, rows=1000, seed=0):
    return pd.DataFrame(
        np.random.default_rng(seed).uniform(-1, 1, (rows, len(columns))), columns=list(columns)
    )


def fit(X, y):
    return KANRegressor(random_state=0).fit(X, y)


def equation(model):
    (expression,) = model.equations_.values()
    return expression


def names(model):
    return {symbol.name for symbol in equation(model).free_symbols}


@pytest.mark.parametrize(
    ("columns", "law", "least"),
    [
        ("xy", lambda t: np.exp(np.sin(np.pi * t.x) + t.y**2), 0.9999),
        ("a", lambda t: np.sin(5 * t.a) + np.cos(3 * t.a), 0.9999),
    ],
)
def test_compositions(columns, law, least):
    X, fresh = table(columns), table(columns, 5000, seed=1)
    model = fit(X, law(X))
    assert r2_score(law(fresh), model.predict(fresh)) > least
    assert not model.model_.flags(1.19 * fresh)["undefined"].any()


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_not_fitted(seed):
    X, fresh = table("x", 100, seed), table("x", seed=9)
    model = fit(X, X.x + X.x**2 + np.random.default_rng(seed + 10).normal(0, 0.3, 100))
    assert r2_score(fresh.x + fresh.x**2, model.predict(fresh)) > 0.97
    assert len(sympy.Add.make_args(equation(model))) <= 3


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_extreme_units(unit):
    X, fresh = ((table("xz", seed=seed) + 3) / 2 * [1e-9, 1e9] for seed in (0, 1))
    model = fit(X, unit * (4e9 * X.x + 4e-9 * X.z))
    assert r2_score(unit * (4e9 * fresh.x + 4e-9 * fresh.z), model.predict(fresh)) > 0.999999
    slopes = {s.name: float(equation(model).diff(s)) for s in equation(model).free_symbols}
    assert slopes == pytest.approx({"x": 4e9 * unit, "z": 4e-9 * unit}, rel=1e-9, abs=0)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_unused_inputs_are_absent(noise):
    X = table([f"x{i}" for i in range(19)])
    y = X.x2 * X.x7 + np.sin(2 * X.x11) + np.random.default_rng(1).normal(0, noise, 1000)
    assert names(fit(X, y)) == {"x2", "x7", "x11"}


@pytest.mark.parametrize("seed", range(3))
def test_few_rows_do_as_well_as_ridge_regression(seed):
    rng = np.random.default_rng(seed + 20)
    X, slopes = table("abcdef", 2048, seed), rng.normal(size=6)
    y = X @ slopes + 0.3 * X.a**2 + rng.normal(0, 0.4, len(X))
    ours, ridge = (
        model.fit(X[:48], y[:48]).score(X[48:], y[48:]) for model in (KANRegressor(random_state=0), RidgeCV())
    )
    assert ours > ridge - 0.05


@pytest.mark.parametrize(("rows", "inputs"), [(1000, 5), (9, 30)])
def test_pure_noise_gives_a_constant(rows, inputs):
    model = fit(table([f"x{i}" for i in range(inputs)], rows), np.random.default_rng(1).normal(size=rows))
    assert not names(model)
    assert "Nothing was learned" in model.model_.summary()


def test_degenerate_columns():
    X = table("ab").assign(fixed=7.0, twin=lambda t: t.a, switch=lambda t: (t.b > 0) * 1.0)
    y = X.a**2 + 2 * X.switch
    model = fit(X, y)
    assert model.score(X, y) > 0.999999
    assert "fixed" not in names(model)
    assert "fixed" in " ".join(model.model_.notes())


@pytest.mark.parametrize("value", [0.0, 3.7, -1e-20])
def test_a_constant_target(value):
    assert (fit(table("ab", 100), np.full(100, value)).predict(table("ab", 5, seed=1)) == value).all()


def test_a_few_wild_targets_do_not_bend_the_equation():
    rng, X, fresh = np.random.default_rng(3), table("xy"), table("xy", seed=1)
    y = (
        X.x * X.y
        + np.sin(3 * X.x)
        + rng.normal(0, 0.05, 1000)
        + (rng.random(1000) < 0.02) * rng.normal(0, 8, 1000)
    )
    with pytest.warns(UserWarning, match=r"weighted down: \d+\."):
        model = fit(X, y)
    assert r2_score(fresh.x * fresh.y + np.sin(3 * fresh.x), model.predict(fresh)) > 0.999


@pytest.mark.parametrize("slips", [1, 2])
def test_a_slipped_decimal_point_does_not_bend_the_equation(slips):
    X = table("xy", 200)
    clean = 5 + X.x * X.y + X.x
    y = clean + np.random.default_rng(0).normal(0, 0.02, 200)
    y[:slips] *= 10
    with pytest.warns(UserWarning, match=f"weighted down: {slips}"):
        assert r2_score(clean, fit(X, y).predict(X)) > 0.999


@pytest.mark.filterwarnings("error:Values of")
def test_an_extreme_to_which_the_other_rows_point_keeps_its_weight():
    X = table("xy", 200).assign(x=np.append(np.linspace(0.1, 1, 199), 0.01))
    y = 1 / X.x + X.y
    assert r2_score(y, fit(X, y).predict(X)) > 0.9999


def test_rare_rows_that_keep_together_are_learned_and_not_muted():
    X, fresh = table("xy"), table("xy", 5000, seed=1)
    y = X.y + 10 * (X.x > 0.94) + np.random.default_rng(3).normal(0, 0.05, 1000)
    assert r2_score(fresh.y + 10 * (fresh.x > 0.94), fit(X, y).predict(fresh)) > 0.9


@pytest.fixture(scope="module")
def noisy():
    X = table("xy", 300)
    y = (np.exp(X.x) * X.y + np.random.default_rng(1).normal(0, 0.05, 300)).to_numpy()
    return X, y, fit(X, y)


def test_a_column_target_gives_the_same_model(noisy):
    X, y, model = noisy
    column = fit(X, y[:, None]).predict(X)
    assert (column.shape, model.predict(X).shape) == ((300, 1), (300,))
    assert (column[:, 0] == model.predict(X)).all()


def test_the_same_call_gives_the_same_digits(noisy):
    X, y, model = noisy
    model.predict(X)
    assert sympy.srepr(equation(fit(X, y))) == sympy.srepr(equation(model))


def test_copies_predict_the_same(noisy, tmp_path):
    X, y, model = noisy
    model.save(tmp_path / "model.json")
    copies = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model), clone(model).fit(X, y)]
    for other in [*copies, load(tmp_path / "model.json")]:
        assert (other.predict(X) == model.predict(X)).all()


def test_a_far_row_is_flagged(noisy):
    rows = pd.DataFrame({"x": [0.0, 1e6], "y": [0.5, -1e6]})
    with pytest.warns(UserWarning):
        assert np.isfinite(noisy[2].predict(rows)).all()
    assert noisy[2].model_.flags(rows)["out_of_range"].tolist() == [False, True]


def test_the_printed_formula_is_the_model(noisy):
    X, _, model = noisy
    typed = eval(str(equation(model)), vars(np) | {"Abs": np.abs, "Max": np.maximum, "x": X.x, "y": X.y})
    np.testing.assert_allclose(typed, model.predict(X), rtol=1e-9, atol=1e-12)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_on_30000_rows():
    script = """
import numpy as np
from kanbench import KANRegressor
X = np.random.default_rng(0).uniform(-1, 1, (30000, 12))
Y = np.column_stack([np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2], np.exp(X[:, 3]) - X[:, 4] ** 2])
assert KANRegressor(random_state=0).fit(X, Y).score(X, Y) > 0.999
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    kilobytes = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert int(kilobytes) < 1_000_000
