"""From a file to a DataFrame."""

from kanbench.tables.reading.options import ReadOptions
from kanbench.tables.reading.table import read_table

__all__ = ["ReadOptions", "read_table"]
