import numpy as np
import pytest
import shap

from kanbench.study.attribution import BlockKernelExplainer, explain


def model(X):
    return np.column_stack([np.sin(X[:, 0]) * X[:, 1] + X[:, 3], np.exp(X[:, :4].prod(axis=1))])


@pytest.mark.parametrize("inputs", [4, 13])  # shap enumerates the coalitions of 4, and samples those of 13
def test_values_are_those_of_shaps_own_explainer(inputs):
    X = np.random.default_rng(0).uniform(size=(60, inputs))
    background = shap.kmeans(X, 20)
    values = []
    for explainer in (
        shap.KernelExplainer(model, background),
        BlockKernelExplainer(model, background, range(inputs)),
    ):
        np.random.seed(0)  # noqa: NPY002
        values.append(explainer.shap_values(X[:2], l1_reg=False, silent=True))
    np.testing.assert_allclose(values[1], values[0], atol=1e-10)


def test_leaving_out_unused_inputs_changes_no_value():
    X = np.random.default_rng(1).uniform(size=(40, 7))
    background = shap.kmeans(X, 5)
    ours = BlockKernelExplainer(model, background, range(4)).shap_values(X[:3], l1_reg=False, silent=True)
    theirs = shap.KernelExplainer(model, background).shap_values(X[:3], l1_reg=False, silent=True)
    np.testing.assert_allclose(ours, theirs, atol=1e-10)


def test_importance_is_in_scaled_units_whatever_the_inputs_scale():
    rng = np.random.default_rng(2)
    X = np.column_stack([rng.uniform(1e-9, 2e-9, 900), rng.uniform(1e9, 2e9, 900), rng.integers(0, 50, 900)])

    def predict(rows):
        assert np.array_equal(rows[:, 2], np.round(rows[:, 2]))  # codes of a category stay exact
        return 3e9 * rows[:, :1] + 1e-9 * rows[:, 1:2]

    found = explain(predict, X[:600], predict(X[:600]), X[600:], levels=(0, 0, 50), used=range(3))
    # A uniform input on [0, 1] is a quarter from its mean on average, and the output spans about 4
    np.testing.assert_allclose(found.importance[:, 0], [3 / 16, 1 / 16, 0], atol=0.015)
    assert (found.rows, found.centres) == (300, 9)


def test_a_budget_explains_a_sample_of_the_rows():
    X = np.random.default_rng(3).uniform(size=(500, 4))
    found = explain(model, X, model(X), X, levels=(0,) * 4, used=range(4), max_evaluations=16 * 10 * 25)
    assert found.rows == 25
