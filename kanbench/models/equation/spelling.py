"""What a formula calls the columns."""

from collections.abc import Collection, Sequence

from kanbench.equations.names import Names, split_unit
from kanbench.tables.preparation.matrix import InputColumn


def printed_symbols(inputs: Sequence[str], outputs: Sequence[str]) -> dict[str, str]:
    """{symbol or name: column}. A formula may call a column what the printed equations call it."""
    columns = [*inputs, *outputs]
    return dict(zip(Names().for_columns(columns), columns, strict=True)) | {name: name for name in columns}


def as_written(
    inputs: Sequence[InputColumn], outputs: Sequence[str], taken: Collection[str] = ()
) -> tuple[list[InputColumn], list[str]]:
    """`T [K]` becomes T where that can mean nothing else, since a shell makes backticks awkward."""
    symbols = printed_symbols([column.name for column in inputs], outputs)

    def short(name: str) -> str:
        bare = split_unit(name)[0]
        return bare if symbols.get(bare) == name and bare not in taken else name

    return [column._replace(name=short(column.name)) for column in inputs], list(map(short, outputs))
