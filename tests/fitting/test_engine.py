"""What every fit promises, whatever the table."""

import math
import time
from functools import partial

import numpy as np
import pytest

from kanbench.errors import InputError
from kanbench.fitting.engine import find_equations
from kanbench.fitting.jobs.job import Job, run_job
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.selection.finishing import Finish, finish
from kanbench.fitting.settings import Settings
from kanbench.fitting.starts.plain import from_other_outputs
from kanbench.models.kan import KANRegressor
from kanbench.network.certificate import certify, widened_box
from kanbench.network.graph import Node, Shape, Term
from kanbench.network.size import output_sizes
from kanbench.network.surgery import single


def inputs(rows, columns, seed=0, low=1.0, high=3.0):
    return np.random.default_rng(seed).uniform(low, high, (rows, columns))


def wavy(X, noise=0.05):
    return (
        np.sin(2 * X[:, 0]) * X[:, 1]
        + np.exp(X[:, 2] / 2)
        + np.random.default_rng(9).normal(0, noise, len(X))
    )


def default(X, y, **settings):
    ladder = find_equations(X, y[:, None], Settings(**settings)).ladder
    return ladder.rungs[ladder.default].network


def test_a_power_law_comes_out_with_whole_exponents_and_pi():
    X = inputs(300, 3)
    (node,) = default(X, X[:, 0] * np.sqrt(X[:, 1]) / (4 * math.pi * X[:, 2] ** 2)).nodes
    powers = (Shape(0), Shape(1, exponent=0.5), Shape(2, exponent=-2))
    assert node == Node(0.0, (Term(1 / (4 * math.pi), powers),))


def test_a_kink_that_no_row_passes_is_printed_as_a_line():
    X = inputs(200, 2)
    kinks = Term(2.0, (Shape(0, "abs", shift=5.0),)), Term(1.0, (Shape(1, "ramp", shift=2.0),))
    found = single(2, 1.0, kinks)
    finished = finish(Finish(Problem.of(X, found.predict(X)[:, 0]), found, 5, math.inf, math.inf))
    assert [factor.function for factor in finished.factors()] == ["power", "ramp"]
    np.testing.assert_allclose(finished.predict(X), found.predict(X))


def test_a_jump_takes_the_plainest_place_between_its_rows():
    X = np.concatenate([np.linspace(3000, 3994, 50), np.linspace(4001, 5000, 50)])[:, None]
    found = single(1, 1.0, [Term(2.0, (Shape(0, "step", shift=3997.5),))])
    finished = finish(Finish(Problem.of(X, found.predict(X)[:, 0]), found, 5, math.inf, math.inf))
    assert [factor.shift for factor in finished.factors()] == [4000]


def test_noisy_constants_get_few_digits():
    X = inputs(500, 2)
    y = 3.14159 + 0.271828 * X[:, 0] - 14.1421 * X[:, 1] + np.random.default_rng(1).normal(0, 0.1, 500)
    theta = default(X, y).program.theta
    assert all(value == float(f"{value:.4g}") for value in theta)


def test_the_ladder_climbs_and_every_rung_holds_its_certificate():
    X = inputs(500, 3)
    model = KANRegressor(effort=0.5).fit(X, np.column_stack([wavy(X), X[:, 0] / X[:, 1]])).model_
    rungs, box = model.ladder.rungs, widened_box(X)
    points = np.random.default_rng(2).uniform(box[:, 0], box[:, 1], (5000, 3))
    sizes = [sum(rung.sizes) for rung in rungs]
    assert len(rungs) > 2 and sizes == sorted(sizes)
    assert rungs[model.rung].validation_errors[0] < 0.01 < rungs[0].validation_errors[0]
    for rung in rungs:
        (low, high), values = np.transpose(rung.certificate.bounds), rung.network.predict(points)
        assert ((low <= values) & (values <= high)).all()
        assert rung.sizes == output_sizes(rung.network)


@pytest.mark.parametrize("cap", [1, 8, 25])
def test_the_size_cap_holds_on_every_rung(cap):
    X = inputs(300, 3)
    ladder = find_equations(X, wavy(X)[:, None], Settings(effort=0.3, max_size=cap)).ladder
    assert cap / 3 < max(rung.sizes[0] for rung in ladder.rungs) <= cap


@pytest.mark.parametrize("library", [("x", "x^2"), ("tanh",), ("x", "exp", "log")])
def test_a_restricted_library_and_no_products(library):
    X, settings = inputs(300, 3), Settings(effort=0.3, library=library, max_factors=1)
    for rung in find_equations(X, wavy(X)[:, None], settings).ladder.rungs:
        assert all(settings.allows(f.function, f.exponent) for f in rung.network.factors())
        assert all(len(term.factors) == 1 for node in rung.network.nodes for term in node.terms)
    assert rung.validation_errors[0] < 0.5


@pytest.mark.parametrize(("hidden_layers", "k"), [((), 1), ((3,), 2), ((2, 2), 3), ((2, 3, 2), 5)])
def test_any_depth_and_order_of_the_spline_stage(hidden_layers, k):
    X, fresh = inputs(600, 3), inputs(600, 3, seed=1)
    result = find_equations(X, wavy(X)[:, None], Settings(hidden_layers=hidden_layers, k=k, symbolic=False))
    unexplained = np.mean((result.spline.predict(fresh)[:, 0] - wavy(fresh, 0)) ** 2) / wavy(fresh).var()
    assert result.ladder is None and unexplained < (0.02 if hidden_layers else 0.15)


def test_threads_do_not_change_the_equation():
    X = inputs(9000, 17)
    assert default(X, wavy(X), effort=0.07, n_jobs=1) == default(X, wavy(X), effort=0.07, n_jobs=2)


def test_a_fit_that_runs_out_of_time_still_ends_in_a_certified_equation(monkeypatch):
    clock = iter(range(1, 10**9))
    monkeypatch.setattr(time, "time", lambda: next(clock))
    X = inputs(300, 3)
    network = default(X, wavy(X), effort=1000, max_time=50)
    assert certify(network, widened_box(X)) and next(clock) < 500


@pytest.mark.parametrize("seed", range(12))
def test_awkward_tables_fit_and_certify(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([2, 5, 30, 300]))
    columns = [
        rng.lognormal(0, 4, rows),
        rng.integers(0, 3, rows),
        1e9 + rng.random(rows),
        rng.random(rows) < 0.02,
    ]
    X = np.column_stack([*columns, -rng.random(rows) * 1e-12, rng.integers(0, 4, rows)]).astype(float)
    loss = ["squared_error", "poisson", "gamma", "tweedie"][seed % 4]
    y = 10.0 ** rng.integers(-9, 9) * (X[:, 1] + X[:, 5] + rng.lognormal(0, 1, rows))
    levels, monotone = [0, 0, 0, 0, 0, 4], [*rng.integers(-1, 2, 5) * (seed % 3 == 0), 0]
    settings = Settings(effort=0.2, loss=loss, seed=seed)
    result = find_equations(X, y[:, None], settings, rng.random(rows) + 0.01, levels, monotone)
    for rung in result.ladder.rungs:
        proved = certify(rung.network, rung.certificate.box, monotone, rung.certificate.gaps)
        np.testing.assert_allclose(proved.bounds, rung.certificate.bounds, rtol=1e-9)
        assert (np.transpose(proved.box)[0] <= X.min(axis=0)).all() and (
            X.max(axis=0) <= np.transpose(proved.box)[1]
        ).all()
    assert np.isfinite(result.spline.predict(X)).all()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"library": ("erf",)}, "no function 'erf'"),
        ({"effort": 0}, "effort"),
        ({"hidden_layers": (0,)}, "width"),
    ],
)
def test_bad_settings_are_named(setting, message):
    with pytest.raises(InputError, match=message):
        KANRegressor(**setting).fit(inputs(30, 1), np.ones(30))


def test_a_tangent_that_falls_in_the_middle_of_another_branch_is_not_proved_to_rise():
    box, rising = np.array([[1.882217653589793, 4.482217653589793]]), np.array([1])
    falling, steady = (
        single(1, 0.0, [Term(1.0, (Shape(0, "tan"),)), Term(-c, (Shape(0),))]) for c in (1.001, 0.9)
    )
    assert np.diff(falling.predict(np.array([[3.13], [3.15]]))[:, 0]) < 0
    assert certify(falling, box, rising) is None
    assert certify(steady, box, rising) is not None


def test_an_output_starts_from_a_related_ones_equation():
    X = inputs(300, 3)
    other = single(3, 1.0, [Term(1.0, (Shape(0, "sin", 2.1), Shape(1))), Term(1.2, (Shape(2, "exp", 0.4),))])
    problem = Problem.of(X, 5 - 3 * wavy(X, 0))
    outcome = run_job(Job(problem, partial(from_other_outputs, [single(3, 2.0), other]), "other", work=0.0))
    assert min(candidate.deviance for candidate in outcome.candidates) < 1e-4 * problem.null_deviance


def test_a_jump_is_printed_as_an_indicator_at_a_round_place():
    X = inputs(300, 1)
    model = KANRegressor(effort=0.3).fit(X, 3 * (X[:, 0] > 2) + np.random.default_rng(1).normal(0, 0.01, 300))
    assert "(x0 > 2)" in model.model_.text() or "(x0 < 2)" in model.model_.text()


def test_the_trace_and_the_summary_say_where_the_equation_came_from():
    X = inputs(300, 3)
    model = KANRegressor(effort=0.3, rung="best").fit(X, wavy(X))
    trace = model.trace_["y"]
    assert f"started from: {trace.start}" in model.summary()
    assert trace.stop in ("work spent", "no further gain")
    assert all(0 < count <= trace.tried[kind] for kind, count in trace.accepted.items() if kind != "refit")


def test_the_readable_rung_is_short_and_the_best_is_the_most_accurate():
    X = inputs(1000, 5)
    y = np.sin(X[:, :3] @ [1, 2, -1]) * np.exp(np.cos(X[:, 3] * X[:, 4])) + np.abs(
        X[:, 0] - X[:, 4]
    ) ** 1.3 * np.tanh(X[:, 1] - 2)
    model = KANRegressor().fit(X, y + np.random.default_rng(0).normal(0, 0.01, 1000))
    ladder = model.ladder_table()
    assert ladder.query("chosen")["size"].item() <= 80
    assert ladder["validation_error"].idxmin() == model.model_.with_rung("best").rung
    sizes = ladder.query("size >= 10")["size"].to_numpy()
    assert (sizes[1:] / sizes[:-1]).max() < 2


def test_the_smooth_library_has_no_waves_kinks_or_jumps():
    X = inputs(300, 3)
    model = KANRegressor(effort=0.3, library="smooth", rung="best").fit(X, wavy(X) + (X[:, 2] > 2))
    assert {f.function for f in model.model_.network.factors()} <= {"power", "exp", "log", "tanh"}


def test_a_time_limit_that_cannot_hold_is_refused():
    with pytest.raises(InputError, match="too short for 300 outputs"):
        KANRegressor(max_time=2).fit(inputs(100, 3), inputs(100, 300))
