from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance

from kanbench.models.baselines import LinearRegressor
from kanbench.study.protocol import Protocol, Sample, objective, stage_predictions
from kanbench.study.responses import Responses, rank_inputs


def sample(rows=200, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(size=(rows, 3)), columns=["weak", "idle", "strong"])
    y = pd.DataFrame({"y": X["weak"] + 4 * X["strong"] + shift})
    return Sample(X, y, None, np.arange(rows), "random")


@pytest.mark.parametrize(("drop", "test_rows"), [(False, 200), (True, 195)])
def test_fences_come_from_the_training_rows_and_spare_test_rows_unless_told(drop, test_rows):
    train, test = sample(), sample(seed=1)
    train.y.iloc[:3], test.y.iloc[:5] = 99.0, 99.0
    protocol = Protocol(0, outlier_columns=("y",), drop_test_outliers=drop)
    assert [len(part) for part in protocol.without_outliers(train, test)] == [197, test_rows]
    spared = Protocol(0, outlier_columns=("y",)).without_outliers(train, sample(2000, shift=97))
    assert len(spared[0]) == 197


def test_with_an_exposure_the_deviance_is_that_of_the_counts():
    rng = np.random.default_rng(0)
    exposure, rate = rng.uniform(0.1, 1, 200), rng.uniform(1, 3, 200)
    counts = rng.poisson(exposure * rate)
    rows = Sample(sample().X, pd.DataFrame({"n": counts / exposure}), exposure, np.arange(200), "random")
    scores = Protocol(0, loss="poisson", exposure="e").scores(rows, {"final": rate[:, None]})
    assert scores["deviance"].item() == pytest.approx(mean_poisson_deviance(counts, rate * exposure))


def test_the_objective_weighs_the_two_stages():
    assert objective({"spline": 0.5, "symbolic": 1.0}, 0.2, 0.8) == pytest.approx(0.9)
    assert objective({"final": 0.5}, 0.2, 0.8) == 0.5


def test_inputs_are_ranked_by_their_use():
    assert rank_inputs(sample(), sample(seed=1), 0) == ("strong", "weak", "idle")


def test_responses_are_the_models_predictions_at_the_median_of_the_other_inputs():
    train = sample()
    model = Protocol(0).fit(LinearRegressor(), train)
    np.testing.assert_allclose(stage_predictions(model, train.X)["final"], train.y, atol=1e-6)
    responses = Responses(model.predict_prepared, model.preparation_, train.X.to_numpy(), ["y"])
    curve, surface = responses.curves().query("input == 'strong'"), responses.surface()
    np.testing.assert_allclose(curve["predicted"], 4 * curve["value"] + train.X["weak"].median(), atol=1e-6)
    np.testing.assert_allclose(surface["predicted"], surface["x"] + 4 * train.X["strong"].median(), atol=1e-6)


@pytest.mark.parametrize("scheme", ["group", "time"])
def test_intervals_are_calibrated_on_groups_or_dates_that_the_fit_has_not_seen(scheme):
    rows = replace(sample(), keys=np.arange(200) // 4, scheme=scheme)
    fitted, held = (set(part.keys) for part in Protocol(0).for_calibration(rows, 0.2))
    assert (len(fitted), len(held)) == (40, 10)
    assert not fitted & held and (min(held) == 40) == (scheme == "time")


@pytest.mark.parametrize(
    ("scheme", "shift", "is_masked"),
    [("random", 0, False), ("random", 1, True), ("group", 0, True), ("time", 0, True)],
)
def test_a_mask_is_given_only_for_related_rows_that_are_not_exact_copies(scheme, shift, is_masked):
    rows = replace(Sample.joined([sample(), sample(shift=shift)]), scheme=scheme)
    echo = SimpleNamespace(fit=lambda X, y, validation_mask: validation_mask)
    mask = Protocol(0).fit(echo, rows)
    assert list(mask[:200]) == list(mask[200:]) and mask.sum() == 80 if is_masked else mask is None
    assert Protocol(0).fit(echo, sample()) is None
