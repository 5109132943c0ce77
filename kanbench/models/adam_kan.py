"""`kanbench.nn`'s KAN, trained by mini-batch Adam and then turned into an equation."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kanbench.errors import InputError
from kanbench.fitting.problem.losses import BINOMIAL, IDENTITY, NORMAL, Loss, make_loss
from kanbench.loss_names import MEASURES
from kanbench.models.base.extras import torch_device
from kanbench.models.base.inputs import TrainingData
from kanbench.models.base.scaling import Scaling, in_original_units, target_scaling
from kanbench.models.converted import Conversion, ConvertedRegressor
from kanbench.models.equation.model import EquationModel
from kanbench.models.kan import KANRegressor
from kanbench.network.graph import Floats, Network

if TYPE_CHECKING:
    from torch import Tensor


class AdamKANRegressor(ConvertedRegressor):
    """A `kanbench.nn.KAN` on inputs scaled to [-1, 1], trained by Adam and then turned into an equation.

    Parameters
    ----------
    hidden_layers : sequence of int, default=(5,)
        The widths of the hidden layers, which all outputs share.
    basis : {"bspline", "rbf"}, default="bspline"
        B-splines or Gaussians. Either has `grid + k` functions on each edge.
    grid : int, default=5
        The number of intervals of each spline.
    k : int, default=3
        The degree of the splines.
    residual : bool, default=True
        Whether each edge has a `silu` branch beside its spline.
    spline_weight : bool, default=True
        Whether each spline has a trained factor.
    epochs : int, default=200
        The number of passes over the rows.
    batch_size : int, default=128
        The number of rows in each step of Adam.
    learning_rate : float, default=0.005
        Adam's step size.
    l1 : float, default=0.0001
        The weight of the penalty on the sum of the edges' sizes.
    entropy : float, default=0.0001
        The weight of the penalty on the entropy of the edges' sizes.
    grid_updates : int, default=3
        How often the grids move to the data, in the first half of training.
    final_grid : int or None, default=None
        The number of intervals from half time on. None keeps `grid`.
    loss : str, default="squared_error"
        "squared_error", or with `symbolic=False` also "poisson", "gamma", "tweedie" or "log_loss".
    tweedie_power : float, default=1.5
        Under the "tweedie" loss, the variance grows as this power of the mean. From 1 to 2.
    symbolic : bool, default=True
        False stops after the spline network, with no equation and no export.
    effort : float, default=1.0
        Multiplies the work spent on turning the network into an equation.
    device : str, default="cpu"
        Where training runs: "cpu", "cuda" or "cuda:N". Prediction runs on the CPU.
    n_jobs : int or None, default=None
        The number of cores for that conversion, or None for all.
    random_state : int, RandomState or None, default=42
        The same integer gives the same fit on one machine.
    rung : {"readable", "best"} or int, default="readable"
        The equation that predicts: the readable one, the most accurate, or a row of `ladder_table()`. A
        number beyond the ladder takes the last.

    Attributes
    ----------
    model_ : EquationModel
        The fitted equations, which is also what `kanbench.load` returns.
    history_ : list of float
        Each epoch's training loss, in scaled units.
    timings_ : dict
        The CPU seconds of "train" and "symbolize".
    """

    def __init__(
        self,
        hidden_layers: Sequence[int] = (5,),
        basis: str = "bspline",
        grid: int = 5,
        k: int = 3,
        residual: bool = True,
        spline_weight: bool = True,
        epochs: int = 200,
        batch_size: int = 128,
        learning_rate: float = 5e-3,
        l1: float = 1e-4,
        entropy: float = 1e-4,
        grid_updates: int = 3,
        final_grid: int | None = None,
        loss: str = "squared_error",
        tweedie_power: float = 1.5,
        symbolic: bool = True,
        effort: float = 1.0,
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Any = 42,
        rung: str | int = "readable",
    ) -> None:
        self.hidden_layers = hidden_layers
        self.basis = basis
        self.grid = grid
        self.k = k
        self.residual = residual
        self.spline_weight = spline_weight
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.l1 = l1
        self.entropy = entropy
        self.grid_updates = grid_updates
        self.final_grid = final_grid
        self.loss = loss
        self.tweedie_power = tweedie_power
        self.symbolic = symbolic
        self.effort = effort
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.rung = rung

    def check(self) -> None:
        self._check_widths("hidden_layers")
        self._check_choice("basis", ("bspline", "rbf"))
        self._check_counts(
            "grid", "epochs", "batch_size", *([] if self.final_grid is None else ["final_grid"])
        )
        self._check_counts("k", most=15)
        self._check_counts("grid_updates", least=0)
        self._check_numbers("learning_rate")
        self._check_numbers("l1", "entropy", zero=True)
        if self.loss in MEASURES:
            raise InputError(f"A KAN trained by Adam does not take the {self.loss} loss; model=kan does.")
        if make_loss(self.loss, self.tweedie_power).link != IDENTITY and self.symbolic:
            raise InputError(
                f"A KAN trained by Adam becomes an equation only under squared error. With loss={self.loss}, "
                "set symbolic=false, or use model=kan."
            )
        self._converter().check()
        torch_device(self.device)

    def _converter(self) -> KANRegressor:
        return KANRegressor(
            effort=self.effort,
            rung=self.rung,
            loss=self.loss,
            tweedie_power=self.tweedie_power,
            n_jobs=self.n_jobs,
        )

    def _fit_model(self, data: TrainingData, seed: int, convert: Conversion) -> EquationModel:
        loss = make_loss(self.loss, self.tweedie_power)
        inputs = Scaling.min_max(data.X, data.levels, centred=True)
        outputs = target_scaling(data.Y, data.weights, loss)
        weights = np.ones(len(data.X)) if data.weights is None else data.weights / data.weights.mean()
        with self._timed("train"):
            network = self._train(
                (inputs.transform(data.X), outputs.transform(data.Y), weights[:, None]), loss, seed
            )
        spline = in_original_units(loss.linked(network), inputs, outputs)
        return convert(spline) if self.symbolic else self._spline_model(data, spline)

    def _train(self, arrays: tuple[Floats, Floats, Floats], loss: Loss, seed: int) -> Network:
        import torch

        from kanbench.nn import KAN, train
        from kanbench.nn.runtime import isolated

        widths = [arrays[0].shape[1], *self.hidden_layers, arrays[1].shape[1]]
        half, device = self.epochs // 2, torch_device(self.device)
        with isolated(seed, device):
            model = KAN(
                widths,
                self.basis,
                self.grid,
                self.k,
                residual=self.residual,
                spline_weight=self.spline_weight,
            )
            self.history_ = train(
                model.to(device),
                [torch.tensor(array) for array in arrays],
                loss=lambda eta, y, weights: (weights * _row_losses(eta, y, loss)).mean(),
                epochs=self.epochs,
                batch_size=self.batch_size,
                learning_rate=self.learning_rate,
                l1=self.l1,
                entropy=self.entropy,
                update_grid_at={
                    half * (update + 1) // self.grid_updates for update in range(self.grid_updates)
                },
                extend_grid_at={half: self.final_grid} if self.final_grid else None,
                seed=seed,
            ).train
        return model.to_network()


def _row_losses(eta: "Tensor", y: "Tensor", loss: Loss) -> "Tensor":
    """Unit deviances, but for their terms in y alone."""
    if loss.family == BINOMIAL:
        return 2 * (eta.logaddexp(0 * eta) - y * eta)
    if loss.family == NORMAL:
        return (eta - y) ** 2

    def integral(power: float) -> "Tensor":
        """Of mean**power over eta = log(mean)."""
        return (power * eta).exp() / power if power else eta

    return 2 * (integral(2 - loss.family) - y * integral(1 - loss.family))
