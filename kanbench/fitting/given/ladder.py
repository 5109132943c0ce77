"""From a user's formula and a prepared table to a ladder of certified equations."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kanbench.errors import InputError
from kanbench.fitting.engine import Result, announce_compiling, thread_pools
from kanbench.fitting.given.constants import fit_constants, with_printed_digits
from kanbench.fitting.given.errors import estimates, information
from kanbench.fitting.given.gauge import holding, learned_values, with_part
from kanbench.fitting.given.learning import Grown, Learner, neutral_value
from kanbench.fitting.given.refining import allowed_rows, before_link, deviance, under_norm
from kanbench.fitting.given.refusals import check_proved
from kanbench.fitting.given.subdivision import PiecewiseProblem
from kanbench.fitting.problem.measures import for_target
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import metered
from kanbench.fitting.selection.bounding import bounded
from kanbench.fitting.selection.rungs import Step, assemble, ranked, rising
from kanbench.fitting.selection.stated import Judged, state
from kanbench.fitting.settings import Settings
from kanbench.fitting.solver.linearisation import left_out_errors, linearise
from kanbench.fitting.trace import Trace
from kanbench.formulas.formula import Formula
from kanbench.formulas.lowering import Draft, labelled_positions, printed_network, working_network
from kanbench.formulas.tree import Expression, constant_names, inputs_read, learned_parts
from kanbench.formulas.writing import Input, Writer, filled_text
from kanbench.network import surgery
from kanbench.network.constants import Held
from kanbench.network.form import Form
from kanbench.network.graph import Floats, Mask, Network
from kanbench.network.ladder import Rung
from kanbench.network.size import size_shares

ORIGIN = "the given formula"
# For a part whose neutral value is undefined, as in 1/(x + 0)
_OTHER_VALUES = (1.0, 0.5, 10.0, -1.0, 1e3, -1e3, 1e6)
_LEVERAGE_ROWS = 20_000


class _Output(NamedTuple):
    problem: PiecewiseProblem
    steps: list[Step]  # A size counts only the learned nodes, and an origin is a key of `grown`.
    grown: dict[str, Grown]
    trace: Trace


def _left_out_ratio(problem: Problem, draft: Draft) -> float:
    """The deviance with each row predicted by a fit without it, over the deviance."""
    sample = problem.variant(_LEVERAGE_ROWS, problem.is_tight)
    at = linearise(working_network(before_link(problem, draft))[0].program, sample.rows, sample.null_deviance)
    errors = left_out_errors(at.residual, at.leverage)
    ratio = 1 + float(errors @ errors - at.residual @ at.residual) / (at.deviance + sample.floor)
    return 1 + (ratio - 1) * sample.n_rows / problem.n_rows if math.isfinite(ratio) else 1.0


def _first_draft(
    problem: PiecewiseProblem, formula: Formula, expression: Expression, rng: np.random.Generator
) -> Draft:
    """The user's constants fitted, with each learned part at its neutral value."""
    starts = {name: formula.starts[name] for name in constant_names(expression)}
    draft = Draft(
        expression, {name: 1.0 if v is None else v for name, v in starts.items()}, {}, problem.n_inputs
    )
    unknown, parts = [name for name, start in starts.items() if start is None], learned_parts(expression)
    tried = []
    for other in (None, *_OTHER_VALUES) if parts else (None,):
        for learned in parts:
            value = neutral_value(expression, learned) if other is None else Held(other)
            draft = with_part(draft, learned, surgery.single(problem.n_inputs, value))
        tried.append(fitted := fit_constants(problem, draft, unknown, rng))
        is_finite = deviance(problem, fitted) < math.inf and allowed_rows(problem, fitted).all()
        if is_finite and problem.admits(printed_network(fitted), problem.tight_box):
            return fitted
    return tried[0]


def _fit_output(
    table: PiecewiseProblem,
    formula: Formula,
    k: int,
    validation: Mask | None,
    inputs: Sequence[Input],
    output: str,
    deadline: float,
) -> _Output:
    expression, rng = formula.expressions[k], np.random.default_rng((table.settings.seed, k))
    is_complete = ~np.isnan(table.X[:, inputs_read(expression)]).any(axis=1)
    if is_complete.sum() < max(count := len(constant_names(expression)), 1):
        raise InputError(
            f"The formula for {output!r} has {count:,} constants, but only {is_complete.sum():,} rows "
            "have all the inputs that it reads."
        )
    problem = table
    if np.isnan(table.X).any():
        X = table.filled_inputs()[is_complete]
        problem = replace(table, X=X, y=table.y[is_complete], weights=table.weights[is_complete])
    draft = _first_draft(problem, formula, expression, rng)
    check_proved(problem, draft, inputs, output)
    learner = Learner(problem, None if validation is None else validation[is_complete], deadline, rng)
    ratio, found = _left_out_ratio(problem, draft), learner.grow(draft)
    steps = [
        Step(printed_network(each.draft), each.size(), each.error, str(i)) for i, each in enumerate(found)
    ]
    is_held = np.zeros(problem.n_rows, dtype=bool) if validation is None else validation[is_complete]
    judged = Judged(problem, np.ones(problem.n_rows, dtype=bool), is_held, validation is not None)
    grown, kept = {}, []
    for step in rising(steps):
        each = found[int(step.origin)]
        if problem.norm:  # the learned constants are rounded already
            exact = under_norm(problem, holding(each.draft, learned_values(each.draft)))
            each = each._replace(draft=each.draft.with_values(exact.values))
        grown[step.origin] = each = each._replace(draft=with_printed_digits(problem, each.draft))
        stated = state(problem, working_network(each.draft)[0], judged)
        network = bounded(problem, printed_network(each.draft))
        kept.append(
            ranked(Step(network, step.size, ratio * step.error, step.origin, stated), problem.settings)
        )
    plain = Trace(ORIGIN, "nothing to search for", 0, 0.0, {}, {}, problem.n_rows, 0, False)
    return _Output(problem, kept, grown, learner.traces[-1] if learner.traces else plain)


def _form(formula: Formula, outputs: list[_Output], chosen: list[Grown], writer: Writer) -> Form:
    written, found = {}, []
    for output, grown in zip(outputs, chosen, strict=True):
        draft = grown.draft
        names = {name: name for name in constant_names(draft.expression)}
        for learned in draft.parts:
            written[learned.span] = writer.write(part := draft.part(learned))
            labels = {at: label for label, at in labelled_positions(part).items()}
            names |= {name: labels[at] for name, at in written[learned.span].names.items()}
        network = working_network(draft)[0]
        positions = labelled_positions(network)
        known = information(output.problem, network, [positions[label] for label in names.values()])
        found.append(estimates({name: draft.values[label] for name, label in names.items()}, known))
    return Form(filled_text(formula.text, written), tuple(found), tuple(grown.size() for grown in chosen))


def fit_formula(
    formula: Formula,
    inputs: Sequence[Input],
    output_names: Sequence[str],
    X: Floats,
    Y: Floats,
    settings: Settings,
    weights: Floats | None = None,
    levels: Sequence[int] | None = None,
    monotone: Sequence[int] | None = None,
    validation: Mask | None = None,
    start: Network | None = None,
    began: float | None = None,
    ranges: Mapping[int, tuple[float, float]] | None = None,
) -> Result:
    """As `find_equations`. `max_size` limits what is learned, and the result's spline is its default rung."""
    if start is not None or not settings.symbolic:
        raise InputError("A formula has no spline stage, so it takes neither a network nor symbolic=False.")
    began, seconds = began or time.time(), settings.max_time or math.inf
    order = np.random.default_rng(settings.seed).permutation(len(X))  # the first rows are a fair sample
    weights = None if weights is None else weights[order]
    validation = None if validation is None else validation[order]
    table = PiecewiseProblem.of(X[order], Y[order, 0], settings, weights, tuple(levels or ()), monotone)
    table = table.covering(ranges or {})
    announce_compiling()
    outputs = list[_Output]()

    def described(rung: Rung) -> Rung:
        chosen = [output.grown[key] for output, key in zip(outputs, rung.origins, strict=True)]
        form = _form(formula, outputs, chosen, Writer(inputs, [*formula.own_names, *output_names]))
        names = [node.name for node in rung.network.nodes if node.name]
        has_shared_definitions = len(set(names)) < len(names)
        network = surgery.without_copies(rung.network) if has_shared_definitions else rung.network
        return replace(rung, network=network, sizes=size_shares(network), origins=(), form=form)

    with thread_pools().limit(limits=1), np.errstate(all="ignore"):
        for k, name in enumerate(output_names):
            with metered(deadline := began + seconds * (k + 1) / len(output_names)):
                own = for_target(table, Y[order, k])
                outputs.append(_fit_output(own, formula, k, validation, inputs, name, deadline))
        ladder = assemble([output.steps for output in outputs], [(1.0, 0.0)] * len(outputs), table)
        ladder = replace(ladder, rungs=tuple(map(described, ladder.rungs)))
    return Result(ladder.rungs[ladder.default].network, ladder, tuple(output.trace for output in outputs))
