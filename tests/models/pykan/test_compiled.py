"""The compiled forward pass against pykan's own."""

import kan
import numpy as np
import pytest
import torch

from kanbench.models.pykan import PykanRegressor, recipe
from kanbench.models.pykan.estimator import REG_METRICS
from kanbench.models.pykan.training import CompiledKAN, LeastSquaresBySVD

CPU = torch.device("cpu")


def objective_and_gradient(model, x, reg_metric):
    """As in pykan's `fit`."""
    model.symbolic_enabled = False
    error = model(x).square().mean()
    model.node_attribute()
    objective = error + 0.1 * model.get_reg(reg_metric, 1.0, 2.0, 0.0, 0.0)
    trained = [part for layer in model.act_fun for part in (layer.coef, layer.scale_base, layer.scale_sp)]
    return torch.cat([objective[None], *(part.flatten() for part in torch.autograd.grad(objective, trained))])


@pytest.mark.parametrize("k", [1, 3, 8])
@pytest.mark.parametrize("reg_metric", REG_METRICS)
def test_the_objective_and_its_gradient_are_pykans(reg_metric, k):
    with recipe.sandbox(0, CPU):
        x = torch.rand(60, 3) * torch.tensor([1, 1, 0])  # the grid of a constant input collapses
        own = kan.KAN([3, 3, 2, 2], grid=4, k=k, noise_scale=1, auto_save=False)
        with LeastSquaresBySVD():
            own.update_grid(x)
        own.act_fun[1].mask.data[1, 0] = 0
        compiled = CompiledKAN([3, 3, 2, 2], grid=4, k=k, auto_save=False)
        compiled.load_state_dict(own.state_dict())
        for rows in (0.9 * x, 4 * x - 1.5):  # the second are partly beyond the grids
            expected, found = (objective_and_gradient(model, rows, reg_metric) for model in (own, compiled))
            assert expected.isfinite().all()
            torch.testing.assert_close(found, expected, rtol=1e-8, atol=1e-10)


def test_a_short_training_ends_where_pykans_does():
    """A long one would not, since L-BFGS amplifies the rounding."""
    X = np.random.default_rng(0).random((100, 2))
    fits = [PykanRegressor(grid=3, steps=1, compiled=each).fit(X, X.prod(1)) for each in (True, False)]
    np.testing.assert_allclose(*(fit.predict_spline(X) for fit in fits), atol=1e-6)
