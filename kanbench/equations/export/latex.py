"""A LaTeX document: the equation, its factor tables and its legend."""

import unicodedata

from kanbench.equations.equation import Equation, Variable
from kanbench.equations.expressions import factor_tables
from kanbench.equations.latex import GREEK, LatexPrinter, aligned_rows, latex_symbol
from kanbench.equations.legend import group_meanings, input_facts, output_facts, validity_sentences
from kanbench.equations.names import greek_name

_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,array,longtable}
\newcolumntype{P}[1]{>{\raggedright\arraybackslash}p{#1}}
\allowdisplaybreaks
\begin{document}"""
_ESCAPES = {
    **{character: "\\" + character for character in "#$%&{}"},
    "_": r"\_\allowbreak{}",
    **{character: "{" + character + "}" for character in "[]*-`"},  # else an option of `\\`, or a ligature
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "⁻": r"$^{-}$",
    "−": "$-$",
    **{character: f"$^{{{unicodedata.digit(character)}}}$" for character in "⁰⁴⁵⁶⁷⁸⁹"},
    **{character: f"$_{{{unicodedata.digit(character)}}}$" for character in "₀₁₂₃₄₅₆₇₈₉"},
}


def escape(text: str) -> str:
    """Users' text for pdfLaTeX. A character that it cannot set appears as its code point."""
    return "".join(map(_escape_character, unicodedata.normalize("NFC", text)))


def _escape_character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isspace():
        return " "
    if (name := greek_name(character)) in GREEK:
        return f"$\\{name}$"
    if character.isprintable() and (ord(character) < 0x100 or character in "€‰–—’šŠčČřŘžŽłŁœŒ"):
        return character
    return f"<U+{ord(character):04X}>"


def source(equation: Equation) -> str:
    symbols = equation.symbols
    legend = [
        _legend_row(symbols.inputs[i], column, input_facts(equation, i))
        for i, column in enumerate(equation.inputs)
    ] + [
        _legend_row(symbols.outputs[i], column, output_facts(equation, i))
        for i, column in enumerate(equation.outputs)
    ]
    groups = group_meanings(equation, symbols).items()
    legend += [_legend_row(symbol, Variable(""), [meaning]) for symbol, meaning in groups]
    parts = [_PREAMBLE, "\\begin{align*}\n" + aligned_rows(equation) + "\n\\end{align*}", "\\footnotesize"]
    for table in factor_tables(equation):
        column = equation.inputs[table.source]
        values = (f"${LatexPrinter().number(value)}$" for value in table.values)
        rows = [[escape(level), value] for level, value in zip(column.levels, values, strict=True)]
        parts.append(_table("P{8cm}r", [escape(column.name), f"${latex_symbol(table.symbol)}$"], rows))
    parts.append(_table("lP{3.6cm}P{1.4cm}P{4.2cm}", ["Symbol", "Column", "Unit", "Notes"], legend))
    return "\n\n".join([*parts, escape(" ".join(validity_sentences(equation))), "\\end{document}\n"])


def _legend_row(symbol: str, column: Variable, facts: list[str]) -> list[str]:
    return [f"${latex_symbol(symbol)}$", escape(column.name), escape(column.unit), escape(", ".join(facts))]


def _table(columns: str, header: list[str], rows: list[list[str]]) -> str:
    head, *body = (" & ".join(row) + r" \\" for row in (header, *rows))
    return "\n".join([rf"\begin{{longtable}}{{{columns}}}", head, r"\hline", *body, r"\end{longtable}"])
