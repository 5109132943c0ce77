"""What the score prefers, and what the archive keeps."""

import numpy as np
import pytest

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.archive import Archive
from kanbench.fitting.search.objective import Candidate, Objective
from kanbench.fitting.settings import Settings
from kanbench.fitting.solver.fit import minimise
from kanbench.network.constants import ONE, Held
from kanbench.network.graph import Shape, Term
from kanbench.network.surgery import single

X = np.random.default_rng(0).uniform(1, 3, (400, 2))
PROBLEM = Problem.of(X, 2 * X[:, 0] + np.random.default_rng(1).normal(0, 0.1, 400))
LINE = Term(2.0, (Shape(0),))


def assessed(*terms, problem=PROBLEM):
    return Objective(problem).assess(minimise(problem, single(2, 0.1, terms), 10).network)[0]


def test_the_length_is_constants_nodes_and_choices():
    objective = Objective(Problem.of(np.tile(X, (99, 1)), np.tile(X[:, 0], 99)))
    size, constants, length = objective.measure(single(2, 0.1, [Term(2.0, (Shape(0, "exp", 0.3), Shape(1)))]))
    assert (size, constants) == (9, 3)  # 0.1 + 2*exp(0.3*a)*b
    any_signal = np.log(99 * len(X) / 6)
    assert length / objective.price == pytest.approx(3 + 9 / 4 + 2.5 + 2 + any_signal, rel=1e-3)


def test_a_needless_term_and_a_spike_on_one_row_both_lose():
    worst = int(np.abs(PROBLEM.y - 2 * X[:, 0]).argmax())
    spike = Term(0.3, (Shape(1, "gaussian", 1e5, X[worst, 1]),))
    plain = assessed(LINE)
    assert assessed(LINE, spike).deviance < plain.deviance
    assert plain.score < assessed(LINE, Term(0.1, (Shape(1),))).score < assessed(LINE, spike).score


def test_an_equation_without_a_proof_on_the_wide_box_pays_for_it():
    tight = PROBLEM.variant(400, is_tight=True)
    poles = (Shape(1, shift=Held(shift), exponent=-ONE) for shift in (0.9, 0.3))
    near, far = (assessed(LINE, Term(1e-9, (pole,)), problem=tight) for pole in poles)
    assert near.score - far.score == pytest.approx(400 * np.log(3), rel=0.1)


def test_the_front_holds_those_that_beat_every_shorter_one():
    archive = Archive(
        Candidate(None, 0, 0, score, size, 4.0 * size)
        for size, score in [(1, 9), (3, 5), (3, 6), (4, 7), (5, 2), (9, 40)]
    )
    assert [(c.size, c.score) for c in archive.front()] == [(1, 9), (3, 5), (5, 2)]
    assert [c.size for c in archive.members()] == [1, 3, 4, 5]
    assert archive.best(4).size == 3


def test_no_equation_is_admitted_whose_log_link_could_overflow():
    X = np.random.default_rng(0).uniform(0, 1, (200, 1))
    objective = Objective(Problem.of(X, np.ones(200), Settings(loss="poisson")))
    problem = objective.problem
    networks = [single(1, 0.0, [Term(slope, (Shape(0),))]) for slope in np.geomspace(10, 1000, 30).tolist()]
    admitted = [bool(objective.admit(network)) for network in networks]
    assert admitted == [problem.admits(problem.loss.linked(network)) for network in networks]
    assert admitted[0] and not admitted[-1]


def test_a_bump_on_one_wild_row_has_no_score_and_a_real_peak_has():
    def score(width):
        peak = single(2, 0.0, [LINE, Term(50.0, (Shape(1, "gaussian", 1 / width, X[0, 1]),))])
        problem = Problem.of(X, PROBLEM.y + peak.predict(X)[:, 0] - 2 * X[:, 0])
        return Objective(problem).assess(minimise(problem, peak, 5).network)[0].score

    assert score(0.001) == np.inf > score(0.05)
