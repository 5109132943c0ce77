"""A stack of layers, and its way into the symbolic stage."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from kanbench.errors import InputError
from kanbench.network.graph import Network, Node
from kanbench.nn.layer import KANLinear
from kanbench.nn.terms import layered_network, residual_terms

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class KAN(nn.Module):
    """`KANLinear` layers between `widths`, from the inputs to the outputs. Every layer gets `options`."""

    def __init__(
        self, widths: Sequence[int], basis: str = "bspline", grid: int = 5, k: int = 3, **options: Any
    ) -> None:
        super().__init__()
        if len(widths) < 2:
            raise InputError(f"widths needs at least the numbers of inputs and of outputs, not {widths!r}.")
        self.widths = tuple(widths)
        self.layers: Any = nn.ModuleList(
            KANLinear(n_in, n_out, basis, grid, k, **options) for n_in, n_out in pairwise(widths)
        )

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x)
        return x

    def _layer_inputs(self, x: Tensor | None) -> Iterator[tuple[KANLinear, Any]]:
        for layer in self.layers:
            yield layer, x
            x = None if x is None else layer(x)

    def penalties(self, x: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`KANLinear.penalties`, summed over the layers."""
        l1, entropy = zip(*(layer.penalties(u) for layer, u in self._layer_inputs(x)), strict=True)
        return torch.stack(l1).sum(), torch.stack(entropy).sum()

    @torch.no_grad()
    def update_grid(self, x: Tensor, uniformity: float = 0.02) -> None:
        """Move each layer's grid to the values that reach it from `x`."""
        for layer, u in self._layer_inputs(x):
            layer.update_grid(u, uniformity)

    def extend_grid(self, grid: int) -> None:
        for layer in self.layers:
            layer.extend_grid(grid)

    def plot_edge(self, layer: int, i: int, j: int, ax: "Axes | None" = None) -> "Axes":
        return self.layers[layer].plot_edge(i, j, ax)

    def to_network(self) -> Network:
        """The same function as a frozen float64 `Network`, which needs no torch."""
        if any(layer.norm is not None for layer in self.layers):
            raise InputError(
                "A KAN with LayerNorm cannot become a Network or an equation: it makes each edge depend on "
                "all inputs of its layer. Train with layer_norm=False, and let update_grid follow the data."
            )
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise InputError("This KAN has parameters that are not finite: its training diverged.")
        knots = [layer.knots.cpu().double().numpy() for layer in self.layers]
        coefficients = [
            layer.weighted_coefficients().detach().cpu().double().numpy() for layer in self.layers
        ]

        def edge(position: int, i: int, j: int, source: int) -> Node:
            layer = self.layers[position]
            residual = 0.0 if layer.residual_weight is None else layer.residual_weight[i, j].item()
            spline = layer.basis.terms(source, knots[position][i], coefficients[position][i, :, j])
            return Node(0.0, (*spline, *residual_terms(source, residual)))

        return layered_network(self.widths, edge)
