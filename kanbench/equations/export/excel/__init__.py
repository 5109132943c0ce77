"""A workbook with live formulas: type or paste a row of inputs, and read the outputs beside it."""

from kanbench.equations.export.excel.sheets import workbook

__all__ = ["workbook"]
