"""The models that an equation is compared with."""

from kanbench.models.baselines.boosting import BoostingRegressor, CatBoostRegressor, EBMRegressor
from kanbench.models.baselines.genetic import GplearnRegressor
from kanbench.models.baselines.linear import GLMRegressor, LinearRegressor
from kanbench.models.baselines.polynomial import PolynomialRegressor

__all__ = [
    "BoostingRegressor",
    "CatBoostRegressor",
    "EBMRegressor",
    "GLMRegressor",
    "GplearnRegressor",
    "LinearRegressor",
    "PolynomialRegressor",
]
