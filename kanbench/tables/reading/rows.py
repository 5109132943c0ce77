"""The rows among the data that hold no number, such as comments, footnotes and repeated names."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from kanbench.tables.cells import label
from kanbench.tables.reading.doubts import Doubt
from kanbench.tables.reading.grid import Layout, is_blank, is_comment, is_number, is_word

_PLAIN_NUMBER = r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?"


def text_rows(
    cells: pd.DataFrame, layout: Layout, labels: Collection[str], missing: Collection[str]
) -> list[int]:
    """The numbers of those that cannot be data. A row with only gaps, or with one of `labels`, can be."""
    rest = cells
    for j in layout.numeric:  # a quick sieve, which leaves few rows to look at one by one
        rest = rest[~rest[j].str.fullmatch(_PLAIN_NUMBER).to_numpy(dtype=bool)]
    numeric = [cells.columns.get_loc(j) for j in layout.numeric]
    skipped, numberless = set(), {}
    for number, row in zip(rest.index, rest.to_numpy(dtype=object).tolist(), strict=True):
        if is_blank(row) or [cell for cell in row if cell] in layout.headings:
            skipped.add(number)
        elif not any(is_number(row[j]) for j in numeric):
            numberless[number] = row
    if not numberless:
        return sorted(skipped)
    end = max(cells.index.difference([*skipped, *numberless])[-1:], default=np.inf)
    is_set_apart = False  # below the last numbers and an empty row
    for number, row in numberless.items():
        is_set_apart |= number > end and (number - 1 not in cells.index or number - 1 in skipped)
        if any(label(cell).casefold() in labels for cell in row):
            continue
        is_alone = len(row) > 1 and sum(map(bool, row)) == 1
        has_words = any(is_word(row[j]) and row[j] not in missing for j in numeric)
        is_footnote = is_set_apart or (number > end and has_words and is_alone)
        if is_footnote or (is_comment(row) and (is_alone or row[0].startswith("# "))):
            skipped.add(number)
        elif has_words and len(row) > 1:
            raise Doubt(
                f"Row {number} has only words where the table has numbers, so another table may begin there. "
                "If the words mark gaps, list them under dataset.read.missing.",
                [number],
            )
    return sorted(skipped)
