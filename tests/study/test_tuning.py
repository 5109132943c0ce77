import numpy as np
import pytest

from kanbench.errors import InputError
from kanbench.study.tuning import Dimension, Trial, Tuner

SPACE = {
    "x": {"uniform": [0, 1]},
    "rate": {"log_uniform": [1e-3, 1.0]},
    "depth": {"integer": [1, 3]},
    "widths": {"choice": [[], [2], [2, 2]]},
}
FIRST = {"x": 0.5, "rate": 0.0, "depth": 2, "widths": [7]}  # partly outside the space


def new_search(budget=20, seed=0, **options):
    return Tuner(tuple(Dimension.parse(*entry) for entry in SPACE.items()), FIRST, budget, seed, **options)


def finish(search, choose=min):
    while not search.is_finished:
        number = choose(search.ready())
        params = search.ask(number)
        failed = params["widths"] == []
        search.tell(Trial(number, params, None if failed else -((params["x"] - 0.8) ** 2)))
    return search


def test_trials_do_not_depend_on_the_order_in_which_they_finish():
    assert finish(new_search(), min).trials == finish(new_search(), max).trials


def test_a_resumed_search_draws_the_same_trials():
    whole = finish(new_search())
    resumed = new_search(trials={number: whole.trials[number] for number in (*range(9), 10)})
    assert finish(resumed).trials == whole.trials


def test_the_first_trial_is_the_defaults_and_the_rest_fill_the_space():
    trials = finish(new_search(30)).trials
    drawn = [trials[number].params for number in range(1, 30)]
    assert trials[0].params == FIRST
    assert {params["depth"] for params in drawn} == {1, 2, 3}
    assert all(type(params["depth"]) is int and 1e-3 <= params["rate"] <= 1 for params in drawn)
    assert len({params["x"] for params in drawn}) == 29


def test_the_search_moves_towards_good_trials_and_skips_failed_ones():
    search = finish(new_search(40))
    late = [abs(search.trials[number].params["x"] - 0.8) for number in range(20, 40)]
    assert np.median(late) < 0.2  # random draws give 0.3
    assert any(trial.score is None for trial in search.trials.values())
    assert search.best().params["x"] == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(
    "entry",
    [
        [1, 2],
        {"normal": [0, 1]},
        {"uniform": [1, 0]},
        {"log_uniform": [0, 1]},
        {"integer": [0.5, 2]},
        {"choice": []},
    ],
)
def test_a_bad_range_is_named(entry):
    with pytest.raises(InputError, match="search.grid"):
        Dimension.parse("grid", entry)
