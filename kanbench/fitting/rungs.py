"""From one output's archive to its few finished equations, and from all outputs' to the ladder."""

import math
from typing import NamedTuple

import numpy as np

from kanbench.fitting.jumps import place_jumps
from kanbench.fitting.problem import Problem
from kanbench.fitting.scoring import Scored
from kanbench.fitting.search import Search
from kanbench.fitting.solver import Fit, as_it_stands, minimise
from kanbench.fitting.starts import plain
from kanbench.fitting.tidy import fold, round_constants, significant
from kanbench.fitting.workshop import Workshop
from kanbench.network.certificate import certify
from kanbench.network.graph import Network, Node, Shape, Term
from kanbench.network.ladder import Ladder, Rung
from kanbench.network.size import output_sizes
from kanbench.network.surgery import join, topped, with_node

_RUNGS = 11
_CLOSE = 0.05  # in score for each row, which is about a share of the error
_MAX_LENIENCY = 0.04  # a standard error from a few wild rows must not excuse a much worse equation


class Step(NamedTuple):
    """One output's equation on one rung."""

    network: Network
    size: int
    validation_error: float
    is_default: bool


def fill_archive(search: Search, work: float) -> None:
    """Find the shorter equations: grow a small one from a constant, and cut the best one down in steps."""
    if search.best.size > 15 and search.problem.settings.start == "auto":
        Search(search.shop, plain(search.shop), max_size=min(25, search.best.size - 1)).run(work, patience=1)
    if search.best.score < math.inf:
        search.now, search.survey = search.shop.record(Fit(search.best.network, search.best.deviance))
    while search.now.size > 8 and not search.problem.meter.overdue and search.cut(search.now.size / 7):
        pass


def choose(shop: Workshop, validation: Problem) -> tuple[list[tuple[Network, float]], int]:
    """The equations worth finishing, shortest first, with their validation errors; and the default's index.

    An equation's merit blends its validation error with its score on the fitted rows, which steadies the
    choice when the validation rows are few. The default is the shortest within a standard error of the best.
    """
    fitted, front = shop.problem, list[Scored]()
    archive = [*filter(None, [shop.baseline]), *shop.archive.values()]
    for scored in sorted((s for s in archive if s.size <= shop.max_size), key=lambda scored: scored.size):
        if (
            not front
            or scored is shop.baseline
            or scored.score < front[-1].score
            or scored.deviance < 0.98 * front[-1].deviance
        ):
            front.append(scored)
    errors = np.array([validation.row_deviances(scored.network) for scored in front])
    totals = errors.sum(axis=1) + 1e3 * fitted.floor
    trust = 0.7 * validation.n_rows / (validation.n_rows + 50)
    scores = np.array([min(scored.score / fitted.n_rows, 1e9) for scored in front])
    merits = trust * np.log(totals) + (1 - trust) * scores
    limit = next(
        (total for scored, total in zip(front, totals, strict=True) if scored is shop.baseline), math.inf
    )
    best = int(np.where(totals <= limit, merits, np.inf).argmin())
    doubt = ((errors - errors[best]) / totals[best]).std(axis=1) * math.sqrt(validation.n_rows)
    as_good = merits - merits[best] <= trust * np.fmin(doubt, _MAX_LENIENCY)
    default = int(np.flatnonzero(as_good & (totals <= limit))[0])
    # One that is shorter and validates better wins too, unless the fitted rows speak clearly against it.
    close = scores - scores[default] < _CLOSE
    default = int(np.flatnonzero(close & (totals <= totals[default]))[0])
    sizes = np.array([scored.size for scored in front])
    caps = np.geomspace(max(min(6, sizes[best]), 1), sizes[best], _RUNGS) + 1e-9
    picked = sorted({default, best} | {int(merits[sizes <= cap].argmin()) for cap in caps})
    picked = [i for n, i in enumerate(picked) if i == default or (totals[i] < totals[picked[:n]]).all()]
    null = validation.null_deviance if validation.null_deviance > validation.floor else math.inf
    return [(front[i].network, float(errors[i].sum() / null)) for i in picked], picked.index(default)


def _balanced(problem: Problem, network: Network) -> Network:
    """Under a log link, move the bias so that the predicted total is the actual one to 0.1%."""
    predicted = problem.weights @ np.exp(network.predict(problem.X)[:, 0])
    gap, (bias, terms) = math.log(problem.weights @ problem.y / predicted), network.nodes[-1]
    return (
        network
        if abs(gap) < 1e-3
        else with_node(network, len(network.nodes) - 1, Node(round(bias + gap, 4), terms))
    )


def finish(problem: Problem, network: Network, iterations: int) -> Network:
    """Refit on all rows, tidy and round, and write in the link: the network is the whole equation."""
    fit = minimise(problem, place_jumps(problem, network), iterations)
    folded = fold(fit.network)
    if problem.admits(folded):
        fit = as_it_stands(problem, folded)
    network = round_constants(problem, fit).network
    if not problem.loss.log_link:
        return network
    if not network.nodes[-1].terms:
        return with_node(network, 0, Node(significant(problem.mean, 4)))
    return with_link(_balanced(problem, network))


def with_link(network: Network) -> Network:
    return topped(network, Node(0.0, (Term(1.0, (Shape(network.outputs[0], "exp"),)),)))


def finish_steps(problem: Problem, chosen: list[tuple[Network, float]], default: int) -> list[Step]:
    steps: list[Step] = []
    for index, (network, error) in enumerate(chosen):
        finished = finish(
            problem, network, 20 if index == default or len(network.program.factors) < 12 else 4
        )
        size = output_sizes(finished)[0]
        if size <= (problem.settings.max_size or math.inf) and certify(
            finished, problem.box, problem.monotone
        ):
            steps.append(Step(finished, size, error, index <= default))
    return steps


def assemble(outputs: list[list[Step]], problem: Problem) -> Ladder:
    """Rung by rung, each output climbs the same share of its own steps towards its default, then past it."""
    defaults = [max(i for i, step in enumerate(steps) if step.is_default or i == 0) for steps in outputs]
    top = max(defaults)
    choices = [[round(rung * default / max(top, 1)) for default in defaults] for rung in range(top + 1)]
    above = max(len(steps) - 1 - default for steps, default in zip(outputs, defaults, strict=True))
    choices += [
        [min(d + rung, len(s) - 1) for s, d in zip(outputs, defaults, strict=True)]
        for rung in range(1, above + 1)
    ]
    rungs = []
    for choice in choices:
        steps = [steps[i] for steps, i in zip(outputs, choice, strict=True)]
        network = join([step.network for step in steps])
        certificate = certify(network, problem.box, problem.monotone)
        assert certificate is not None, "each output was certified alone"
        rungs.append(
            Rung(network, certificate, tuple(s.size for s in steps), tuple(s.validation_error for s in steps))
        )
    return Ladder(tuple(rungs), top)
