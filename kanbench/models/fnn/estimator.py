"""The feedforward baselines. They train with torch and predict with NumPy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kanbench.errors import InputError
from kanbench.models.base.extras import torch_device
from kanbench.models.base.inputs import TrainingData
from kanbench.models.base.peer import PeerRegressor
from kanbench.models.base.scaling import Scaling
from kanbench.network.graph import Floats

_ROWS_PER_BLOCK = 512  # the activations stay in cache, and neighbouring rows share their idle units


class _Feedforward(PeerRegressor):
    _activation: str
    input_scaling_: Scaling
    output_scaling_: Scaling
    epochs: int
    batch_size: int
    learning_rate: float
    device: str

    def check(self) -> None:
        self._check_counts("epochs", "batch_size")
        self._check_numbers("learning_rate")
        torch_device(self.device)

    def _train(self, data: TrainingData, hidden: Sequence[int], dropout: float, seed: int) -> None:
        from kanbench.models.fnn.training import Perceptron
        from kanbench.nn.runtime import isolated

        X, Y = self.input_scaling_.transform(data.X), self.output_scaling_.transform(data.Y)
        device = torch_device(self.device)
        with isolated(seed, device):
            perceptron = Perceptron([X.shape[1], *hidden, Y.shape[1]], self._activation, dropout, device)
            perceptron.train(X, Y, data.weights, self.epochs, self.batch_size, self.learning_rate)
        layers = perceptron.arrays()
        if not all(np.isfinite(part).all() for layer in layers for part in layer):
            raise InputError(f"Training diverged with learning_rate={self.learning_rate}. Try a smaller one.")
        self.layers_ = layers

    def predict_prepared(self, X: Floats) -> Floats:
        scaled = np.empty((len(X), len(self.output_scaling_.span)))
        for start in range(0, len(X), _ROWS_PER_BLOCK):
            block = slice(start, start + _ROWS_PER_BLOCK)
            scaled[block] = self._forward(self.input_scaling_.transform(X[block])).T
        return self.output_scaling_.restore(scaled)

    def _forward(self, X: Floats) -> Any:
        """Outputs by rows. Most ReLU units are zero on a whole block, and the next product skips those."""
        weight, bias = self.layers_[0]
        h = weight.T @ X.T.astype(np.float32)
        for next_weight, next_bias in self.layers_[1:]:
            if self._activation == "relu":
                active = np.flatnonzero(h.max(axis=1) > -bias)
                h, bias, next_weight = h[active], bias[active], next_weight[active]
            h += bias[:, None]
            h = next_weight.T @ (np.maximum(h, 0, out=h) if self._activation == "relu" else np.tanh(h, out=h))
            bias = next_bias
        return h + bias[:, None]


class FNNRegressor(_Feedforward):
    """The paper's baseline: ReLU layers on min-max scaled columns, trained by Adam without early stopping.

    Parameters
    ----------
    hidden_nodes : sequence of int, default=(128, 128)
        The widths of the hidden layers.
    epochs : int, default=200
        The number of passes over the rows.
    batch_size : int, default=64
        The number of rows in each step of Adam.
    learning_rate : float, default=0.001
        Adam's step size.
    dropout : float, default=0.0
        The share of the units dropped after each hidden layer, in training.
    device : str, default="cpu"
        Where training runs: "cpu", "cuda" or "cuda:N". Prediction runs on the CPU.
    random_state : int, RandomState or None, default=42
        The same integer gives the same fit on one machine.
    """

    _activation = "relu"

    def __init__(
        self,
        hidden_nodes: Sequence[int] = (128, 128),
        epochs: int = 200,
        batch_size: int = 64,
        learning_rate: float = 1e-3,
        dropout: float = 0.0,
        device: str = "cpu",
        random_state: Any = 42,
    ) -> None:
        self.hidden_nodes = hidden_nodes
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.dropout = dropout
        self.device = device
        self.random_state = random_state

    def check(self) -> None:
        self._check_widths("hidden_nodes")
        self._check_numbers("dropout", zero=True, below=1)
        super().check()

    def _fit_prepared(self, data: TrainingData, seed: int) -> None:
        self.input_scaling_, self.output_scaling_ = (
            Scaling.min_max(data.X, data.levels),
            Scaling.min_max(data.Y),
        )
        self._train(data, self.hidden_nodes, self.dropout, seed)


class MLPRegressor(_Feedforward):
    """A perceptron as wide as the KAN. Its units are tanh, because so few ReLU units often all die.

    Parameters
    ----------
    hidden_layers : sequence of int, default=(2,)
        The widths of the hidden layers for each output, as in `KANRegressor`.
    epochs : int, default=200
        The number of passes over the rows.
    batch_size : int, default=128
        The number of rows in each step of Adam.
    learning_rate : float, default=0.01
        Adam's step size.
    device : str, default="cpu"
        Where training runs: "cpu", "cuda" or "cuda:N". Prediction runs on the CPU.
    random_state : int, RandomState or None, default=42
        The same integer gives the same fit on one machine.
    """

    _activation = "tanh"

    def __init__(
        self,
        hidden_layers: Sequence[int] = (2,),
        epochs: int = 200,
        batch_size: int = 128,
        learning_rate: float = 1e-2,
        device: str = "cpu",
        random_state: Any = 42,
    ) -> None:
        self.hidden_layers = hidden_layers
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.device = device
        self.random_state = random_state

    def check(self) -> None:
        self._check_widths("hidden_layers")
        super().check()

    def _fit_prepared(self, data: TrainingData, seed: int) -> None:
        self.input_scaling_, self.output_scaling_ = (
            Scaling.standard(data.X, data.levels),
            Scaling.standard(data.Y),
        )
        self._train(data, [width * data.Y.shape[1] for width in self.hidden_layers], 0.0, seed)
