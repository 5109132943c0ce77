"""Mini-batch Adam for a `KAN`, or for any torch model that contains `KANLinear` layers."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor, nn

from kanbench.errors import InputError
from kanbench.limits import counts
from kanbench.nn.layer import KANLinear

Loss = Callable[..., Tensor]

_GRID_ROWS = 20_000  # enough for the quantiles of a grid update
_VALIDATION_ROWS = 8192  # at a time


@dataclass
class History:
    """Mean losses without penalties, one for each epoch."""

    train: list[float] = field(default_factory=list)  # over the epoch's batches, as they were met
    validation: list[float] = field(default_factory=list)  # at the epoch's end


def train(
    model: nn.Module,
    data: Sequence[Tensor],
    validation: Sequence[Tensor] | None = None,
    *,
    loss: Loss = nn.functional.mse_loss,
    epochs: int = 100,
    batch_size: int = 1024,
    learning_rate: float = 1e-3,
    l1: float = 0.0,
    entropy: float = 0.0,
    update_grid_at: Collection[int] = (),
    extend_grid_at: Mapping[int, int] | None = None,
    seed: int = 0,
) -> History:
    """Train `model` in place on `data = (x, y, ...)`, to minimise `loss(model(x), y, ...)`, a mean over rows.

    Before each epoch in `update_grid_at` (counted from 0) the grids move to the data, and before each key of
    `extend_grid_at` they change to that many cells.
    """
    extend_grid_at = extend_grid_at or {}
    counts().check("epochs", epochs)
    counts().check("batch_size", batch_size)
    if late := [epoch for epoch in (*update_grid_at, *extend_grid_at) if not 0 <= epoch < epochs]:
        raise InputError(f"A grid change is set for epoch {late[0]}, but the epochs are 0 to {epochs - 1}.")
    data = _on_device(data, model)
    validation = None if validation is None else _on_device(validation, model)
    layers = [module for module in model.modules() if isinstance(module, KANLinear)]
    generator = torch.Generator().manual_seed(seed)
    history = History()
    for epoch in range(epochs):
        order = torch.randperm(len(data[0]), generator=generator).to(data[0].device)
        if epoch in update_grid_at:
            _update_grids(model, layers, data[0][order[:_GRID_ROWS]])
        if epoch in extend_grid_at:
            for layer in layers:
                layer.extend_grid(extend_grid_at[epoch])
        if epoch in (0, *update_grid_at, *extend_grid_at):  # old moments do not fit a new basis
            optimizer = torch.optim.Adam(model.parameters(), learning_rate, fused=True)
        batches = ([tensor[rows] for tensor in data] for rows in order.split(batch_size))
        step = partial(_step, optimizer, layers=layers, l1=l1, entropy=entropy)
        history.train.append(_epoch(model, loss, batches, len(order), step))
        if not math.isfinite(history.train[-1]):
            raise InputError(
                f"The loss is not finite in epoch {epoch}. Check the data, or lower learning_rate."
            )
        model.eval()
        if validation is not None:
            history.validation.append(_mean_loss(model, loss, validation))
    return history


def _epoch(
    model: nn.Module, loss: Loss, batches: Iterable[list[Tensor]], rows: int, step: Callable[[Tensor], None]
) -> float:
    """Take a step on each batch, and return the mean loss over all rows."""
    model.train()
    losses = []
    for batch in batches:
        value = _batch_loss(model, loss, batch)
        losses.append(value.detach() * (len(batch[0]) / rows))
        step(value)
    return torch.stack(losses).sum().item()


def _step(
    optimizer: torch.optim.Optimizer, loss: Tensor, layers: list[KANLinear], l1: float, entropy: float
) -> None:
    for size, spread in (layer.penalties() for layer in layers if l1 or entropy):
        loss = loss + l1 * size + entropy * spread
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def _on_device(data: Sequence[Tensor], model: nn.Module) -> list[Tensor]:
    """Floating-point tensors also take the model's dtype."""
    like = next(model.parameters())
    tensors = [torch.as_tensor(part) for part in data]
    lengths = [len(tensor) for tensor in tensors]
    if len(lengths) < 2 or len(set(lengths)) > 1 or not lengths[0]:
        raise InputError(
            f"The data must be (x, y, ...) with the same number of rows in each, not {lengths} rows."
        )
    return [tensor.to(like if tensor.is_floating_point() else like.device) for tensor in tensors]  # type: ignore[arg-type]


def _batch_loss(model: nn.Module, loss: Loss, batch: Sequence[Tensor]) -> Tensor:
    x, y, *rest = batch
    predicted = model(x)
    if predicted.shape == (*y.shape, 1):  # (n, 1) against (n,) would broadcast to n by n
        predicted = predicted.squeeze(-1)
    return loss(predicted, y, *rest)


@torch.no_grad()
def _mean_loss(model: nn.Module, loss: Loss, data: Sequence[Tensor]) -> float:
    batches = zip(*(tensor.split(_VALIDATION_ROWS) for tensor in data), strict=True)
    return sum(_batch_loss(model, loss, batch).item() * len(batch[0]) for batch in batches) / len(data[0])


@torch.no_grad()
def _update_grids(model: nn.Module, layers: list[KANLinear], x: Tensor) -> None:
    """Hooks show each layer its own inputs, wherever it sits in the model."""
    hooks = [
        layer.register_forward_pre_hook(lambda module, args: module.update_grid(*args)) for layer in layers
    ]
    try:
        model.eval()(x)
    finally:
        for hook in hooks:
            hook.remove()
