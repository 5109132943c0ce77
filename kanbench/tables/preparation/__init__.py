"""From a DataFrame to the matrix that models see."""

from kanbench.tables.preparation.matrix import Preparation

__all__ = ["Preparation"]
