"""From one output's searches to its few finished equations, and from all outputs' to the ladder."""

import math
from bisect import bisect_left

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.local import Search
from kanbench.fitting.search.starts import plain
from kanbench.fitting.search.workshop import Workshop
from kanbench.fitting.selection.choice import Choice, ample, choose, unexplained
from kanbench.fitting.selection.consensus import consensus
from kanbench.fitting.selection.finishing import FULL_REFIT, Step, Steps, as_step, refitted, shifted
from kanbench.fitting.selection.long_forms import add_long_forms
from kanbench.fitting.solver.marquardt import Fit
from kanbench.network.certificate import certify
from kanbench.network.ladder import Ladder, Rung
from kanbench.network.surgery import join


def _fill_archive(search: Search, work: float) -> None:
    """Find the shorter equations: grow a small one from a constant, and cut the best one down in steps."""
    if search.best.size > 15 and search.problem.settings.start == "auto":
        Search(search.shop, plain(search.shop), max_size=min(25, search.best.size - 1)).run(work, patience=1)
    if search.best.score < math.inf:
        search.now, search.survey = search.shop.record(Fit(search.best.network, search.best.deviance))
    while search.now.size > 8 and not search.problem.meter.overdue and search.cut(search.now.size / 7):
        pass


def _rising(steps: list[Step], default: int) -> Steps:
    """Tidying changes sizes. A step gives way to a later, and so better, one that is no longer."""
    kept = [i for i, step in enumerate(steps) if all(step.size < later.size for later in steps[i + 1 :])]
    return Steps([steps[i] for i in kept], bisect_left(kept, default))


def _finish(problem: Problem, validation: Problem, shop: Workshop, choice: Choice) -> Steps:
    """If the chosen default cannot be finished, the next shorter step takes its place, or else a constant."""
    steps, default = list[Step](), -1
    for index, (network, error) in enumerate(zip(choice.networks, choice.errors, strict=True)):
        iterations = FULL_REFIT if index == choice.default or len(network.program.factors) < 12 else 4
        if step := as_step(problem, refitted(problem, network, iterations), error):
            steps.append(step)
            default += index <= choice.default
    if default < 0:
        constant = plain(shop).network
        steps[:0] = filter(
            None, [as_step(problem, refitted(problem, constant), unexplained(validation, constant))]
        )
    return Steps(steps, max(default, 0))


def find_steps(
    problem: Problem, validation: Problem, leaders: list[Search], work: float, thorough: bool, shift: float
) -> Steps:
    """`thorough` adds the long forms, and `shift` a constant to each equation."""
    _fill_archive(min(leaders, key=lambda leader: leader.best.score), work)
    shops, agreed = [leader.shop for leader in leaders], consensus(leaders)
    choice = choose(shops, validation, agreed)
    found = _finish(problem, validation, shops[0], choice)
    if thorough and choice.errors[choice.default] > ample(problem):
        found = add_long_forms(problem, validation, agreed, shops, found)
    steps = [shifted(problem, step, shift) for step in found.steps] if shift else found.steps
    return _rising(steps, found.default)


def assemble(outputs: list[Steps], problem: Problem) -> Ladder:
    """Rung by rung, each output climbs the same share of its own steps towards its default, then past it."""
    top = max(default for _, default in outputs)
    above = max(len(steps) - 1 - default for steps, default in outputs)
    climb = [
        [steps[round(rung * default / max(top, 1))] for steps, default in outputs] for rung in range(top + 1)
    ]
    climb += [
        [steps[min(default + rung, len(steps) - 1)] for steps, default in outputs]
        for rung in range(1, above + 1)
    ]
    rungs = []
    for steps in climb:
        network = join([step.network for step in steps])
        certificate = certify(network, problem.box, problem.monotone)
        assert certificate is not None, "each output was certified alone"
        rungs.append(
            Rung(network, certificate, tuple(s.size for s in steps), tuple(s.validation_error for s in steps))
        )
    return Ladder(tuple(rungs), top)
