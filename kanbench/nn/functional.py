"""A layer's arithmetic: compiled kernels where they apply, and plain torch operations everywhere else."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from kanbench.nn import kernels
from kanbench.nn.bases import Basis
from kanbench.nn.kernels import Array

_FEW_ROWS = 16
# A matrix product does this many multiplications in the time of one in `kernels.contract`, and forming the
# whole basis costs about as much as one of those for each basis function.
_MATMUL_SPEEDUP = 24


def kan_linear(
    x: Tensor,
    basis: Basis,
    knots: Tensor,
    coefficients: Tensor,
    spline_weight: Tensor | None,
    residual_weight: Tensor | None,
) -> Tensor:
    """Rows by outputs, from rows by inputs."""
    compiled = _kernels_apply(x, coefficients, spline_weight, residual_weight)
    if compiled and x.shape[0] <= _FEW_ROWS and not torch.is_grad_enabled():
        rows = _array(x)
        first, values, _ = basis.window(rows, _array(knots))
        weights = (None if weight is None else _array(weight) for weight in (spline_weight, residual_weight))
        return torch.from_numpy(kernels.whole_layer(rows, first, values, _array(coefficients), *weights))
    if spline_weight is not None:
        coefficients = coefficients * spline_weight[:, None]
    y = (_CompiledExpansion.apply if compiled else _expansion)(x, coefficients, knots, basis)
    return y if residual_weight is None else torch.addmm(y, torch.nn.functional.silu(x), residual_weight)


def _expansion(x: Tensor, coefficients: Tensor, knots: Tensor, basis: Basis) -> Tensor:
    return basis.design(x.T.contiguous(), knots).flatten(0, 1).T @ coefficients.flatten(0, 1)


def _kernels_apply(x: Tensor, coefficients: Tensor, *weights: Tensor | None) -> bool:
    """The kernels read plain CPU memory, and whatever traces or transforms a model cannot see into them."""
    return (
        not torch.compiler.is_compiling()
        and type(x) is Tensor
        and x.is_cpu
        and coefficients.is_cpu
        and x.dtype == coefficients.dtype
        and x.dtype in (torch.float32, torch.float64)
        and not torch.jit.is_tracing()
        and not torch.is_autocast_enabled("cpu")
        and not torch.overrides.has_torch_function((x, coefficients))
        and not _is_transformed(x)
        and all(t is None or forward_ad.unpack_dual(t).tangent is None for t in (x, coefficients, *weights))
    )


class _Nothing(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any) -> None:
        return None


def _is_transformed(x: Tensor) -> bool:
    """By `torch.func`, which refuses a function without `setup_context`, or as a batch of gradients."""
    try:
        _Nothing.apply()
        x.data_ptr()  # such a batch has no memory of its own
    except RuntimeError:
        return True
    return False


def _array(tensor: Tensor) -> Array:
    """Only where gradients are off: there `numpy()` needs no `detach()`."""
    return tensor.contiguous().numpy()


class _CompiledExpansion(torch.autograd.Function):
    """`_expansion` and its first derivative by the kernels. Higher ones go through `_expansion` itself."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, coefficients: Tensor, knots: Tensor, basis: Basis) -> Tensor:
        first, values, slopes = basis.window(_array(x), _array(knots))
        _, count, n_outputs = coefficients.shape
        design = None
        if n_outputs * values.shape[1] <= count * (1 + n_outputs / _MATMUL_SPEEDUP):
            y = torch.from_numpy(kernels.contract(first, values, _array(coefficients)).T.copy())
        else:
            design = torch.from_numpy(kernels.spread(first, values, count)).flatten(0, 1)
            y = design.T @ coefficients.flatten(0, 1)
        ctx.basis = basis
        ctx.save_for_backward(x, coefficients, knots, design, *map(torch.from_numpy, (first, values, slopes)))
        return y

    @staticmethod
    def backward(ctx: Any, y_gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, coefficients, knots, design, *window = ctx.saved_tensors
        if torch.is_grad_enabled() or not _kernels_apply(y_gradient, coefficients):
            pull_back = torch.func.vjp(lambda u, c: _expansion(u, c, knots, ctx.basis), x, coefficients)[1]
            return *pull_back(y_gradient), None, None
        first, values, slopes = map(_array, window)
        if design is None:
            arrays = kernels.contract_backward(
                first, values, slopes, _array(coefficients), _array(y_gradient.T)
            )
            return torch.from_numpy(arrays[0]).T, torch.from_numpy(arrays[1]), None, None
        x_gradient = None
        if ctx.needs_input_grad[0]:
            design_gradient = (coefficients.flatten(0, 1) @ y_gradient.T).unflatten(0, coefficients.shape[:2])
            x_gradient = torch.from_numpy(kernels.collect(first, slopes, _array(design_gradient))).T
        return x_gradient, (design @ y_gradient).view(coefficients.shape), None, None
