"""Outputs that have parts in common."""

import numpy as np
import pandas as pd
import pytest
import sympy

from kanbench import KANRegressor, load
from kanbench.fitting.sharing.ladder import COMMON_ORIGIN
from kanbench.fitting.solver.layer import Layer
from kanbench.network.size import output_sizes, total_size


def table(rows, seed, names="abcde"):
    return pd.DataFrame(np.random.default_rng(seed).uniform(1, 3, (rows, len(names))), columns=list(names))


def noisy(Y, noise, seed):
    return Y + noise * Y.std().to_numpy() * np.random.default_rng(seed + 100).normal(size=Y.shape)


def with_a_common_factor(X):
    common = np.exp(-0.7 * X.a * X.b / X.c)
    return pd.DataFrame({"u": 3 * common + X.d, "w": np.sin(X.d * X.e), "v": X.e * common})


def printed_values(model, X):
    values = {name: X[name].to_numpy() for name in X}
    for line in filter(None, model.text(legend=False).replace("\n ", " ").replace("\n)", ")").splitlines()):
        name, text = line.split(" = ")
        values[name] = eval(text, dict(vars(np)), values)
    return np.column_stack([values[output.name] for output in model.outputs])


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_common_part_is_printed_exported_and_counted_once(noise, draw, tmp_path):
    X, fresh = table(300, draw), table(200, draw + 50).clip(1.1, 2.9)
    model = KANRegressor(n_jobs=1, effort=0.5).fit(X, noisy(with_a_common_factor(X), noise, draw)).model_
    rung = model.ladder.rungs[model.rung]
    assert model.text(legend=False).count("exp(") == 1
    assert sum(rung.sizes) == total_size(rung.network) < sum(output_sizes(rung.network))
    np.testing.assert_allclose(model.predict(fresh), with_a_common_factor(fresh), atol=1e-9 + noise)
    np.testing.assert_allclose(printed_values(model, fresh), model.predict(fresh), rtol=1e-12)
    model.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").ladder.rungs[model.rung].network == rung.network
    exponents = [model.equations_[name].atoms(sympy.exp) for name in "uv"]
    assert exponents[0] == exponents[1]


def test_rows_with_gaps_and_outliers_in_one_output_do_not_reach_the_shared_constants():
    X = table(400, 0)
    Y = noisy(with_a_common_factor(X), 0.01, 0)
    Y.loc[:5, "u"] += 30
    X.loc[10:25, "d"] = np.nan
    with pytest.warns(UserWarning, match="far off"):
        model = KANRegressor(n_jobs=1, effort=0.5).fit(X, Y).model_
    fresh = table(200, 1).clip(1.1, 2.9)
    assert model.ladder.rungs[model.rung].network.shared_nodes
    np.testing.assert_allclose(model.predict(fresh), with_a_common_factor(fresh), atol=0.02)


def test_outputs_with_nothing_in_common_share_nothing():
    X = table(300, 0)
    Y = pd.DataFrame({"u": np.exp(-0.7 * X.a * X.b / X.c), "v": np.exp(-0.2 * X.a * X.b**2 / X.c)})
    model = KANRegressor(n_jobs=1, effort=0.5).fit(X, noisy(Y, 0.01, 0)).model_
    assert not model.ladder.rungs[model.rung].network.shared_nodes


def test_a_shared_equation_is_refitted_from_its_formula():
    X = table(300, 0)
    found = KANRegressor(n_jobs=1, effort=0.5).fit(X, with_a_common_factor(X))
    other = with_a_common_factor(X.assign(a=1.1 * X.a))
    again = KANRegressor(formula=found.formula_, constants=found.constants_).fit(X, other)
    np.testing.assert_allclose(again.predict(X), other, atol=1e-6)


def mixtures(X):
    """Eight outputs that mix two smooth surfaces, in which all inputs interact."""
    rng = np.random.default_rng(0)
    surfaces = np.sin((X.to_numpy() - 2) @ rng.normal(0, 0.8, (4, 30)) + rng.uniform(0, 6, 30))
    return pd.DataFrame(surfaces @ rng.normal(size=(30, 2)) @ rng.normal(size=(2, 8))).add_prefix("y")


@pytest.fixture(scope="module")
def layered():
    X = table(400, 0, "abcd")
    found = KANRegressor(n_jobs=1, effort=0.5).fit(X, noisy(mixtures(X), 0.03, 0))
    found.choose_rung(max(i for i, r in enumerate(found.model_.ladder.rungs) if COMMON_ORIGIN in r.origins))
    return X, found


def test_many_related_outputs_get_one_layer_that_beats_their_own_equations(layered):
    model, fresh = layered[1].model_, table(2000, 1, "abcd")
    truth = mixtures(fresh).to_numpy()
    errors = [
        np.mean((model.with_rung(i).predict_prepared(fresh.to_numpy()) - truth) ** 2 / truth.var(axis=0))
        for i in range(len(model.ladder.rungs))
    ]
    separate = [i for i, rung in enumerate(model.ladder.rungs) if COMMON_ORIGIN not in rung.origins]
    best = model.ladder.rungs[model.rung]
    assert set(best.origins) == {COMMON_ORIGIN}
    assert errors[model.rung] < min(errors[i] for i in separate)
    assert 0.5 < np.mean(best.validation_errors) / (errors[model.rung] + 0.03**2) < 2
    assert np.mean(model.ladder.rungs[model.ladder.default].sizes) <= 80
    inside = fresh.clip(1.1, 2.9)
    np.testing.assert_allclose(
        printed_values(model, inside), model.predict_prepared(inside.to_numpy()), atol=1e-9
    )


def test_a_common_layer_stands_once_in_the_formula_and_is_held_in_a_refit(layered):
    X, found = layered
    assert found.formula_.count("tanh") == found.model_.text(legend=False).count("tanh")
    again = KANRegressor(formula=found.formula_, constants=found.constants_).fit(X, 2 * found.predict(X))
    np.testing.assert_allclose(again.predict(X), 2 * found.predict(X), atol=1e-5)
    assert again.model_.text(legend=False).count("tanh") == found.formula_.count("tanh")


def test_a_layers_leverages_are_those_of_its_jacobian():
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(200), rng.normal(size=(200, 3))])
    targets = np.tanh(design @ rng.normal(size=(4, 2))) + rng.normal(0, 0.05, (200, 2))
    layer = Layer.trained(design, targets, np.ones(200), 3, rng)
    layer.prune()
    theta, columns = layer.theta.copy(), []
    noise = np.mean((targets - layer.predict(design)) ** 2)
    found, base = layer.leverages(), layer.predict(design)
    for at in np.flatnonzero(layer.is_kept):
        layer.theta = theta + 1e-7 * (np.arange(len(theta)) == at)
        columns.append((layer.predict(design) - base).ravel() / 1e-7)
    J = np.array(columns).T
    hat = np.einsum("ij,ji->i", J, np.linalg.solve(J.T @ J + noise * np.eye(len(columns)), J.T))
    np.testing.assert_allclose(found, hat.reshape(200, 2).mean(axis=1), rtol=1e-3)
