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
    pos_label : The class whose probability the equation gives. By default it is `classes_[1]`.
    monotonic_cst : {column name or position: 1 or -1}: that probability never falls, or never rises, with it.

    The other parameters are those of `KANRegressor`.

    Attributes
    ----------
    classes_ : The two labels, sorted.
    model_ : The `EquationModel`, whose `predict` gives the probability. `kanbench.load` returns the same.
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
