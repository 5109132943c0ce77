"""From a file to a DataFrame. A row or a column is left out only on proof; in doubt the user is asked."""

from kanbench.tables.reading.options import ReadOptions
from kanbench.tables.reading.table import read_table

__all__ = ["ReadOptions", "read_table"]
