"""The paper's recipe on pykan 0.2.8, in scaled units, and its results as networks."""

import io
import math
import random
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING

import kan
import numpy as np
import torch

from kanbench.errors import InputError
from kanbench.models.pykan.training import CompiledKAN, LeastSquaresBySVD, RepeatableKAN
from kanbench.network.graph import Floats, Network, Node, Shape, Term
from kanbench.nn.runtime import isolated
from kanbench.nn.terms import layered_network, residual_terms, spline_terms

if TYPE_CHECKING:
    from kanbench.models.pykan.estimator import PykanRegressor

_EXPONENTS = {
    "x": 1.0,
    **{f"x^{p}": float(p) for p in (0.5, 1.5, 2, 3, 4, 5)},
    **{f"1/x^{p}": -float(p) for p in (0.5, 2, 3, 4, 5)},
    "1/x": -1.0,
    "sqrt": 0.5,
    "1/sqrt(x)": -0.5,
}
_RENAMED = {"sgn": "sign", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctanh": "atanh"}


@contextmanager
def sandbox(seed: int, device: torch.device) -> Iterator[str]:
    """Contain pykan, which prints, reseeds the global generators and saves checkpoints. Yields a folder."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    with (
        tempfile.TemporaryDirectory() as folder,
        isolated(seed, device, torch.float64),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            yield folder
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002


def train(
    recipe: "PykanRegressor", X: Floats, Y: Floats, weights: Floats | None, seed: int, folder: str
) -> kan.KAN:
    """Fit, prune, and fit again on the same grid."""
    # pykan shuffles the rows, so their weights travel as a last column of the labels.
    labels = Y if weights is None else np.column_stack([Y, weights / weights.mean()])
    x, y = torch.tensor(X, device=recipe.device), torch.tensor(labels, device=recipe.device)
    # pykan prunes and converts on its "test" rows. It gets as many training rows as a 70/30 split has.
    shown = np.random.default_rng(seed).permutation(len(X))[: max(round(len(X) * 3 / 7), min(len(X), 100))]
    rows = {"train_input": x, "train_label": y, "test_input": x[shown], "test_label": y[shown]}
    options = {
        "opt": "LBFGS",
        "steps": recipe.steps,
        "lamb": recipe.lamb,
        "lamb_entropy": recipe.lamb_entropy,
        "reg_metric": recipe.reg_metric,
        "loss_fn": None if weights is None else _weighted_error,
    }
    widths = [X.shape[1]] * (recipe.depth + 1) + [Y.shape[1]]
    build = CompiledKAN if recipe.compiled and recipe.device == "cpu" else RepeatableKAN
    with LeastSquaresBySVD():
        model = build(
            widths, recipe.grid, recipe.k, seed=seed, auto_save=False, ckpt_path=folder, device=recipe.device
        )
    try:
        model.fit(rows, lr=recipe.lr_1, **options)
        _check_finite(model)
        model = model.prune()
        model.fit(rows, lr=recipe.lr_2, update_grid=False, **options)
    except (UnboundLocalError, IndexError, RuntimeError) as error:
        # How pykan fails when a grid update meets NaN, or when pruning leaves a layer empty
        raise InputError(
            f"pykan failed ({error}). Try a smaller lamb, other learning rates or another seed."
        ) from error
    _check_finite(model)
    return model


def _weighted_error(predicted: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return torch.mean(labels[:, -1:] * (predicted - labels[:, :-1]) ** 2)


def _check_finite(model: kan.KAN) -> None:
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise InputError("pykan's training diverged. Try smaller learning rates or another seed.")


def spline_network(model: kan.KAN) -> Network:
    """The recipe has no multiplication nodes and leaves pykan's node scales and biases at 1 and 0."""

    def edge(position: int, i: int, j: int, source: int) -> Node:
        layer = model.act_fun[position]
        if not layer.mask[i, j]:
            return Node(0.0)
        knots, coefficients = layer.grid[i], layer.scale_sp[i, j] * layer.coef[i, j]
        spline = spline_terms(source, knots.numpy(force=True), coefficients.numpy(force=True), layer.k)
        return Node(0.0, (*spline, *residual_terms(source, layer.scale_base[i, j].item())))

    return layered_network(model.width_in, edge)


def symbolic_network(model: kan.KAN) -> Network:
    """The edges `c * f(a * u + b) + d` of a model after `auto_symbolic`, unrounded."""

    def edge(position: int, i: int, j: int, source: int) -> Node:
        layer = model.symbolic_fun[position]
        name, (a, b, c, d) = layer.funs_name[j][i], layer.affine[j, i].tolist()
        if name == "0" or c == 0:
            return Node(d)
        function = "power" if name in _EXPONENTS else _RENAMED.get(name, name)
        shape = Shape(source, function, exponent=_EXPONENTS.get(name, 1.0))
        if a == 0:
            return Node(d + c * float(shape(np.array(b))))
        if function == "tan":  # ours is the branch through zero
            b -= math.pi * round((a * model.acts[position][:, i].median().item() + b) / math.pi)
        return Node(d, (Term(c, (shape._replace(scale=a, shift=-b / a),)),))

    return layered_network(model.width_in, edge)
