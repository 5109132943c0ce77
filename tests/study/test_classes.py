import numpy as np
import pytest
from sklearn import metrics

from kanbench.study.classes import threshold_table
from kanbench.study.metrics import score


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    predicted = rng.beta(1, 4, 500).round(2).clip(0.01)
    return 1.0 * (rng.random(500) < predicted), predicted, rng.uniform(1, 3, 500)


def test_scores_are_those_of_scikit_learn(rows):
    actual, predicted, weights = rows
    found = score(actual, predicted, weights, "log_loss")
    oracles = {
        "log_loss": metrics.log_loss,
        "brier": metrics.brier_score_loss,
        "d2": metrics.d2_log_loss_score,
    }
    for name, oracle in oracles.items():
        assert found[name] == pytest.approx(oracle(actual, predicted, sample_weight=weights))


def test_test_rows_of_one_class_still_get_a_log_loss():
    found = score(np.zeros(4), np.full(4, 0.5), None, "log_loss")
    assert found["log_loss"] == pytest.approx(np.log(2)) and np.isnan(found["auc"])


def test_each_threshold_has_its_confusion_matrix(rows):
    actual, predicted, weights = rows
    table = threshold_table(actual, predicted, weights)
    for row in table.itertuples():
        matrix = metrics.confusion_matrix(actual, predicted >= row.threshold, sample_weight=weights)
        assert [row.negatives, row.positives] == pytest.approx(matrix[:, 1])
    assert table["expected"].iloc[-1] == pytest.approx(weights @ predicted)
