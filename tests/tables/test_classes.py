import numpy as np
import pandas as pd
import pytest

from kanbench.errors import InputError
from kanbench.tables.classes import class_codes, find_classes, holds_classes


@pytest.mark.parametrize(
    ("cells", "classes", "codes"),
    [
        (["pass", "Pass", "fail", None, "-"], ("pass", "fail"), [0, 0, 1, np.nan, np.nan]),
        (["yes", "yes", "no"], ("no", "yes"), [1, 1, 0]),
        ([1.0, 1.0, 0.0, np.nan], ("0", "1"), [1, 1, 0, np.nan]),
        ([True, True, False], ("False", "True"), [1, 1, 0]),
        (["none", "none", "crack"], ("none", "crack"), [0, 0, 1]),
    ],
)
def test_two_classes_become_0_and_1(cells, classes, codes):
    column = pd.Series(cells, name="result")
    assert holds_classes(column)
    assert find_classes(column, None) == classes
    assert find_classes(column, classes[0].upper()) == classes[::-1]
    np.testing.assert_array_equal(class_codes(column, classes), codes)


@pytest.mark.parametrize("cells", [[1.5, 2.5, 1.5], [0, 1, 2], ["a", "b", "c"], ["3", "oops", "3"]])
def test_other_columns_are_not_taken_for_classes(cells):
    assert not holds_classes(pd.Series(cells))


def test_a_third_label_is_named():
    column = pd.Series(["pass", "fail", "fial"], name="result")
    with pytest.raises(InputError, match="holds 'fail', 'fial', 'pass'"):
        find_classes(column, None)
    with pytest.raises(InputError, match="row 2 holds 'fial'"):
        class_codes(column, ("pass", "fail"))
