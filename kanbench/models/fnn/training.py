"""Adam on the mean squared error of a feedforward network, in float32.

On batches of eight rows, autograd's bookkeeping costs more than the arithmetic. So the gradient is written
out here, into one flat buffer, and one fused Adam call updates all weights. A test holds this to autograd.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kanbench.network.graph import Floats

Layer = tuple[NDArray[np.float32], NDArray[np.float32]]  # weights (inputs, outputs) and biases


class Perceptron:
    def __init__(self, widths: Sequence[int], activation: str, dropout: float, device: torch.device) -> None:
        linears = [torch.nn.Linear(n_in, n_out) for n_in, n_out in zip(widths, widths[1:], strict=False)]
        start = [part.detach() for linear in linears for part in (linear.weight.T, linear.bias)]
        self.flat = torch.cat([part.flatten() for part in start]).to(device)
        self.flat.grad = torch.zeros_like(self.flat)
        self.layers, self.gradients = _as_layers(self.flat, start), _as_layers(self.flat.grad, start)
        self.is_relu, self.dropout = activation == "relu", dropout

    def set_gradient(self, x: Tensor, y: Tensor, row_weights: Tensor) -> None:
        """Of `sum(row_weights * (network(x) - y)**2) / 2`."""
        inputs, activations, kept = [x], [], []
        for weight, bias in self.layers[:-1]:
            h = torch.addmm(bias, inputs[-1], weight)
            activations.append(h.relu_() if self.is_relu else h.tanh_())
            if self.dropout:
                kept.append(torch.empty_like(h).bernoulli_(1 - self.dropout).div_(1 - self.dropout))
            inputs.append(h * kept[-1] if self.dropout else h)
        weight, bias = self.layers[-1]
        delta = torch.addmm(bias, inputs[-1], weight).sub_(y).mul_(row_weights)
        for (weight, _), (weight_gradient, bias_gradient) in zip(
            self.layers[::-1], self.gradients[::-1], strict=True
        ):
            torch.mm(inputs.pop().T, delta, out=weight_gradient)
            torch.sum(delta, 0, out=bias_gradient)
            if activations:
                h = activations.pop()
                delta = torch.mm(delta, weight.T).mul_(h.sign() if self.is_relu else 1 - h * h)
                if self.dropout:
                    delta.mul_(kept.pop())

    def train(
        self, X: Floats, Y: Floats, weights: Floats | None, epochs: int, batch_size: int, rate: float
    ) -> None:
        weights = np.ones(len(X)) if weights is None else weights / weights.mean()
        batch_sizes = np.minimum(batch_size, len(X) - np.arange(len(X)) // batch_size * batch_size)
        x, y, w, to_mean = (
            torch.tensor(array, dtype=torch.float32, device=self.flat.device)
            for array in (X, Y, weights[:, None], 2 / (Y.shape[1] * batch_sizes[:, None]))
        )
        optimizer = torch.optim.Adam([self.flat], lr=rate, fused=True)
        for _ in range(epochs):
            order = torch.randperm(len(x)).to(x.device)
            for batch in zip(
                *(rows.split(batch_size) for rows in (x[order], y[order], w[order] * to_mean)), strict=True
            ):
                self.set_gradient(*batch)
                optimizer.step()

    def arrays(self) -> list[Layer]:
        return [
            (weight.numpy(force=True).copy(), bias.numpy(force=True).copy()) for weight, bias in self.layers
        ]


def _as_layers(flat: Tensor, like: list[Tensor]) -> list[tuple[Tensor, Tensor]]:
    pieces = flat.split([part.numel() for part in like])
    views = [piece.view(part.shape) for piece, part in zip(pieces, like, strict=True)]
    return list(zip(views[::2], views[1::2], strict=True))
