"""Adam on the mean squared error of a feedforward network, in float32."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import mse_loss
from torch.optim.adam import adam

from kanbench.network.graph import Floats

Layer = tuple[NDArray[np.float32], NDArray[np.float32]]  # weights (inputs, outputs) and biases

_ADAM_DEFAULTS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
}


class Perceptron:
    """Plain tensors and functions: on batches of eight rows, modules cost as much as the arithmetic."""

    def __init__(self, widths: Sequence[int], activation: str, dropout: float, device: torch.device) -> None:
        linears = [torch.nn.Linear(n_in, n_out) for n_in, n_out in pairwise(widths)]
        self.layers = [
            tuple(
                part.detach().contiguous().to(device).requires_grad_()
                for part in (linear.weight.T, linear.bias)
            )
            for linear in linears
        ]
        self.activation = torch.relu_ if activation == "relu" else torch.tanh_
        self.dropout, self.device = dropout, device

    def __call__(self, x: Tensor) -> Tensor:
        for weight, bias in self.layers[:-1]:
            x = self.activation(torch.addmm(bias, x, weight))
            if self.dropout:
                x = torch.nn.functional.dropout(x, self.dropout)
        weight, bias = self.layers[-1]
        return torch.addmm(bias, x, weight)

    def train(
        self, X: Floats, Y: Floats, weights: Floats | None, epochs: int, batch_size: int, rate: float
    ) -> None:
        columns = (X, Y) if weights is None else (X, Y, (weights / weights.mean())[:, None])
        table = [torch.tensor(array, dtype=torch.float32, device=self.device) for array in columns]
        parameters = [part for layer in self.layers for part in layer]
        step = _adam(parameters, rate)
        for _ in range(epochs):
            order = torch.randperm(len(X)).to(self.device)
            for batch in zip(*(rows[order].split(batch_size) for rows in table), strict=True):
                step(torch.autograd.grad(self._loss(*batch), parameters))

    def _loss(self, x: Tensor, y: Tensor, weights: Tensor | None = None) -> Tensor:
        return mse_loss(self(x), y) if weights is None else (weights * (self(x) - y).square()).mean()

    def arrays(self) -> list[Layer]:
        return [(weight.numpy(force=True), bias.numpy(force=True)) for weight, bias in self.layers]


def _adam(parameters: list[Tensor], rate: float) -> Callable[[Sequence[Tensor]], None]:
    """The step of `torch.optim.Adam` at its defaults, without the bookkeeping of the class."""
    means, squares = ([torch.zeros_like(part) for part in parameters] for _ in range(2))
    counts = [torch.zeros((), device=part.device) for part in parameters]
    detached = [part.detach() for part in parameters]

    def step(gradients: Sequence[Tensor]) -> None:
        adam(detached, list(gradients), means, squares, [], counts, lr=rate, fused=True, **_ADAM_DEFAULTS)

    return step
