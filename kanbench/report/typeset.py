"""Equations as MathML, which browsers draw with no script, font download or network."""

import re

from latex2mathml.converter import convert
from markupsafe import Markup

from kanbench.equations.equation import Equation
from kanbench.equations.latex import latex_lines, latex_symbol
from kanbench.report.blocks import MathBlock

_LONG = 110  # characters of LaTeX, past which a product may break between its factors
_AFTER = r"\hspace{0em}\mathrm{}"  # with something before it, a sign is spaced as an operation
_STRUCTURE = re.compile(r"\\left|\\right|[{}]|\\,")


def mathml(latex: str) -> Markup:
    """The printers build LaTeX from safe symbols alone, so no user's text passes through here."""
    if r"\frac" not in latex:  # stretching brackets come with wide gaps, and only fractions need them
        latex = latex.replace(r"\left(", "(").replace(r"\right)", ")")
    markup = convert(latex).replace(' xmlns="http://www.w3.org/1998/Math/MathML"', ' displaystyle="true"')
    return Markup(markup.replace("&#x00028;</mo><mo>&#x02212;", '&#x00028;</mo><mo form="prefix">&#x02212;'))


def symbol(identifier: str) -> Markup:
    return mathml(latex_symbol(identifier))


def formula(equation: Equation) -> MathBlock:
    return MathBlock([(mathml(left), pieces(terms)) for left, terms in latex_lines(equation)])


def pieces(terms: tuple[str, ...]) -> list[list[Markup]]:
    """A sum whose later terms start with their signs, cut where a line may break."""
    parts = []
    for position, term in enumerate(terms):
        first, *rest = _factors(term) if len(term) > _LONG else [term]
        parts.append([_AFTER * bool(position) + first, *(rf"{_AFTER}\cdot {factor}" for factor in rest)])
    return [[mathml(factor) for factor in term] for term in parts]


def _factors(term: str) -> list[str]:
    factors, start, depth = [], 0, 0
    for found in _STRUCTURE.finditer(term):
        depth += (found[0] in (r"\left", "{")) - (found[0] in (r"\right", "}"))
        if depth == 0 and found[0] == r"\,":
            factors.append(term[start : found.start()])
            start = found.end()
    return [*factors, term[start:]]
