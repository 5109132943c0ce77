import pickle

import numpy as np
import pytest
import torch
from sklearn.metrics import r2_score

from kanbench.errors import InputError
from kanbench.models.fnn.estimator import FNNRegressor, MLPRegressor
from kanbench.models.fnn.training import Perceptron

CPU = torch.device("cpu")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")),
]


def table(n=300):
    X = np.random.default_rng(0).uniform(-1, 1, (n, 3))
    return X * [1e-9, 1, 1e9], np.column_stack([1e6 * X[:, 0] ** 2, 1e-6 * (X[:, 1] + X[:, 2])])


@pytest.mark.parametrize(("activation", "unit"), [("relu", torch.nn.ReLU), ("tanh", torch.nn.Tanh)])
@pytest.mark.parametrize("dropout", [0.0, 0.3])
def test_training_is_that_of_torchs_modules_and_optimizer(activation, unit, dropout):
    rng = np.random.default_rng(1)
    X, Y, weights = rng.random((21, 3)), rng.random((21, 2)), rng.random(21)
    torch.manual_seed(0)
    ours = Perceptron([3, 7, 5, 2], activation, dropout, CPU)
    ours.train(X, Y, weights, epochs=5, batch_size=8, rate=0.01)

    torch.manual_seed(0)
    linears = torch.nn.Linear(3, 7), torch.nn.Linear(7, 5), torch.nn.Linear(5, 2)
    drop = torch.nn.Dropout(dropout)
    plain = torch.nn.Sequential(linears[0], unit(), drop, linears[1], unit(), drop, linears[2])
    optimizer = torch.optim.Adam(plain.parameters(), lr=0.01)
    x, y, w = (
        torch.tensor(array, dtype=torch.float32) for array in (X, Y, weights[:, None] / weights.mean())
    )
    for _ in range(5):
        for rows in torch.randperm(21).split(8):
            optimizer.zero_grad()
            (w[rows] * (plain(x[rows]) - y[rows]) ** 2).mean().backward()
            optimizer.step()
    for (weight, bias), linear in zip(ours.arrays(), linears, strict=True):
        np.testing.assert_allclose(weight.T, linear.weight.detach(), atol=1e-5)
        np.testing.assert_allclose(bias, linear.bias.detach(), atol=1e-5)


def test_skipping_idle_units_changes_no_prediction():
    X, Y = table(1500)
    model = FNNRegressor((30, 30, 30), epochs=2, learning_rate=0.03).fit(X, Y)
    h = model.input_scaling_.transform(X)
    for weight, bias in model.layers_[:-1]:
        h = np.maximum(h @ weight + bias, 0)
    assert not h.any(axis=0).all()
    expected = h @ model.layers_[-1][0] + model.layers_[-1][1]
    np.testing.assert_allclose(model.output_scaling_.transform(model.predict(X)), expected, atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", [FNNRegressor((32, 32), 40, 8), MLPRegressor((3,), 100, 32)])
def test_it_learns_in_any_units_and_repeats_itself(model, device):
    X, Y = table()
    state = torch.get_rng_state()
    predicted = model.set_params(device=device).fit(X[:200], Y[:200]).predict(X[200:])
    assert r2_score(Y[200:], predicted) > 0.97
    assert torch.equal(state, torch.get_rng_state())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[200:]), predicted)
    np.testing.assert_array_equal(model.fit(X[:200], Y[:200]).predict(X[200:]), predicted)


def test_the_mlp_has_the_kans_nodes_for_each_output():
    model = MLPRegressor((2, 3), epochs=1).fit(*table())
    assert [weight.shape for weight, _ in model.layers_] == [(3, 4), (4, 6), (6, 2)]


@pytest.mark.parametrize(
    "bad",
    [
        {"hidden_nodes": 5},
        {"hidden_nodes": [0]},
        {"dropout": 1},
        {"epochs": 2.5},
        {"device": "gpu"},
        {"device": "cuda:99"},
    ],
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        FNNRegressor(**bad).check()
