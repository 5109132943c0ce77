import numpy as np
import pytest
import sympy

STEP = 1e-6


def test_every_library_function_matches_finite_differences(awkward, rows):
    clean = rows[:21]
    gradient = awkward.gradient(clean)
    for j, column in enumerate(awkward.preparation.inputs):
        if column.levels:
            assert not gradient[:, :, j].any()
            continue
        up, down = (
            awkward.predict(clean.assign(**{column.name: clean[column.name] + h})) for h in (STEP, -STEP)
        )
        np.testing.assert_allclose(gradient[:, :, j], (up - down) / (2 * STEP), rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("seed", range(25))
def test_expressions_values_and_finite_differences_agree(seed, random_network, build):
    model = build(random_network(seed))
    X = np.random.default_rng(seed).uniform(0.6, 1.9, (20, 3))
    gradient, symbols = model.gradient(X), sympy.symbols("x0:3")
    for j, expression in enumerate(model.derivatives_["y0"].values()):
        step = STEP * np.eye(3)[j]
        differences = (model.predict(X + step) - model.predict(X - step)) / (2 * STEP)
        np.testing.assert_allclose(gradient[:, j], differences, rtol=1e-5, atol=1e-6)
        values = sympy.lambdify(symbols, expression, [np])(*X.T)
        np.testing.assert_allclose(values, gradient[:, j], rtol=1e-9, atol=1e-12)
