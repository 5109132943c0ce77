"""The engineer's losses, the tolerance, bounds and ranges, as a user meets them."""

import numpy as np
import pandas as pd
import pytest

from kanbench import KANRegressor, load
from kanbench.errors import InputError
from kanbench.loss_names import MEASURES
from kanbench.network.graph import Shape

pytestmark = pytest.mark.filterwarnings("ignore::kanbench.models.equation.model.RangeWarning")


def fit(X, y, **settings):
    return KANRegressor(**{"effort": 0.2, "n_jobs": 1} | settings).fit(X, y)


def inputs(rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).uniform(1, 3, (rows, 2)), columns=["a", "b"])


def noise(rows, seed=0):
    return np.random.default_rng(seed + 100).normal(size=rows)


def smooth(X):
    """No short law gives it."""
    return np.log(2 + X["a"] ** 2.5 + np.sqrt(X["a"] + X["b"] ** 3)) * np.exp(0.3 * X["a"]) + np.tanh(
        X["b"] - 1
    )


def chosen(model):
    return model.ladder_table().query("chosen").iloc[0]


@pytest.mark.parametrize("loss", MEASURES)
def test_each_loss_finds_an_exact_law(loss):
    X = inputs(150)
    assert "y = 3*a**2/b" in fit(X, 3 * X["a"] ** 2 / X["b"], loss=loss).summary()


def test_each_loss_wins_by_its_own_measure():
    x, measures = np.linspace(0.2, 6, 200), {}
    y = np.cosh(x) + 3 * np.sqrt(x) + np.sin(2 * x)
    for loss in ("squared_error", "relative_error", "absolute_error", "max_error", "max_relative_error"):
        errors = np.abs(
            fit(x[:, None], y, loss=loss, library=["x"], max_factors=1, rung="best").predict(x[:, None]) - y
        )
        shares = errors / y
        measures[loss] = [(errors**2).mean(), (shares**2).mean(), errors.mean(), errors.max(), shares.max()]
    assert np.argmin(list(measures.values()), axis=0)[1:].tolist() == [1, 2, 3, 4]


def test_a_quantile_reads_an_input_that_only_sets_the_scatter():
    X, fresh = inputs(1500), inputs(20_000, 1)
    y, y_fresh = (2 * t["a"] + (t["b"] - 0.9) * noise(len(t), seed) for seed, t in enumerate((X, fresh)))
    model = fit(X, y, loss="quantile", quantile=0.1)
    is_below = y_fresh < model.predict(fresh)
    assert is_below.mean() == pytest.approx(0.1, abs=0.02)
    assert is_below.groupby(fresh["b"] > 2).mean().tolist() == pytest.approx([0.1, 0.1], abs=0.03)
    assert "0.1 quantile" in model.summary() and "mean pinball loss" in model.summary()


def test_a_spline_network_keeps_its_level():
    X = inputs(400)
    y = smooth(X) + noise(400)
    model = fit(X, y, loss="quantile", quantile=0.05, symbolic=False)
    assert (y < model.predict(X)).mean() == pytest.approx(0.05, abs=0.005)


def test_wild_rows_do_not_move_a_median_but_set_a_worst_error():
    X = inputs(300)
    truth = X["a"] ** 2 + 2 / X["b"]
    y = truth + 0.01 * noise(300) + 1e4 * (np.arange(300) % 30 == 0)
    median, worst = fit(X, y, loss="absolute_error"), fit(X, y, loss="max_error")
    assert np.abs(median.predict(X) - truth).max() < 0.05 and chosen(median)["max_error"] > 9990
    assert np.abs(worst.predict(X) - y).max() < 5010
    assert median.trace_["y"].outliers == worst.trace_["y"].outliers == 0


def test_the_stated_figures_hold_on_new_rows_and_survive_saving(tmp_path):
    X, fresh = inputs(800), inputs(20_000, 1)
    y, y_fresh = (
        1.3 * t["a"] ** 2 * t["b"] * np.exp(0.1 * noise(len(t), seed)) for seed, t in enumerate((X, fresh))
    )
    model = fit(X, y)
    stated, ratios = chosen(model), model.predict(fresh) / y_fresh
    expected = [ratios.mean(), ratios.std(), *((ratios - 1).abs().le(band).mean() for band in (0.1, 0.2))]
    assert stated[["ratio_mean", "ratio_std", "within_10", "within_20"]].tolist() == pytest.approx(
        expected, rel=0.06
    )
    assert 1 < stated["max_error"] / np.abs(model.predict(X) - y).max() < 1.1
    model.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").summary() == model.summary()
    assert "worst error" in model.summary() and "Predicted over measured" in model.summary()
    signed = fit(X, y - 5, effort=0.05)
    assert "ratio_mean" not in signed.ladder_table() and "Predicted over" not in signed.summary()


@pytest.mark.parametrize(("loss", "tolerance"), [("max_relative_error", 2e-3), ("squared_error", 0.02)])
def test_the_default_is_the_shortest_rung_within_the_tolerance(loss, tolerance, tmp_path):
    X, fresh = inputs(500), 1.05 + 0.95 * (inputs(5000, 1) - 1)
    model = fit(X, smooth(X), loss=loss, tolerance=tolerance)
    ladder, errors = model.ladder_table(), model.predict(fresh) - smooth(fresh)
    assert ladder["meets_tolerance"].idxmax() == ladder["chosen"].idxmax() > 0
    if "max" in loss:  # the worst of 500 rows is no bound: one new row in 500 may be worse
        assert np.quantile(np.abs(errors / smooth(fresh)), 1 - 1 / len(X)) < tolerance
    else:
        assert np.sqrt(np.mean(errors**2)) < tolerance
    plain = fit(X, smooth(X)).ladder_table()
    assert chosen(model)["size"] <= plain["size"][plain.get(loss, plain["error"]) <= tolerance].min()
    model.save(tmp_path / "model.json")
    assert "This equation for 'y' meets the tolerance" in load(tmp_path / "model.json").summary()
    assert "does not meet the tolerance" in model.choose_rung(0).summary()


def test_a_tolerance_below_the_noise_is_said_to_be_missed():
    X = inputs(60)
    with pytest.warns(UserWarning, match="No equation for 'y' meets the tolerance of 0.1%"):
        model = fit(X, smooth(X) * (1 + 0.01 * noise(60)), loss="max_relative_error", tolerance=1e-3)
    assert not model.ladder_table()["meets_tolerance"].any() and "No equation" in model.summary()


def test_each_of_several_outputs_meets_the_tolerance():
    X = inputs(300)
    Y = pd.DataFrame({"p": smooth(X), "q": X["a"] * X["b"] + 0.01 * X["b"] ** 3})
    model = fit(X, Y, loss="max_relative_error", tolerance=0.01)
    assert chosen(model)["meets_tolerance"] and np.abs(model.predict(X) / Y - 1).max(axis=None) < 0.01


def has_ramp(rung):
    return any(isinstance(f, Shape) and f.function == "ramp" for f in rung.network.factors())


@pytest.mark.parametrize("bounds", [(0, None), (None, 0.3), (0.1, 0.3)])
def test_every_rung_keeps_its_bounds_and_its_size(bounds, tmp_path):
    X, (low, high) = inputs(200), np.where(np.equal(bounds, None), [-np.inf, np.inf], bounds).astype(float)
    y = np.clip(0.2 + 0.2 * np.sin(3 * X["a"]) * (X["b"] - 1.5), low, high)
    model = fit(X, y, bounds=bounds, max_size=25)
    model.save(tmp_path / "model.json")
    saved = load(tmp_path / "model.json")
    for number, rung in enumerate(saved.ladder.rungs):
        points = np.random.default_rng(0).uniform(*np.transpose(rung.certificate.box), (20_000, 2))
        values = saved.with_rung(number).predict(points)
        assert low <= rung.certificate.bounds[0][0] <= values.min()
        assert values.max() <= rung.certificate.bounds[0][1] <= high
        assert rung.sizes[0] <= 25 and rung.certificate.required == bounds
    scope = {name: getattr(np, name) for name in dir(np) if name[0] != "_"} | dict(X.items())
    exec(saved.text(), scope)
    np.testing.assert_allclose(scope["y"], model.predict(X), atol=1e-12)
    assert "Proved on the valid ranges: the equation is never" in saved.summary()


def test_a_clamp_is_added_only_where_the_proof_fails():
    X = inputs(200)
    repeated = X["a"] ** 2 - X["a"] * X["b"] + 3 * X["b"]  # one interval for the whole box reaches below zero
    proved = fit(X, repeated, bounds=(0, None)).model_
    assert not has_ramp(proved.ladder.rungs[proved.rung]) and proved.certificate.bounds[0][0] >= 0
    clamped = fit(X, X["a"] - 1, bounds=(0, None), monotonic_cst={"a": 1})
    assert clamped.predict([[0.9, 2], [2.5, 2]]).tolist() == [0, 1.5]


def test_a_wider_range_is_valid_and_proved_but_keeps_other_rows_far():
    X = inputs(400)
    X["b"] = X["a"] + 0.5 * (X["b"] - 2) * (X["a"] < 2)  # at the upper end, b follows a
    model = fit(X, X["a"] ** 3 + X["b"], ranges={"a": (None, 6)}, monotonic_cst={"a": 1})
    flags = model.flags(pd.DataFrame({"a": [4, 6, 6.01, 5, 0.99], "b": [2.9, 2.9, 2.9, 1.0, 1.0]}))
    assert flags["out_of_range"].tolist() == [False, False, True, False, True]
    assert flags["far_from_data"].tolist()[:4] == [False, False, False, True]
    assert all(rung.certificate.box[0][1] >= 6 for rung in model.model_.ladder.rungs)
    assert "set by hand" in model.summary() and "no stated error holds beyond them" in model.summary()


def test_no_rung_has_a_pole_within_a_wider_range():
    X = inputs(200)
    model = fit(X, 1 / (3.5 - X["a"]), ranges={"a": (1, 5)}, rung="best")
    assert np.abs(model.predict(pd.DataFrame({"a": np.linspace(1, 5, 4001), "b": 2}))).max() < 1e4


def test_a_narrower_range_changes_the_flags_and_not_the_fit(tmp_path):
    X = inputs(200)
    y = smooth(X) + 0.01 * noise(200)
    fit(X, y, ranges={0: (1.5, 2.5)}).save(tmp_path / "model.json")
    narrow = load(tmp_path / "model.json")
    assert narrow.flags(X)["out_of_range"].equals(~X["a"].between(1.5, 2.5))
    assert narrow.text(legend=False) == fit(X, y).model_.text(legend=False)


def test_the_measures_apply_to_the_target_of_a_dimensionless_fit():
    X = inputs(200).set_axis(["v [m/s]", "t [s]"], axis=1).assign(**{"L [m]": inputs(200, 1)["a"]})
    travel = X["v [m/s]"] * X["t [s]"]
    y = (X["L [m]"] * np.log1p(travel / X["L [m]"]) * (1 + 0.002 * noise(200))).rename("s [m]")
    settings = {"loss": "max_relative_error", "bounds": (0, 5), "ranges": {"t [s]": (1, 4)}}
    model = fit(X, y, dimensionless=True, tolerance=0.03, **settings)
    assert np.abs(model.predict(X) / y - 1).max() <= chosen(model)["error"] <= 0.03
    assert 1 <= chosen(model)["max_error"] / np.abs(model.predict(X) - y).max() < 2
    assert model.model_.certificate.box[1][1] >= 4 and model.model_.certificate.bounds[0][1] <= 5


def test_the_measures_apply_to_a_formula():
    X = inputs(300)
    y = 2 * X["a"] ** 1.5 * (1 + 0.05 * noise(300))
    given = {"formula": "C * a**m", "constants": {"C": None, "m": 1}}
    low = fit(X, y, loss="quantile", quantile=0.1, **given)
    assert (y < low.predict(X)).mean() == pytest.approx(0.1, abs=0.01)
    worst, usual = (fit(X, y, loss=loss, **given) for loss in ("max_relative_error", "relative_error"))
    errors = [np.sort(np.abs(model.predict(X) / y - 1)) for model in (worst, usual)]
    assert errors[0][-3] == pytest.approx(errors[0][-1], rel=1e-3) and errors[0][-1] < errors[1][-1]
    assert chosen(usual)["ratio_std"] == pytest.approx(0.05, rel=0.15)
    capped = fit(X, y, bounds=(None, 12), ranges={"a": (1, 5)}, tolerance=1, **given)
    assert capped.predict([[5, 2]]) == [12] and "meets the tolerance" in capped.summary()
    learned = fit(
        X, y * X["b"], loss="absolute_error", formula="C * a**1.5 * learn(b)", constants={"C": None}
    )
    assert np.abs(learned.predict(X) / (2 * X["a"] ** 1.5 * X["b"]) - 1).max() < 0.05


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "relative_error"}, "holds 0, which has no relative error"),
        ({"loss": "quantile", "quantile": 5}, "quantile must be"),
        ({"quantile": 0.05}, "needs loss='quantile'"),
        ({"tolerance": 0}, "tolerance must be a number, above 0"),
        ({"tolerance": 1, "loss": "poisson"}, "does not apply to the poisson loss"),
        ({"bounds": 0}, r"must be \(low, high\)"),
        ({"bounds": (0, float("nan"))}, r"must be \(low, high\)"),
        ({"bounds": (2, 1)}, "low end below"),
        ({"bounds": (100, None)}, "lie outside the bounds"),
        ({"bounds": (0, None), "symbolic": False}, "need symbolic=True"),
        ({"ranges": {"c": (0, 1)}}, "'c'"),
        ({"ranges": {"a": (300, 400)}}, "holds none of its rows"),
        ({"ranges": {"a": (0, float("inf"))}}, "must be finite"),
        ({"ranges": [(0, 1)]}, "must be a dict"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        fit(inputs(20), np.arange(20.0), **settings)
