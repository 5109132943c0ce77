"""The scikit-learn estimator that turns a table of two classes into an equation for their probability."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from kanbench.errors import InputError
from kanbench.fitting.settings import Settings
from kanbench.loss_names import LOG_LOSS
from kanbench.models.base.fitted import EquationEstimator
from kanbench.models.base.inputs import as_table
from kanbench.models.base.marks import with_gaps
from kanbench.models.equation.targets import read_weights
from kanbench.models.kan import KANRegressor
from kanbench.network.graph import Floats
from kanbench.tables.cells import label
from kanbench.tables.classes import CLASSES
from kanbench.tables.columns import quoted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHARED = ("model_", "trace_", "preparation_", "n_features_in_", "feature_names_in_")


class KANClassifier(ClassifierMixin, EquationEstimator):
    """Finds a closed-form equation for the probability of one of two classes: 1 / (1 + exp(-log_odds)).

    Parameters
    ----------
    pos_label : label or None, default=None
        The class whose probability the equation gives. None is `classes_[1]`.
    formula : str or None, default=None
        A form to keep for the probability, such as "1/(1 + exp(-(a + b*dose)))". None searches for it.
    constants : dict, DataFrame or None, default=None
        The constants of `formula` to fit: {name: starting value or None}, or a model's `constants_`.
    rung : {"readable", "best"} or int, default="readable"
        The equation that predicts: the readable one, the most accurate, or a row of `ladder_table()`. A
        number beyond the ladder takes the last.
    effort : float, default=1.0
        Multiplies the work spent on the search.
    max_time : float or None, default=None
        A limit in seconds, to which the search is scaled down. A fit that still runs into it is not
        repeatable.
    max_size : int or None, default=None
        The most nodes in the equation, of which the logistic function takes 7.
    ranges : dict or None, default=None
        {column name or position: (low, high)}: valid ranges in place of those of the rows.
    monotonic_cst : dict, sequence of int or None, default=None
        {column name or position: 1 or -1}, or 1, 0 or -1 for each column. The probability is proved never to
        fall (1) or never to rise (-1) as that column grows.
    dimensionless : bool, default=False
        Whether to fit between dimensionless groups. Units come from `X.attrs["units"]` or the names.
    library : str, sequence of str or None, default=None
        The functions allowed, such as ["x", "x^p", "exp"]. "smooth" is the powers, exp, log and tanh. None is
        all of `kanbench.fitting.settings.LIBRARY`.
    max_factors : int, default=10
        The most factors in one product. 1 forbids products.
    parsimony : float, default=1.0
        Multiplies the price of each constant and node. More gives shorter equations.
    hidden_layers : sequence of int, default=(2,)
        The widths of the spline network's hidden layers.
    grid : int, default=5
        The number of intervals of each spline.
    k : int, default=3
        The degree of the splines.
    smoothness : float, default=1.0
        Multiplies the penalty on the splines' curvature.
    sparsity : float, default=1.0
        Multiplies the penalty that empties the spline network's idle edges.
    start : {"auto", "glm"}, default="auto"
        "glm" searches only from a fitted generalised linear model.
    symbolic : bool, default=True
        False stops after the spline network, with no equation and no export.
    validation_fraction : float, default=0.0
        The share of the rows to hold out of the search, if `fit` gets no `validation_mask`.
    missing_values : sequence of float, default=()
        Numbers that mark a gap in an input, such as [-999].
    real_values : sequence of float, default=()
        Numbers that look like such marks but are measurements. `fit` stops at a mark in neither list.
    n_jobs : int or None, default=None
        The number of cores, or None for all. The result does not depend on it.
    random_state : int, RandomState or None, default=0
        The same integer gives the same fit on one machine.

    Attributes
    ----------
    classes_ : ndarray
        The two labels, sorted.
    model_ : EquationModel
        The fitted equations, whose `predict` gives the probability. `kanbench.load` returns the same. The
        other attributes are those of `KANRegressor`.
    """

    def __init__(
        self,
        *,
        pos_label: Any = None,
        formula: str | None = None,
        constants: Any = None,
        rung: str | int = "readable",
        effort: float = Settings.effort,
        max_time: float | None = Settings.max_time,
        max_size: int | None = Settings.max_size,
        ranges: Any = None,
        monotonic_cst: Any = None,
        dimensionless: bool = False,
        library: str | Sequence[str] | None = Settings.library,
        max_factors: int = Settings.max_factors,
        parsimony: float = Settings.parsimony,
        hidden_layers: Sequence[int] = Settings.hidden_layers,
        grid: int = Settings.grid,
        k: int = Settings.k,
        smoothness: float = Settings.smoothness,
        sparsity: float = Settings.sparsity,
        start: str = Settings.start,
        symbolic: bool = Settings.symbolic,
        validation_fraction: float = Settings.validation_fraction,
        missing_values: Sequence[float] = (),
        real_values: Sequence[float] = (),
        n_jobs: int | None = None,
        random_state: Any = Settings.seed,
    ) -> None:
        self.pos_label = pos_label
        self.formula = formula
        self.constants = constants
        self.rung = rung
        self.effort = effort
        self.max_time = max_time
        self.max_size = max_size
        self.ranges = ranges
        self.monotonic_cst = monotonic_cst
        self.dimensionless = dimensionless
        self.library = library
        self.max_factors = max_factors
        self.parsimony = parsimony
        self.hidden_layers = hidden_layers
        self.grid = grid
        self.k = k
        self.smoothness = smoothness
        self.sparsity = sparsity
        self.start = start
        self.symbolic = symbolic
        self.validation_fraction = validation_fraction
        self.missing_values = missing_values
        self.real_values = real_values
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation_mask: Any = None) -> Self:
        """Find the ladder of equations under the log loss. The arguments are as for `KANRegressor.fit`."""
        self._forget_model()
        rows = len(as_table(X))
        weights = read_weights(sample_weight, rows)
        column = _labels(y, rows)
        self.classes_ = _two_classes(column if weights is None else column[weights > 0])
        if self.pos_label is not None and self.pos_label not in self.classes_.tolist():
            raise InputError(
                f"pos_label is {self.pos_label!r}, but the classes are {self.classes_.tolist()}."
            )
        self._positive = 1 if self.pos_label is None else self.classes_.tolist().index(self.pos_label)
        negative, positive = self.classes_[[1 - self._positive, self._positive]]
        target = (column == positive).astype(np.float64)
        target.attrs = {CLASSES: {target.name: (label(negative), label(positive))}}
        settings = {name: value for name, value in self.get_params(deep=False).items() if name != "pos_label"}
        fitted = KANRegressor(loss=LOG_LOSS, **settings).fit(X, target, weights, validation_mask)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update({name: value for name, value in vars(fitted).items() if name in _SHARED})
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Rows by `classes_`, from the printed equation. Rows that `flags` marks raise a `RangeWarning`."""
        probability = self._model.predict(self._checked_table(X))
        return np.column_stack([1 - probability, probability])[:, [1 - self._positive, self._positive]]

    def predict(self, X: Any) -> NDArray:
        """The likelier class. For another threshold, use `predict_proba`."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def plot(self, stage: str = "symbolic") -> "Figure":
        """Draw the network with its edge functions, at the "symbolic" or the "spline" stage."""
        from kanbench.report.network import plot_network

        return plot_network(self._model, stage)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _checked_table(self, X: Any) -> Any:
        return with_gaps(super()._checked_table(X), self.missing_values)


def _labels(y: Any, rows: int) -> pd.Series:
    """Under the name of their column."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series):
        try:
            y = pd.Series(column_or_1d(y, warn=True))
        except ValueError as error:
            raise InputError(str(error)) from None
    if len(y) != rows:
        raise InputError(f"X has {rows} rows, so y needs shape ({rows},), not {y.shape}.")
    return y.rename(y.name if isinstance(y.name, str) else "y")


def _two_classes(column: pd.Series) -> NDArray:
    if (is_gap := column.isna()).any():
        raise InputError(f"y is NaN in row {is_gap.idxmax()}; drop the rows without a class.")
    try:
        labels = (
            np.array(column.drop_duplicates().tolist()) if column.dtype.kind == "b" else column.to_numpy()
        )
        check_classification_targets(labels)
        classes = np.unique(labels)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold the labels of two classes. {error}") from None
    if len(classes) == 1:
        raise InputError(f"y holds one class, {label(classes[0])!r}; a classifier needs rows of both.")
    if len(classes) > 2:
        listed = quoted(list(map(label, classes)))
        raise InputError(f"Only binary classification is supported, but y holds {listed}.")
    return classes
