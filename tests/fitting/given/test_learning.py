import numpy as np
import pandas as pd
import pytest

from kanbench import KANRegressor

RNG = np.random.default_rng(0)
X = pd.DataFrame({name: RNG.uniform(1, 4, 200) for name in "uvw"})
NOISE = RNG.normal(size=len(X))
u, v, w = X.to_numpy().T


def fit(formula, constants, y, **settings):
    return KANRegressor(formula=formula, constants=constants, effort=0.15, n_jobs=1, **settings).fit(X, y)


@pytest.mark.parametrize(
    ("formula", "truth", "y"),
    [
        ("C * u**m * learn(v, w)", {"C": 0.023, "m": 0.8}, 0.023 * u**0.8 * v**0.4),
        ("a + b*u - learn(v)", {"a": 1, "b": 2}, 1 + 2 * u + np.sin(2 * v)),
        ("a/(u + learn(v))", {"a": 3}, 3 / (u + v**2)),
        ("learn(v)*u + learn(w)", {}, np.log(v) * u + w**2),
    ],
    ids=["factor", "term", "divisor", "two"],
)
def test_the_missing_part_is_found_and_the_constants_with_it(formula, truth, y):
    model = fit(formula, list(truth), y + 1e-3 * y.std() * NOISE)
    assert np.std(model.predict(X) - y) < 1e-3 * y.std()
    for name, value in truth.items():
        assert model.constants_["value"][name] == pytest.approx(value, rel=0.01)
    assert np.isfinite(model.constants_["std_error"]).all()
    assert model.formula_.startswith(formula.partition("learn")[0]) and "learn" not in model.formula_


def test_a_part_reads_only_its_inputs_and_keeps_to_its_size():
    y = u**0.8 * np.sin(v) * np.exp(w * v / 9) * (1 + 0.01 * NOISE)
    model = fit("C * u**0.7 * learn(v)", ["C"], y, max_size=9).model_
    plain = fit("C * u**0.7", ["C"], y)
    np.testing.assert_allclose(model.with_rung(0).predict(X), plain.predict(X), rtol=1e-7)
    for rung in map(model.with_rung, range(len(model.ladder.rungs))):
        assert 2 not in rung.network.used_inputs and rung.form.learned_sizes[0] <= 9
        assert "*u**0.7" in rung.text() and "C * u**0.7 * " in rung.formula_
        again = fit(rung.formula_, rung.constants_, y)
        assert again.score(X, y) >= 1 - np.mean((rung.predict(X) - y) ** 2) / np.var(y) - 1e-9
    assert model.form.learned_sizes[0] > 0


@pytest.mark.parametrize("formula", ["C * u**m * learn(v)", "exp(C + m*log(u) + learn(v))"])
def test_counts_keep_their_deviance(formula):
    mean = 3 * u**0.5 * np.exp(0.7 * v)
    model = fit(formula, ["C", "m"], np.random.default_rng(1).poisson(mean), loss="poisson")
    assert np.std(model.predict(X) / mean) < 0.04
    assert model.constants_["lower"]["m"] - 0.05 < 0.5 < model.constants_["upper"]["m"] + 0.05


def test_a_direction_holds_for_the_whole_equation():
    y = u * (v + np.sin(3 * v) / 2) + 0.05 * NOISE
    model = fit("a * u * learn(v)", ["a"], y, monotonic_cst={"v": 1})
    line = pd.DataFrame({"u": 2.0, "v": np.linspace(v.min(), v.max(), 500), "w": 2.0})
    assert (np.diff(model.model_.predict(line, warn=False)) >= 0).all() and model.score(X, y) > 0.9


@pytest.mark.parametrize("sign", [1, -1])
def test_a_part_follows_a_quantile_where_the_mean_has_nothing_to_learn(sign):
    y = 2 * u + (v - 0.9) * NOISE
    model = fit(f"a*u + {sign}*learn(v)", ["a"], y, loss="quantile", quantile=0.85)
    assert np.std(model.predict(X) - 2 * u - 1.036 * (v - 0.9)) < 0.4
