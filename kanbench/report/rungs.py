"""What to show in place of an equation that is too long for a terminal or a picture."""

from kanbench.models.equation.model import EquationModel
from kanbench.network.size import output_sizes

# Expression nodes in a rung's largest output, with all that it shares
_TOO_LONG, READABLE = 300, 150


def _size(model: EquationModel, rung: int) -> int:
    return max(output_sizes(model.ladder.rungs[rung].network)) if model.ladder else 0


def is_too_long(model: EquationModel) -> bool:
    return _size(model, model.rung) > _TOO_LONG


def stand_ins(model: EquationModel) -> list[EquationModel]:
    """The model at each of its readable rungs, the most accurate first. Empty if its own rung will do."""
    rungs = reversed(range(model.rung if is_too_long(model) else 0))
    shorter = (model.with_rung(rung) for rung in rungs if _size(model, rung) <= READABLE)
    return [other for other in shorter if other.network.used_inputs]
