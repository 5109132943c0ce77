import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import r2_score

from kanbench.errors import InputError
from kanbench.fitting.problem.losses import make_loss
from kanbench.models.adam_kan import AdamKANRegressor, _row_losses

QUICK = {
    "hidden_layers": (2,),
    "epochs": 60,
    "batch_size": 64,
    "learning_rate": 0.02,
    "effort": 0.2,
    "n_jobs": 1,
}
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")),
]


def table(n=400):
    rng = np.random.default_rng(0)
    x, kind = rng.uniform(-1, 1, n), rng.choice(["a", "b", "c"], n)
    return pd.DataFrame({"x": 300 + 50 * x, "kind": kind}), x**2 + 0.5 * (kind == "b")


@pytest.mark.parametrize("name", ["squared_error", "poisson", "gamma", "tweedie"])
def test_the_training_loss_differs_from_the_deviance_by_a_constant(name):
    loss, eta, y = make_loss(name, 1.3), np.linspace(-1, 2, 7), np.full(7, 1.7)
    difference = _row_losses(torch.tensor(eta), torch.tensor(y), loss).numpy() - loss.deviance(
        y, loss.mean(eta)
    )
    assert np.ptp(difference) < 1e-12


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("basis", ["bspline", "rbf"])
def test_a_trained_kan_ends_in_an_equation(basis, device):
    X, y = table()
    model = AdamKANRegressor(basis=basis, final_grid=8, device=device, **QUICK).fit(X, 1e4 * y)
    assert r2_score(1e4 * y, model.predict_spline(X)) > 0.98
    assert r2_score(1e4 * y, model.predict(X)) > 0.999
    assert "silu" not in {getattr(factor, "function", "") for factor in model.model_.network.factors()}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
def test_without_the_symbolic_stage_it_predicts_with_the_network(loss):
    X, signal = table()
    Y = 1e4 * np.column_stack([np.exp(signal), 5 - signal])
    model = AdamKANRegressor(symbolic=False, loss=loss, **QUICK).fit(X, Y)
    assert r2_score(Y, model.predict(X)) > 0.98
    assert not hasattr(model, "equations_")
    np.testing.assert_array_equal(model.predict(X), model.predict_spline(X))


def test_a_log_link_with_the_symbolic_stage_is_refused_before_training():
    with pytest.raises(InputError, match="symbolic=false"):
        AdamKANRegressor(loss="poisson").check()
