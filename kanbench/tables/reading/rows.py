"""Which rows below the names are data, as opposed to comments, subtotals and the notes at the foot."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from kanbench.network.graph import Mask
from kanbench.tables.cells import label
from kanbench.tables.reading.layout import RULE, is_number, is_word
from kanbench.tables.reading.sums import STATISTICS, TOTALS, restates

_TOTALS = (
    r"(?:grand |sub-?|sous-)?total[es]?|totaal|sum|somme|suma|(?:zwischen)?summe|gesamt"
    r"|mean|average|avg|mittelwert|durchschnitt|moyenne|promedio"
)
# These can also name a row of data, such as the load case `Max`.
_STATISTICS = (
    r"min(?:imum)?|max(?:imum)?|median|count|n|range|var(?:iance)?|s\.?d|st(?:andar)?d?\.? ?dev(?:iation)?"
    r"|std|stabw|standardabweichung|écart[- ]type"
)
_TOTAL = re.compile(rf"(?:{_TOTALS})\.?:?", re.IGNORECASE)
_SUBTOTAL = rf"(?i)(?:.* )?({_TOTALS})\.?:?(?: .*)?"
_SUMMARY = re.compile(rf"(?:.* )?(?:{_TOTALS}|{_STATISTICS})\.?:?(?: .*)?", re.IGNORECASE)
_FOOT_ROWS = 50
_LABEL_COLUMNS = 4  # a subtotal's label is in one of the first few
_BLOCKS_CHECKED = 20
_ROWS_LISTED = 10


def filled_cells(column: pd.Series) -> Mask:
    return (_text(column) != "").to_numpy(dtype=bool)


def _text(column: pd.Series) -> pd.Series:
    return (column if isinstance(column.dtype, pd.ArrowDtype) else column.astype(str)).str.strip()


def data_rows(cells: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, list[int]]:
    """The rows of data, and the numbers of the others but for empty ones above and below them."""
    if cells.empty:
        return cells, []
    rows = _Rows(cells)
    keep = rows.counts > 0
    if keep.any():
        keep[rows.interruptions(names)] = False
        keep[rows.foot(keep)] = False
        keep[rows.subtotals(keep)] = False
    is_within = np.logical_or.accumulate(keep) & np.logical_or.accumulate(keep[::-1])[::-1]
    return (cells if keep.all() else cells[keep]), list(cells.index[~keep & (is_within | (rows.counts > 0))])


def skipped_note(numbers: list[int]) -> list[str]:
    listed = ", ".join(map(str, numbers[:_ROWS_LISTED]))
    more = f" and {len(numbers) - _ROWS_LISTED:,} more" * (len(numbers) > _ROWS_LISTED)
    return [f"Skipped as empty rows, totals, notes or repeated names: row {listed}{more}."] * bool(numbers)


class _Rows:
    """Rows and columns are positions here."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells
        self.filled = np.array([filled_cells(column) for _, column in cells.items()]).T
        self.counts = self.filled.sum(axis=1)
        self.used = np.flatnonzero(self.filled.any(axis=0))

    @cached_property
    def usual_count(self) -> float:
        """Of filled cells, in the upper half, since a short table may have as many notes as rows."""
        counts = self.counts[self.counts > 0]
        return float(np.median(counts[: (len(counts) + 1) // 2]))

    def labels(self, row: int) -> list[str]:
        return [label(cell) for cell in self.cells.iloc[row]]

    def interruptions(self, names: list[str]) -> list[int]:
        """Drawn lines, comments and repeated names."""
        first = self.used[0]
        lead = _text(self.cells.iloc[:, first])
        suspect = lead.str.match(r"#|[-=_+*]{3}") | (lead == (names[first] if names else "#"))
        # `#17` and `#a0ff00` begin rows of data, which may be too many to look at one by one.
        is_tag = lead.str.match(r"#\w").to_numpy(dtype=bool)
        rows = np.flatnonzero(suspect.to_numpy(dtype=bool) & ((self.counts == 1) | ~is_tag))
        return [row for row in rows.tolist() if _is_interruption(self.labels(row), names)]

    def foot(self, keep: Mask) -> list[int]:
        """The last rows that could be statistics or remarks, from the first that surely is one."""
        kept = np.flatnonzero(keep)
        foot: list[int] = []
        for row in kept[:0:-1][:_FOOT_ROWS]:
            if not (self._is_summary(row) or self._is_remark(row)):
                break
            foot.insert(0, row)
        summaries = [row for row in foot if self._is_summary(row)]
        if 2 * len(summaries) >= len(kept):  # a table of the cases min, mean and max
            return []
        sure = [row for row in foot if self._is_surely_no_data(row, body=kept[: -len(foot)])]
        if set(sure) & set(summaries):
            sure += summaries
        return [row for row in foot if sure and row >= min(sure)]

    def _lead(self, row: int) -> tuple[int, str]:
        column = int(self.filled[row].argmax())
        return column, label(self.cells.iat[row, column])

    def _is_summary(self, row: int) -> bool:
        """`Average` may be a grade, but then it is one in other rows too."""
        column, text = self._lead(row)
        return bool(_SUMMARY.fullmatch(text)) and (_text(self.cells.iloc[:, column]) == text).sum() == 1

    def _is_remark(self, row: int) -> bool:
        count, has_number = self.counts[row], any(map(is_number, self.labels(row)))
        is_short = 2 * count <= self.usual_count if has_number else count < self.usual_count
        return is_short and is_word(self._lead(row)[1])

    def _is_surely_no_data(self, row: int, body: np.ndarray) -> bool:
        column, text = self._lead(row)
        if not self.counts[row - 1] or _TOTAL.fullmatch(text):
            return True
        above = label(self.cells.iat[body[-1], column])
        if self._is_summary(row):
            is_set_apart = is_number(above) or self.counts[row] < self.usual_count
            return is_set_apart or restates(self.cells.iloc[row], self.cells.iloc[body], STATISTICS)
        # Times of day have colons too.
        has_colon = bool(re.search(r":(?!\d)" if ":" in above else ":", text))
        return text.endswith(":") or (" " in text and (is_number(above) or has_colon))

    def subtotals(self, keep: Mask) -> list[int]:
        """Rows such as `Rig B total`: several, which all leave empty a column that the data fill."""
        rows: list[int] = []
        if self.filled[:, self.used][keep].all():
            return rows
        for column in self.used[:_LABEL_COLUMNS]:
            text = _text(self.cells.iloc[:, column])
            labelled = np.flatnonzero(text.str.fullmatch(_SUBTOTAL).to_numpy(dtype=bool))
            words = text.iloc[labelled].astype(str).str.extract(_SUBTOTAL)[0].str.lower().to_numpy()
            others = keep.copy()
            others[labelled] = False
            if len(labelled) and others.sum() > len(labelled):
                is_usual = self.filled[others].mean(axis=0) > 0.9
                for same in (labelled[words == word] for word in set(words)):
                    has_gap = len(same) > 1 and (is_usual & ~self.filled[same].any(axis=0)).any()
                    if has_gap and (text.iloc[same].is_unique or self._close_blocks(same, others)):
                        rows += list(same)
        return rows

    def _close_blocks(self, rows: np.ndarray, is_data: Mask) -> bool:
        """A label that recurs may be a category, such as `Total loss`, so its numbers must add up."""
        ends = rows[:_BLOCKS_CHECKED]
        agree = [
            restates(self.cells.iloc[end], self.cells.iloc[start:end][is_data[start:end]], TOTALS)
            for start, end in zip([0, *ends], ends, strict=False)
        ]
        return 2 * sum(agree) >= len(agree)


def _is_interruption(row: list[str], names: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    is_comment = len(filled) == 1 and len(row) > 1 and filled[0].startswith("#")
    return is_comment or all(map(RULE.fullmatch, filled)) or filled == [label(n) for n in names if n]
