import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import BayesianRidge, LinearRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures

from kanbench.errors import InputError
from kanbench.models.baselines import PolynomialRegressor


def rows(count, inputs):
    rng = np.random.default_rng(0)
    return rng.uniform(-1, 1, (count, inputs)), rng


@pytest.mark.parametrize("noise", [0, 0.01])
def test_each_output_gets_its_own_degree(noise):
    X, rng = rows(5000, 3)  # more than one block
    a, b, c = X.T
    Y = np.column_stack([a - b, 1 + a * b + c, a * b * c - c**4, np.ones(len(X))])
    noisy = Y + noise * rng.normal(size=Y.shape) * [1, 1, 1, 0]
    model = PolynomialRegressor().fit(300 + 20 * X, noisy)
    assert model.degrees_ == [1, 2, 4, 0]
    np.testing.assert_allclose(model.predict(300 + 20 * X), Y, atol=1e-7 + noise)


def test_one_degree_is_bayesian_ridge_regression():
    X, rng = rows(200, 40)
    y = X @ rng.normal(size=40) + 5 * rng.normal(size=200)
    expected, unshrunk = (
        make_pipeline(MinMaxScaler((-1, 1)), model).fit(X, y).predict(X)
        for model in (BayesianRidge(), LinearRegression())
    )
    predicted = PolynomialRegressor().fit(X, y).predict(X)
    assert np.abs(predicted - expected).max() < 0.02 * np.abs(unshrunk - expected).max()


def test_a_ridge_for_each_degree_beats_one_ridge_on_many_small_interactions():
    X, rng = rows(2300, 6)
    terms = PolynomialFeatures(3).fit(X)
    truth = terms.transform(X) @ (rng.normal(size=84) * 0.1 ** terms.powers_.sum(axis=1))
    y = truth + 0.002 * rng.normal(size=len(X))
    one_ridge = make_pipeline(terms, BayesianRidge(lambda_2=1e-12, alpha_2=1e-12))
    ours, theirs = (
        1 - r2_score(truth[300:], model.fit(X[:300], y[:300]).predict(X[300:]))
        for model in (PolynomialRegressor(), one_ridge)
    )
    assert ours < 0.8 * theirs


@pytest.mark.parametrize(
    ("count", "settings", "degree"),
    [
        (200, {}, 6),
        (200, {"max_degree": 3}, 3),
        (200, {"max_terms": 14}, 3),
        (12, {}, 2),
        (200, {"max_terms": 1}, 1),
    ],
)
def test_the_limits_and_the_rows_bound_the_degree(count, settings, degree):
    X, _ = rows(count, 2)
    assert PolynomialRegressor(**settings).fit(X, np.exp(X.sum(axis=1))).degrees_ == [degree]


@pytest.mark.parametrize(("count", "inputs"), [(2, 1), (3, 5), (20, 60)])
def test_too_few_rows_give_modest_predictions(count, inputs):
    X, rng = rows(count + 100, inputs)
    y = X[:count, 0] + 0.1 * rng.normal(size=count)
    assert np.abs(PolynomialRegressor().fit(X[:count], y).predict(X)).max() < 3


def test_collinear_and_two_valued_inputs():
    X, _ = rows(500, 2)
    X = np.column_stack([X[:, 0], 2 * X[:, 0], X[:, 1] > 0])
    y = X[:, 0] ** 3 * X[:, 2]
    np.testing.assert_allclose(PolynomialRegressor().fit(X, y).predict(X), y, atol=1e-6)


def test_categories_alone_give_their_means():
    X = pd.DataFrame({"kind": ["a", "b", "c"] * 20})
    y = np.tile([1.0, 5.0, 2.0], 20)
    np.testing.assert_allclose(PolynomialRegressor().fit(X, y).predict(X), y, atol=1e-6)


@pytest.mark.parametrize("settings", [{"max_degree": 0}, {"max_degree": 2.5}, {"max_terms": 10**6}])
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        PolynomialRegressor(**settings).check()
