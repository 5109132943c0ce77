"""The certificate of a given formula, proved piece by piece.

Interval arithmetic overstates a range wherever an input appears twice, as in the divisor 1 + b*x + c*x**2.
The search avoids such forms, but a user's form is fixed. The overstatement shrinks with the box, so a box on
which the proof fails is halved, until every piece is proved or one is as small as a point.
"""

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.network.graph import Floats, Network
from kanbench.network.intervals import GAP_HIGH, GAP_LOW, HIGH, LOW, PROVED
from kanbench.network.program import SOURCE
from kanbench.network.proof import value_bounds

_NARROWEST = 1e-9  # of an input's range
_MOST_PIECES = 20_000


def _halves(piece: Floats, j: int) -> tuple[Floats, Floats]:
    """Cut at the input's gap if it has one. A range of several decades is cut in its logarithm."""
    low, high, gap_low, gap_high = piece[j].tolist()
    middle = np.sqrt(low) * np.sqrt(high) if 0 < 100 * low < high else (low + high) / 2
    lower, upper = piece.copy(), piece.copy()
    lower[j] = low, gap_low if gap_low < gap_high else middle, 0, 0
    upper[j] = gap_high if gap_low < gap_high else middle, high, 0, 0
    return lower, upper


class PiecewiseProblem(Problem):
    def _suspects(self, network: Network, piece: Floats, is_constrained: bool) -> list[int] | None:
        """None if the piece is proved, or else the inputs that have a part in the failure."""
        program = network.program
        failed, _ = value_bounds(program, program.theta, piece)
        if failed != PROVED:
            return sorted(network.inputs_behind[program.factors[failed, SOURCE]])
        return list(network.used_inputs) if is_constrained and not super().admits(network, piece) else None

    def cover(
        self, network: Network, box: Floats, with_constraints: bool
    ) -> tuple[list[Floats], Floats | None]:
        """The pieces that were proved, and the one at which the proof gave up, if it did."""
        is_constrained = with_constraints and self.is_constrained
        box = box.copy()
        box[self.monotone != 0 if is_constrained else [], GAP_LOW:] = 0  # a direction holds across a gap too
        proved, waiting = [], [(box, np.where(np.array(self.levels) > 0, 0.0, box[:, LOW] < box[:, HIGH]))]
        while waiting:
            piece, shares = waiting.pop()
            if (suspects := self._suspects(network, piece, is_constrained)) is None:
                proved.append(piece)
                continue
            j = max(suspects, key=shares.__getitem__, default=0)
            if not suspects or shares[j] < _NARROWEST or len(proved) > _MOST_PIECES:
                return proved, piece
            shares = shares.copy()
            shares[j] /= 1 if piece[j, GAP_LOW] < piece[j, GAP_HIGH] else 2
            waiting += [(half, shares) for half in _halves(piece, j)]
        return proved, None

    def bounds(self, network: Network, box: Floats | None = None) -> Floats | None:
        box = self.box if box is None else box
        if (whole := super().bounds(network, box)) is not None:
            return whole
        pieces, failed = self.cover(network, box, with_constraints=False)
        if failed is not None:
            return None
        program = network.program
        each = np.array([value_bounds(program, program.theta, piece)[1] for piece in pieces])
        known = np.zeros(each.shape[1:])
        known[:, LOW], known[:, HIGH] = each[:, :, LOW].min(axis=0), each[:, :, HIGH].max(axis=0)
        known[: len(box), : box.shape[1]] = box
        return known

    def admits(self, network: Network, box: Floats | None = None) -> bool:
        return self.cover(network, self.box if box is None else box, with_constraints=True)[1] is None
