"""What is valid, on models that were fitted or whose domain was learned."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kanbench import KANRegressor
from kanbench.models.equation import RangeWarning
from kanbench.models.equation.domain import Domain
from kanbench.models.equation.storage import dumps
from kanbench.network.graph import Network, Node, Shape, Term


def flagged(model, rows):
    return [set(row.index[row]) for _, row in model.flags(rows).iterrows()]


def test_each_reason_has_its_flag(learned):
    model, rows = learned
    assert flagged(model, rows[:20]) == [set()] * 20
    found = flagged(model, rows[20:28])
    assert found[0] == {"far_from_data"}
    assert [flags - {"far_from_data"} for flags in found[1:4]] == [
        {"out_of_range"},
        {"out_of_range", "undefined"},
        {"out_of_range"},
    ]
    assert found[4:] == [{"imputed"}, {"unseen_category"}, set(), set()]


@pytest.mark.parametrize("row", range(20, 26))
def test_every_flag_warns(learned, row):
    with pytest.warns(RangeWarning, match="1 of 1 rows"):
        learned[0].predict(learned[1][row : row + 1])


def test_a_gap_reaches_to_the_rows_and_is_printed(learned):
    model, rows = learned
    (_, below), (above, _) = model.validity.intervals(3)
    assert -1.05 < below < -1 and 1 < above < 1.05
    assert model.predict(rows[22:23], warn=False) == pytest.approx(31 + 3 / min(below, above, key=abs))
    assert re.search(r"'d', valid from -2\.9\d+ to -1\.0\d+ and from 1\.0\d+ to 2\.9\d+,", model.text())
    assert " and from 1.0" in model.latex()


@pytest.mark.parametrize(
    ("targets", "far"),
    [
        ((1, 5), [-3, -0.5, 7.5]),
        ((-0.1, 5), [-3]),
        ((-5, -1), [0.5, 6.9, 7.5]),
        ((0.5, 0.5), [-3, -0.5, 6.9, 7.5]),
    ],
)
def test_a_prediction_far_from_the_targets_is_far_from_the_data(build, targets, far):
    model = build(Network(1, (Node(0.0, (Term(1.0, (Shape(0),)),)),), (1,)))
    model = replace(model, domain=replace(model.domain, targets=(targets,)))
    x = np.array([-3, -0.5, 0.5, 6.9, 7.5])
    assert x[model.flags(x[:, None])["far_from_data"]].tolist() == far


def test_filled_cells_are_no_evidence():
    a = np.linspace(0, 1, 400)
    imputed = np.column_stack([np.zeros(400, bool), np.arange(400) % 4 == 0])
    X = np.column_stack([a, np.where(imputed[:, 1], 0.5, a)])
    network = Network(2, (Node(0.0, (Term(1.0, (Shape(0), Shape(1))),)),), (2,))
    validity = Domain.learn(X, X[:, :1], imputed, network, None).validity(network, None)
    probes = np.array([[0.9, 0.5], [0.9, 0.9]])
    assert validity.far_from_data(probes, probes[:, :1]).tolist() == [True, False]


@pytest.fixture(scope="module")
def fitted():
    """A fluid near its critical point, with a pressure that follows the temperature."""
    rng = np.random.default_rng(0)
    T = rng.uniform(300, 610, 400)
    X = pd.DataFrame({"T": T, "p": np.exp(T / 200) * rng.uniform(1, 1.2, 400), "spare": rng.random(400)})
    y = 1000 - 8000 / (645 - T) + 3 * X["p"]
    return KANRegressor(effort=0.3, n_jobs=1).fit(X, y).model_, X, y


def test_the_valid_range_is_that_of_the_rows_and_the_proof_is_wider(fitted):
    model, X, _ = fitted
    assert model.validity.ranges == tuple(zip(X.min(), X.max(), strict=True))
    assert model.certificate.box[0][1] > 630
    assert not model.flags(X).any(axis=None)
    assert model.flags(X.loc[[X["T"].idxmax()]].assign(T=611))["out_of_range"].all()


def test_no_unflagged_prediction_is_absurd_on_any_rung(fitted):
    model, X, y = fitted
    mixed = X.assign(p=X["p"].to_numpy()[::-1])
    assert model.flags(mixed)["far_from_data"].mean() > 0.6
    assert not model.with_rung(0).flags(mixed).any(axis=None)  # it does not use both
    for rung in map(model.with_rung, model.ladder_table().index):
        predicted = rung.predict(mixed, warn=False)[~rung.flags(mixed).any(axis=1)]
        assert (np.abs(predicted - (y.min() + y.max()) / 2) <= np.ptp(y)).all()


def test_the_saved_regions_hold_no_row(fitted):
    model, X, _ = fitted
    text = dumps(model)
    assert sum(repr(value)[:9] in text for value in X["T"]) <= 3  # the ends of the range, and the median
    assert max(map(len, model.domain.regions.values())) <= 16


def test_a_spline_model_has_flags_too(fitted):
    _, X, y = fitted
    model = KANRegressor(symbolic=False, effort=0.1, n_jobs=1).fit(X, y)
    assert not model.flags(X).any(axis=None) and model.flags(X.assign(T=700))["out_of_range"].all()
