"""The models that an equation is compared with."""

from typing import Any

import numpy as np
import pandas as pd

from kanbench.models.base.extras import require
from kanbench.models.base.inputs import TrainingData, monotone_directions
from kanbench.models.base.per_output import PerOutputRegressor
from kanbench.network.graph import Floats

_MOST_BOOSTING_LEVELS = 255  # scikit-learn's limit; a column with more is split by the order of its codes


class LinearRegressor(PerOutputRegressor):
    """Least squares, or for another loss the generalised linear model with a log link."""

    def __init__(
        self, loss: str = "squared_error", tweedie_power: float = 1.5, random_state: Any = 0
    ) -> None:
        self.loss = loss
        self.tweedie_power = tweedie_power
        self.random_state = random_state

    def _make(self, data: TrainingData, seed: int) -> Any:
        from sklearn.linear_model import LinearRegression, TweedieRegressor

        if not self._power():
            return LinearRegression()
        # The slight ridge only settles collinear columns, such as a category's indicators.
        return TweedieRegressor(
            power=self._power(), link="log", alpha=1e-9, solver="newton-cholesky", tol=1e-8
        )


class BoostingRegressor(PerOutputRegressor):
    """scikit-learn's histogram boosting. Above 10,000 rows it stops early, on a random tenth of them."""

    def __init__(
        self,
        loss: str = "squared_error",
        tweedie_power: float = 1.5,
        monotonic_cst: Any = None,
        learning_rate: float = 0.1,
        max_iter: int = 200,
        max_leaf_nodes: int = 31,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.tweedie_power = tweedie_power
        self.monotonic_cst = monotonic_cst
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.random_state = random_state

    def check(self) -> None:
        super().check()
        self._check_numbers("learning_rate")
        self._check_numbers("l2_regularization", zero=True)
        self._check_counts("max_iter", "min_samples_leaf")
        self._check_counts("max_leaf_nodes", least=2)

    def _features(self, X: Floats) -> Floats:
        return self.input_scaling_.keeping_codes(X)

    def _make(self, data: TrainingData, seed: int) -> Any:
        from sklearn._loss import HalfTweedieLoss  # boosting takes this loss, but has no name for it
        from sklearn.ensemble import HistGradientBoostingRegressor

        return HistGradientBoostingRegressor(
            loss=HalfTweedieLoss(power=self.tweedie_power) if self.loss == "tweedie" else self.loss,
            learning_rate=self.learning_rate,
            max_iter=self.max_iter,
            max_leaf_nodes=self.max_leaf_nodes,
            min_samples_leaf=self.min_samples_leaf,
            l2_regularization=self.l2_regularization,
            categorical_features=[0 < count <= _MOST_BOOSTING_LEVELS for count in data.levels],
            monotonic_cst=monotone_directions(self.monotonic_cst, data.preparation),
            random_state=seed,
        )


class CatBoostRegressor(PerOutputRegressor):
    """CatBoost, with its own handling of categories. It has no Gamma loss."""

    def __init__(
        self,
        loss: str = "squared_error",
        tweedie_power: float = 1.5,
        iterations: int = 500,
        learning_rate: float = 0.08,
        depth: int = 6,
        l2_leaf_reg: float = 3.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.tweedie_power = tweedie_power
        self.iterations = iterations
        self.learning_rate = learning_rate
        self.depth = depth
        self.l2_leaf_reg = l2_leaf_reg
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check(self) -> None:
        super().check()
        self._check_choice("loss", ("squared_error", "poisson", "tweedie"))
        self._check_counts("iterations")
        self._check_counts("depth", most=16)
        self._check_numbers("learning_rate", below=1)
        self._check_numbers("l2_leaf_reg", zero=True)
        require("catboost", "compare")

    def _features(self, X: Floats) -> pd.DataFrame:
        codes = {column: int for column, count in enumerate(self.input_scaling_.levels) if count}
        return pd.DataFrame(self.input_scaling_.keeping_codes(X)).astype(codes)

    def _make(self, data: TrainingData, seed: int) -> Any:
        losses = {"squared_error": "RMSE", "poisson": "Poisson"}
        return require("catboost", "compare").CatBoostRegressor(
            loss_function=losses.get(self.loss, f"Tweedie:variance_power={self.tweedie_power}"),
            iterations=self.iterations,
            learning_rate=self.learning_rate,
            depth=self.depth,
            l2_leaf_reg=self.l2_leaf_reg,
            cat_features=np.flatnonzero(data.levels).tolist(),
            thread_count=self.n_jobs or -1,
            random_seed=seed,
            logging_level="Silent",
            allow_writing_files=False,
        )


class GplearnRegressor(PerOutputRegressor):
    """Genetic programming. `formula_` is its result, written with gplearn's protected functions."""

    def __init__(
        self,
        population_size: int = 1000,
        generations: int = 20,
        parsimony_coefficient: float = 0.001,
        random_state: Any = 0,
    ) -> None:
        self.population_size = population_size
        self.generations = generations
        self.parsimony_coefficient = parsimony_coefficient
        self.random_state = random_state

    def check(self) -> None:
        self._check_counts("population_size", "generations")
        self._check_numbers("parsimony_coefficient", zero=True)
        require("gplearn", "compare")

    def _make(self, data: TrainingData, seed: int) -> Any:
        return require("gplearn.genetic", "compare").SymbolicRegressor(
            population_size=self.population_size,
            generations=self.generations,
            parsimony_coefficient=self.parsimony_coefficient,
            function_set=("add", "sub", "mul", "div", "sqrt", "log", "abs", "sin", "cos"),
            metric="mse",
            low_memory=True,
            random_state=seed,
        )

    def _fit_prepared(self, data: TrainingData, seed: int) -> None:
        super()._fit_prepared(data, seed)
        inputs, outputs = self.input_scaling_, self.output_scaling_
        meanings = []
        for column, offset, span in zip(data.preparation.inputs, inputs.offset, inputs.span, strict=True):
            indicators = [f"({column.name!r} is {level!r})" for level in column.levels]
            meanings += indicators or [f"({column.name!r} - {offset}) / {span}"]
        results = zip(data.outputs, outputs.offset, outputs.span, self.estimators_, strict=True)
        lines = [
            f"{output.name!r} = {offset} + {span} * {program}" for output, offset, span, program in results
        ]
        self.formula_ = "\n".join(lines + [f"X{position} = {text}" for position, text in enumerate(meanings)])


class GLMRegressor(PerOutputRegressor):
    """The actuary's tariff, fitted by glum: each numeric input is cut at its quantiles into `bands` levels.

    `alpha` is a ridge penalty, which draws thinly populated levels towards the mean.
    """

    def __init__(
        self,
        loss: str = "squared_error",
        tweedie_power: float = 1.5,
        bands: int = 10,
        alpha: float = 1e-4,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.tweedie_power = tweedie_power
        self.bands = bands
        self.alpha = alpha
        self.random_state = random_state

    def check(self) -> None:
        super().check()
        self._check_counts("bands", least=2)
        self._check_numbers("alpha")
        require("glum", "actuarial")

    def _fit_prepared(self, data: TrainingData, seed: int) -> None:
        self.band_tops_ = []  # per input; the last band has no top
        for x, count in zip(data.X.T, data.levels, strict=True):
            tops = np.unique(x)
            if not count and len(tops) > self.bands:
                tops = np.unique(np.quantile(x, np.linspace(0, 1, self.bands + 1)[1:], method="inverted_cdf"))
            self.band_tops_.append(tops[:-1])
        super()._fit_prepared(data, seed)

    def _features(self, X: Floats) -> pd.DataFrame:
        bands = (
            pd.Categorical.from_codes(np.searchsorted(tops, x), pd.RangeIndex(len(tops) + 1))
            for x, tops in zip(X.T, self.band_tops_, strict=True)
        )
        return pd.DataFrame({f"x{column}": band for column, band in enumerate(bands)})

    def _make(self, data: TrainingData, seed: int) -> Any:
        glum = require("glum", "actuarial")
        return glum.GeneralizedLinearRegressor(
            family=glum.TweedieDistribution(self._power()),
            link="log" if self._power() else "identity",
            alpha=self.alpha,
            l1_ratio=0,
            gradient_tol=1e-7,
        )


class EBMRegressor(PerOutputRegressor):
    """InterpretML's explainable boosting machine: a shape for each input, and `interactions` pairs."""

    def __init__(
        self,
        loss: str = "squared_error",
        tweedie_power: float = 1.5,
        monotonic_cst: Any = None,
        interactions: int = 10,
        outer_bags: int = 2,
        max_rounds: int = 5000,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.tweedie_power = tweedie_power
        self.monotonic_cst = monotonic_cst
        self.interactions = interactions
        self.outer_bags = outer_bags
        self.max_rounds = max_rounds
        self.random_state = random_state

    def check(self) -> None:
        super().check()
        self._check_counts("interactions", least=0)
        self._check_counts("outer_bags", "max_rounds")
        require("interpret.glassbox", "actuarial")

    def _features(self, X: Floats) -> Floats:
        return self.input_scaling_.keeping_codes(X)

    def _make(self, data: TrainingData, seed: int) -> Any:
        objectives = {
            "squared_error": "rmse",
            "tweedie": f"tweedie_deviance:variance_power={self.tweedie_power}",
        }
        directions = monotone_directions(self.monotonic_cst, data.preparation)
        return require("interpret.glassbox", "actuarial").ExplainableBoostingRegressor(
            feature_types=["nominal" if count else "continuous" for count in data.levels],
            objective=objectives.get(self.loss, f"{self.loss}_deviance"),
            monotone_constraints=list(directions) if directions and any(directions) else None,
            interactions=self.interactions,
            outer_bags=self.outer_bags,
            max_rounds=self.max_rounds,
            n_jobs=1,
            random_state=seed % 2**31,
        )
