"""Deciding whether a column is a number, a category, or no input at all."""

import re
from enum import Enum

import numpy as np
import pandas as pd

from kanbench.errors import InputError
from kanbench.tables.cells import (
    distinct_labels,
    holds_numbers,
    parse_numbers,
    stray_word_error,
    to_numbers,
)


class Kind(Enum):
    NUMBER = "number"
    CATEGORY = "category"
    IDENTIFIER = "identifier"
    DATE = "date or time"
    FREE_TEXT = "free text"
    EMPTY = "no values"


_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[+-]\d\d:?\d\d))?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})"
    r"|(?:19|20)\d\d[-/](?:0?[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])[-/](?:19|20)\d\d|\d{4}[- ]?q[1-4]"
    rf"|(?:\d\d?(?:st|nd|rd|th)?[-/ ])?{_MONTH},?[-/ ](?:\d\d?(?:st|nd|rd|th)?,? )?\d{{2,4}}"
)
_DATE = re.compile(rf"(?:[a-z]{{3,9}},? )?(?:{_DAY})(?:(?:t|,? ){_CLOCK})?|{_CLOCK}", re.IGNORECASE)
# A number that a person would read as one although a parser does not: `1,5`, `<0.1`, `$1,200`, `12 %`
_DRESSED_NUMBER = re.compile(r"[<>~≈≤≥]? ?[-+−(]?[$€£¥]? ?-?\d[\d.,' ]*(?:[eEdD][-+]?\d+)? ?[%$€£¥)]?")
_NUMBER_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?[^\d\s]{1,8}")
_COUNTED = "record|sample|case|run|test|trial|specimen|experiment|point|item|shot"
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:.*[ _.-])?(?:id|uid|uuid)|id[ _.-].*|index|idx|row|rownames|#|no\.?|nr\.?|unnamed.*|serial"
    r"|n°|lfd\.? ?nr\.?|(?:" + _COUNTED + r"|row|serial|policy|order)[ _.-]?(?:number|num|no\.?|nr\.?|#))"
    r"|.*[a-z](?:Id|ID)|ID[a-z]+"
)
_NOTES_NAME = re.compile(
    r"(?:.*[ _])?(?:notes?|comments?|remarks?|bemerkung(?:en)?|kommentare?|commentaires?|remarques?)",
    re.IGNORECASE,
)
_SAMPLE = 10_000
_FEW = 12  # distinct values that are plausible as labels whatever they look like
_RECURRING = 5  # rows for the average label, from which it marks a kind of row and is no remark
_SENTENCE_WORDS = 4
_PARAGRAPH_CHARACTERS = 60


def classify(column: pd.Series) -> Kind:
    if column.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {column.name!r} holds complex numbers.")
    if column.isna().all():
        return Kind.EMPTY
    if holds_numbers(column):
        return _kind_of_numbers(column)
    if column.dtype.kind == "b" or isinstance(column.dtype, pd.CategoricalDtype):
        return Kind.CATEGORY
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return Kind.DATE
    return _kind_of_text(column)


def looks_like_dates(labels: pd.Series) -> bool:
    return bool(labels.head(200).str.fullmatch(_DATE).mean() > 0.8)


def _kind_of_numbers(column: pd.Series) -> Kind:
    """Values alone never make an identifier: a run of whole numbers may be years or ages."""
    is_counted = re.fullmatch(_COUNTED, str(column.name), re.IGNORECASE)
    if not is_counted and not _IDENTIFIER_NAME.fullmatch(str(column.name)):
        return Kind.NUMBER
    values = to_numbers(column)
    values = values[~np.isnan(values)]
    distinct = len(pd.unique(values))
    # `run` may be a length, so it must count the rows, of which a fold holds only a part.
    counts_rows = distinct > 0.95 * len(values) and len(values) > np.ptp(values) / 4
    is_serial = counts_rows if is_counted else 2 * distinct > len(values)
    return Kind.IDENTIFIER if is_serial and (values == np.round(values)).all() else Kind.NUMBER


def _kind_of_text(column: pd.Series) -> Kind:
    if len(column) > 2 * _SAMPLE:  # a million different names need not be read to be left out
        sample = column.iloc[:: len(column) // _SAMPLE]
        if sample.astype(str).nunique() > _SAMPLE / 2 and (kind := _kind_of_text(sample)) is not Kind.NUMBER:
            return kind
    codes, labels = distinct_labels(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    numbers, stray = parse_numbers(labels)
    if not stray.any():
        return Kind.EMPTY if np.isnan(numbers).all() else _kind_of_numbers(column)
    mostly_empty = 2 * counts.sum() < len(column)
    if _NOTES_NAME.fullmatch(str(column.name)) and (mostly_empty or len(labels) > _FEW):
        return Kind.FREE_TEXT
    if looks_like_dates(labels[stray]) and 2 * counts[stray].sum() > counts.sum():
        return Kind.DATE
    mostly_distinct = 2 * len(labels) > counts.sum() and (len(labels) > _FEW or counts.max() == 1)
    if mostly_distinct and _IDENTIFIER_NAME.fullmatch(str(column.name)):
        return Kind.IDENTIFIER
    if _meant_as_numbers(labels, counts, ~np.isnan(numbers), stray):
        advice = " If the column holds categories, list it under dataset.categorical."
        raise stray_word_error(column, np.append(stray, False)[codes], advice)
    sample = labels.head(1000)
    wordy = sample.str.count(" ").mean() + 1 >= _SENTENCE_WORDS
    is_sporadic = mostly_empty and counts.sum() < _RECURRING * len(labels)
    if (wordy and (mostly_distinct or is_sporadic)) or (
        len(labels) > _FEW and sample.str.len().mean() > _PARAGRAPH_CHARACTERS
    ):
        return Kind.FREE_TEXT
    return Kind.IDENTIFIER if mostly_distinct else Kind.CATEGORY


def _meant_as_numbers(labels: pd.Series, counts: np.ndarray, parsed: np.ndarray, stray: np.ndarray) -> bool:
    numeric = parsed | labels.str.fullmatch(_DRESSED_NUMBER).to_numpy(dtype=bool)
    if len(labels) > _FEW:
        numeric |= labels.str.fullmatch(_NUMBER_WITH_UNIT).to_numpy(dtype=bool) & labels.str.contains(
            r"[ .,]"
        ).to_numpy(dtype=bool)
    words = stray & ~numeric
    return bool(counts[numeric].sum() >= counts[words].sum() or numeric.sum() > 2 * words.sum())
