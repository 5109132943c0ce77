"""A model's formula for a table whose columns differ from the model's in case or spacing."""

from collections.abc import Sequence

from kanbench.formulas.writing import column_text
from kanbench.models.equation.model import EquationModel
from kanbench.models.equation.spelling import printed_symbols
from kanbench.models.formula.tokens import tokenize
from kanbench.tables.columns import find_column


def formula_for(model: EquationModel, inputs: Sequence[str], outputs: Sequence[str]) -> str:
    """`inputs` holds at least the columns that the chosen rung reads."""
    old, new = printed_symbols(model.preparation.names, model.output_names), printed_symbols(inputs, outputs)
    used = {model.preparation.names[j] for j in model.network.used_inputs} | set(model.output_names)
    constants = {name.partition("[")[0] for name in model.constants_.index}
    text = model.formula_
    tokens = tokenize(text)
    for token, after in reversed(list(zip(tokens, tokens[1:], strict=False))):
        is_column = token.kind == "column" or (token.kind == "name" and token.text not in constants)
        if is_column and after.kind != "(" and old.get(token.text) in used:
            column = find_column(old[token.text], [*inputs, *outputs])
            if new.get(token.text) != column:
                text = text[: token.start] + column_text(column) + text[token.end :]
    return text
