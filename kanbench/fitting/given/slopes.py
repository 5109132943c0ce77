"""A network's values on some rows, and their derivatives by chosen constants."""

from collections.abc import Sequence

import numpy as np

from kanbench.network.graph import Floats, Network
from kanbench.network.kernels import Pass, backward, forward
from kanbench.network.library import LOG, POWER
from kanbench.network.program import CODE, FIRST, SOURCE


class Slopes:
    def __init__(self, network: Network, positions: Sequence[int], X: Floats) -> None:
        self.program = program = network.program
        self.positions = np.array(positions, np.int64)
        self.inputs = np.array(X.T, order="C")
        self.output = int(program.outputs[0])
        self._columns = np.full(len(program.theta), -1)
        self._columns[self.positions] = np.arange(len(positions))
        self._one_sided = [
            (source, at)
            for code, source, at in program.factors[:, [CODE, SOURCE, FIRST]].tolist()
            if code == LOG or (code == POWER and (program.theta[at + 2] % 1 or not program.held[at + 2]))
        ]

    def forward(self, values: Floats | None = None) -> tuple[Floats, Pass]:
        """All the network's constants, with those values for the chosen ones; and the pass over the rows."""
        theta = self.program.theta.copy()
        if values is not None:
            theta[self.positions] = values
        return theta, forward(self.program, theta, self.inputs, 0, self.inputs.shape[1])

    def is_defined(self, theta: Floats, passed: Pass) -> bool:
        """The kernels would take the logarithm or the root of a negative number's absolute value."""
        for source, at in self._one_sided:
            u = self.inputs[source] if source < len(self.inputs) else passed.nodes[source - len(self.inputs)]
            if theta[at] * ((u.min() if theta[at] > 0 else u.max()) - theta[at + 1]) < 0:
                return False
        return bool(np.isfinite(passed.nodes[self.output]).all())

    def backward(self, theta: Floats, passed: Pass, seed: Floats, node: int = -1) -> tuple[Floats, Floats]:
        """`seed` times the derivatives of a node, by default the output: constants by rows, and nodes by
        rows."""
        node = self.output if node < 0 else node
        jacobian, by_node, _ = backward(
            self.program, theta, self.inputs, 0, passed, node, seed, self._columns
        )
        return np.where(np.isfinite(jacobian), jacobian, 0.0), by_node
