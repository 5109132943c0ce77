"""pykan's KAN, made repeatable, and with a quicker forward pass for its training."""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import kan
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from kanbench.nn import kernels

_LEAST_INPUT_SPREAD = 0.1  # that pykan adds to the standard deviation of an edge's input


class LeastSquaresBySVD(TorchFunctionMode):
    """Within it, `torch.linalg.lstsq` uses the SVD.

    torch's default rounds differently from call to call, which L-BFGS amplifies until one seed gives several
    fits. On a GPU it also assumes full rank, which an input with few distinct values does not give.
    """

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        if func is not torch.linalg.lstsq:
            return func(*args, **(kwargs or {}))
        design, targets = args
        result = func(design.cpu(), targets.cpu(), driver="gelsd")
        return type(result)([part.to(design.device) for part in result])


class RepeatableKAN(kan.KAN):
    """The mode slows every torch call, so it is on only where pykan solves for its coefficients."""

    def update_grid(self, x: Tensor) -> None:
        with LeastSquaresBySVD():
            super().update_grid(x)


class CompiledKAN(RepeatableKAN):
    """While pykan fits it, its B-splines come from our CPU kernels, which skip those that are zero.

    The loss and its gradient are pykan's, but for rounding. The optimiser, the penalty, the grid updates and
    the pruning are pykan's own code. There are no multiplication nodes, and no scale or bias on a node.
    """

    _kept: tuple[Tensor, Tensor, Tensor] | None = None  # the first layer's rows, grid and features

    def forward(self, x: Tensor, *arguments: Any, **options: Any) -> Tensor:
        if self.symbolic_enabled:  # which pykan switches off for the length of a fit
            return super().forward(x, *arguments, **options)
        self.cache_data, self.acts = x, [x]
        self.edge_actscale, self.subnode_actscale, self.acts_scale, self.acts_scale_spline = [], [], [], []
        for position, layer in enumerate(self.act_fun):
            features = _features(x, layer) if position else self._features_of_inputs(x, layer)
            weights = torch.cat([layer.scale_sp[:, :, None] * layer.coef, layer.scale_base[:, :, None]], 2)
            edges = torch.bmm(layer.mask[:, :, None] * weights, features)  # inputs, outputs, rows
            spread = _spread(edges).T
            ratio = spread / (_spread(x.T) + _LEAST_INPUT_SPREAD)
            x = edges.sum(dim=0).T
            self.subnode_actscale.append(_spread(x.detach().T))
            self.edge_actscale.append(spread)
            self.acts_scale_spline.append(ratio)
            self.acts_scale.append(ratio.detach())
            self.acts.append(x.detach())
        return x

    def _features_of_inputs(self, x: Tensor, layer: kan.KANLayer) -> Tensor:
        """A step of L-BFGS evaluates the same rows some 25 times."""
        kept = self._kept
        if kept is None or not (torch.equal(x, kept[0]) and torch.equal(layer.grid, kept[1])):
            kept = self._kept = x, layer.grid.detach().clone(), _features(x, layer)
        return kept[2]

    def fit(self, *arguments: Any, **options: Any) -> Any:
        losses = super().fit(*arguments, **options)
        self.forward(self.cache_data)  # pykan's own, for the activations that `auto_symbolic` reads
        return losses

    def prune(self) -> "CompiledKAN":
        """pykan returns a model of its own class. Both have its default seed, which orders the rows."""
        pruned = super().prune()
        model = CompiledKAN(deepcopy(pruned.width), self.grid, self.k, auto_save=False)
        model.load_state_dict(pruned.state_dict())
        return model


def _spread(values: Tensor) -> Tensor:
    """The standard deviation along the last axis, several times faster than by `torch.std`."""
    deviations = values - values.mean(dim=-1, keepdim=True)
    return torch.linalg.vector_norm(deviations, dim=-1) / math.sqrt(values.shape[-1] - 1)


def _features(x: Tensor, layer: kan.KANLayer) -> Tensor:
    """Inputs by features by rows: each B-spline, and last the residual function."""
    return torch.cat([_BSplines.apply(x, layer.grid, layer.k), layer.base_fun(x.T)[:, None]], dim=1)


class _BSplines(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, grid: Tensor, k: int) -> Tensor:
        first, values, slopes = kernels.bspline_window(x.contiguous().numpy(), grid.contiguous().numpy(), k)
        is_collapsed = (grid.diff() <= 0).any(dim=1).numpy()  # as is the grid of a constant input
        values[is_collapsed] = slopes[is_collapsed] = 0
        ctx.window = first, slopes
        return torch.from_numpy(kernels.spread(first, values, grid.shape[1] - 1 - k))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        first, slopes = ctx.window
        return torch.from_numpy(kernels.collect(first, slopes, gradient.contiguous().numpy())).T, None, None
