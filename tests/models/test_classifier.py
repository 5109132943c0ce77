import runpy

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import kanbench
from kanbench import KANClassifier
from kanbench.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::kanbench.models.equation.model.RangeWarning")


def fit(X, y, sample_weight=None, **settings):
    return KANClassifier(**{"effort": 0.3, "n_jobs": 1} | settings).fit(X, y, sample_weight)


def parts(rows, seed=0):
    """About 3% of them fail."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["offset", "load", "batch"])
    truth = expit(-5.2 + 0.7 * X["offset"] ** 2 + 0.8 * X["load"])
    return X, pd.Series(np.where(rng.random(rows) < truth, "fail", "pass"), name="result"), truth


@pytest.fixture(scope="module")
def tested():
    X, y, _ = parts(3000)
    return X, y, fit(X, y, pos_label="fail")


@parametrize_with_checks([KANClassifier(effort=0.02, n_jobs=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_rare_failures_are_fitted_without_spikes_and_as_well_as_by_the_usual_models(tested):
    X, y, model = tested
    fresh, labels, truth = parts(20_000, seed=1)
    peers = LogisticRegression(), HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    own = model.predict_proba(fresh)
    assert log_loss(labels, own) < min(log_loss(labels, p.fit(X, y).predict_proba(fresh)) for p in peers)
    assert own[truth < 0.02, 0].max() < 0.1
    assert own[:, 0].mean() == pytest.approx(truth.mean(), rel=0.2)


def test_the_printed_saved_and_exported_equation_is_the_probability(tested, tmp_path):
    X, _, model = tested
    probability = model.predict_proba(X)[:, model.classes_.tolist().index("fail")]
    model.save(tmp_path / "model.json")
    loaded = kanbench.load(tmp_path / "model.json")
    assert loaded.classes == ("pass", "fail")
    assert "'result', the probability of 'fail' and not 'pass'" in loaded.summary()
    printed = {**vars(np), **X}
    exec(loaded.text(), printed)
    np.testing.assert_allclose(printed["P_fail"], probability, rtol=1e-12)
    np.testing.assert_allclose(expit(printed["log_odds"]), probability, rtol=1e-12)
    loaded.export(tmp_path / "m.py", "python")
    np.testing.assert_allclose(np.ravel(runpy.run_path(str(tmp_path / "m.py"))["predict"](X)), probability)
    assert (model.predict(X) == np.where(probability > 0.5, "fail", "pass")).all()


def test_classes_that_do_not_overlap_get_a_finite_boundary_between_them():
    x = np.r_[np.linspace(0, 4, 30), np.linspace(6, 10, 30)]
    model = fit(x[:, None], x > 5)
    assert np.abs(model.constants_["value"]).max() < 100
    below, middle, above = model.predict_proba([[4], [5], [6]])[:, 1]
    assert below < 0.1 and 0.2 < middle < 0.8 and above > 0.9


def test_a_far_tail_does_not_overflow_the_logistic_function():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 6, 400), rng.uniform(6, 5000, 50)]
    model = fit(x[:, None], rng.random(450) < expit(6 - 2 * x), library=["x"])
    np.testing.assert_allclose(model.predict_proba(x[:, None])[:, 1], expit(6 - 2 * x), atol=0.1)


def test_labels_that_are_noise_get_the_base_rate():
    X, y, _ = parts(800)
    y = np.random.default_rng(2).permutation(y)
    np.testing.assert_allclose(fit(X, y).predict_proba(X)[:, 0], np.mean(y == "fail"), rtol=0.01)


def test_counts_at_a_few_settings_give_the_standard_errors_of_logistic_regression():
    dose = np.arange(1.0, 7.0)
    dead = np.array([2, 7, 20, 43, 72, 89])
    X, y = pd.DataFrame({"dose": np.tile(dose, 2)}), np.repeat([1, 0], 6)
    counts = np.r_[dead, 100 - dead]
    given = fit(X, y, counts, formula="1/(1 + exp(-(a + b*dose)))", constants={"a": None, "b": None})
    peer = LogisticRegression(C=np.inf, tol=1e-12).fit(X, y, counts)
    design, p = np.column_stack([np.ones(6), dose]), peer.predict_proba(X[:6])[:, 1]
    errors = np.sqrt(np.linalg.inv(design.T * (100 * p * (1 - p)) @ design).diagonal())
    np.testing.assert_allclose(given.constants_["value"], [*peer.intercept_, *peer.coef_[0]], rtol=1e-5)
    np.testing.assert_allclose(given.constants_["std_error"], errors, rtol=0.01)
    np.testing.assert_allclose(fit(X, y, counts).predict_proba(X[:6])[:, 1], p, atol=0.03)


def test_a_direction_is_proved_for_the_named_class(tested):
    X, y, _ = tested
    model = fit(X, y, pos_label="fail", monotonic_cst={"offset": 1}, effort=0.1)
    along = pd.DataFrame({"offset": np.linspace(-3, 3, 50), "load": 1.0, "batch": 0.0})
    assert (np.diff(model.predict_proba(along)[:, 0]) >= 0).all()


def test_a_transition_is_found_in_the_reynolds_number():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0.5, 3, (400, 3)), columns=["v [m/s]", "D [mm]", "nu [cSt]"])
    reynolds = 1000 * X["v [m/s]"] * X["D [mm]"] / X["nu [cSt]"]
    model = fit(X, rng.random(400) < expit((reynolds - 2300) / 300), dimensionless=True, effort=0.1)
    assert list(model.groups_) == ["Re"]
    assert np.mean(model.predict(X) == (reynolds > 2300)) > 0.97


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (["a"] * 6, {}, "one class, 'a'"),
        (list("abcabc"), {}, "holds 'a', 'b', 'c'"),
        (["a", "b", None, "a", "b", "a"], {}, "NaN in row 2"),
        (list("ababab"), {"pos_label": "c"}, "pos_label is 'c'"),
    ],
)
def test_bad_labels_are_refused(y, settings, message):
    with pytest.raises(InputError, match=message):
        fit(np.arange(6.0)[:, None], pd.Series(y), **settings)


def test_a_formula_gets_the_constants_of_logistic_regression_unless_the_classes_do_not_overlap():
    X, y, _ = parts(2000)
    logistic = {"formula": "1/(1 + exp(-(a + b*load)))", "constants": {"a": None, "b": None}}
    peer = LogisticRegression(C=np.inf, tol=1e-10).fit(X[["load"]], y)
    values = fit(X, y, **logistic).constants_["value"]
    assert values[["a", "b"]].tolist() == pytest.approx([peer.intercept_[0], peer.coef_[0, 0]], rel=1e-4)
    with pytest.raises(InputError, match="do not overlap"):
        fit(X, X["load"] > 0, **logistic)


@pytest.mark.parametrize("formula", ["learn(x)", "0.5*learn(x)"])
def test_a_part_is_learned_outside_a_logistic_function(formula):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(1, 3, 600)})
    truth = 0.8 * expit(4 * (X["x"] - 2))
    y = rng.random(600) < truth.to_numpy()
    assert log_loss(y, fit(X, y, formula=formula).predict_proba(X)) < 1.05 * log_loss(y, truth)
