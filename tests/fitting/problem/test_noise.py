"""Outliers, rare regimes and gaps, through the estimator."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from kanbench import KANRegressor
from kanbench.fitting.problem.inputs import worth_their_gaps
from kanbench.fitting.problem.noise import judge_noise
from scripts.panel.honesty import check_draw

pytestmark = pytest.mark.filterwarnings("ignore::kanbench.models.equation.RangeWarning")


def table(rows, seed):
    return pd.DataFrame(np.random.default_rng(seed).uniform(1, 5, (rows, 3)), columns=list("abc"))


def stated(model):
    return model.ladder_table().query("chosen")["validation_error"].item()


@pytest.mark.filterwarnings("error:Values of")
@pytest.mark.parametrize("regime", ["mode == 'fault'", "a > 4.95", "a > 4.55 and b > 4.55"])
def test_a_rare_regime_is_fitted(regime, draw):
    X = table(500, draw).assign(mode=np.where(np.arange(500) < 5, "fault", "normal"))
    X.loc[:2, ["a", "b"]] = [[4.96, 4.7], [4.97, 4.6], [4.98, 4.9]]
    law = X.a * X.b + 100 * X.eval(regime)
    model = KANRegressor().fit(X, law + np.random.default_rng(draw).normal(0, 0.1, 500))
    assert r2_score(law, model.predict(X)) > 0.999


def test_a_steep_rise_on_three_rows_is_fitted(draw):
    X = pd.DataFrame({"x": np.linspace(0, 4, 50)})
    law = 823.5 - 5.3 * np.exp(-8.2 * X.x)
    model = KANRegressor().fit(X, law + np.random.default_rng(draw).normal(0, 0.2, 50))
    assert np.abs(model.predict(X) - law).max() < 0.7


@pytest.mark.parametrize("signs", [[1, -1] * 5, [1] * 10])
def test_outliers_shift_nothing_and_count_in_the_stated_error(signs, draw):
    X, rng = table(500, draw), np.random.default_rng(draw)
    law = 2 * X.a * X.b + X.c
    y = law + rng.normal(0, 0.1, 500) + np.append(200.0 * np.array(signs), np.zeros(490))
    with pytest.warns(UserWarning, match="weighted down: 10"):
        model = KANRegressor(effort=0.3).fit(X, y)
    assert np.abs(model.predict(X) - law).max() < 0.15
    assert stated(model) == pytest.approx(1 - r2_score(y, model.predict(X)), rel=0.05)


@pytest.mark.parametrize(("share", "columns"), [(0.08, "a"), (0.4, "a"), (0.6, "d")])
def test_gaps_never_shape_the_equation(share, columns, draw):
    X, rng = table(600, draw), np.random.default_rng(draw)
    X = X.assign(c=X.a + rng.normal(0, 0.5, 600), d=rng.random(600))
    law = 3 * X.a * X.b + X.c
    holed = X.assign(**{name: X[name].mask(rng.random(600) < share) for name in columns})
    model = KANRegressor(effort=0.5).fit(holed, law + rng.normal(0, 0.1, 600))
    assert np.abs(model.predict(X) - law).max() < 0.2
    assert model.ladder_table().query("chosen")["size"].item() <= 8
    assert model.trace_["y"].rows == (600 if columns == "d" else holed.a.notna().sum())


def test_an_input_is_kept_if_it_explains_more_than_its_gaps_cost():
    is_gap = np.random.default_rng(0).random((200, 3)) < [0.6, 0.6, 0.0]
    assert worth_their_gaps(is_gap, np.array([50.0, 0.01, 0.0]), noise=1.0).tolist() == [True, False, True]


def test_heavy_tails_and_mostly_equal_targets_are_no_outliers():
    rng, X = np.random.default_rng(0), table(1000, 0).to_numpy()
    for y in (rng.laplace(size=1000), 1.0 * (rng.random(1000) < 0.04)):
        assert not judge_noise(X, (0, 0, 0), y, np.zeros(1000), np.ones(1000)).is_outlier.any()


@pytest.mark.parametrize("is_relative", [True, False])
def test_errors_count_as_relative_only_if_the_noise_is(is_relative):
    rng, X = np.random.default_rng(0), table(500, 0).to_numpy()
    law = np.exp(2 * X[:, 0])
    y = law + rng.normal(0, 0.02, 500) * (law if is_relative else 50)
    noise = judge_noise(X, (0, 0, 0), y, law, np.ones(500))
    assert (noise.floor < np.inf, noise.is_outlier.any()) == (is_relative, False)


def test_the_stated_error_holds_on_few_rows(draw):
    def peak(x, rng):
        return 0.38 * np.exp(-(((x - 451) / 5.8) ** 2)) + rng.normal(0, 0.007, len(x))

    rng, x = np.random.default_rng(draw), np.linspace(430, 475, 35)
    model, fresh = KANRegressor().fit(x[:, None], peak(x, rng)), rng.uniform(430, 475, 2000)
    assert 1 / 3 < stated(model) / (1 - r2_score(peak(fresh, rng), model.predict(fresh[:, None]))) < 3


@pytest.mark.parametrize("seed", range(4))
def test_random_laws_with_gaps_regimes_and_outliers(seed):
    result = check_draw(seed)
    assert not result.absurd
    assert 1 / 3 < result.stated / result.actual < 3


def test_the_stretch_in_which_a_jump_may_lie_is_flagged():
    x = np.r_[np.linspace(0, 4, 60), np.linspace(4.5, 8, 60)][:, None]
    model = KANRegressor(library=["x", "step"]).fit(x, x[:, 0] + 20 * (x[:, 0] > 4.2))
    assert model.flags(np.array([[4.0], [4.1], [4.4], [4.5]]))["out_of_range"].tolist() == [
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(("errors", "outliers"), [((200, 250), 2), ((12, 40), 0)])
def test_two_outliers_among_slightly_misfitted_rows_do_not_vouch_for_each_other(errors, outliers):
    x = np.linspace(0, 1, 200)
    y = np.random.default_rng(0).normal(size=200).clip(-2, 2)
    y[-12:] = 4.5
    y[[-11, -6]] = errors
    assert judge_noise(x[:, None], (0,), y, np.zeros(200), np.ones(200)).is_outlier.sum() == outliers
