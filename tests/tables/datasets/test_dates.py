import numpy as np
import pandas as pd
import pytest

from kanbench.errors import InputError
from kanbench.tables.datasets.dates import to_times

DAYS = pd.date_range("2023-11-02", periods=40, freq="3D")


def times(*cells, date_format=None):
    return to_times(pd.Series(cells, name="when"), date_format)


@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y", "%A, %B %d, %Y"]
    + ["%d %b %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"],
)
def test_dates_as_people_write_them(pattern):
    np.testing.assert_array_equal(times(*DAYS.strftime(pattern)), DAYS.to_numpy())


@pytest.mark.parametrize("cells", [("2024-01", "2024-04"), ("01/2024", "4/2024"), ("1.2024", "4.2024")])
def test_months(cells):
    assert times(*cells).astype("datetime64[D]").astype(str).tolist() == ["2024-01-01", "2024-04-01"]


def test_quarters_zones_and_plain_numbers_sort_in_time():
    assert times("2024 Q1", "2023-Q4").argsort().tolist() == [1, 0]
    assert times("2024-01-01 10:00+00:00", "2024-01-01 11:00+02:00").argsort().tolist() == [1, 0]
    assert times(2011, 1999).tolist() == [2011, 1999]


def test_an_ambiguous_column_needs_its_order():
    with pytest.raises(InputError, match="row 1 holds '01/02/2024', which is ambiguous.*day-first"):
        times("01/01/2024", "01/02/2024")
    assert times("01/02/2024", date_format="month-first")[0] == np.datetime64("2024-01-02")
    assert times("01/02/2024", date_format="%d/%m/%Y")[0] == np.datetime64("2024-02-01")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("13/01/2024", "14/01/2024", "01/15/2024"), "row 2 .* not a date"),
        (("2024-01-01", "soon"), "row 1 .* not a date"),
        (("2024-01-01", None), "row 1 has no date"),
        (("31012024", "01022024"), "end in its year"),
        (("24/01/15", "24/02/16"), "ambiguous"),
    ],
)
def test_bad_dates_are_named(cells, message):
    with pytest.raises(InputError, match=message):
        times(*cells)
