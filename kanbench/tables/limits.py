"""The largest tables that are accepted."""

from kanbench.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 500_000_000  # 4 GB as float64
MAX_BYTES = 4_000_000_000  # of a file, unpacked
MAX_LEVELS = 1_000


def check_size(rows: int, columns: int, where: str = "The table") -> None:
    for count, limit, what in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"{where} has at least {count:,} {what}; the limit is {limit:,}.")
