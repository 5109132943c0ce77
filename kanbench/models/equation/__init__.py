"""The saved predictor, which needs only NumPy and pandas."""

from kanbench.models.equation.model import EquationModel, RangeWarning

__all__ = ["EquationModel", "RangeWarning"]
