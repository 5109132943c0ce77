import numpy as np
import pytest
from sklearn import metrics

from kanbench.study.metrics import score


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("loss", "power"), [("squared_error", 0), ("poisson", 1), ("tweedie", 1.3), ("gamma", 2)]
)
def test_metrics_match_scikit_learn(loss, power, weighted):
    rng = np.random.default_rng(0)
    actual = rng.gamma(3, size=200)
    predicted = actual * rng.lognormal(0, 0.3, 200)
    weights = rng.uniform(size=200) if weighted else None
    given = {"y_true": actual, "y_pred": predicted, "sample_weight": weights}
    assert score(actual, predicted, weights, loss, 1.3) == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(**given),
            "mape": 100 * metrics.mean_absolute_percentage_error(**given),
            "mse": metrics.mean_squared_error(**given),
            "rmse": metrics.root_mean_squared_error(**given),
            "rmspe": 100 * np.sqrt(np.average((predicted / actual - 1) ** 2, weights=weights)),
            "r2": metrics.r2_score(**given),
            "deviance": metrics.mean_tweedie_deviance(**given, power=power),
            "d2": metrics.d2_tweedie_score(**given, power=power),
        }
    )


def test_percentages_skip_rows_whose_actual_is_zero():
    assert score(np.array([0.0, 2.0, 4.0]), np.array([1.0, 3.0, 2.0]))["mape"] == 50


def test_one_undefined_prediction_is_not_hidden():
    assert np.isnan(score(np.array([1.0, 2.0, 3.0]), np.array([1.0, np.nan, 3.0]))["r2"])


def test_a_constant_target_scores_one_or_zero():
    actual = np.full(7, 0.1)
    assert (score(actual, actual)["r2"], score(actual, actual + 1)["r2"]) == (1, 0)
