import copy
import pickle
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from kanbench import KANRegressor, load
from kanbench.errors import InputError
from kanbench.fitting.settings import Settings
from kanbench.models.base.rows import calibration_rows
from kanbench.models.equation.model import RangeWarning
from kanbench.network.graph import Network, Node, Shape, Term

QUICK = {"effort": 0.05, "n_jobs": 1}
ignore_ranges = pytest.mark.filterwarnings("ignore::kanbench.models.equation.RangeWarning")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"T (°C)": rng.uniform(1, 3, 300), "lambda": rng.uniform(-1, 1, 300), "fixed": 7.0})
    X["grade"] = rng.choice(["cast", "rolled"], len(X))
    y = pd.DataFrame({"E": X["T (°C)"] ** 2 + 2 * (X["grade"] == "cast"), "=1+1": 5 - 3 * X["lambda"]})
    X.loc[0, "fixed"] = np.nan
    return X, y + rng.normal(0, 0.05, y.shape)


@pytest.fixture(scope="module")
def fitted(table):
    return KANRegressor(**QUICK, calibration_fraction=0.2).fit(*table)


@ignore_ranges
@parametrize_with_checks([KANRegressor(effort=0.02, n_jobs=1)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_defaults_are_the_engines():
    parameters = KANRegressor().get_params()
    names = [field.name for field in fields(Settings) if field.name not in ("seed", "n_jobs")]
    assert Settings(**{name: parameters[name] for name in names}) == Settings()


def test_a_table_with_categories_gaps_and_two_outputs(fitted, table):
    X, y = table
    assert fitted.score(X[X.columns[::-1]], y) > 0.99
    assert {str(symbol) for symbol in fitted.equations_["=1+1"].free_symbols} == {"lambda"}
    assert "Unused inputs: 'fixed'." in fitted.summary()
    np.testing.assert_allclose(fitted.gradient(X)[:, 1, 1], -3, rtol=0.02)
    with pytest.warns(RangeWarning, match="'lambda'"):
        fitted.predict(X.assign(**{"lambda": 100.0}))


def test_every_copy_predicts_the_same(fitted, table, tmp_path):
    fitted.save(tmp_path / "model.json")
    copies = [pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted), clone(fitted).fit(*table)]
    for other in (*copies, load(tmp_path / "model.json")):
        np.testing.assert_array_equal(other.predict(table[0]), fitted.predict(table[0]))
        np.testing.assert_array_equal(other.predict_spline(table[0]), fitted.predict_spline(table[0]))


def test_the_order_of_the_rows_does_not_matter(table):
    X, y = table
    first, second = (KANRegressor(**QUICK).fit(X[::step], y[::step]) for step in (1, -1))
    assert first.model_.text() == second.model_.text()


def test_repeated_measurements_keep_their_weight_of_evidence():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, 1))
    model = KANRegressor(**QUICK).fit(X, rng.random(2000) < 0.4 + 0.2 * X[:, 0])
    np.testing.assert_allclose(model.predict([[0], [1]]), [0.4, 0.6], atol=0.05)


def test_predictions_keep_the_shape_of_y(table):
    X, y = table[0][["lambda"]].to_numpy(), table[1]["=1+1"].to_numpy()
    flat, column = (KANRegressor(**QUICK).fit(X, target) for target in (y, y[:, None]))
    assert flat.equations_ == column.equations_
    assert (flat.predict(X).shape, column.predict(X).shape) == ((300,), (300, 1))


def test_calibration_rows_reach_neither_the_fit_nor_the_selection(fitted, table):
    X, y = table
    held_out, _ = calibration_rows(X, y.to_numpy(), None, 0.2, seed=0)
    spoiled = clone(fitted).fit(X, y + 100 * held_out[:, None])
    assert spoiled.model_.ladder == fitted.model_.ladder
    assert fitted.model_.calibration.rows == held_out.sum() == 60
    for model, width in ((fitted, 2 * 1.645 * 0.05), (spoiled, 200)):
        lower, upper = model.predict_interval(X)
        np.testing.assert_allclose(upper - lower, width, rtol=0.35)


def test_no_copy_of_a_fitted_row_calibrates(table):
    X, y = (pd.concat([part] * 3) for part in table)
    drawn, withheld = calibration_rows(X, y.to_numpy(), None, 0.2, seed=0)
    assert X.index[drawn].nunique() == drawn.sum() == 60
    assert not set(X.index[drawn]) & set(X.index[~withheld])


def test_an_identifier_does_not_hide_the_copies_from_calibration(table):
    X, y = (pd.concat([part] * 2) for part in table)
    plain, named = (
        KANRegressor(**QUICK, calibration_fraction=0.2).fit(rows, y).predict_interval(rows[:5])
        for rows in (X, X.assign(id=[f"S-{i}" for i in range(len(X))]))
    )
    np.testing.assert_array_equal(plain, named)


@pytest.mark.parametrize("parameters", [{"loss": "poisson"}, {"loss": "gamma", "calibration_fraction": 0.2}])
def test_a_rate_at_zero_exposure_is_ignored(table, parameters):
    X, exposure = table[0], pd.Series(np.arange(300) % 5)
    rate = table[1]["E"] * exposure / exposure
    whole, exposed = (
        KANRegressor(**QUICK, **parameters).fit(X[rows], rate[rows], exposure[rows])
        for rows in (exposure >= 0, exposure > 0)
    )
    assert whole.model_ == exposed.model_


def test_choosing_a_rung(fitted, table):
    shortest = copy.deepcopy(fitted).choose_rung(0)
    assert shortest.ladder_table()["chosen"][0] and fitted.ladder_table()["size"].is_monotonic_increasing
    np.testing.assert_array_equal(shortest.predict(table[0]), fitted.model_.with_rung(0).predict(table[0]))


@pytest.mark.parametrize("constraint", [{"LAMBDA": 1}, {1: 1}, [0, 1, 0, 0]])
def test_constraints_by_name_or_position(table, constraint):
    X, y = table
    model = KANRegressor(**QUICK, monotonic_cst=constraint).fit(X, y["=1+1"])
    assert model.model_.certificate.monotone == (0, 1, 0, 0)
    assert (model.gradient(X)[:, 1] >= 0).all()


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"monotonic_cst": {"lamda": 1}}, {}, "Closest: 'lambda'"),
        ({"monotonic_cst": {"grade": 1}}, {}, "categorical"),
        ({"monotonic_cst": {"lambda": 2}}, {}, "1, -1 or 0"),
        ({"monotonic_cst": {"lambda": 1, 1: -1}}, {}, "both"),
        ({"monotonic_cst": [1]}, {}, "each of 4 columns"),
        ({"calibration_fraction": 20}, {}, "calibration_fraction"),
        ({"calibration_fraction": 0.2, "loss": "poisson"}, {}, "do not apply"),
        ({"effort": -1}, {}, "effort"),
        ({"random_state": "one"}, {}, "random_state"),
        ({}, {"sample_weight": -np.ones(300)}, "not negative"),
        ({}, {"validation_mask": np.arange(300)}, "True or False"),
        ({}, {"y": np.where(np.arange(300) == 7, np.nan, 1.0)}, "row 7 is NaN"),
        (
            {"loss": "gamma"},
            {"y": np.arange(300) != 7, "sample_weight": np.arange(300)},
            "'y', row 7 holds 0",
        ),
        ({"loss": "poisson"}, {"y": np.zeros(300)}, "all zero"),
        ({}, {"sample_weight": ["heavy"] * 300}, "a number for each row"),
        ({}, {"sample_weight": np.arange(300), "validation_mask": np.arange(300) == 0}, "have weight"),
        ({}, {"network": "model.json"}, "to_network"),
        ({}, {"network": Network(2, (Node(0.0),), (2,))}, "has 2 inputs and 1 outputs"),
        ({}, {"network": Network(4, (Node(0.0, (Term(1.0, (Shape(3),)),)),), (4, 4))}, "'grade'"),
    ],
)
def test_bad_arguments_name_their_cause(table, parameters, arguments, message):
    with pytest.raises(InputError, match=message):
        KANRegressor(**parameters).fit(**{"X": table[0], "y": table[1], **arguments})


def test_noise_is_reported_as_nothing_learned():
    rng = np.random.default_rng(0)
    assert (
        "Nothing was learned"
        in KANRegressor(**QUICK).fit(rng.random((300, 3)), rng.normal(size=300)).summary()
    )


@ignore_ranges
def test_pipeline_and_grid_search(table):
    X, y = table[0][["T (°C)", "lambda"]], table[1]["=1+1"]
    pipeline = make_pipeline(StandardScaler(), KANRegressor(**QUICK))
    search = GridSearchCV(pipeline, {"kanregressor__max_size": [1, 20]}, cv=2, error_score="raise").fit(X, y)
    assert search.best_params_ == {"kanregressor__max_size": 20} and search.best_score_ > 0.99


def test_the_spline_stage_alone(table, tmp_path):
    model = KANRegressor(**QUICK, symbolic=False).fit(*table)
    model.save(tmp_path / "model.json")
    assert model.score(*table) > 0.99 and not hasattr(model, "equations_")
    with pytest.raises(InputError, match="symbolic=False"):
        load(tmp_path / "model.json").export(tmp_path / "m.c", "c")


def test_a_notebook_shows_the_equation_once_there_is_one(fitted):
    assert "text/html" in KANRegressor()._repr_mimebundle_()
    assert r"\lambda" in fitted._repr_mimebundle_()["text/latex"] and not hasattr(fitted, "_repr_html_")


@pytest.mark.parametrize("stage", ["symbolic", "spline"])
def test_the_network_plot_shows_in_a_notebook(fitted, stage):
    assert fitted.plot(stage)._repr_png_().startswith(b"\x89PNG")


def test_importing_the_estimator_is_light():
    code = "import sys; from kanbench import KANRegressor; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "mlflow", "shap", "numba", "matplotlib"} & set(loaded.split())


def test_a_range_warning_names_the_callers_line():
    X = np.linspace(1, 2, 30)[:, None]
    model = KANRegressor(formula="a*x0", constants={"a": 1}).fit(X, 2 * X[:, 0])
    with pytest.warns(UserWarning, match="outside the valid range") as caught:
        model.predict(5 * X)
        model.gradient(5 * X)
        model.model_.predict(5 * X)
        model.score(5 * X, X[:, 0])
    assert [warning.filename for warning in caught] == [__file__] * 4
