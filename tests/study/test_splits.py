import numpy as np
import pytest

from kanbench.errors import InputError
from kanbench.study.splits import folds, validation_mask


def random_keys(seed):
    rng = np.random.default_rng(seed)
    return rng.integers(0, rng.integers(12, 80), 600) * 3


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("scheme", ["random", "time", "group", "repeated"])
def test_no_key_is_on_both_sides_of_a_fold_or_of_its_validation(scheme, seed):
    keys = random_keys(seed)
    splits = list(folds(scheme, keys, 5, seed))
    assert len(splits) == 5
    for train, test in splits:
        held = validation_mask(scheme, keys[train], 0.2, seed)
        parts = [set(keys[train][~held]), set(keys[train][held]), set(keys[test])]
        assert all(parts) and sum(map(len, parts)) == len(set.union(*parts))


@pytest.mark.parametrize("scheme", ["random", "group"])
def test_every_row_is_tested_once(scheme):
    tested = np.concatenate([test for _, test in folds(scheme, random_keys(0), 5, 0)])
    assert sorted(tested) == list(range(600))


@pytest.mark.parametrize("seed", range(5))
def test_the_time_window_has_a_fixed_length_and_looks_only_back(seed):
    dates = np.datetime64("2024-01-01") + random_keys(seed)
    splits = list(folds("time", dates, 5, 0))
    assert len({len(np.unique(dates[train])) for train, _ in splits}) == 1
    assert dates[splits[-1][1]].max() == dates.max()
    for train, test in splits:
        held = validation_mask("time", dates[train], 0.2, 0)
        assert dates[train][~held].max() < dates[train][held].min() <= dates[train].max() < dates[test].min()


@pytest.mark.parametrize(("scheme", "message"), [("time", "9 different dates"), ("group", "5 groups")])
def test_too_few_keys_are_refused(scheme, message):
    with pytest.raises(InputError, match=message):
        list(folds(scheme, np.arange(100) % 4, 5, 0))


@pytest.mark.parametrize("seed", range(10))
def test_a_group_that_holds_most_rows_is_left_to_the_fit(seed):
    keys = np.repeat(np.arange(5), [5, 60, 5, 5, 5])
    assert validation_mask("group", keys, 0.2, seed).sum() == 5
