"""The feedforward baselines."""

from kanbench.models.fnn.estimator import FNNRegressor, MLPRegressor

__all__ = ["FNNRegressor", "MLPRegressor"]
