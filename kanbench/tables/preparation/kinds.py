"""Deciding whether a column is a number, a category, or no input at all."""

import re
from enum import Enum

import numpy as np
import pandas as pd

from kanbench.equations.names import split_unit
from kanbench.errors import InputError
from kanbench.tables.cells import (
    FEW_LABELS,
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
_SERIAL_NAME = re.compile(
    rf"(?:.*[ _.-])?u?uid|rownames|serial"
    rf"|(?:{_COUNTED}|row|serial|policy|order)[ _.-]?(?:number|num|no\.?|nr\.?|#)",
    re.IGNORECASE,
)
# These can also name a quantity: an inner diameter, nitric oxide, a plasticity index, a length of run.
_ID_NAME = re.compile(r"(?i:(?:.*[ _.-])?id|id[ _.-].*)|.*[a-z](?:Id|ID)|ID[a-z]+")
_COUNTER_NAME = re.compile(
    rf"{_COUNTED}|index|idx|row|#|no\.?|n°|(?:lfd\.? ?)?nr\.?|unnamed.*", re.IGNORECASE
)
_LEAST_LONG_ID = 10_000
_DATE_NAME = re.compile(r"(?:.*[ _])?(?:date|datum|datetime|timestamp)", re.IGNORECASE)
_SERIAL_DAYS = (20_000, 60_000)  # the years 1954 to 2064, as a spreadsheet counts them
_NOTES_NAME = re.compile(
    r"(?:.*[ _])?(?:notes?|comments?|remarks?|bemerkung(?:en)?|kommentare?|commentaires?|remarques?)",
    re.IGNORECASE,
)
_SAMPLE = 10_000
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


def may_identify(column: pd.Series) -> bool:
    """Whether it is named like an identifier, has no unit, and holds whole numbers that mostly differ."""
    name = str(column.name)
    if not _is_identifier_name(name) or split_unit(name)[1] or name in column.attrs.get("units", ()):
        return False
    values = pd.Series(to_numbers(column)).dropna()
    return 2 * values.nunique() > len(values) and bool((values == values.round()).all())


def _is_identifier_name(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (_SERIAL_NAME, _ID_NAME, _COUNTER_NAME))


def _kind_of_numbers(column: pd.Series) -> Kind:
    """Neither name nor values alone make an identifier: a run of whole numbers may be years or ages."""
    if (
        _DATE_NAME.fullmatch(str(column.name))
        and pd.Series(to_numbers(column)).dropna().between(*_SERIAL_DAYS).all()
    ):
        return Kind.DATE
    if not may_identify(column):
        return Kind.NUMBER
    name, values = str(column.name), pd.Series(to_numbers(column)).dropna()
    # A fold holds only a part of the rows that were counted.
    counts_rows = values.nunique() > 0.95 * len(values) and len(values) > np.ptp(values) / 4
    is_long_id = _ID_NAME.fullmatch(name) and values.max() >= _LEAST_LONG_ID
    return Kind.IDENTIFIER if counts_rows or is_long_id or _SERIAL_NAME.fullmatch(name) else Kind.NUMBER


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
    if _NOTES_NAME.fullmatch(str(column.name)) and (mostly_empty or len(labels) > FEW_LABELS):
        return Kind.FREE_TEXT
    if looks_like_dates(labels[stray]) and 2 * counts[stray].sum() > counts.sum():
        return Kind.DATE
    mostly_distinct = 2 * len(labels) > counts.sum() and (len(labels) > FEW_LABELS or counts.max() == 1)
    if mostly_distinct and _is_identifier_name(str(column.name)) and not split_unit(str(column.name))[1]:
        return Kind.IDENTIFIER
    if _meant_as_numbers(labels, counts, ~np.isnan(numbers), stray):
        advice = " If the column holds categories, list it under dataset.categorical."
        raise stray_word_error(column, np.append(stray, False)[codes], advice)
    sample = labels.head(1000)
    wordy = sample.str.count(" ").mean() + 1 >= _SENTENCE_WORDS
    is_sporadic = mostly_empty and counts.sum() < _RECURRING * len(labels)
    if (wordy and (mostly_distinct or is_sporadic)) or (
        len(labels) > FEW_LABELS and sample.str.len().mean() > _PARAGRAPH_CHARACTERS
    ):
        return Kind.FREE_TEXT
    return Kind.IDENTIFIER if mostly_distinct else Kind.CATEGORY


def _meant_as_numbers(labels: pd.Series, counts: np.ndarray, parsed: np.ndarray, stray: np.ndarray) -> bool:
    numeric = parsed | labels.str.fullmatch(_DRESSED_NUMBER).to_numpy(dtype=bool)
    if len(labels) > FEW_LABELS:
        # 12A and 12B may be categories, but values that mostly differ would be left out as an identifier.
        is_no_code = labels.str.contains(r"[ .,]").to_numpy(dtype=bool) | (2 * len(labels) > counts.sum())
        numeric |= labels.str.fullmatch(_NUMBER_WITH_UNIT).to_numpy(dtype=bool) & is_no_code
    words = stray & ~numeric
    return bool(counts[numeric].sum() >= counts[words].sum() or numeric.sum() > 2 * words.sum())
