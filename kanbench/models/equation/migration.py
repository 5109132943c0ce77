"""Models from files of version 1, which kanbench wrote up to 0.2.1."""

import os
from dataclasses import replace

from kanbench.errors import InputError
from kanbench.models.equation.model import EquationModel
from kanbench.network.ladder import Rung
from kanbench.network.size import output_sizes

_ROUNDING = 1e-9  # of the bounds' size, by which two proofs of one equation may differ


def from_version_1(model: EquationModel, path: str | os.PathLike[str]) -> EquationModel:
    """Those files have no checksum, so each rung is proved again. They counted a shared node at each use."""
    if model.ladder is None:
        return model
    for position, rung in enumerate(model.ladder.rungs):
        if not _is_proved(rung):
            raise InputError(
                f"{path} was changed after it was saved: the equation of rung {position} does not meet its "
                "certificate, so its stated error may not hold either. Restore the original, or fit again."
            )
    rungs = tuple(replace(rung, sizes=output_sizes(rung.network)) for rung in model.ladder.rungs)
    return replace(model, ladder=replace(model.ladder, rungs=rungs))


def _is_proved(rung: Rung) -> bool:
    """Today's proof may find tighter bounds than the stored ones, which then still hold."""
    from kanbench.network.certificate import certify

    stored = rung.certificate
    proved = certify(rung.network, stored.box, stored.monotone)
    if proved is None:
        return False
    for (low, high), (new_low, new_high) in zip(stored.bounds, proved.bounds, strict=True):
        slack = _ROUNDING * max(abs(low), abs(high))
        if new_low < low - slack or new_high > high + slack:
            return False
    return True
