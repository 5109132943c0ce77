"""Totals and other statistics. The proof is arithmetic: a label alone may be that of a real row."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kanbench.network.graph import Mask

_STATISTICS = {  # by pandas' names
    "sum": r"(?:grand |sub-?|sous-)?total[es]?|totaal|sum|somme|suma|(?:zwischen)?summe|gesamt",
    "mean": r"mean|average|avg|mittelwert|durchschnitt|moyenne|promedio",
    "std": r"σ|s\.?d|st(?:andar)?d?\.? ?dev(?:iation)?|std|stabw|standardabweichung|écart[- ]type",
    "min": r"min(?:imum)?",
    "max": r"max(?:imum)?",
    "median": r"median",
    "count": r"count|n",
    "var": r"var(?:iance)?",
    "range": r"range",
}
_WORD = "(?:" + "|".join(_STATISTICS.values()) + r")\.?:?"
_LABEL = rf"(?i)(?:^| ){_WORD}(?: |$)"
_LONGEST_LABEL = 50  # characters; a longer text is a comment
_CLOSE = 1e-3  # a CSV has only the digits that were shown
_MOST_ROUNDED = 0.05  # of the value and the spread: a mean of 2.4 that is shown as 2 proves nothing
_FEWEST_ADDENDS = 5
_FOOT_ROWS = 10
_UNLABELLED_ROWS = 4


def statistic_named(text: str) -> str | None:
    found = re.search(_LABEL, text)
    word = found[0].strip(" .:") if found else ""
    return next((name for name, words in _STATISTICS.items() if re.fullmatch(words, word, re.I)), None)


def statistic_labels(cells: pd.DataFrame) -> pd.Series:
    """By row number, a cell that has a word such as `total` or `mean` in it."""
    found = [pd.Series([], dtype=object)]
    for _, column in cells.items():
        if column.max() >= "A" or column.str.contains(" ", regex=False).any():  # else it has no word
            labels = column[column.str.contains(_LABEL).to_numpy(dtype=bool)]
            # Only a grand total follows a subtotal directly; a category's rows often follow each other.
            repeats = labels[(labels == column.shift()[labels.index]).fillna(False)].value_counts()
            is_label = ~labels.isin(repeats.index[repeats > 1]) & (labels.str.len() <= _LONGEST_LABEL)
            found.append(labels[is_label].astype(object))
    labels = pd.concat(found)
    return labels[~labels.index.duplicated()].sort_index()


def judge_labelled(numbers: pd.DataFrame, labels: pd.Series) -> tuple[list[int], list[int], list[int]]:
    """The labelled rows that are the statistic that they name, and those so in part or in name only."""
    is_labelled = numbers.index.isin(labels.index)
    stated, data = numbers[is_labelled].to_numpy(), numbers[~is_labelled]
    named = labels.map({text: statistic_named(text) for text in labels.unique()}).to_numpy()
    agrees, spreads = np.zeros(stated.shape, dtype=bool), data.std(ddof=0).fillna(0).to_numpy()
    for counted, blocks in _bases(is_labelled):
        for name in set(named) - {None}:
            is_judged = (named == name) & ~counted[is_labelled]
            for result in _results(numbers[counted].groupby(blocks[counted]), name):
                exact = result.reindex(blocks[is_labelled]).to_numpy()
                agrees |= _shows(stated, exact, spreads) & is_judged[:, None]
    wholly = (agrees | np.isnan(stated)).all(axis=1) & agrees.any(axis=1)
    telling = (np.abs(stated) > 0) & (spreads > 0)
    mostly = 2 * (agrees & telling).sum(axis=1) >= np.maximum(1, telling.sum(axis=1))
    partly = wholly | (mostly & (named == "sum"))  # a row of totals may also hold ratios
    # A label that recurs may be a category, such as `Total loss`, of which a few rows agree by chance.
    shares = pd.DataFrame({"wholly": wholly, "partly": partly}).groupby(labels.to_numpy()).transform("mean")
    proved = (shares["wholly"] == 1).to_numpy()
    is_bare = labels.str.fullmatch(_WORD, case=False) & ~labels.duplicated(keep=False)
    by_name = is_bare.to_numpy(dtype=bool) & (labels.index > data.index.max()) & ~proved
    rows = labels.index
    doubtful = list(rows[(shares["partly"] > 0.5).to_numpy() & ~proved])
    below = numbers.index[numbers.index > rows[proved].max()] if proved.any() else []
    if len(below) < _FOOT_ROWS:  # these may be statistics of other kinds
        doubtful += list(below)
    return list(rows[proved]), doubtful, list(rows[by_name])


def _bases(is_labelled: Mask) -> Iterator[tuple[Mask, np.ndarray]]:
    """The rows that a statistic may have counted, and the block of each row."""
    whole = np.zeros(len(is_labelled), dtype=int)
    yield ~is_labelled, np.cumsum(~is_labelled & np.roll(is_labelled, 1))  # subtotals
    yield ~is_labelled, whole
    for end in np.flatnonzero(is_labelled)[-_FOOT_ROWS:]:  # some labelled rows may be data
        if is_labelled[end:].all():
            yield np.arange(len(is_labelled)) < end, whole


def _results(groups: "pd.api.typing.DataFrameGroupBy", name: str) -> list[pd.DataFrame]:
    if name in ("std", "var"):
        return [groups.agg(name, ddof=ddof) for ddof in (0, 1)]
    if name == "range":
        return [groups.max() - groups.min()]
    # One row of totals often has sums under some columns and means under others.
    return [groups.sum(), groups.mean()] if name == "sum" else [groups.agg(name)]


def _shows(stated: np.ndarray, exact: np.ndarray, spreads: np.ndarray) -> Mask:
    shown = [exact, *(exact.round(decimals) for decimals in range(6))]
    is_rounded = np.isclose(stated, shown, rtol=_CLOSE, atol=0).any(axis=0)
    return is_rounded & np.isclose(stated, exact, rtol=_MOST_ROUNDED, atol=_MOST_ROUNDED * spreads)


def unlabelled_statistic(numbers: pd.DataFrame) -> tuple[int, str] | None:
    """The first of the last rows that is the "sum" or the "mean" of each column, as AutoSum leaves it."""
    for end in range(max(_FEWEST_ADDENDS, len(numbers) - _UNLABELLED_ROWS), len(numbers)):
        stated = numbers.iloc[end].dropna()
        for name, is_so, fewest in (("sum", _is_sum, 1), ("mean", _is_mean, 2)):
            columns = ((value, numbers[key].iloc[:end]) for key, value in stated.items())
            if np.count_nonzero(stated) >= fewest and all(is_so(*column) for column in columns):
                return numbers.index[end], name
    return None


def _is_sum(value: float, above: pd.Series) -> bool:
    if not np.isclose(value, above.sum(), rtol=_CLOSE, atol=0):
        return False
    # In the sweep 1, 2, 4, ... each value is nearly the sum of those before it.
    is_doubled = np.isclose(value, 2 * above.iloc[-1], rtol=_CLOSE, atol=0)
    return not value or bool(np.count_nonzero(above.dropna()) >= _FEWEST_ADDENDS and not is_doubled)


def _is_mean(value: float, above: pd.Series) -> bool:
    """A level of the column, such as the centre of a design, is not taken for it."""
    is_close = np.isclose(value, above.mean(), rtol=_CLOSE, atol=0)
    return bool(
        is_close and abs(value - above.mean()) < _MOST_ROUNDED * above.std() and value not in above.values
    )
