from itertools import permutations

import numpy as np
import pytest
import shap

from kanbench.study.attribution import explain, shap_values
from kanbench.study.background import Background, centres


def model(X):
    return np.column_stack([np.sin(X[:, 0]) * X[:, 1] + X[:, 3], np.exp(X[:, :4].prod(axis=1))])


def test_values_are_shapleys_by_their_definition():
    rng = np.random.default_rng(1)
    X, background = rng.uniform(size=(3, 5)), Background(rng.uniform(size=(6, 5)), rng.dirichlet([1] * 6), "")
    exact = np.zeros((3, 5, 2))
    for row, x in enumerate(X):
        for order in permutations(range(5)):
            mixed = background.rows.copy()
            for position in order:
                before = model(mixed)
                mixed[:, position] = x[position]
                exact[row, position] += background.weights @ (model(mixed) - before) / 120
    np.testing.assert_allclose(shap_values(model, X, background, range(4), 2), exact, atol=1e-12)


@pytest.mark.parametrize("inputs", [4, 13])  # shap enumerates the coalitions of 4, and samples those of 13
def test_values_are_those_of_the_papers_explainer_on_kmeans(inputs):
    X = np.random.default_rng(0).uniform(size=(60, inputs))
    X = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    np.random.seed(0)  # noqa: NPY002
    theirs = shap.KernelExplainer(model, shap.kmeans(X, 7)).shap_values(X[:1], l1_reg=False, silent=True)
    np.random.seed(0)  # noqa: NPY002
    ours = shap_values(model, X[:1], centres(X, range(inputs), 7), range(inputs), 2)
    np.testing.assert_allclose(ours, theirs, atol=1e-10)


@pytest.mark.parametrize("shares", [[0.1] * 10, [0.98, 0.02]])
def test_a_categorys_importance_is_right_however_its_labels_sort(shares):
    rng = np.random.default_rng(4)
    x, level = rng.uniform(size=600), rng.choice(len(shares), 600, p=shares)
    effect = 5 * rng.normal(size=len(shares))
    y = (x + effect[level])[:, None]
    found = []
    for codes in (rng.permutation(len(shares)), np.arange(len(shares))[::-1], np.arange(len(shares))):
        X, by_code = np.column_stack([x, codes[level]]), effect[np.argsort(codes)]

        def predict(rows, by_code=by_code):
            return rows[:, :1] + by_code[rows[:, 1:].astype(int)]

        found.append(
            explain(predict, X, y, X, levels=(0, len(shares)), used=(0, 1), max_centres=20).importance
        )
    exact = [np.abs(part - part.mean()).mean() / np.ptp(y) for part in (x, effect[level])]
    np.testing.assert_array_equal(found[1:], found[:-1])
    np.testing.assert_allclose(found[0][:, 0], exact, rtol=0.02)


def test_importance_is_in_scaled_units_whatever_the_inputs_scale():
    rng = np.random.default_rng(2)
    X = np.column_stack([rng.uniform(1e-9, 2e-9, 900), rng.uniform(1e9, 2e9, 900), rng.integers(0, 50, 900)])

    def predict(rows):
        assert np.array_equal(rows[:, 2], np.round(rows[:, 2]))  # codes of a category stay exact
        return 3e9 * rows[:, :1] + 1e-9 * rows[:, 1:2]

    found = explain(predict, X[:600], predict(X[:600]), X[600:], levels=(0, 0, 50), used=range(2))
    # A uniform input on [0, 1] is a quarter from its mean on average, and the output spans about 4
    np.testing.assert_allclose(found.importance[:, 0], [3 / 16, 1 / 16, 0], atol=0.015)
    assert (found.rows, len(found.background.rows)) == (300, 9)


def test_a_budget_explains_a_sample_of_the_rows():
    X = np.random.default_rng(3).uniform(size=(500, 4))
    found = explain(model, X, model(X), X, levels=(0,) * 4, used=range(4), max_evaluations=16 * 10 * 25)
    assert found.rows == 25
