"""A network with the names, units and ranges that make it an equation."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kanbench.equations.groups import UNNAMED
from kanbench.equations.margins import Margins
from kanbench.equations.names import Names
from kanbench.equations.validity import Validity
from kanbench.network.graph import Network, Table
from kanbench.network.ladder import Certificate
from kanbench.network.size import output_sizes

BLANK = -2  # the code of a label that stands for an empty cell
_SHORT = 30  # nodes; an expression up to this size reads well without named parts


class Variable(NamedTuple):
    """An input or an output."""

    name: str
    unit: str = ""
    levels: tuple[str, ...] = ()  # of a categorical input; or two classes, for the probability of the second
    fill: float = 0.0  # stands in for a missing input; for a categorical one, the code of a level
    # Every label that is understood, with its code or `BLANK`. Those of over two characters are case-folded.
    spellings: tuple[tuple[str, int], ...] = ()

    @property
    def blank_is_level(self) -> bool:
        """In a column that marks some rows, an empty cell means "no" and is not missing."""
        return dict(self.spellings).get("", BLANK) != BLANK


def _output_name(output: Variable) -> str:
    """P_fail for the probability of the class `fail`, and P_cracked where the column `cracked` says yes."""
    if not output.levels:
        return output.name
    positive = output.levels[1]
    if positive.casefold() in ("1", "y", "yes", "true"):
        return f"P {output.name}"
    is_word = len(positive) > 2 and positive[0].isalpha() and positive.casefold() != "false"
    return f"P {positive}" if is_word else f"P {output.name} {positive}"


class Symbols(NamedTuple):
    """Identifiers that are safe to print, whatever the columns are called."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    values: tuple[str, ...]  # by the network's value numbers: inputs, then nodes
    tables: dict[Table, str]


@dataclass(frozen=True)
class Equation:
    network: Network
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    certificate: Certificate
    validity: Validity
    exposure: str | None = None  # the outputs are rates per unit of this column
    is_given: bool = False  # by the user as a formula, and so printed in one piece as it was written
    margins: Margins | None = None  # of the tolerance limits that the exports carry

    @cached_property
    def named_nodes(self) -> set[int]:
        """Those printed under a name: the outputs, and a node that has one or is read more than once.

        In a long output the others get a name too, which only breaks the line and adds nothing to the size.
        """
        network = self.network
        nodes = {n: network.nodes[n - network.n_inputs] for n in network.nodes_behind(network.outputs)}
        reads = Counter(f.source for node in nodes.values() for term in node.terms for f in term.factors)
        sizes = () if self.is_given else zip(network.outputs, output_sizes(network), strict=True)
        in_long_outputs = network.nodes_behind(output for output, size in sizes if size > _SHORT)
        return {
            *network.outputs,
            *in_long_outputs,
            *(n for n, node in nodes.items() if node.name or reads[n] > 1),
        }

    @cached_property
    def symbols(self) -> Symbols:
        """Symbols for people: a column keeps its name where that is an identifier."""
        names = Names()
        columns = names.for_columns([v.name for v in self.inputs] + list(map(_output_name, self.outputs)))
        return self._complete(names, columns[: len(self.inputs)], columns[len(self.inputs) :])

    @cached_property
    def code_symbols(self) -> Symbols:
        """Symbols for compilers. A numbered prefix rules out keywords, macros and clashes of case."""
        inputs = [f"x{i}_{name}" for i, name in enumerate(self.symbols.inputs, 1)]
        outputs = [f"y{i}_{name}" for i, name in enumerate(self.symbols.outputs, 1)]
        return self._complete(Names(inputs + outputs), inputs, outputs, is_code=True)

    def _complete(
        self, names: Names, inputs: list[str], outputs: list[str], is_code: bool = False
    ) -> Symbols:
        network = self.network
        values = inputs + [""] * len(network.nodes)
        numbers = range(network.n_inputs, len(values))
        for number in numbers if is_code else sorted(numbers, key=lambda n: n not in self.named_nodes):
            node = network.nodes[number - network.n_inputs]
            if number in network.outputs:
                values[number] = outputs[network.outputs.index(number)]
            elif is_code and node.name:  # the number sets it apart, whatever the name's case
                values[number] = f"{names.numbered('h')}_{node.name}"
            elif node.name in ("", UNNAMED):
                values[number] = names.numbered(node.name or "h")
            else:
                values[number] = names.unique(node.name)
        tables = dict.fromkeys(factor for factor in network.factors() if isinstance(factor, Table))
        table_names = {table: names.unique(f"{inputs[table.source]}_factor") for table in tables}
        return Symbols(tuple(inputs), tuple(outputs), tuple(values), table_names)
