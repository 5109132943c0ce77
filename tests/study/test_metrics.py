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
    deviance, ratios = metrics.mean_tweedie_deviance(**given, power=power), predicted / actual
    assert score(actual, predicted, weights, loss, 1.3) == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(**given),
            "mape": 100 * metrics.mean_absolute_percentage_error(**given),
            "mse": metrics.mean_squared_error(**given),
            "rmse": metrics.root_mean_squared_error(**given),
            "rmspe": 100 * np.sqrt(np.average((predicted / actual - 1) ** 2, weights=weights)),
            "r2": metrics.r2_score(**given),
            "deviance": deviance,
            "d2": metrics.d2_tweedie_score(**given, power=power),
            "error": deviance if power else deviance**0.5,
            "max_error": metrics.max_error(actual, predicted),
            "max_relative_error": np.abs(ratios - 1).max(),
            "ratio_mean": np.average(ratios, weights=weights),
            "ratio_std": np.sqrt(np.cov(ratios, aweights=weights)),
            "within_10": np.average((ratios >= 0.9) & (ratios <= 1.1), weights=weights),
            "within_20": np.average((ratios >= 0.8) & (ratios <= 1.2), weights=weights),
        }
    )


def test_a_quantile_and_a_median_are_scored_as_in_scikit_learn():
    actual, predicted = np.random.default_rng(0).normal(size=(2, 201))
    for loss, level, factor in (("quantile", 0.1, 1), ("absolute_error", 0.5, 2)):
        found = score(actual, predicted, None, loss, quantile=level)
        assert found["error"] == pytest.approx(
            factor * metrics.mean_pinball_loss(actual, predicted, alpha=level)
        )
        assert found["d2"] == pytest.approx(metrics.d2_pinball_score(actual, predicted, alpha=level))
        assert np.isnan(found["ratio_mean"])


def test_percentages_skip_rows_whose_actual_is_zero():
    assert score(np.array([0.0, 2.0, 4.0]), np.array([1.0, 3.0, 2.0]))["mape"] == 50


def test_one_undefined_prediction_is_not_hidden():
    assert np.isnan(score(np.array([1.0, 2.0, 3.0]), np.array([1.0, np.nan, 3.0]))["r2"])


def test_a_constant_target_scores_one_or_zero():
    actual = np.full(7, 0.1)
    assert (score(actual, actual)["r2"], score(actual, actual + 1)["r2"]) == (1, 0)
