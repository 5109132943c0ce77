"""The paper's KAN: trained by pykan, and turned into an equation in one of three ways."""

from dataclasses import replace
from typing import Any

import numpy as np

from kanbench.errors import InputError, warn_caller
from kanbench.models.base.extras import require, torch_device
from kanbench.models.base.inputs import TrainingData
from kanbench.models.base.scaling import Scaling, in_original_units
from kanbench.models.converted import Conversion, ConvertedRegressor
from kanbench.models.equation.model import EquationModel
from kanbench.models.kan import KANRegressor
from kanbench.network.graph import Network
from kanbench.network.ladder import Certificate, Ladder, Rung
from kanbench.network.size import output_sizes

REG_METRICS = (
    "edge_forward_spline_n",
    "edge_forward_sum",
    "edge_forward_spline_u",
    "edge_backward",
    "node_backward",
)

CONVERSIONS = ("edges", "kanbench", "pykan")

_MOST_CELLS = 50_000_000  # in one of the many float64 tensors of rows x edges that pykan keeps
_MOST_SYMBOLIC_ROWS = 10_000  # auto_symbolic holds several tensors of rows x 101 x 101
_SHARES = (0.99, 0.97, 0.9, 0.8, 0.6, 0.4, 0.2, 0.1)  # of the training range, tried in turn


class PykanRegressor(ConvertedRegressor):
    """The paper's recipe in pykan: L-BFGS on min-max scaled columns, pruning, and L-BFGS again.

    Parameters
    ----------
    depth : int, default=1
        The number of hidden layers, each as wide as the input.
    grid : int, default=5
        The number of intervals of each spline.
    k : int, default=3
        The degree of the splines.
    lamb : float, default=0.0001
        The strength of pykan's penalty.
    lamb_entropy : float, default=2.0
        The weight of the entropy within that penalty.
    lr_1 : float, default=1.0
        The step size of the fit before pruning.
    lr_2 : float, default=1.0
        The step size of the fit after pruning.
    reg_metric : str, default="edge_forward_spline_n"
        What the penalty measures: "edge_forward_spline_n", "edge_forward_sum", "edge_forward_spline_u",
        "edge_backward" or "node_backward".
    steps : int, default=50
        The number of L-BFGS steps in each of the two fits.
    symbolize : {"edges", "kanbench", "pykan"}, default="edges"
        How the splines become an equation: each edge by its nearest library function, as in the paper; by
        `KANRegressor`'s search, which refits and extends it; or by pykan's slow `auto_symbolic`, unrounded.
    effort : float, default=1.0
        Multiplies the work of that search.
    device : str, default="cpu"
        Where training runs: "cpu", "cuda" or "cuda:N". Prediction runs on the CPU.
    n_jobs : int or None, default=None
        The number of cores for that search, or None for all.
    random_state : int, RandomState or None, default=42
        The same integer gives the same fit on one machine.
    rung : {"readable", "best"} or int, default="readable"
        The equation that predicts: the readable one, the most accurate, or a row of `ladder_table()`. A
        number beyond the ladder takes the last. Only the search gives more than one.
    compiled : bool, default=True
        Whether our kernels evaluate the B-splines while pykan trains on the CPU. That is faster, and differs
        from pykan's own arithmetic only in rounding.

    Attributes
    ----------
    model_ : EquationModel
        The fitted equations, which is also what `kanbench.load` returns.
    certified_ : bool
        False if pykan's own formula could not be proved finite on the training range. The fit then warns, and
        narrows the certified ranges until the proof holds.
    timings_ : dict
        The CPU seconds of "train" and "symbolize".
    """

    def __init__(
        self,
        depth: int = 1,
        grid: int = 5,
        k: int = 3,
        lamb: float = 1e-4,
        lamb_entropy: float = 2.0,
        lr_1: float = 1.0,
        lr_2: float = 1.0,
        reg_metric: str = "edge_forward_spline_n",
        steps: int = 50,
        symbolize: str = "edges",
        effort: float = 1.0,
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Any = 42,
        rung: str | int = "readable",
        compiled: bool = True,
    ) -> None:
        self.depth = depth
        self.grid = grid
        self.k = k
        self.lamb = lamb
        self.lamb_entropy = lamb_entropy
        self.lr_1 = lr_1
        self.lr_2 = lr_2
        self.reg_metric = reg_metric
        self.steps = steps
        self.symbolize = symbolize
        self.effort = effort
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.rung = rung
        self.compiled = compiled

    def check(self) -> None:
        self._check_counts("depth", "grid", "steps")
        self._check_counts("k", most=15)
        self._check_numbers("lr_1", "lr_2")
        self._check_numbers("lamb", "lamb_entropy", zero=True)
        self._check_choice("reg_metric", REG_METRICS)
        self._check_choice("symbolize", CONVERSIONS)
        self._converter().check()
        require("kan", "paper")
        torch_device(self.device)

    def _converter(self) -> KANRegressor:
        return KANRegressor(effort=self.effort, rung=self.rung, n_jobs=self.n_jobs)

    def _fit_model(self, data: TrainingData, seed: int, convert: Conversion) -> EquationModel:
        from kanbench.models.pykan import recipe

        if not np.ptp(data.X, axis=0).any():
            raise InputError("pykan needs an input that varies, but all are constant.")
        inputs, outputs = Scaling.min_max(data.X, data.levels), Scaling.min_max(data.Y)
        X, Y = inputs.transform(data.X), outputs.transform(data.Y)
        self._check_size(len(X), X.shape[1], Y.shape[1])
        with recipe.sandbox(seed, torch_device(self.device)) as folder:
            with self._timed("train"):
                model = recipe.train(self, X, Y, data.weights, seed, folder)
            spline = in_original_units(recipe.spline_network(model), inputs, outputs)
            if self.symbolize == "pykan":
                with self._timed("symbolize"):
                    model.auto_symbolic(weight_simple=0)
        if self.symbolize == "kanbench":
            self.certified_ = True
            return convert(spline)
        if self.symbolize == "pykan":
            formula = in_original_units(recipe.symbolic_network(model), inputs, outputs)
        else:
            with self._timed("symbolize"):
                formula = _edge_by_edge(spline, data)
        return self._with_formula(self._spline_model(data, spline), formula, data)

    def _check_size(self, rows: int, width: int, outputs: int) -> None:
        cells = rows * width * max(width, outputs, self.grid + 2 * self.k)
        if cells > _MOST_CELLS:
            raise InputError(
                f"pykan would run out of memory on {rows:,} rows and {width} inputs (one for each category): "
                f"at most {rows * _MOST_CELLS // cells:,} rows fit. Use fewer, or model=kan."
            )
        if self.symbolize == "pykan" and rows > _MOST_SYMBOLIC_ROWS:
            raise InputError(f"symbolize=pykan takes at most {_MOST_SYMBOLIC_ROWS:,} rows, not {rows:,}.")

    def _with_formula(self, model: EquationModel, formula: Network, data: TrainingData) -> EquationModel:
        """A ladder of one rung. pykan holds no rows out, so its error is that on the training rows."""
        from kanbench.network.surgery import join

        formula = join([formula])  # drops the nodes that no output reads
        certificate = _widest_certificate(formula, data)
        low, high = np.array(certificate.box).T
        outside = int(((low > data.X) | (high < data.X)).any(axis=1).sum())
        self.certified_ = outside == 0
        if outside:
            warn_caller(
                "pykan's formula could not be proved finite on the training range: it may have a pole or "
                f"leave a function's domain. Its certified ranges are narrower, and omit {outside} of the "
                f"{len(data.X)} training rows. Such rows are flagged; symbolize=edges avoids this."
            )
        rung = Rung(formula, certificate, output_sizes(formula), ())
        ladder = Ladder((rung,), 0)
        draft = replace(model, ladder=ladder, domain=data.domain(model.spline, ladder))
        squares = np.average((draft.predict_prepared(data.X) - data.Y) ** 2, axis=0, weights=data.weights)
        errors = squares / Scaling.standard(data.Y).span ** 2
        return replace(draft, ladder=Ladder((replace(rung, validation_errors=tuple(errors.tolist())),), 0))


def _edge_by_edge(spline: Network, data: TrainingData) -> Network:
    from kanbench.models.pykan.edges import convert_edges, with_few_digits
    from kanbench.network.certificate import widened_box

    box = widened_box(data.X, data.levels)
    return with_few_digits(convert_edges(spline, data.X, data.weights, box), data.X, data.Y, box)


def _widest_certificate(formula: Network, data: TrainingData) -> Certificate:
    """On the widened box, else on the training range, else on ever smaller boxes around a central row."""
    from kanbench.network.certificate import certify, widened_box

    with np.errstate(all="ignore"):
        defined = data.X[np.isfinite(formula.predict(data.X)).all(axis=1)]
    if len(defined):
        distances = np.abs(Scaling.standard(defined).transform(defined)).sum(axis=1)
        centre = defined[distances.argmin()][:, None]
        ranges = np.column_stack([data.X.min(axis=0), data.X.max(axis=0)])
        is_categorical = np.array(data.levels)[:, None] > 0
        narrowed = [np.where(is_categorical, ranges, centre + share * (ranges - centre)) for share in _SHARES]
        for box in (widened_box(data.X, data.levels), ranges, *narrowed, centre.repeat(2, axis=1)):
            if certificate := certify(formula, box):
                return certificate
    raise InputError("pykan's formula is undefined on the training rows. Use symbolize=edges.")
