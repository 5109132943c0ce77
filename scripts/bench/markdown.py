"""A table as Markdown."""

from typing import Any

import numpy as np
import pandas as pd


def markdown(table: pd.DataFrame) -> str:
    def cell(column: str, value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        if np.isnan(value):
            return "-"
        if "r2" in column and abs(value) < 10:
            return f"{value:.6f}"
        return f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"

    rows = [[cell(*pair) for pair in row.items()] for row in table.to_dict("records")]
    lines = [list(table.columns), ["---"] * table.shape[1], *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)
