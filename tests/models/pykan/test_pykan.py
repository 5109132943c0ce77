import pickle
import random

import kan
import numpy as np
import pandas as pd
import pytest
import sympy
import torch
from sklearn.metrics import r2_score

from kanbench import load
from kanbench.errors import InputError
from kanbench.models.base.scaling import Scaling, in_original_units
from kanbench.models.pykan import recipe
from kanbench.models.pykan.estimator import REG_METRICS, PykanRegressor

CPU = torch.device("cpu")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")),
]


def table(n=120):
    X = np.random.default_rng(0).uniform(-1, 1, (n, 2))
    return pd.DataFrame({"T (K)": 500 + 100 * X[:, 0], "lambda": 1e-6 * X[:, 1]}), 1e3 * (
        X[:, 0] ** 2 + X[:, 1]
    )


@pytest.mark.parametrize("k", [1, 3, 8])
def test_the_network_is_pykans_forward_pass_also_outside_the_grid(k):
    rng = np.random.default_rng(k)
    X = np.column_stack([rng.lognormal(size=200) * 1e-6, rng.integers(3, size=200), np.full(200, 4.0)])
    inputs, outputs = Scaling.min_max(X, (0, 3, 0)), Scaling.min_max(rng.normal(300, 50, (200, 2)))
    far = X * [8, 1, 1] - [2e-5, 0, 1]
    with recipe.sandbox(0, CPU):
        model = kan.KAN([5, 3, 2, 2], grid=4, k=k, noise_scale=3, auto_save=False)
        model.update_grid(torch.tensor(inputs.transform(X)))
        model.act_fun[0].mask.data[1, 2] = 0
        network = in_original_units(recipe.spline_network(model), inputs, outputs)
        expected = [
            outputs.restore(model(torch.tensor(inputs.transform(x))).detach().numpy()) for x in (X, far)
        ]
    np.testing.assert_allclose([network.predict(X), network.predict(far)], expected, rtol=1e-9)


@pytest.mark.parametrize("name", kan.utils.SYMBOLIC_LIB)
@pytest.mark.parametrize("a", [-0.3, 0.0])
def test_each_of_pykans_functions_converts_exactly(name, a):
    x = np.linspace(0, 1, 9)[:, None]
    with recipe.sandbox(0, CPU):
        model = kan.KAN([1, 1], auto_save=False)
        model.fix_symbolic(0, 0, 0, name, fit_params_bool=False)
        model.symbolic_fun[0].affine.data[0, 0] = torch.tensor([a, 7.0 if name == "tan" else 0.7, 2.0, 0.1])
        expected = model(torch.tensor(x)).detach()
    np.testing.assert_allclose(recipe.symbolic_network(model).predict(x), expected, rtol=1e-12)


def test_a_symbolic_model_of_several_layers_converts_exactly():
    rng = np.random.default_rng(0)
    X = rng.uniform(100, 300, (50, 2))
    inputs, outputs = Scaling.min_max(X), Scaling.min_max(rng.normal(size=(50, 2)))
    with recipe.sandbox(0, CPU):
        model = kan.KAN([2, 3, 2], auto_save=False)
        for layer, shape in enumerate([(2, 3), (3, 2)]):
            for i, j in np.ndindex(shape):
                name = str(rng.choice(["sin", "x^3", "tanh", "gaussian", "0"]))
                model.fix_symbolic(layer, i, j, name, fit_params_bool=False)
            model.symbolic_fun[layer].affine.data.normal_()
        expected = outputs.restore(model(torch.tensor(inputs.transform(X))).detach().numpy())
    network = in_original_units(recipe.symbolic_network(model), inputs, outputs)
    np.testing.assert_allclose(network.predict(X), expected, rtol=1e-9)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("reg_metric", REG_METRICS)
def test_every_regularisation_metric_trains_and_leaves_no_trace(
    reg_metric, device, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    X, y = (np.asarray(part) for part in table())
    x, y = Scaling.min_max(X).transform(X), Scaling.min_max(y[:, None]).transform(y[:, None])
    estimator = PykanRegressor(grid=3, steps=2, reg_metric=reg_metric, device=device)
    states = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002
    with recipe.sandbox(1, torch.device(device)) as folder:
        network = recipe.spline_network(recipe.train(estimator, x, y, None, 1, folder))
    assert r2_score(y, network.predict(x)) > 0.98
    assert states == (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())  # noqa: NPY002
    assert torch.get_default_dtype() == torch.float32
    assert not list(tmp_path.iterdir())
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("device", DEVICES)
def test_the_search_ends_in_an_equation_in_original_units(device):
    X, y = table()
    model = PykanRegressor(grid=3, steps=3, symbolize="kanbench", effort=0.2, n_jobs=1, device=device)
    model.fit(X, y, 1 + (y > 0))
    assert r2_score(y, model.predict_spline(X)) > 0.99
    assert r2_score(y, model.predict(X)) > 0.999
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_the_default_conversion_keeps_the_graph_and_prints_what_it_scores(tmp_path):
    X, y = table()
    X["kind"], X["constant"] = np.resize(["a", "b", "c"], len(X)), 3.0
    y = (y + 500 * (X["kind"] == "b")).rename("q")
    model = PykanRegressor(grid=3, steps=3).fit(X, y, 1 + (y > 0))
    spline, network = model.model_.spline, model.model_.network
    assert model.certified_ and r2_score(y, model.predict(X)) > 0.98
    for node in network.nodes:
        sources = [factor.source for term in node.terms for factor in term.factors]
        assert len(sources) == len(set(sources)) == len(node.terms)
    assert len(network.nodes) <= len(spline.nodes) and network.is_symbolic
    symbols = sorted(model.equations_["q"].free_symbols, key=str)
    columns = X.join(pd.get_dummies(X["kind"], prefix="kind", prefix_sep="=", dtype=float))
    printed = sympy.lambdify(symbols, model.equations_["q"], dummify=True)
    np.testing.assert_allclose(printed(*(columns[str(s)] for s in symbols)), model.predict(X), rtol=1e-8)
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(load(tmp_path / "model.json").predict(X), model.predict(X))


@pytest.mark.parametrize("device", DEVICES)
def test_one_seed_gives_one_fit_even_with_a_two_valued_input(device):
    X = np.random.default_rng(0).random((300, 3))
    X[:, 2] = X[:, 2].round()
    networks = set()
    for _ in range(3):
        with recipe.sandbox(1, torch.device(device)) as folder:
            estimator = PykanRegressor(grid=4, k=5, steps=1, device=device)
            model = recipe.train(estimator, X, X.prod(1, keepdims=True), None, 1, folder)
            networks.add(recipe.spline_network(model))
    assert len(networks) == 1


@pytest.mark.filterwarnings("ignore:pykan's formula")
@pytest.mark.parametrize("device", DEVICES)
def test_auto_symbolic_gives_the_formula_that_is_scored(device, tmp_path):
    X, y = table(40)
    X, y = X[["T (K)"]], np.exp(X["T (K)"] / 100).rename("q")
    model = PykanRegressor(grid=3, steps=3, symbolize="pykan", device=device).fit(X, y)
    formula = sympy.lambdify(sympy.Symbol("T (K)"), model.equations_["q"], dummify=True)
    model.model_.save(tmp_path / "model.json")
    assert r2_score(y, model.predict(X)) > 0.95  # pykan does not refit its constants
    np.testing.assert_allclose(formula(X["T (K)"]), model.predict(X), rtol=1e-8)
    np.testing.assert_array_equal(load(tmp_path / "model.json").predict(X), model.predict(X))
    assert set(model.timings_) == {"train", "symbolize"}


def test_a_formula_with_a_pole_is_kept_but_certified_only_away_from_it(monkeypatch):
    def with_a_pole(model, **_):
        for layer, (name, b) in enumerate([("1/x", -0.9), ("x", 0.0)]):
            model.fix_symbolic(layer, 0, 0, name, fit_params_bool=False)
            model.symbolic_fun[layer].affine.data[0, 0, 1] = b

    monkeypatch.setattr(kan.KAN, "auto_symbolic", with_a_pole)
    x = np.linspace(0, 100, 40)[:, None]
    with pytest.warns(UserWarning, match="could not be proved finite"):
        model = PykanRegressor(grid=3, steps=1, symbolize="pykan").fit(x, x[:, 0])
    assert not model.certified_
    assert 70 < model.model_.certificate.box[0][1] < 90
    assert model.model_.flags(x).out_of_range[x[:, 0] > 90].all()


def test_tables_too_large_for_pykan_are_refused():
    x = np.random.default_rng(0).random((10_001, 80))
    with pytest.raises(InputError, match="run out of memory"):
        PykanRegressor().fit(x, x[:, 0])
    with pytest.raises(InputError, match="at most 10,000 rows"):
        PykanRegressor(symbolize="pykan").fit(x[:, :1], x[:, 0])
