import numpy as np
import pandas as pd
import pytest
import torch

from kanbench.errors import InputError
from kanbench.nn import KAN, KANLinear, train


@pytest.fixture
def data():
    torch.manual_seed(0)
    x = 6 * torch.rand(600, 2) - 3  # three times the default grid's range
    y = torch.sin(2 * x[:, 0]) + 0.2 * x[:, 1] ** 2
    return (x[:400], y[:400]), (x[400:], y[400:])


@pytest.mark.parametrize("basis", ["bspline", "rbf"])
def test_training_goes_on_through_grid_changes(data, basis):
    model = KAN([2, 1], basis, grid=3)
    history = train(
        model,
        *data,
        epochs=60,
        batch_size=64,
        learning_rate=0.03,
        update_grid_at=[0],
        extend_grid_at={20: 12},
    )
    x, y = data[1]
    assert model.layers[0].grid == 12
    assert len(history.train) == len(history.validation) == 60
    assert history.validation[-1] == pytest.approx((model(x)[:, 0] - y).square().mean().item(), rel=1e-4)
    assert history.validation[-1] < min(2e-3, history.validation[19] / 3)


def test_layers_inside_another_model_get_their_own_grids_under_any_loss(data):
    (x, y), _ = data
    model = torch.nn.Sequential(torch.nn.Linear(2, 3), KANLinear(3, 1))
    inner = model[0](x).detach()

    def weighted_absolute_error(predicted, target, weights):
        return (weights * (predicted - target).abs()).mean()

    history = train(
        model,
        (x, y, torch.rand(400)),
        loss=weighted_absolute_error,
        epochs=20,
        learning_rate=0.02,
        update_grid_at=[0],
    )
    torch.testing.assert_close(model[1].knots[:, 3], inner.amin(0))
    assert history.train[-1] < 0.9 * history.train[0]


def test_the_l1_penalty_flattens_an_idle_edge(data):
    (x, _), _ = data
    model = KAN([2, 1], grid_range=(-3, 3))
    train(model, (x, x[:, 0].sin()), epochs=100, batch_size=100, learning_rate=0.01, l1=0.01, entropy=0.001)
    used, idle = model.layers[0].edges(x).std(0)[:, 0]
    assert idle < 0.01 * used


def test_mistakes_name_their_cause(data):
    (x, y), _ = data
    with pytest.raises(InputError, match="same number of rows"):
        train(KAN([2, 1]), (x, y[1:]))
    with pytest.raises(InputError, match="epoch 5"):
        train(KAN([2, 1]), (x, y), epochs=5, extend_grid_at={5: 10})
    with pytest.raises(InputError, match="not finite"):
        train(KAN([2, 1]), (x, y * torch.nan))


def test_the_kanlib_experiment_runs_all_eight_variants(tmp_path, monkeypatch, capsys):
    from scripts import nn_kanlib

    table = pd.DataFrame(np.random.default_rng(0).random((60, 9)), columns=[*"abcdefgh", "MedHouseVal"])
    table.to_csv(tmp_path / "table.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["", "--data=table.csv", "--seeds=1", "--epochs=2", "--jobs=1"])
    nn_kanlib.main()
    assert pd.read_csv("outputs/kanlib/runs.csv").parameters.tolist() == [4050, 3780, 3780, 3510] * 2
    assert "no spline weight" in capsys.readouterr().out
