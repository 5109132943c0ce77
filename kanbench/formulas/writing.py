"""A network as the text of a formula, in which each free constant has a name."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import chain, count
from typing import NamedTuple, Protocol

from kanbench.formulas.lowering import Labelled
from kanbench.network.constants import is_held
from kanbench.network.graph import Factor, Network, Node, Shape, Table, Term
from kanbench.network.program import with_constants
from kanbench.network.surgery import new_numbers

NAME = r"[^\W\d]\w*"
_SUM, _PRODUCT, _POWER, _ATOM = range(4)  # how tightly a piece of text binds
_LARGEST_DENOMINATOR = 12
_SHORT_NUMBER = 12  # characters


class Input(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def levels(self) -> tuple[str, ...]: ...


class Text(NamedTuple):
    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


class Written(NamedTuple):
    definitions: list[str]  # of the nodes that have a name or are read more than once
    expression: Text
    names: dict[str, int]  # each constant's position in the network, in the order of reading


def column_text(name: str) -> str:
    return name if re.fullmatch(NAME, name) else "`" + name.replace("`", "``") + "`"


def level_name(constant: str, level: str) -> str:
    return f"{constant}[{level}]"


def _number(value: float) -> Text:
    text = repr(float(value)).removesuffix(".0")
    if (
        len(text) > _SHORT_NUMBER
        and float(ratio := Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)) == value
    ):
        return Text(str(ratio), _PRODUCT)
    return Text(text, _PRODUCT if value < 0 else _ATOM)


def _is(constant: float, value: float) -> bool:
    return is_held(constant) and constant == value


def _joined(parts: Sequence[Text]) -> Text:
    later = (f"- {part.text[1:]}" if part.text[0] == "-" else f"+ {part.text}" for part in parts[1:])
    return Text(" ".join([parts[0].text, *later]), _SUM) if len(parts) > 1 else parts[0]


class Writer:
    """Writes networks on the same inputs, and hands out no name twice."""

    def __init__(self, inputs: Sequence[Input], taken: Iterable[str] = ()) -> None:
        self.inputs = inputs
        self._taken = taken = {*taken, *(column.name for column in inputs)}
        self._constants = (name for n in count(1) if (name := f"c{n}") not in taken)
        self._defined = dict[str, str]()  # names by their text, which repeats only if it names no constant

    def write(self, network: Network, shared: Container[int] = ()) -> Written:
        """The network has one output. The nodes in `shared` get a name, for later outputs to read."""
        self._shared = shared
        constants = [c if is_held(c) else Labelled.of(str(at), c) for at, c in enumerate(network.constants)]
        self._network = with_constants(network, constants)
        self._reads = Counter(factor.source for factor in network.factors())
        self._named = dict[int, str]()
        self._definitions = list[str]()
        self._names = dict[str, int]()
        return Written(self._definitions, self._value(network.outputs[0]), self._names)

    def _constant(self, constant: float) -> Text:
        if not isinstance(constant, Labelled):
            return _number(constant)
        self._names[name := next(self._constants)] = int(constant.name)
        return Text(name)

    def _value(self, number: int) -> Text:
        if number < len(self.inputs):
            return Text(column_text(self.inputs[number].name))
        if number not in self._named:
            text = self._node(node := self._network.nodes[number - len(self.inputs)])
            if self._reads[number] < 2 and not node.name and number not in self._shared:
                return text
            if text.text not in self._defined:
                self._defined[text.text] = self._node_name(node)
                self._definitions.append(f"{self._defined[text.text]} = {text.text}")
            self._named[number] = self._defined[text.text]
        return Text(self._named[number])

    def _node_name(self, node: Node) -> str:
        numbered = (f"{node.name or 'h'}{n}" for n in count(1))
        name = next(name for name in chain([node.name], numbered) if name and name not in self._taken)
        self._taken.add(name)
        return name

    def _node(self, node: Node) -> Text:
        bias = [] if node.terms and _is(node.bias, 0) else [self._constant(node.bias)]
        return _joined([*bias, *map(self._term, node.terms)])

    def _term(self, term: Term) -> Text:
        sign = "-" if _is(term.weight, -1) else ""
        above = [] if sign or _is(term.weight, 1) else [self._constant(term.weight)]
        is_divisor = [isinstance(f, Shape) and is_held(f.exponent) and f.exponent < 0 for f in term.factors]
        texts = [
            self._factor(f) for f, is_below in zip(term.factors, is_divisor, strict=True) if not is_below
        ]
        below = [
            self._factor(f._replace(exponent=-f.exponent)).within(_POWER)  # type: ignore
            for f, is_below in zip(term.factors, is_divisor, strict=True)
            if is_below
        ]
        if len(texts) == 1 and not (sign or above or below):
            return texts[0]
        top = "*".join([weight.text for weight in above] + [text.within(_POWER) for text in texts]) or "1"
        return Text("/".join([sign + top, *below]), _PRODUCT)

    def _factor(self, factor: Factor) -> Text:
        if isinstance(factor, Table):
            return self._table(factor)
        assert isinstance(factor, Shape), "a spline has no closed form"
        if factor.function == "step":
            left = self._value(factor.source).text
            return Text(f"({left} {'>' if factor.scale > 0 else '<'} {self._constant(factor.shift).text})")
        z = self._argument(factor)
        if factor.function != "power":
            pattern = {"ramp": "maximum({}, 0)", "gaussian": "exp(-({})**2)"}.get(factor.function)
            return Text(pattern.format(z.text) if pattern else f"{factor.function}({z.text})")
        if _is(factor.exponent, 1):
            return z
        if _is(factor.exponent, 0.5):
            return Text(f"sqrt({z.text})")
        return Text(f"{z.within(_ATOM)}**{self._constant(factor.exponent).within(_ATOM)}", _POWER)

    def _argument(self, shape: Shape) -> Text:
        if _is(shape.scale, -1):
            shift = [] if _is(shape.shift, 0) else [self._constant(shape.shift)]
            return _joined([*shift, Text("-" + self._value(shape.source).within(_POWER), _PRODUCT)])
        scale = None if _is(shape.scale, 1) else self._constant(shape.scale)
        z = self._value(shape.source)
        if not _is(shape.shift, 0):
            shift_text = (
                _number(-shape.shift)
                if is_held(shape.shift)
                else Text("-" + self._constant(shape.shift).text)
            )
            z = _joined([z, shift_text])
        return Text(f"{scale.text}*{z.within(_POWER)}", _PRODUCT) if scale else z

    def _table(self, table: Table) -> Text:
        column = self.inputs[table.source]
        pairs = list(zip(column.levels, table.values, strict=True))
        if any(map(is_held, table.values)):
            entries = (
                f"{level!r}: {float(v) if is_held(v) else self._constant(v).text}" for level, v in pairs
            )
            return Text(f"{{{', '.join(entries)}}}[{column_text(column.name)}]")
        name = next(self._constants)
        self._names |= {level_name(name, level): int(value.name) for level, value in pairs}  # type: ignore[attr-defined]
        return Text(f"{name}[{column_text(column.name)}]")


def write_outputs(
    whole: Network, networks: Sequence[Network], inputs: Sequence[Input], outputs: Sequence[str]
) -> tuple[str, list[dict[str, int]]]:
    """One formula for `whole`, whose outputs are those networks; and where each has its constants."""
    writer, shared = Writer(inputs, outputs), set(whole.shared_nodes)
    reads = Counter(factor.source for factor in whole.factors())
    written, lines = [], []
    for network, top in zip(networks, whole.outputs, strict=True):
        numbers = new_numbers(whole, (top,))
        written.append(writer.write(network, {numbers[n] for n in shared & numbers.keys() if reads[n] > 1}))
    for output, each in zip(outputs, written, strict=True):
        label = f"{column_text(output)} = " if len(outputs) > 1 else ""
        lines.append("; ".join([*each.definitions, label + each.expression.text]))
    return "\n".join(lines), [each.names for each in written]


def filled_text(text: str, parts: Mapping[tuple[int, int], Written]) -> str:
    """The text with those parts in place of those spans of it."""
    for (start, end), part in sorted(parts.items(), reverse=True):
        text = text[:start] + part.expression.within(_ATOM) + text[end:]
    return "; ".join([*(line for part in parts.values() for line in part.definitions), text])
