"""Boosted trees, from three libraries."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kanbench.loss_names import LOG_LOSS
from kanbench.models.base.extras import require
from kanbench.models.base.inputs import TrainingData, monotone_directions
from kanbench.models.baselines.per_output import PerOutputRegressor
from kanbench.network.graph import Floats

_FEWEST_TO_STOP = 5  # rows of the rarer class, so that one of them validates
_MOST_BOOSTING_LEVELS = 255  # scikit-learn's limit; a column with more is split by the order of its codes


class BoostingRegressor(PerOutputRegressor):
    """scikit-learn's histogram boosting. Above 10,000 rows it stops early, on a random tenth of them.

    On two classes it always stops early, on a fifth.
    It offers no Tweedie loss, and fits the Poisson one in its place, which estimates the same mean.

    Parameters
    ----------
    loss : str, default="squared_error"
        Any loss of `KANRegressor`. A worst error is fitted as the squared or the relative error.
    tweedie_power : float, default=1.5
        Under the "tweedie" loss, the variance grows as this power of the mean. From 1 to 2.
    monotonic_cst : dict, sequence of int or None, default=None
        {column name or position: 1 or -1}, or 1, 0 or -1 for each column: rising or falling.
    learning_rate : float, default=0.1
        Multiplies each tree's values.
    max_iter : int, default=200
        The most trees.
    max_leaf_nodes : int, default=31
        The most leaves of a tree.
    min_samples_leaf : int, default=20
        The fewest rows in a leaf.
    l2_regularization : float, default=0.0
        The ridge penalty on the leaves' values.
    random_state : int, RandomState or None, default=0
        The same integer gives the same fit on one machine.
    quantile : float, default=0.5
        The level, under the "quantile" loss.
    """

    _takes_measures = _takes_classes = True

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
        quantile: float = 0.5,
    ) -> None:
        self.quantile = quantile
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
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        losses = {"poisson": "poisson", "tweedie": "poisson", "gamma": "gamma"}
        loss = "quantile" if self._level() else losses.get(self.loss, "squared_error")
        make = partial(HistGradientBoostingRegressor, loss=loss, quantile=self._level())
        if self.loss == LOG_LOSS:  # left to run, its probabilities would all go to 0 and 1
            rarer = min(data.Y.sum(), len(data.Y) - data.Y.sum())
            make = partial(
                HistGradientBoostingClassifier,
                early_stopping=bool(rarer >= _FEWEST_TO_STOP),
                validation_fraction=0.2,
            )
        return make(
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
    """CatBoost, with its own handling of categories.

    Parameters
    ----------
    loss : str, default="squared_error"
        "squared_error", "poisson", "tweedie" or "log_loss". CatBoost has no Gamma loss.
    tweedie_power : float, default=1.5
        Under the "tweedie" loss, the variance grows as this power of the mean. From 1 to 2.
    iterations : int, default=500
        The number of trees.
    learning_rate : float, default=0.08
        Multiplies each tree's values.
    depth : int, default=6
        The depth of each tree, up to 16.
    l2_leaf_reg : float, default=3.0
        The ridge penalty on the leaves' values.
    n_jobs : int or None, default=None
        The number of threads, or None for all cores.
    random_state : int, RandomState or None, default=0
        The same integer gives the same fit on one machine.
    """

    _takes_classes = True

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
        self._check_choice("loss", ("squared_error", "poisson", "tweedie", LOG_LOSS))
        self._check_counts("iterations")
        self._check_counts("depth", most=16)
        self._check_numbers("learning_rate", below=1)
        self._check_numbers("l2_leaf_reg", zero=True)
        require("catboost", "compare")

    def _features(self, X: Floats) -> pd.DataFrame:
        codes = {column: int for column, count in enumerate(self.input_scaling_.levels) if count}
        return pd.DataFrame(self.input_scaling_.keeping_codes(X)).astype(codes)

    def _make(self, data: TrainingData, seed: int) -> Any:
        losses = {"squared_error": "RMSE", "poisson": "Poisson", LOG_LOSS: "Logloss"}
        catboost = require("catboost", "compare")
        return (catboost.CatBoostClassifier if self.loss == LOG_LOSS else catboost.CatBoostRegressor)(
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


class EBMRegressor(PerOutputRegressor):
    """InterpretML's explainable boosting machine: a shape for each input, and some for pairs.

    Parameters
    ----------
    loss : str, default="squared_error"
        "squared_error", or with a log link "poisson", "gamma" or "tweedie".
    tweedie_power : float, default=1.5
        Under the "tweedie" loss, the variance grows as this power of the mean. From 1 to 2.
    monotonic_cst : dict, sequence of int or None, default=None
        {column name or position: 1 or -1}, or 1, 0 or -1 for each column: rising or falling.
    interactions : int, default=10
        The number of pairs. 0 is the additive model.
    outer_bags : int, default=2
        The number of models that are averaged.
    max_rounds : int, default=5000
        The most rounds of boosting.
    random_state : int, RandomState or None, default=0
        The same integer gives the same fit on one machine.
    """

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
