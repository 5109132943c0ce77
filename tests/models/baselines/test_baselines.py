import pickle
import re
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import r2_score

from kanbench.errors import InputError
from kanbench.models.baselines import (
    BoostingRegressor,
    CatBoostRegressor,
    EBMRegressor,
    GLMRegressor,
    GplearnRegressor,
    LinearRegressor,
    PolynomialRegressor,
)
from kanbench.models.pykan.estimator import PykanRegressor

WITH_LOSSES = [
    LinearRegressor(),
    BoostingRegressor(max_iter=50, max_leaf_nodes=4),
    CatBoostRegressor(iterations=100, depth=3, n_jobs=1),
    GLMRegressor(),
    EBMRegressor(interactions=0, outer_bags=1, max_rounds=200),
]
GPLEARN = GplearnRegressor(population_size=300, generations=5)


def table(n=600):
    rng = np.random.default_rng(0)
    x, kind = rng.uniform(-1, 1, n), rng.choice(["a", "b", "c"], n)
    return pd.DataFrame({"x [nm]": 1e-9 * x, "kind": kind, "flat": 1.0}), x + (kind == "b"), rng


def name(model):
    return type(model).__name__


@pytest.mark.parametrize("model", [*WITH_LOSSES, PolynomialRegressor(), GPLEARN], ids=name)
def test_categories_gaps_extreme_units_and_several_outputs(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, signal, _ = table()
    X.iloc[0, 0] = np.nan
    Y = np.column_stack([1e-12 * signal, np.full(len(X), 7.0)])
    fitted = pickle.loads(pickle.dumps(clone(model).fit(X[:400], Y[:400])))
    predicted = fitted.predict(X[400:].iloc[:, ::-1])
    assert r2_score(Y[400:, 0], predicted[:, 0]) > (0.6 if model is GPLEARN else 0.95)
    assert (predicted[:, 1] == 7).all()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("model", WITH_LOSSES, ids=name)
def test_log_link_losses_predict_rates(model, loss):
    X, signal, rng = table()
    rate, exposure = 50 * np.exp(signal), rng.uniform(1, 2, len(X))
    y, model = rng.poisson(rate * exposure) / exposure, clone(model).set_params(loss=loss)
    if isinstance(model, CatBoostRegressor) and loss == "gamma":
        with pytest.raises(InputError, match="loss must be one of"):
            model.fit(X, y)
        return
    assert r2_score(rate, model.fit(X, y, exposure).predict(X)) > 0.9
    with pytest.raises(InputError, match="Column 'y', row 0 holds -.*loss needs targets"):
        model.fit(X, -y)


@pytest.mark.parametrize("model", [*WITH_LOSSES, PolynomialRegressor()], ids=name)
def test_weights_count(model):
    X, _, _ = table()
    y = np.arange(len(X)) % 2
    assert clone(model).fit(X, y, 1 + 8 * y).predict(X).mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("model", [*WITH_LOSSES, PolynomialRegressor()], ids=name)
def test_constant_inputs_give_the_mean(model):
    X = np.ones((10, 2))
    np.testing.assert_allclose(clone(model).fit(X, np.arange(10.0)).predict(X), 4.5)


@pytest.mark.parametrize("model", [WITH_LOSSES[1], WITH_LOSSES[4]], ids=name)
def test_a_constraint_holds_against_the_data(model):
    X, _, _ = table()
    fitted = clone(model).set_params(monotonic_cst={"x [nm]": 1}).fit(X, np.sin(4e9 * X["x [nm]"]))
    curve = fitted.predict(X.sort_values("x [nm]").assign(kind="a"))
    assert np.diff(curve).min() >= -1e-12
    assert np.ptp(curve) > 0.1


def test_one_banded_input_gives_each_bands_mean():
    x = np.arange(100.0)
    predicted = GLMRegressor("poisson", bands=4, alpha=1e-9).fit(x[:, None], x).predict(x[:, None])
    np.testing.assert_allclose(predicted, np.repeat([12, 37, 62, 87], 25), rtol=1e-5)


def test_gplearns_formula_names_the_columns():
    X, signal, _ = table(100)
    formula = clone(GPLEARN).set_params(generations=1).fit(X, pd.Series(signal, name="load")).formula_
    assert formula.startswith("'load' = ")
    assert "X0 = ('x [nm]' - " in formula
    assert "X2 = ('kind' is 'b')" in formula


@pytest.mark.parametrize(
    ("model", "module", "extra"),
    [
        (CatBoostRegressor(), "catboost", "compare"),
        (GplearnRegressor(), "gplearn", "compare"),
        (GLMRegressor(), "glum", "actuarial"),
        (EBMRegressor(), "interpret.glassbox", "actuarial"),
        (PykanRegressor(), "kan", "paper"),
    ],
)
def test_a_missing_extra_is_named(model, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=re.escape(f"pip install '.[{extra}]'")):
        model.check()
