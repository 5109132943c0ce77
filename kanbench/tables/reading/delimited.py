"""Text files: their separator and their cells, as text."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import webencodings

from kanbench.errors import InputError
from kanbench.tables.limits import MAX_BYTES, check_size
from kanbench.tables.reading.layout import HEAD_ROWS, RULE, Layout, find_layout, is_number
from kanbench.tables.reading.options import ReadOptions

_SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
_ROWS_PER_BLOCK = 20_000
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def read_delimited(path: Path, options: ReadOptions) -> tuple[Layout, pd.DataFrame, str]:
    """The layout, the cells below it indexed by row number, and the separator."""
    text = _read_text(path, options.encoding)
    declared = re.match(r'"?sep=(.)"?(?=[\r\n])', text)  # Excel's convention
    if declared:
        text = text[declared.end() :]
    separator = options.separator or (declared[1] if declared else _choose_separator(text))
    separator = _SEPARATORS.get(separator, separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"dataset.read.separator is one character or one of {', '.join(_SEPARATORS)}.")
    head = _head(text, separator)
    check_size(0, max(map(len, head), default=0), "It")
    layout = find_layout(head, options.header_row)
    width = len(layout.names) or len(head[layout.start])
    check_size(text.count("\n") - layout.start, width, "It")
    table = _regular_cells(text, separator, layout.start, width, head)
    if table is None:
        table = _any_cells(text, separator, layout, width)
    cells = table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(range(width), axis="columns")
    return layout, cells.set_axis(range(layout.start + 1, layout.start + 1 + len(cells))), separator


def _read_text(path: Path, encoding: str) -> str:
    content = bytearray()
    with _open(path) as stream:
        while block := stream.read(1 << 24):
            content += block
            if len(content) > MAX_BYTES:
                raise InputError(f"It unpacks to more than {MAX_BYTES / 1e9:g} GB, which is the limit.")
    try:
        text, _ = webencodings.decode(
            bytes(content), webencodings.Encoding(encoding, codecs.lookup(encoding)), errors="strict"
        )
    except LookupError:
        raise InputError(f"dataset.read.encoding: {encoding!r} is not a known encoding.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} is not {encoding} text. Save the file as UTF-8 or name its encoding; "
            "for a CSV from Excel on Windows that is usually dataset.read.encoding=cp1252."
        ) from None
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise InputError(
            f"Line {line} holds a NUL character, so the file is damaged or is not {encoding} text. "
            "For UTF-16 without a byte-order mark, set dataset.read.encoding=utf-16-le."
        )
    return text.removesuffix("\x1a")  # the end-of-file mark of DOS


def _open(path: Path) -> IO[bytes] | io.BufferedIOBase:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
            if len(members) != 1:
                raise InputError(f"The archive holds {len(members)} files; unpack the one that you need.")
            return archive.open(members[0])
    if suffix == ".zst":
        return pa.input_stream(path, compression="zstd")
    openers = {".gz": gzip.GzipFile, ".bz2": bz2.BZ2File, ".xz": lzma.LZMAFile}
    return openers.get(suffix, io.FileIO)(path)


def _records(text: str, separator: str) -> Iterator[list[str]]:
    lines = (found[0] for found in _LINE.finditer(text))
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for record in reader:
            if separator == " " and record[:1] == ["#"]:  # as `numpy.savetxt` writes names
                record = ["# " + "".join(record[1:2]), *record[2:]]
            yield record
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num}: {error}. A quotation mark may be unclosed.") from None


def _head(text: str, separator: str, rows: int = HEAD_ROWS) -> list[list[str]]:
    return [[cell.strip() for cell in record] for record in islice(_records(text, separator), rows)]


def _choose_separator(text: str) -> str:
    """The one that cuts the most rows into equally many cells, and the most cells into numbers."""

    def merit(separator: str) -> float:
        try:
            rows = [row for row in _head(text, separator) if any(row)]
        except InputError:
            return 0.0
        # Rows count by their length, so that one row of data outweighs a title or a comment's many lines.
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return 0.0
        width = max(widths, key=lambda width: widths[width] * width)
        cells = [cell for row in rows[-20:] if len(row) == width for cell in row[:50] if cell]
        numbers = sum(map(is_number, cells)) / max(1, len(cells))
        # Spaces also occur within cells, so they have to be clearly the best.
        return widths[width] / len(rows) + numbers - 0.4 * (separator == " ")

    merits = {separator: merit(separator) for separator in _SEPARATORS.values()}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best] > (0.7 if best == " " else 0.2) else ";"


def _regular_cells(
    text: str, separator: str, start: int, width: int, head: list[list[str]]
) -> pa.Table | None:
    """Arrow's parser, several times faster, for a file whose rows all have the same form."""
    if separator == " " or f'{separator} "' in text or any("\n" in "".join(row) for row in head[:start]):
        return None
    names = [str(j) for j in range(width)]
    try:
        return (
            pyarrow.csv.read_csv(
                pa.BufferReader(text.encode()),
                pyarrow.csv.ReadOptions(skip_rows=start, column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
            if text.count('"') % 2 == 0
            else None
        )
    except pa.ArrowInvalid:
        return None


def _any_cells(text: str, separator: str, layout: Layout, width: int) -> pa.Table:
    schema = pa.schema([(str(j), pa.string()) for j in range(width)])
    named = max((j + 1 for j, name in enumerate(layout.names) if name), default=width)
    records = enumerate(islice(_records(text, separator), layout.start, None), layout.start + 1)
    batches = []
    while block := list(islice(records, _ROWS_PER_BLOCK)):
        rows = [_fitted(record, number, named, width, separator) for number, record in block]
        batches.append(pa.record_batch([list(column) for column in zip(*rows, strict=True)], schema=schema))
    return pa.Table.from_batches(batches, schema)


def _fitted(record: list[str], number: int, named: int, width: int, separator: str) -> list[str]:
    """A row with too few or too many cells is refused, because its values may be under the wrong names."""
    if record and "\n" in record[-1] and record[-1].count(separator) >= named > 1:
        raise InputError(f"Row {number} opens a quotation mark that is not closed.")
    if len(record) == width:
        return record
    filled = [cell for cell in record if cell.strip() and not RULE.fullmatch(cell)]
    if not filled:
        return [""] * width
    if record[0].startswith("#") or (len(record) == 1 and separator != " " and not is_number(record[0])):
        return [separator.join(record)] + [""] * (width - 1)  # a comment or a footnote
    if len(record) < named or any(cell.strip() for cell in record[width:]):
        raise InputError(
            f"Row {number} has {len(record)} cells where the table has {named} columns. A value that holds "
            f"the separator {separator!r} needs quotation marks; dataset.read.separator sets another."
        )
    return (record + [""] * width)[:width]
