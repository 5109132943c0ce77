"""Deviance losses, monotone constraints, the GLM start and the mortality models."""

import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_tweedie_deviance

from kanbench import KANRegressor
from kanbench.errors import InputError
from kanbench.fitting.problem.losses import make_loss
from kanbench.models.mortality import MortalityKAN

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


def portfolio(loss, rows=3000, seed=0, bend=0.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (rows, 3)), columns=list("abc"))
    mean, weights = np.exp(0.3 + X @ [0.5, -0.8, 0.2] + bend * np.cos(4 * X.a)), rng.uniform(0.2, 1, rows)
    counts = rng.poisson(mean * weights)
    draws = {"poisson": counts / weights, "tweedie": rng.gamma(2 * counts, 0.5) / weights}
    return X, draws.get(loss, mean * rng.gamma(3, 1 / 3, rows)), weights


@pytest.mark.parametrize("loss", POWERS)
def test_deviances_are_scikit_learns(loss):
    _, y, mean = portfolio(loss, 100)
    ours = np.mean(make_loss(loss).deviance(np.asarray(y), mean))
    assert ours == pytest.approx(mean_tweedie_deviance(y, mean, power=POWERS[loss]))


@pytest.mark.parametrize("loss", POWERS)
def test_linear_edges_and_no_hidden_layer_give_glums_coefficients(loss):
    glum = pytest.importorskip("glum")
    X, y, weights = portfolio(loss)
    family = glum.TweedieDistribution(POWERS[loss])
    theirs = glum.GeneralizedLinearRegressor(family=family, link="log", alpha=0, gradient_tol=1e-9).fit(
        X, y, weights
    )
    ours = KANRegressor(loss=loss, hidden_layers=(), grid=1, k=1, sparsity=0, symbolic=False).fit(
        X, y, weights
    )
    at_zero, *at_ones = np.log(ours.predict(pd.DataFrame(np.eye(4, 3, k=-1), columns=X.columns)))
    np.testing.assert_allclose([at_zero, *(at_ones - at_zero)], [theirs.intercept_, *theirs.coef_], atol=1e-5)


@pytest.mark.parametrize("loss", POWERS)
def test_the_glm_start_learns_the_correction_and_keeps_the_total(loss):
    X, y, weights = portfolio(loss, bend=0.5)
    held_out = np.arange(len(X)) % 4 == 0
    model = KANRegressor(loss=loss, start="glm", effort=0.15).fit(X, y, weights, held_out)
    glm = KANRegressor(loss=loss, hidden_layers=(), grid=1, k=1, sparsity=0, symbolic=False).fit(
        X, y, weights
    )
    fresh, target, exposure = portfolio(loss, seed=1, bend=0.5)
    ours, theirs = (
        mean_tweedie_deviance(target, m.predict(fresh), sample_weight=exposure, power=POWERS[loss])
        for m in (model, glm)
    )
    assert ours < 0.95 * theirs
    assert weights @ model.predict(X) == pytest.approx(weights @ y, rel=2e-3)


@pytest.mark.parametrize(("loss", "value"), [("poisson", -1.0), ("tweedie", -1.0), ("gamma", 0.0)])
def test_targets_that_the_loss_does_not_admit(loss, value):
    X, y, _ = portfolio("gamma", 50)
    y[7] = value
    with pytest.raises(InputError, match=f"row 7 .*{loss} loss needs"):
        KANRegressor(loss=loss).fit(X, y)


@pytest.mark.parametrize(("seed", "loss"), list(enumerate(["squared_error", "squared_error", *POWERS])))
def test_constraints_hold_against_the_data(seed, loss, tmp_path):
    X, y, weights = portfolio(loss, 1000, seed, bend=1.0)
    ways = {"a": 1, "b": -1 if seed % 2 else 1}  # a waves, and b truly falls
    model = (
        KANRegressor(loss=loss, monotonic_cst=ways, effort=0.4, random_state=seed).fit(X, y, weights).model_
    )
    model.export(tmp_path / "exported.py", "python")
    exported = runpy.run_path(str(tmp_path / "exported.py"))["predict"]
    rungs = [model.with_rung(index) for index in range(len(model.ladder.rungs))]
    assert all(rung.certificate.monotone == (*ways.values(), 0) for rung in rungs)
    assert "a" in {symbol.name for symbol in next(iter(model.equations_.values())).free_symbols}
    (low, high), rng = np.transpose(model.certificate.box), np.random.default_rng(seed)
    before = pd.DataFrame(rng.uniform(low, high, (5000, 3)), columns=X.columns)
    for position, (name, way) in enumerate(ways.items()):
        after = before.assign(
            **{name: before[name] + rng.random(5000) ** 4 * (high[position] - before[name])}
        )
        for predict in [
            model.predict_spline,
            *(rung.predict for rung in rungs),
            lambda t: exported(t.to_numpy()),
        ]:
            assert (way * (predict(after) - predict(before))).min() >= -1e-12


@pytest.mark.parametrize("start", ["lee_carter", "age_period_cohort"])
def test_mortality_kans_beat_their_classical_starts(start):
    age, year = (grid.ravel() for grid in np.meshgrid(np.arange(40.0, 80), np.arange(1990.0, 2015)))
    rate = np.exp(-9 + 0.09 * age - (year - 2000) * (90 - age) / 1500 + 0.1 * np.sin((year - age) / 6))
    X, exposure = np.column_stack([age, year]), np.full(len(age), 1e5)
    deaths, test = np.random.default_rng(0).poisson(rate * exposure), np.arange(len(age)) % 7 == 0
    model = MortalityKAN(start, grid=8).fit(X[~test], deaths[~test] / 1e5, exposure[~test])
    ours, classical = (
        mean_tweedie_deviance(deaths[test], 1e5 * predict(X[test]), power=1)
        for predict in (model.predict, model.predict_classical)
    )
    assert ours < min(classical, 1.4)  # Poisson noise alone gives 1
    assert set(model.curves()["input"]) == {"age", "year", "cohort"}


@pytest.mark.parametrize(("max_size", "used"), [(1, ()), (2, ()), (6, (0,))])
def test_max_size_counts_the_link(max_size, used):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (300, 2))
    y = rng.poisson(np.exp(1 + 1.3 * X[:, 0]))
    ladder = KANRegressor(loss="poisson", max_size=max_size, effort=0.05).fit(X, y).model_.ladder
    assert max(rung.sizes[0] for rung in ladder.rungs) <= max_size
    assert ladder.rungs[ladder.default].network.used_inputs == used
