"""From one output's searches to its few finished equations, and from all outputs' to the ladder."""

import math

from kanbench.fitting.choice import ample, choose, unexplained
from kanbench.fitting.consensus import consensus
from kanbench.fitting.finishing import FULL_REFIT, Step, as_step, refitted
from kanbench.fitting.long_forms import add_long_forms
from kanbench.fitting.problem import Problem
from kanbench.fitting.search import Search
from kanbench.fitting.solver import Fit
from kanbench.fitting.starts import plain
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


def _rising(steps: list[Step]) -> list[Step]:
    """Tidying changes sizes. A step goes if a later, and so better, one is no longer."""
    kept: list[Step] = []
    for step in steps:
        while kept and kept[-1].size >= step.size:
            step = step._replace(up_to_default=kept.pop().up_to_default or step.up_to_default)
        kept.append(step)
    return kept


def find_steps(
    problem: Problem, validation: Problem, leaders: list[Search], work: float, thorough: bool
) -> list[Step]:
    """One output's finished equations, shortest first. `thorough` adds the long forms."""
    _fill_archive(min(leaders, key=lambda leader: leader.best.score), work)
    shops, steps = [leader.shop for leader in leaders], list[Step]()
    agreed = consensus(leaders)
    networks, errors, default = choose(shops, validation, agreed)
    for index, (network, error) in enumerate(zip(networks, errors, strict=True)):
        iterations = FULL_REFIT if index == default or len(network.program.factors) < 12 else 4
        if step := as_step(problem, refitted(problem, network, iterations), error, index <= default):
            steps.append(step)
    if not any(step.up_to_default for step in steps):
        constant = plain(shops[0]).network
        error = unexplained(validation, constant)
        steps[:0] = filter(None, [as_step(problem, refitted(problem, constant), error, True)])
    if thorough and errors[default] > ample(problem):
        steps = add_long_forms(problem, validation, agreed, shops, steps)
    return _rising(steps)


def assemble(outputs: list[list[Step]], problem: Problem) -> Ladder:
    """Rung by rung, each output climbs the same share of its own steps towards its default, then past it."""
    defaults = [max(i for i, step in enumerate(steps) if step.up_to_default) for steps in outputs]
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
