"""Dates as people write them. A column that can be read in two ways is refused."""

import re

import numpy as np
import pandas as pd

from kanbench.errors import InputError
from kanbench.tables.cells import distinct_labels, locate, parse_numbers

_DAY_AND_CLOCK = re.compile(r"(?P<day>.*?)(?:(?:T|,? )(?P<clock>\d{1,2}:\d\d.*))?")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_CLEAR = ("%Y-%m-%d", "%Y-%m", "%m-%Y", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%b-%Y", "%Y-%b")
_BY_ORDER = {
    "day-first": ("%d-%m-%Y", "%d-%m-%y", "%d-%b-%y", "%b-%y"),
    "month-first": ("%m-%d-%Y", "%m-%d-%y", "%b-%d-%y", "%d-%b-%y", "%b-%y"),
    "year-first": ("%y-%m-%d",),
}


def to_times(column: pd.Series, date_format: str | None = None) -> np.ndarray:
    """Values that sort in time: datetime64 in UTC, or floats for years, periods and day or second counts."""
    if column.dtype.kind == "M" and column.notna().all():
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
    codes, labels = distinct_labels(column)
    if (codes < 0).any():
        raise InputError(f"{locate(column, int(codes.argmin()))} has no date; fill it in or remove the row.")
    if date_format is not None and date_format not in _BY_ORDER:
        times = _by_pattern(labels, date_format)
    else:
        numbers, _ = parse_numbers(labels)
        if not np.isnan(numbers).any() and not labels.str.fullmatch(r"\d\d?\.(?:19|20)\d\d").all():
            _refuse_packed_dates(column, labels)
            return numbers[codes]
        times = _as_written(column, codes, labels, date_format)
    if times.isna().any():
        position = int(times.isna().to_numpy()[codes].argmax())
        raise InputError(
            f"{locate(column, position)} holds {labels[codes[position]]!r}, which is not a date like the "
            "others. Correct it, or give the pattern, as in dataset.read.date_format='%d/%m/%Y'."
        )
    return times.dt.tz_localize(None).to_numpy()[codes]


def _by_pattern(labels: pd.Series, pattern: str) -> pd.Series:
    if "%" not in pattern:
        raise InputError(f"dataset.read.date_format is {', '.join(_BY_ORDER)} or a pattern such as %d/%m/%Y.")
    try:
        return pd.to_datetime(labels, format=pattern, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"dataset.read.date_format={pattern!r} cannot be used: {error}.") from None


def _refuse_packed_dates(column: pd.Series, labels: pd.Series) -> None:
    """31012024 is a number, but it does not sort as its date does."""
    ends_in_year = labels.str.fullmatch(r"[0-3]?\d[0-3]\d(?:19|20)\d\d").all()
    if ends_in_year and _by_pattern(labels, "%Y%m%d").isna().any():
        raise InputError(
            f"{locate(column, 0)} holds {labels[0]!r}, which seems to end in its year. "
            "Give the pattern, as in dataset.read.date_format='%d%m%Y'."
        )


def _as_written(column: pd.Series, codes: np.ndarray, labels: pd.Series, order: str | None) -> pd.Series:
    if labels.str.match(r"\d{4}-\d\d").all():
        return pd.to_datetime(labels.str.removesuffix(" UTC"), format="ISO8601", errors="coerce", utc=True)
    parts = labels.str.extract(f"^{_DAY_AND_CLOCK.pattern}$")
    day_codes, written = pd.factorize(parts["day"])
    days = pd.Series([_plain_day(text) for text in written], dtype=object)
    readings = {
        name: _first_match(days, _CLEAR + _BY_ORDER[name]) for name in ([order] if order else _BY_ORDER)
    }
    fewest = min(dates.isna().sum() for dates in readings.values())
    readings = {name: dates for name, dates in readings.items() if dates.isna().sum() == fewest}
    (name, dates), *others = readings.items()
    # With points and a full year, as in 01.02.2024, every country puts the day first.
    if not fewest and not labels.str.match(r"\d\d?\.\d\d?\.\d{4}").all():
        for other_name, other in others:
            if (differs := (dates != other).to_numpy()[day_codes][codes]).any():
                position = int(differs.argmax())
                raise InputError(
                    f"{locate(column, position)} holds {labels[codes[position]]!r}, which is ambiguous. "
                    f"Set dataset.read.date_format={name} or dataset.read.date_format={other_name}."
                )
    stamps = dates.dt.strftime("%Y-%m-%d").iloc[day_codes].reset_index(drop=True)
    return pd.to_datetime(
        stamps + " " + parts["clock"].fillna("00:00"), format="mixed", errors="coerce", utc=True
    )


def _plain_day(text: str) -> str:
    """`Monday, 1st September 2024` becomes `1-sep-2024`, and `2024 Q3` becomes `2024-7`."""
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b(?: of)?", "", _WEEKDAY.sub("", text.lower()))
    text = re.sub(r"\W*q([1-4])\W*", lambda found: f"-{3 * int(found[1]) - 2}-", text)
    return "-".join(part[:3] if part.isalpha() else part for part in re.findall(r"\d+|[a-z]+", text))


def _first_match(days: pd.Series, patterns: tuple[str, ...]) -> pd.Series:
    dates = _by_pattern(days, patterns[0])
    for pattern in patterns[1:]:
        dates = dates.where(dates.notna(), _by_pattern(days, pattern))
    return dates
