import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kanbench.study.statistics import compare_models, compare_schemes, summarize

SCHEMES = ("random", "time", "group")


def scores(**tables):
    """From {model: folds x schemes}."""
    return pd.DataFrame(
        {"dataset": "d", "output": "y", "model": model, "stage": "final", "scheme": scheme, "fold": fold}
        | {"rmse": value, "r2": 1 - value / 10, "deviance": value**2, "test_outliers": 2}
        for model, table in tables.items()
        for fold, row in enumerate(table)
        for scheme, value in zip(SCHEMES, row, strict=False)
    )


def noisy(folds, means, seed=0):
    return np.random.default_rng(seed).normal(means, 0.1, (folds, len(means)))


def test_the_summary_gives_mean_deviation_and_variation():
    table = noisy(5, [4, 5, 6])
    summary = summarize(scores(a=table))
    np.testing.assert_allclose(summary["rmse_mean"], table.mean(axis=0))
    np.testing.assert_allclose(summary["rmse_cv"], 100 * stats.variation(table, ddof=1))
    assert list(summary["test_outliers"]) == [10] * 3


def test_friedman_on_a_table_with_one_order_in_every_fold():
    [test] = compare_schemes(scores(a=noisy(5, [4, 6, 5])), "rmse")
    # With n folds in the same order the statistic is 2n, on two degrees of freedom
    assert (test["statistic"], test["p"]) == pytest.approx((10, np.exp(-5)))
    assert [(pair["p"], pair["p_adjusted"]) for pair in test["post_hoc"]] == [(1 / 16, 3 / 16)] * 3
    assert "highest under time" in test["verdict"] and "too few" in test["verdict"]


def test_friedman_and_wilcoxon_match_scipy():
    table = noisy(12, [4, 4.02, 4.3])
    [test] = compare_schemes(scores(a=table), "rmse")
    assert test["p"] == stats.friedmanchisquare(*table.T).pvalue
    assert test["post_hoc"][1]["p_adjusted"] == 3 * stats.wilcoxon(table[:, 0], table[:, 2]).pvalue
    assert "random and group" in test["verdict"] and "random and time" not in test["verdict"]


@pytest.mark.parametrize("table", [noisy(5, [4, 4, 4], seed=1), np.ones((5, 3))])
def test_equal_schemes_get_no_post_hoc_test(table):
    [test] = compare_schemes(scores(a=table), "rmse")
    assert test["post_hoc"] == [] and test["verdict"].startswith("No evidence")


def test_models_are_compared_fold_by_fold():
    a, b, c = noisy(5, [4, 5, 6]), noisy(5, [5, 6, 7], seed=1), noisy(5, [4, 5, 6], seed=2)
    tests = {(t["scheme"], t["b"]): t for t in compare_models(scores(a=a, b=b, c=c), "rmse", "a")}
    assert tests["all", "c"]["p"] == pytest.approx(stats.wilcoxon(a.ravel(), c.ravel()).pvalue)
    assert tests["all", "b"]["p_adjusted"] == 2 * 2 / 2**15
    assert tests["all", "b"]["verdict"].startswith("a is better than b")
    assert tests["all", "c"]["verdict"].startswith("No evidence")
    assert tests["time", "b"]["verdict"].startswith("Too few folds")


@pytest.mark.parametrize("blown_up", [1e6, np.inf, np.nan])
@pytest.mark.parametrize("reference", ["kan", "fnn"])
def test_one_fold_that_blows_up_does_not_turn_the_verdict(blown_up, reference):
    kan, fnn = noisy(30, [1]), noisy(30, [2], seed=1)
    kan[7] = blown_up
    [test] = compare_models(scores(kan=kan, fnn=fnn), "rmse", reference)
    assert test["verdict"].startswith("kan is better than fnn: it has the lower RMSE in 29 of 30 folds")
    assert "the means disagree" in test["verdict"]


@pytest.mark.parametrize("means", [[1, 2], [1, 2, 3]])
def test_nor_does_it_turn_the_order_of_the_schemes(means):
    table = noisy(30, means)
    table[7, 0] = 1e6
    [test] = compare_schemes(scores(a=table), "rmse")
    assert f"highest under {SCHEMES[len(means) - 1]} and lowest under random" in test["verdict"]
