import numpy as np
import pytest

from kanbench.tables.preparation.marks import suspected_marks

RNG = np.random.default_rng(0)
SMALL, WIDE = RNG.uniform(1, 5, 200), RNG.uniform(2, 1500, 200)


def found(values, *extra):
    return [mark[1:3] for mark in suspected_marks({"a": np.append(values, [*extra, np.nan])})]


@pytest.mark.parametrize("mark", [-999, -9999, -200, -99.9, -999.25, 999, 9999.9, 65535, -32768, 9.9e37])
def test_a_repeated_far_mark_is_found(mark):
    assert found(SMALL, mark, mark, mark) == [(mark, 3)]


def test_marks_among_wide_values_among_levels_and_beside_each_other():
    assert found(WIDE, -200, -200) == [(-200, 2)]
    assert found([0, 1] * 9, -999, -999) == [(-999, 2)]
    assert found(SMALL, *[-999] * 300) == [(-999, 300)]
    assert found(SMALL, -9999, -9999, -999, -999, 9999, 9999) == [(-9999, 2), (-999, 2), (9999, 2)]


@pytest.mark.parametrize(
    "values",
    [
        [*(SMALL + 300), *[0] * 20],  # switched off
        [*SMALL, *[3600] * 9],  # a time limit
        np.minimum(WIDE, 999),
        np.maximum(-WIDE, -999),
        [-196, 20, 25] * 9,
        [-1, 1] * 9,
        [1, 10, 100, 1000, 10_000] * 9,
        [90, 99, 99.9] * 9,
        [*SMALL, -999],  # not repeated: an outlier like any other
        [-999] * 9,
    ],
)
def test_zeros_caps_and_levels_pass(values):
    assert found(values) == []


@pytest.mark.parametrize("seed", range(5))
def test_rounded_measurements_pass(seed):
    rng = np.random.default_rng(seed)
    draws = (rng.normal, rng.lognormal, rng.laplace, rng.exponential, rng.uniform)
    columns = [
        (draws[i % 5](size=rng.integers(10, 500)) * 10 ** rng.uniform(0, 3)).round() for i in range(200)
    ]
    assert suspected_marks({str(i): column for i, column in enumerate(columns)}) == []
