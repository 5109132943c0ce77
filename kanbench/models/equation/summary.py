"""What an equation model says about itself, in sentences."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from kanbench.equations.equation import Variable
from kanbench.loss_names import ERROR_NAMES, QUANTILES, WORST
from kanbench.models.equation.domain import Domain
from kanbench.models.equation.stated import error_lines
from kanbench.network.graph import Mask, Network
from kanbench.network.ladder import Ladder
from kanbench.tables.columns import quoted
from kanbench.tables.preparation.matrix import Preparation

_LITTLE_LEARNED = 0.02  # share of the variance explained on validation rows

# What the rows with each flag do. The braces take the inputs concerned.
FLAG_MEANINGS = {
    "out_of_range": "are outside the valid range of {}",
    "far_from_data": "are far from the training rows, or their prediction is far from all targets",
    "undefined": "have no finite value, and get that of the nearest point in range",
    "unseen_category": "have a new category in {}, which is treated as a gap",
    "imputed": "have a gap in {}, which is filled with the training median or mode",
}
WITHOUT_DOMAIN = (
    "This model was saved by kanbench 0.2.1 or earlier, with no checksum: an edit that its proof survives "
    "would go unnoticed, as would a wrong stated error. No row is flagged as far_from_data until it "
    "is fitted again."
)


def accuracy(outputs: Sequence[Variable], ladder: Ladder, rung: int, loss: str) -> list[str]:
    chosen, best = ladder.rungs[rung], ladder.rungs[ladder.best]
    default = "default" if ladder.tolerance else "readable one"
    lines = [
        f"Rung {rung} of the ladder's 0 to {len(ladder.rungs) - 1}; "
        f"the {default} is {ladder.default}, and the best {ladder.best}."
    ]
    share = "the share left unexplained"
    if loss in (*WORST, *QUANTILES):
        share = f"the share left of the best constant's {ERROR_NAMES[loss]}"
    for k, output in enumerate(outputs):
        size, error = chosen.sizes[k], chosen.validation_errors[k]
        lines.append(f"{output.name!r}: {size} nodes, validation error {error:.3g} ({share}).")
        if best.validation_errors[k] < error:
            lines[-1] += f" The best rung leaves {best.validation_errors[k]:.3g} with {best.sizes[k]} nodes."
        if chosen.form and chosen.form.is_given and chosen.form.learned_sizes[k]:
            lines[-1] += f" Of its nodes, {chosen.form.learned_sizes[k]} were learned."
        if chosen.origins:
            lines[-1] += f" Its search started from: {chosen.origins[k]}."
        lines += error_lines(chosen, k, output, loss)
    return lines


def notes(
    network: Network, preparation: Preparation, outputs: Sequence[Variable], ladder: Ladder | None, rung: int
) -> list[str]:
    names, sentences = preparation.names, []
    for position, output in enumerate(outputs):
        if not network.inputs_behind[network.outputs[position]]:
            sentences.append(f"Nothing was learned about {output.name!r}: the model is a constant.")
        elif ladder and ladder.rungs[rung].validation_errors[position] > 1 - _LITTLE_LEARNED:
            sentences.append(
                f"Little was learned about {output.name!r}: under 2% of its variation is explained."
            )
    if unused := [name for i, name in enumerate(names) if i not in network.used_inputs]:
        sentences.append(f"Unused inputs: {quoted(unused)}.")
    if left_out := [f"{name!r} ({reason})" for name, reason in preparation.left_out.items()]:
        sentences.append(f"Left out: {', '.join(left_out)}.")
    for name, direction in zip(
        names, ladder.rungs[rung].certificate.monotone if ladder else (), strict=False
    ):
        if direction:
            change = "decreases" if direction > 0 else "increases"
            sentences.append(f"Proved on the valid ranges: no output {change} as {name!r} grows.")
    if ladder and (bounds := ladder.rungs[rung].certificate.promise):
        sentences.append(f"Proved on the valid ranges: the equation is {bounds}.")
    return sentences


def ranges_by_hand(preparation: Preparation, domain: Domain) -> Iterator[str]:
    for j, first, last in domain.seen:
        low, high = domain.ranges[j]
        yield (
            f"The valid range of {preparation.names[j]!r} was set by hand, from {low:g} to {high:g}. "
            f"The rows lie from {first:g} to {last:g}"
            + (", and no stated error holds beyond them" if low < first or high > last else "")
            + "."
        )


def outliers_left_out(name: str, rows: int) -> str:
    return (
        f"Values of {name!r} that lie far off, where no input explains it, and were weighted down: {rows:,}. "
        "The stated error counts them."
    )


def doubts(preparation: Preparation, reasons: Mapping[str, Mask]) -> list[str]:
    """A sentence for each flag that a row has. The masks are rows by inputs or outputs."""
    sentences = []
    for flag, mask in reasons.items():
        if mask.any():
            columns = quoted(list(compress(preparation.names, np.atleast_1d(mask.any(axis=0)))))
            rows = f"{mask.any(axis=1).sum():,} of {len(mask):,} rows"
            sentences.append(f"{rows} {FLAG_MEANINGS[flag].format(columns)}.")
    return sentences
