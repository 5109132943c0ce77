"""Text files: their separator and their cells."""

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
from operator import itemgetter
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from kanbench.errors import InputError
from kanbench.tables.limits import MAX_BYTES, check_size
from kanbench.tables.reading.doubts import Doubt
from kanbench.tables.reading.grid import Layout, Row, cell_frame, extent, is_blank, is_number, within
from kanbench.tables.reading.options import ReadOptions

_SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 2_000, 200_000  # from which the separator is chosen
_ROWS_PER_BLOCK = 20_000
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class TextGrid:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.decimal: str | None = options.decimal
        self.text, self.notes = _read_text(path, options.encoding)
        if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', self.text):  # Excel's convention
            self.text = self.text[declared.end() :]
        above = (options.header_row or min(span.start for span in options.row_spans)) - 1
        separator = options.separator or (declared[1] if declared else _choose_separator(self.text, above))
        self.separator = _SEPARATORS.get(separator, separator)
        if len(self.separator) != 1 or self.separator in '"\r\n':
            raise InputError(f"dataset.read.separator is one character or one of {', '.join(_SEPARATORS)}.")

    def rows(self) -> Iterator[Row]:
        return ([cell.strip() for cell in record] for record in _records(self.text, self.separator))

    def cells(self, layout: Layout, spans: list[range]) -> pd.DataFrame:
        check_size(min(self.text.count("\n"), spans[-1].stop) - layout.first_row, len(layout.columns), "It")
        table = self._regular_cells(layout) or self._any_cells(layout, spans)
        return within(cell_frame(table, layout), spans)

    def _regular_cells(self, layout: Layout) -> pa.Table | None:
        """Arrow's parser, several times faster, for a file whose rows all have the same form."""
        *above, first = islice(_records(self.text, self.separator), layout.first_row)
        has_odd_quotes = '"' in self.text and (f'{self.separator} "' in self.text or self.text.count('"') % 2)
        is_irregular = len(first) not in layout.cell_counts or len(first) <= layout.columns[-1]
        if self.separator == " " or has_odd_quotes or is_irregular or "\n" in "".join(map("".join, above)):
            return None
        names = [str(j) for j in range(len(first))]
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(self.text.encode()),
                pyarrow.csv.ReadOptions(skip_rows=len(above), column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None

    def _any_cells(self, layout: Layout, spans: list[range]) -> pa.Table:
        width = layout.columns[-1] + 1
        schema = pa.schema([(str(j), pa.string()) for j in range(width)])
        records = enumerate(_records(self.text, self.separator), 1)
        records_below = islice(records, layout.first_row - 1, spans[-1].stop - 1)
        batches, regular = [], width if width in layout.cell_counts else None
        while block := list(islice(records_below, _ROWS_PER_BLOCK)):
            rows = [
                row
                if len(row) == regular and "\n" not in row[-1]
                else self._fitted(row, number, layout, spans)
                for number, row in block
            ]
            batches.append(pa.record_batch([list(cells) for cells in zip(*rows, strict=True)], schema=schema))
        return pa.Table.from_batches(batches, schema)

    def _fitted(self, record: Row, number: int, layout: Layout, spans: list[range]) -> Row:
        counts, width = layout.cell_counts, layout.columns[-1] + 1
        if record and "\n" in record[-1] and record[-1].count(self.separator) >= counts.start > 1:
            raise InputError(f"Row {number} opens a quotation mark that is not closed.")
        if len(record) not in counts:
            record = [cell.strip() for cell in record]
            if is_blank(record) or not any(number in span for span in spans):
                record = []
            elif record[0].startswith("#") or (len(record) == 1 and not is_number(record[0])):
                record = [self.separator.join(record)]  # a comment or a footnote
            elif len(record) < counts.start or extent(record) >= counts.stop:
                raise Doubt(
                    f"Row {number} has {len(record)} cells where the table has {counts.start} columns. "
                    f"A value that holds the separator {self.separator!r} needs quotation marks.",
                    [number],
                )
        return record if len(record) == width else (record + [""] * width)[:width]


def _read_text(path: Path, encoding: str) -> tuple[str, list[str]]:
    content = bytearray()
    with _open(path) as stream:
        while block := stream.read(1 << 24):
            content += block
            if len(content) > MAX_BYTES:
                raise InputError(f"It unpacks to more than {MAX_BYTES / 1e9:g} GB, which is the limit.")
    try:
        encodings = ["utf-8", "cp1252"] if encoding == "utf-8" else [codecs.lookup(encoding).name]
    except LookupError:
        raise InputError(f"dataset.read.encoding: {encoding!r} is not a known encoding.") from None
    if not content:
        raise InputError("It is empty.")
    decoded = UnicodeDammit(bytes(content), user_encodings=encodings)
    text, used, marked = (
        decoded.unicode_markup or "",
        decoded.original_encoding,
        decoded.detector.sniffed_encoding,
    )
    if used not in ([marked] if marked else encodings) or decoded.contains_replacement_characters:
        tried = marked or " or ".join(encodings)
        raise InputError(f"It is not {tried} text. Save it as UTF-8, or set dataset.read.encoding.")
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise InputError(
            f"Line {line} holds a NUL character, so the file is damaged or is not {encoding} text. "
            "For UTF-16 without a byte-order mark, set dataset.read.encoding=utf-16-le."
        )
    note = "It is not UTF-8, and was read as cp1252. If its letters are wrong, set dataset.read.encoding."
    return text.removesuffix("\x1a"), [note] if used in encodings[1:] else []  # 1a ends a file of DOS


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


def _records(text: str, separator: str) -> Iterator[Row]:
    lines: Iterator[str] = map(itemgetter(0), _LINE.finditer(text))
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


def _choose_separator(text: str, rows_above: int) -> str:
    """The one that cuts the most rows into equally many cells, and the most cells into numbers."""
    start = next((line.start() for line in islice(_LINE.finditer(text), rows_above, None)), 0)
    sample = text[start : start + _SAMPLE_CHARACTERS]

    def merit(separator: str) -> float:
        try:
            rows = [row for row in islice(_records(sample, separator), _SAMPLE_ROWS) if any(row)]
        except InputError:
            return 0.0
        # Rows count by their length, so that one row of data outweighs a title or a comment's many lines.
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return 0.0
        width = max(widths, key=lambda width: widths[width] * width)
        cells = [cell for row in rows[-20:] if len(row) == width for cell in row[:50] if cell.strip()]
        numbers = sum(map(is_number, cells)) / max(1, len(cells))
        # Spaces also occur within cells, so they have to be clearly the best.
        return widths[width] / len(rows) + numbers - 0.4 * (separator == " ")

    merits = {separator: merit(separator) for separator in _SEPARATORS.values()}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best] > (0.7 if best == " " else 0.2) else ";"
