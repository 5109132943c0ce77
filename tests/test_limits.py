import numpy as np
import pytest

from kanbench import KANRegressor
from kanbench.errors import InputError
from kanbench.limits import Limits, check_widths, counts

SHARE = Limits(0, 1, excluded=(1,))


@pytest.mark.parametrize(
    ("limits", "good", "bad", "words"),
    [
        (counts(), [1, np.int64(7)], [0, 2.0, True, "3", None], "a whole number, at least 1"),
        (counts(2, 5), [2, 5], [1, 6], "a whole number, at least 2 and at most 5"),
        (SHARE, [0, np.float32(0.5)], [1, -0.1, np.nan], "a number, at least 0 and below 1"),
        (Limits(0, excluded=(0, np.inf)), [1e-9, 4], [0, np.inf], "a number, above 0"),
    ],
)
def test_a_value_outside_its_limits_is_refused_by_name(limits, good, bad, words):
    for value in good:
        limits.check("rate", value)
    for value in bad:
        with pytest.raises(InputError, match=f"^rate must be {words}, not "):
            limits.check("rate", value)


@pytest.mark.parametrize("widths", [4, [4, 0], [11], "12", None])
def test_widths_are_a_list_of_counts(widths):
    check_widths("layers", (1, 10), most=10)
    with pytest.raises(InputError, match="^layers"):
        check_widths("layers", widths, most=10)


@pytest.mark.parametrize("widths", ["", {2}, np.array([2, 2])])
def test_the_engine_takes_its_widths_only_as_a_list_or_tuple(widths):
    with pytest.raises(InputError, match="hidden_layers must be a list"):
        KANRegressor(hidden_layers=widths).check()
