"""Equations as MathML, which browsers draw with no script, font download or network.

MathML does not wrap. A long expression is therefore cut into short ones, nested in boxes that do: a line
breaks between terms if it can, and else between factors or within brackets.
"""

import html
import re
from collections.abc import Iterator
from functools import lru_cache

from latex2mathml.converter import convert
from markupsafe import Markup

from kanbench.equations.equation import Equation
from kanbench.equations.latex import latex_lines, latex_symbol
from kanbench.equations.text import equation_text
from kanbench.report.blocks import MathBlock

_WIDEST = 30  # visible characters of a piece, which then fits a telephone's screen
_TOKENS = re.compile(r"\\left\\?.|\\right\\?.|\\[{}]|[{}]| (?=[-+<>] )|\\,| \\cdot (?!10\^)")
_UNSEEN = re.compile(r"\\(left|right|mathrm|operatorname|frac|cdot|,)|[{}\\^]|(?<!\\)_")
_UPRIGHT_WORD = re.compile(r'(?:<mi mathvariant="normal">\w</mi>){2,}')  # which comes letter by letter
_ENTITY = re.compile(r"&#x(?!000(?:26|3C|3E);)\w+;")  # all but & < >


@lru_cache(maxsize=20_000)  # the rungs of a ladder share many terms
def mathml(latex: str, follows: bool = False) -> Markup:
    """`follows` spaces a leading sign as an operation.

    The printers build LaTeX from safe symbols alone, so no user's text passes through here.
    """
    if r"\frac" not in latex:  # stretching brackets come with wide gaps, and only fractions need them
        latex = latex.replace(r"\left(", "(").replace(r"\right)", ")")
    inside = convert(latex).partition("<mrow>")[2].rpartition("</mrow>")[0]
    inside = _ENTITY.sub(lambda found: html.unescape(found[0]), inside)
    inside = _UPRIGHT_WORD.sub(lambda found: f"<mi>{Markup(found[0]).striptags()}</mi>", inside)
    inside = inside.replace("(</mo><mo>−", '(</mo><mo form="prefix">−')
    if follows and inside.startswith("<mo>"):
        inside = '<mo form="infix">' + inside.removeprefix("<mo>")
    return Markup(f"<math>{inside}</math>")


def symbol(identifier: str) -> Markup:
    return mathml(latex_symbol(identifier))


def formula(equation: Equation) -> MathBlock:
    lines = [(mathml(left), wrapping(" ".join(terms))) for left, terms in latex_lines(equation)]
    return MathBlock(lines, equation_text(equation, with_legend=False))


def wrapping(latex: str) -> Markup:
    return Markup(f"<span>{''.join(_pieces(latex, follows=False))}</span>")


def _pieces(latex: str, follows: bool) -> list[str]:
    if len(_UNSEEN.sub("", latex)) <= _WIDEST:
        return [mathml(latex, follows)]
    cuts, groups = _outline(latex)
    for is_product in (False, True):
        if chosen := [cut for cut in cuts if (cut[0] != " ") == is_product]:
            starts, ends = [0, *(cut.end() for cut in chosen)], [*(cut.start() for cut in chosen), len(latex)]
            first, *rest = (latex[start:end] for start, end in zip(starts, ends, strict=True))
            sign = r"\cdot " if is_product else ""
            return [_box(first, follows), *(_box(sign + part, True) for part in rest)]
    for position, (opening, closing) in enumerate(groups):
        before, inside, after = (
            latex[: opening.start()],
            latex[opening.end() : closing.start()],
            latex[closing.end() :],
        )
        if before.endswith(r"\frac"):
            below, end = groups[position + 1]
            sign, sides = before.removesuffix(r"\frac"), (inside, latex[below.end() : end.start()])
            fraction = f'<span class="fraction">{"".join(map(wrapping, sides))}</span>'
            return [mathml(sign, follows), fraction] if sign else [fraction]
        if before.endswith(r"\sqrt"):
            start, finish = before.removesuffix(r"\sqrt") + "(", ")^{1/2}"
        elif opening[0] != "{":
            start, finish = before + opening[0].removeprefix(r"\left"), closing[0].removeprefix(r"\right")
        else:
            continue
        return [mathml(start, follows), *_pieces(inside, False), mathml(finish + after)]
    return [mathml(latex, follows)]


def _box(latex: str, follows: bool) -> str:
    pieces = _pieces(latex, follows)
    return pieces[0] if len(pieces) == 1 else f"<span>{''.join(pieces)}</span>"


def _outline(latex: str) -> tuple[list[re.Match[str]], list[tuple[re.Match[str], re.Match[str]]]]:
    """At the outermost level: the places between terms or factors, and the two ends of each group."""
    cuts, ends = [], []
    for token, step, depth in _depths(latex):
        if depth == 0 and step:
            ends.append(token)
        elif depth == 0 and token[0] not in (r"\{", r"\}"):
            cuts.append(token)
    return cuts, list(zip(ends[::2], ends[1::2], strict=True))


def _depths(latex: str) -> Iterator[tuple[re.Match[str], int, int]]:
    """Each token, whether it opens (1) or closes (-1) a group, and how many other groups hold it."""
    depth = 0
    for token in _TOKENS.finditer(latex):
        step = token[0].startswith((r"\left", "{")) - token[0].startswith((r"\right", "}"))
        yield token, step, min(depth, depth + step)
        depth += step
