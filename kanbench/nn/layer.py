"""One layer of learned edge functions."""

import math
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from kanbench.errors import InputError
from kanbench.limits import counts
from kanbench.nn.bases import BASES, Basis, resample
from kanbench.nn.functional import kan_linear

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FIRST_SPREAD = 0.2  # of the coefficients, over the residual weights' bound
_SPARE_POINTS, _CUT_OFF = (
    8,
    1e-7,
)  # of a refit to new knots: further points in a cell, and least singular value


class KANLinear(nn.Module):
    """Output j is the sum over the inputs i of

        residual_weight[i, j] * silu(x[i]) + spline_weight[i, j] * sum_b coefficients[i, b, j] * B_b(x[i])

    `basis` is "bspline" (of degree `k`) or "rbf". Either has `grid + k` functions B for the `grid` cells of
    `grid_range`.
    """

    knots: Tensor

    def __init__(
        self,
        in_features: int,
        out_features: int,
        basis: str = "bspline",
        grid: int = 5,
        k: int = 3,
        grid_range: tuple[float, float] = (-1.0, 1.0),
        residual: bool = True,
        spline_weight: bool = True,
        layer_norm: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        _check_arguments(in_features, out_features, basis, grid, k, grid_range, layer_norm)
        self.in_features, self.out_features = in_features, out_features
        self.basis: Basis = BASES[basis](k)
        place: dict[str, Any] = {"device": device, "dtype": dtype or torch.get_default_dtype()}
        breaks = torch.linspace(*grid_range, grid + 1, dtype=torch.float64, device="cpu").expand(
            in_features, -1
        )
        self.register_buffer("knots", self.basis.knots(breaks).to(**place))
        self.coefficients = nn.Parameter(torch.empty(in_features, grid + k, out_features, **place))
        edges = in_features, out_features
        self.spline_weight = nn.Parameter(torch.empty(edges, **place)) if spline_weight else None
        self.residual_weight = nn.Parameter(torch.empty(edges, **place)) if residual else None
        self.norm = nn.LayerNorm(in_features, **place) if layer_norm else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Small random splines, and a residual branch that starts as `torch.nn.Linear` does."""
        bound = 1 / math.sqrt(self.in_features)
        nn.init.normal_(self.coefficients, std=_FIRST_SPREAD * bound)
        if self.spline_weight is not None:
            nn.init.ones_(self.spline_weight)
        if self.residual_weight is not None:
            nn.init.uniform_(self.residual_weight, -bound, bound)

    @property
    def grid(self) -> int:
        return self.basis.grid(self.knots)

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}, basis={self.basis}, grid={self.grid}"

    def forward(self, x: Tensor) -> Tensor:
        y = kan_linear(
            self._rows(x), self.basis, self.knots, self.coefficients, self.spline_weight, self.residual_weight
        )
        return y if x.ndim == 2 else y.reshape(*x.shape[:-1], self.out_features)

    def _rows(self, x: Tensor) -> Tensor:
        """What the edges read: rows by inputs, after LayerNorm."""
        if x.ndim == 0 or x.shape[-1] != self.in_features:
            raise InputError(
                f"The last dimension must have {self.in_features} features, not shape {tuple(x.shape)}."
            )
        rows = x if x.ndim == 2 else x.reshape(-1, self.in_features)
        return rows if self.norm is None else self.norm(rows)

    def bases(self, u: Tensor) -> Tensor:
        """Every basis function, (n, in_features, grid + k), at u (n, in_features)."""
        return self.basis.design(u.T, self.knots).permute(2, 0, 1)

    def weighted_coefficients(self) -> Tensor:
        return (
            self.coefficients
            if self.spline_weight is None
            else self.coefficients * self.spline_weight[:, None]
        )

    def edges(self, u: Tensor) -> Tensor:
        """Every edge function, (n, in_features, out_features), at u (n, in_features), with no LayerNorm."""
        values = torch.einsum("nib,ibo->nio", self.bases(u), self.weighted_coefficients())
        if self.residual_weight is None:
            return values
        return values + nn.functional.silu(u)[:, :, None] * self.residual_weight

    def penalties(self, x: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The sum (L1) and the entropy of the edges' sizes.

        An edge's size is its mean absolute value on `x`. Without `x` it is the mean absolute coefficient plus
        the absolute residual weight, which costs far less.
        """
        if x is not None:
            sizes = self.edges(self._rows(x)).abs().mean(0)
        else:
            sizes = self.weighted_coefficients().abs().mean(1)
            if self.residual_weight is not None:
                sizes = sizes + self.residual_weight.abs()
        least = torch.finfo(sizes.dtype).eps  # keeps the gradient finite at an empty edge
        shares = sizes / sizes.sum().clamp(min=least)
        return sizes.sum(), -(shares * shares.clamp(min=least).log()).sum()

    @torch.no_grad()
    def update_grid(self, x: Tensor, uniformity: float = 0.02) -> None:
        """Move the grid to the range of `x`, and refit the coefficients to keep the function there.

        B-spline knots mix the quantiles of `x` with a share `uniformity` of equal steps. Gaussians stay
        equidistant.
        """
        if not 0 < uniformity <= 1:
            raise InputError(f"uniformity must be above 0 and at most 1, not {uniformity}.")
        samples = _exact(self._rows(x)).T.sort(dim=1).values
        if samples.shape[1] < 2 or not samples.isfinite().all():
            raise InputError("A grid update needs at least two rows, all of them finite.")
        breaks = resample(samples[:, [0, -1]], self.grid)
        if not self.basis.equidistant_only:
            breaks = torch.lerp(resample(samples, self.grid), breaks, uniformity)
        # A constant input, or one whose cells this dtype cannot tell apart, gets wider, even cells.
        resolution = 4 * torch.finfo(self.knots.dtype).eps * breaks.abs().amax(1, keepdim=True)
        collapsed = breaks.diff(dim=1).amin(1, keepdim=True) <= resolution
        old = self.basis.breaks(_exact(self.knots))
        half = torch.maximum(old[:, -1:] - old[:, :1], 2 * self.grid * resolution) / 2
        middle = breaks[:, [0, -1]].mean(1, keepdim=True)
        half = torch.maximum(half, breaks[:, -1:] - middle)
        breaks = torch.where(
            collapsed, resample(torch.cat([middle - half, middle + half], 1), self.grid), breaks
        )
        self._project(self.basis.knots(breaks), breaks)

    @torch.no_grad()
    def extend_grid(self, grid: int) -> None:
        """Change to `grid` cells and keep the learned function. An optimizer must then be made anew."""
        counts().check("grid", grid)
        self._project(*self.basis.refined(_exact(self.knots), grid))

    def _project(self, knots: Tensor, breaks: Tensor) -> None:
        """Take on `knots`, with the coefficients that best match the present splines between the `breaks`."""
        rounded = knots.to(self.knots)
        points = resample(breaks, (breaks.shape[1] - 1) * (2 * self.basis.k + _SPARE_POINTS))
        targets = self.basis.design(points, _exact(self.knots)).mT @ _exact(self.coefficients)
        design = self.basis.design(points, _exact(rounded)).mT
        # The cut-off drops combinations that barely show between the breaks and would be huge beyond them.
        solution = torch.linalg.lstsq(design, targets, rcond=_CUT_OFF, driver="gelsd").solution
        self.knots = rounded
        self._resize(solution.shape[1])
        self.coefficients.copy_(solution)

    def _resize(self, count: int) -> None:
        old = self.coefficients
        if count != old.shape[1]:
            self.coefficients = nn.Parameter(
                old.new_empty(self.in_features, count, self.out_features), old.requires_grad
            )

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        """A layer that was saved after a grid extension loads into one built with the first grid."""
        knots, coefficients = state_dict.get(prefix + "knots"), state_dict.get(prefix + "coefficients")
        if knots is not None and coefficients is not None:
            count = self.basis.grid(knots) + self.basis.k
            shape = self.in_features, count, self.out_features
            if knots.shape != self.knots.shape and coefficients.shape == shape:
                self.knots = self.knots.new_empty(self.in_features, knots.shape[1])
                self._resize(count)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    @torch.no_grad()
    def plot_edge(self, i: int, j: int, ax: "Axes | None" = None) -> "Axes":
        """Draw the function from input i to output j over the grid's range, with the knots marked."""
        import matplotlib.pyplot as plt

        if not (0 <= i < self.in_features and 0 <= j < self.out_features):
            raise InputError(
                f"A layer from {self.in_features} to {self.out_features} features has no edge ({i}, {j})."
            )
        per_cell = 16
        u = resample(self.basis.breaks(self.knots), per_cell * self.grid).T
        ax = ax or plt.subplots(layout="constrained")[1]
        ax.plot(_exact(u[:, i]), _exact(self.edges(u)[:, i, j]), marker="o", markersize=4, markevery=per_cell)
        ax.set(
            xlabel=f"input {i}" + ("" if self.norm is None else ", normalised"), ylabel=f"added to output {j}"
        )
        return ax


def _exact(tensor: Tensor) -> Tensor:
    """Grids are worked out in float64, which not every device has."""
    return tensor.detach().cpu().double()


def _check_arguments(
    n_in: int, n_out: int, basis: str, grid: int, k: int, grid_range: tuple[float, float], layer_norm: bool
) -> None:
    for name, value in (("in_features", n_in), ("out_features", n_out), ("grid", grid)):
        counts().check(name, value)
    if basis not in BASES:
        raise InputError(f"basis must be one of {', '.join(BASES)}, not {basis!r}.")
    counts(least=0 if basis == "bspline" else 1).check("k", k)
    if len(grid_range) != 2 or not -math.inf < grid_range[0] < grid_range[1] < math.inf:
        raise InputError(f"grid_range must be two finite numbers in rising order, not {grid_range!r}.")
    if layer_norm and n_in == 1:
        raise InputError(
            "LayerNorm turns a single feature into a constant: layer_norm needs in_features above 1."
        )
