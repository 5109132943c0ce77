"""The two families of basis functions. A basis holds no state: the layer owns the knots, one row an input."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from kanbench.network.graph import Floats, Shape, Term
from kanbench.nn import kernels
from kanbench.nn.kernels import Array
from kanbench.nn.terms import spline_terms


@dataclass(frozen=True)
class BSplines:
    """`grid + k` B-splines of degree k, which fade to zero over k further cells past each end."""

    k: int
    equidistant_only = False

    def grid(self, knots: Tensor) -> int:
        return knots.shape[1] - 1 - 2 * self.k

    def knots(self, breaks: Tensor) -> Tensor:
        """From the `grid + 1` points that cut each input's range into cells."""
        step = (breaks[:, -1:] - breaks[:, :1]) / (breaks.shape[1] - 1)
        margin = step * torch.arange(1, self.k + 1, device=breaks.device)
        return torch.cat([breaks[:, :1] - margin.flip(1), breaks, breaks[:, -1:] + margin], dim=1)

    def breaks(self, knots: Tensor) -> Tensor:
        return knots[:, self.k : knots.shape[1] - self.k]

    def refined(self, knots: Tensor, grid: int) -> tuple[Tensor, Tensor]:
        """Knots for another number of cells, and the points between which the function is to be kept.

        The outer knots stay, so where the cells nest the new splines include the old ones on the whole line.
        """
        outer = knots[:, : self.k], knots[:, knots.shape[1] - self.k :]
        refined = torch.cat([outer[0], resample(self.breaks(knots), grid), outer[1]], dim=1)
        return refined, refined

    def design(self, x: Tensor, knots: Tensor) -> Tensor:
        """(inputs, grid + k, n) from x (inputs, n). Computes only the k + 1 pieces on each cell."""
        k, last = self.k, knots.shape[1] - 1
        outside = (x < knots[:, :1]) | (x >= knots[:, -1:])
        u = torch.where(outside, knots[:, :1], x)[:, None]
        cell = (u >= knots[:, 1:-1, None]).sum(1, keepdim=True)
        steps = torch.arange(2 * k + 1, device=x.device)[:, None]
        near = knots[:, :, None].expand(-1, -1, x.shape[1]).gather(1, (cell + steps + 1 - k).clamp(0, last))
        t, offsets = near.unbind(1), (u - near).unbind(1)
        # A list, because torch 2.11 cannot compile the gradient of the padded form for the CPU.
        pieces = [(~outside).to(u.dtype)]
        for d in range(1, k + 1):
            rising = [
                piece * (offsets[k - d + p] / (t[k + p] - t[k - d + p])) for p, piece in enumerate(pieces)
            ]
            falling = [piece - part for piece, part in zip(pieces, rising, strict=True)]
            pieces = [falling[0], *(falling[p] + rising[p - 1] for p in range(1, d)), rising[-1]]
        overhanging = u.new_zeros(len(x), last + k, x.shape[1])
        return overhanging.scatter(1, cell + steps[: k + 1], torch.stack(pieces, dim=1))[:, k:last]

    def window(self, x: Array, knots: Array) -> tuple[Array, Array, Array]:
        return kernels.bspline_window(x, knots, self.k)

    def terms(self, source: int, knots: Floats, coefficients: Floats) -> list[Term]:
        return spline_terms(source, knots, coefficients, self.k)


@dataclass(frozen=True)
class Gaussians:
    """`grid + k` Gaussians `exp(-((x - centre) / spacing)**2)`, centred where even B-splines would be."""

    k: int
    equidistant_only = True

    def grid(self, knots: Tensor) -> int:
        return knots.shape[1] - self.k

    def knots(self, breaks: Tensor) -> Tensor:
        grid = breaks.shape[1] - 1
        positions = torch.arange(grid + self.k, dtype=breaks.dtype, device=breaks.device) - (self.k - 1) / 2
        return torch.lerp(breaks[:, :1], breaks[:, -1:], positions / grid)

    def breaks(self, knots: Tensor) -> Tensor:
        margin = (knots[:, 1:2] - knots[:, :1]) * (self.k - 1) / 2
        return resample(torch.cat([knots[:, :1] + margin, knots[:, -1:] - margin], dim=1), self.grid(knots))

    def refined(self, knots: Tensor, grid: int) -> tuple[Tensor, Tensor]:
        """Narrower Gaussians cannot follow the old ones' tails, so the function is kept on the range only."""
        breaks = resample(self.breaks(knots), grid)
        return self.knots(breaks), breaks

    def design(self, x: Tensor, knots: Tensor) -> Tensor:
        density = ((knots.shape[1] - 1) / (knots[:, -1] - knots[:, 0]))[:, None, None]
        # The limit keeps the tails, by then below 1e-21, from becoming slow denormal numbers.
        distance = ((x[:, None] - knots[:, :, None]) * density).clamp(-7, 7)
        return torch.exp(-distance * distance)

    def window(self, x: Array, knots: Array) -> tuple[Array, Array, Array]:
        return kernels.gaussian_window(x, knots, _reach(x.dtype))

    def terms(self, source: int, knots: Floats, coefficients: Floats) -> list[Term]:
        scale = float((len(knots) - 1) / (knots[-1] - knots[0]))
        pairs = zip(knots.tolist(), coefficients.tolist(), strict=True)
        return [
            Term(weight, (Shape(source, "gaussian", scale, centre),)) for centre, weight in pairs if weight
        ]


Basis = BSplines | Gaussians
BASES: dict[str, type[Basis]] = {"bspline": BSplines, "rbf": Gaussians}


def resample(points: Tensor, cells: int) -> Tensor:
    """`cells + 1` points at equal steps of position along each row of `points`, by linear interpolation."""
    positions = torch.arange(cells + 1, device=points.device) * (points.shape[1] - 1)
    below = (positions // cells).clamp(max=points.shape[1] - 2)
    return torch.lerp(
        points[:, below], points[:, below + 1], (positions - below * cells).to(points.dtype) / cells
    )


@cache
def _reach(dtype: np.dtype) -> int:
    """Gaussians more than this many places from the nearest one are below the rounding error."""
    return math.ceil(math.sqrt(-math.log(np.finfo(dtype).eps)) - 0.5)
