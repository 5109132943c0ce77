"""The paper's KAN, trained by pykan."""

from kanbench.models.pykan.estimator import PykanRegressor

__all__ = ["PykanRegressor"]
