"""A quick estimator that fails, dies or waits on demand."""

import logging
import os
import time
from itertools import count
from pathlib import Path

from kanbench.models.baselines import LinearRegressor


class Probe(LinearRegressor):
    def __init__(
        self, offset: float = 0.0, fail_above: float = 9.0, die_above: float = 9.0, gate: str | None = None
    ):
        super().__init__()
        self.offset, self.fail_above, self.die_above, self.gate = offset, fail_above, die_above, gate

    def fit(self, X, y, sample_weight=None, validation_mask=None):
        logging.getLogger("kanbench.progress").info("offset %s", self.offset)
        if self.offset > self.die_above:
            os._exit(1)
        if self.offset > self.fail_above:
            raise ArithmeticError("as asked")
        if self.gate:
            self._pass_gate(Path(self.gate))
        return super().fit(X, y + self.offset, sample_weight, validation_mask)

    def _pass_gate(self, gate):
        """While the folder exists, each fit takes a ticket in it, and all but the first five wait."""
        for ticket in count():
            try:
                (gate / str(ticket)).mkdir()
                break
            except FileExistsError:
                continue
            except FileNotFoundError:
                return
        while ticket >= 5 and gate.exists():
            time.sleep(0.05)
