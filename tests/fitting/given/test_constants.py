from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit, minimize
from scipy.stats import norm
from scipy.stats import t as student

from kanbench import KANRegressor
from kanbench.errors import InputError
from kanbench.fitting.given.found import with_forms
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.selection.rungs import certificate
from kanbench.network.constants import ONE
from kanbench.network.graph import Table, Term
from kanbench.network.ladder import Ladder, Rung
from kanbench.network.surgery import single

x = np.linspace(0, 1, 120)
NOISE = np.random.default_rng(0).normal(size=len(x))


def fit(formula, constants, y, u=x, sample_weight=None, **settings):
    model = KANRegressor(formula=formula, constants=constants, **settings)
    return model.fit(pd.DataFrame({"x": u}), y, sample_weight)


CURVES = {
    "decays": ("a*exp(-b*x) + c*exp(-d*x)", (2, 1, 3, 12), x),
    "peak": ("a + b*exp(-(x - c)**2/d**2)", (1, 2, 5230, 40), 5000 + 600 * x),
    "Arrhenius": ("a*exp(-b/(x - c))", (4e3, 2500, 40), 300 + 400 * x),
    "Hill": ("a*x**b/(c**b + x**b)", (2, 2.5, 0.3), x),
    "Weibull": ("a*(1 - exp(-(x/b)**c))", (3, 400, 0.7), 1000 * x),
    "wave": ("a + b*sin(c*x) + d*cos(c*x)", (1, 2, 0.37, 0.5), 100 * x),
    "ratio": ("(a + b*x)/(1 + c*x + d*x**2)", (1, 2, -2.2, 1.5), x),  # needs the proof by pieces
}


@pytest.mark.parametrize("has_start", [True, False])
@pytest.mark.parametrize("name", CURVES)
def test_constants_errors_and_correlations_are_those_of_curve_fit(name, has_start):
    formula, truth, u = CURVES[name]
    names = list("abcd"[: len(truth)])

    def function(u, *values):
        return eval(formula, vars(np) | dict(zip(names, values, strict=True)) | {"x": u})

    sigma = 0.003 * (1 + x) * np.ptp(function(u, *truth))
    y = function(u, *truth) + sigma * NOISE
    starts = dict(zip(names, 1.002 * np.array(truth), strict=True)) if has_start else names
    model = fit(formula, starts, y, u, sample_weight=sigma**-2)
    found = model.constants_.loc[names]
    best = curve_fit(function, u, y, truth, sigma, ftol=1e-14, xtol=1e-14)[0]
    np.testing.assert_allclose(
        model.predict(pd.DataFrame({"x": u})), function(u, *best), atol=1e-4 * sigma[0]
    )
    values, covariance = curve_fit(function, u, y, found["value"], sigma)  # in the same roles
    errors = np.sqrt(covariance.diagonal())
    np.testing.assert_allclose(found["value"], best if has_start else values, rtol=1e-5)
    np.testing.assert_allclose(found["std_error"], errors, rtol=1e-3)
    np.testing.assert_allclose(
        model.correlations_.loc[names, names], covariance / np.outer(errors, errors), atol=1e-3
    )
    reach = student.ppf(0.975, len(x) - len(names)) * errors
    np.testing.assert_allclose(
        [found["upper"] - found["value"], found["value"] - found["lower"]], [reach] * 2, rtol=1e-3
    )
    low, high = model.model_.certificate.bounds[0]
    dense = function(np.linspace(*model.model_.certificate.box[0], 5001), *found["value"])
    assert low <= dense.min() and dense.max() <= high


def test_a_start_that_leads_astray_is_not_the_last_word():
    y = 2 * np.exp(-(((x - 0.3) / 0.05) ** 2)) + 0.01 * NOISE
    table = fit("a + b*exp(-((x - c)/d)**2)", {"a": 0, "b": 1, "c": 0.8, "d": 0.05}, y).constants_
    np.testing.assert_allclose(table["value"].abs(), [0, 2, 0.3, 0.05], atol=0.01)


def test_intervals_cover_95_percent_in_500_tables():
    rng, truth = np.random.default_rng(0), np.array([0.023, 0.8, 0.4])
    covered = []
    for _ in range(500):
        X = pd.DataFrame({"Re": 10 ** rng.uniform(4, 5, 25), "Pr": rng.uniform(1, 9, 25)})
        y = truth[0] * X.Re ** truth[1] * X.Pr ** truth[2] + 3 * rng.normal(size=25)
        model = KANRegressor(formula="C * Re**m * Pr**n", constants={"C": 0.02, "m": 1, "n": 0.3}, n_jobs=1)
        table = model.fit(X, y).constants_
        covered.append((table["lower"] < truth) & (truth < table["upper"]))
    assert np.abs(np.mean(covered, axis=0) - 0.95).max() <= 0.02


def test_every_row_counts_even_an_outlier_or_a_copy():
    u, y = np.tile(x, 2), np.tile(2 * x + 0.01 * NOISE + 9 * (x == x[7]), 2)
    values, covariance = np.polyfit(u, y, 1, cov=True)
    table = fit("a*x + b", ["a", "b"], y, u).constants_
    np.testing.assert_allclose(
        table[["value", "std_error"]].T, [values, np.sqrt(covariance.diagonal())], rtol=1e-7
    )


def test_a_large_table_is_fitted_whole():
    rng = np.random.default_rng(0)
    u = rng.random(50_000)
    y = 2 * np.exp(-3 * u) + 0.1 * rng.normal(size=len(u))
    values, covariance = curve_fit(lambda u, a, b: a * np.exp(-b * u), u, y, ftol=1e-14, xtol=1e-14)
    table = fit("a*exp(-b*x)", ["a", "b"], y, u).constants_
    np.testing.assert_allclose(
        table[["value", "std_error"]].T, [values, np.sqrt(covariance.diagonal())], rtol=1e-5
    )


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("gamma", 2), ("tweedie", 1.5)])
@pytest.mark.parametrize("formula", ["a + b*x", "exp(a + b*x)"])
def test_a_deviance_is_minimised(loss, power, formula):
    from sklearn.metrics import mean_tweedie_deviance

    rng = np.random.default_rng(1)
    y = rng.gamma(4, (1 + 5 * x) / 4) if loss == "gamma" else rng.poisson(1 + 5 * x).astype(float)
    link = np.exp if "exp" in formula else np.abs
    best = minimize(
        lambda b: mean_tweedie_deviance(y, link(b[0] + b[1] * x), power=power),
        [1, 1],
        method="Nelder-Mead",
        tol=1e-10,
    ).x
    table = fit(formula, ["a", "b"], y, loss=loss).constants_
    np.testing.assert_allclose(table["value"], best, rtol=1e-5)
    mean = link(best[0] + best[1] * x)
    jacobian = np.array([x**0, x]) * (mean if "exp" in formula else 1) / mean ** (power / 2)
    dispersion = np.sum((y - mean) ** 2 / mean**power) / (len(x) - 2)
    np.testing.assert_allclose(
        table["std_error"] ** 2, dispersion * np.linalg.inv(jacobian @ jacobian.T).diagonal(), rtol=1e-4
    )


def test_constants_that_the_rows_cannot_tell_apart_are_named():
    with pytest.warns(UserWarning, match="cannot tell 'a', 'b' apart"):
        model = fit("a*b*x + c", ["a", "b", "c"], 2 * x + 0.1 * NOISE)
    plain = fit("a*x + c", ["a", "c"], 2 * x + 0.1 * NOISE).constants_
    assert np.isinf(model.constants_["std_error"][["a", "b"]]).all()
    np.testing.assert_allclose(model.constants_.loc["c"], plain.loc["c"], rtol=1e-6)
    assert "cannot tell 'a', 'b' apart" in model.summary() and "conditional on the form" in model.summary()


@pytest.mark.parametrize("start", [None, 0.8])
def test_a_threshold_is_placed_between_the_right_rows(start):
    table = fit("a*x + b*(x > c)", {"a": 1, "b": 1, "c": start}, 2 * x + (x > 0.37) + 0.05 * NOISE).constants_
    assert ((x > table["value"]["c"]) == (x > 0.37)).all()
    assert table["std_error"].isna().tolist() == [False, False, True]


def test_a_pole_beyond_the_rows_narrows_the_margin():
    model = fit("a/(x - c)", ["a", "c"], 1 / (x - 1.02) + 0.01 * NOISE)
    assert 1 < model.model_.certificate.box[0][1] < 1.02


@pytest.mark.parametrize(
    ("formula", "y", "message"),
    [
        ("a/(x - c)", 1 / (x - 0.503), r"undefined at x = 0\.503, where it divides by zero"),
        ("a*log(x - 0.5) + c", x, r"at x = 0\.5, where the argument of log"),
        ("a*sqrt((x - 0.3)*(x - 0.302)) + c", x, r"at x = 0\.30\d*, where a fractional power"),
    ],
    ids=["pole", "log", "root"],
)
def test_a_formula_that_is_undefined_among_the_rows_is_refused(formula, y, message):
    with pytest.raises(InputError, match=message):
        fit(formula, ["a", "c"], y)


def test_a_direction_is_met_at_the_constrained_optimum():
    y = -((x - 0.8) ** 2) + 0.01 * NOISE
    model = fit("a + b*x + c*x**2", ["a", "b", "c"], y, monotonic_cst={"x": 1})
    slope, bias = np.polyfit(x**2 - 2 * x, y, 1)  # the parabola that is level at the last row
    np.testing.assert_allclose(model.constants_["value"], [bias, -2 * slope, slope], rtol=2e-3)
    _, b, c = model.constants_["value"]
    assert model.model_.certificate.monotone == (1,) and b + 2 * c * model.model_.certificate.box[0][1] >= 0
    with pytest.raises(InputError, match="meet the constraints"):
        fit("a - x", ["a"], y, monotonic_cst={"x": 1})


def test_too_few_rows_are_refused():
    with pytest.raises(InputError, match="3 constants, but only 2 rows"):
        fit("a + b*x**c", ["a", "b", "c"], x[:4], np.array([1, 2, np.nan, np.nan]))


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_a_quantile_has_the_errors_of_its_theory_under_noise_that_varies(level):
    rng = np.random.default_rng(0)
    u = rng.random(6000)
    spread, J = 0.2 + u, np.array([u**0, u])
    table = fit(
        "a + b*x", ["a", "b"], u + spread * rng.normal(size=len(u)), u, loss="quantile", quantile=level
    ).constants_
    inverse = np.linalg.inv(J * norm.pdf(norm.ppf(level)) / spread @ J.T)
    covariance = level * (1 - level) * inverse @ J @ J.T @ inverse
    np.testing.assert_allclose(table["std_error"], np.sqrt(covariance.diagonal()), rtol=0.25)


def test_a_proved_start_keeps_its_proof_unless_the_rows_plainly_show_the_pole():
    settings = {"formula": "a/(x - c)", "constants": {"a": 1, "c": 1.5}, "ranges": {"x": (0, 1.35)}}
    assert 1.35 < fit(y=1 / (x - 1.3) + 0.05 * NOISE, **settings).constants_["value"]["c"] < 1.4
    with pytest.raises(InputError, match="divides by zero"):
        fit(y=1 / (x - 1.3) + 0.002 * NOISE, **settings)


def test_of_levels_that_repeat_the_bias_the_one_at_zero_is_held():
    levels = np.arange(len(x)) % 3
    network = single(1, 2.0, [Term(ONE, (Table(0, (0.0, -0.5, -0.4)),))])
    y = network.predict(levels[:, None] * 1.0)[:, 0] + 0.1 * NOISE
    problem = Problem.of(levels[:, None] * 1.0, y, levels=(3,))
    ladder = Ladder((Rung(network, certificate(problem, network), (3,), (0.1,)),), 0)
    zone = SimpleNamespace(name="zone", levels=("city", "rural", "town"))
    form = with_forms(ladder, [problem], [zone], ["y"]).rungs[0].form
    assert form.text == "c1 + {'city': 0.0, 'rural': c2, 'town': c3}[zone]"
