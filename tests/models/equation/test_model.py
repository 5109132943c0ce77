"""What `EquationModel` adds around a network: flags, rungs, intervals, notes and its file."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from kanbench import load
from kanbench.errors import InputError
from kanbench.models.equation.model import RangeWarning
from kanbench.network.graph import Network, Node, Shape, Term
from kanbench.network.ladder import Ladder


@pytest.fixture
def line(build):
    """Two rungs: y = 3, and y = 1 + 2 x."""
    short, long = (
        build(Network(1, (node,), (1,))) for node in (Node(3.0), Node(1.0, (Term(2.0, (Shape(0),)),)))
    )
    return replace(long, ladder=Ladder(short.ladder.rungs + long.ladder.rungs, 1), rung=1)


def test_doubtful_rows_are_flagged_and_warned_about(awkward, rows):
    flags = awkward.flags(rows)
    assert {name: list(flags.index[column]) for name, column in flags.items()} == {
        "out_of_range": [23, 24, 25],
        "undefined": [24, 25],
        "unseen_category": [22],
        "imputed": [21, 28],
        "far_from_data": [],
    }
    with pytest.warns(RangeWarning, match="3 of 31 rows are outside .*'lambda'.*new category in 'grade'"):
        assert np.isfinite(awkward.predict(rows)).all()


def test_it_extrapolates_where_it_can_and_else_takes_the_nearest_point(build):
    model = build(Network(1, (Node(0.0, (Term(1.0, (Shape(0, "log"),)),)),), (1,)))
    X = np.array([[10.0], [0.0], [-1.0]])
    np.testing.assert_allclose(model.predict(X, warn=False), np.log([10, 0.5, 0.5]))
    np.testing.assert_allclose(model.gradient(X, warn=False)[:, 0], [0.1, 2, 2])


def test_unused_columns_are_reported_and_not_needed(awkward, rows):
    assert awkward.notes() == [
        "Nothing was learned about 'y': the model is a constant.",
        "Unused inputs: 'unused'.",
    ]
    np.testing.assert_array_equal(awkward.predict(rows[:5].drop(columns="unused")), awkward.predict(rows[:5]))


def test_choosing_a_rung_changes_the_prediction_and_the_text(line):
    short = line.with_rung(0)
    assert (short.predict([[2.0]]), short.text(legend=False)) == (3, "y0 = 3\n")
    assert short.with_rung(-1) == line
    assert short.ladder_table()[["default", "chosen"]].to_numpy().tolist() == [[False, True], [True, False]]
    with pytest.raises(InputError, match="and 0 to 1"):
        line.with_rung(2)


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
@pytest.mark.parametrize("rung", [0, 1])
def test_intervals_cover_their_share_on_every_rung(line, loss, rung):
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        X = rng.uniform(0.5, 2, (139, 1))
        y = (1 + 2 * X[:, 0]) * rng.gamma(4, 1 / 4, len(X))
        model = replace(line, loss=loss).calibrate(X[:39], y[:39]).with_rung(rung)
        lower, upper = model.predict_interval(X[39:], 0.9)
        covered.append(np.mean((lower <= y[39:]) & (y[39:] <= upper)))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.012)  # exactly 36 / 40 in expectation


def test_intervals_are_refused_where_they_would_not_hold(line):
    X, y = np.ones((8, 1)), np.arange(8.0)
    with pytest.raises(InputError, match="calibration_fraction"):
        line.predict_interval(X)
    with pytest.raises(InputError, match="8 calibration rows"):
        line.calibrate(X, y).predict_interval(X, 0.9)
    with pytest.raises(InputError, match="from 0.5 to 0.999"):
        line.calibrate(X, y).predict_interval(X, 90)
    with pytest.raises(InputError, match="do not apply to the poisson loss"):
        replace(line, loss="poisson").calibrate(X, y)


def test_expressions_are_built_once_and_handed_out_as_copies(line):
    assert line.equations_["y0"] is line.equations_["y0"]
    line.equations_.clear()
    line.derivatives_["y0"].clear()
    assert line.equations_ and line.derivatives_ == {"y0": {"x0": 2}}


def test_saving_and_pickling_keep_everything(awkward, rows, learned, tmp_path):
    learned[0].save(tmp_path / "learned.json")
    assert load(tmp_path / "learned.json") == learned[0]
    model = replace(awkward, exposure="years").calibrate(rows, np.ones((len(rows), len(awkward.outputs))))
    model.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json") == pickle.loads(pickle.dumps(model)) == model
