"""A dataset's rows as its sources give them, before any column has a role."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from kanbench.errors import InputError
from kanbench.tables.cells import without_marks
from kanbench.tables.columns import find_column, matching_columns
from kanbench.tables.datasets.fetching import benchmark_file, checksum, openml_table
from kanbench.tables.datasets.microreactor import reflect
from kanbench.tables.datasets.spec import DatasetSpec
from kanbench.tables.reading.table import read_table

_PADDED_NUMBER = re.compile(r"0\d+|\d+\.\d*0")  # the codes 010 and 1.10 are not 10 and 1.1


@dataclass
class SourceRows:
    table: pd.DataFrame
    checksum: str
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    given_test: np.ndarray | None = None  # marks the rows that came from a test file
    classes: tuple[str, ...] = ()  # that the target's 0 and 1 stand for


def read_source(spec: DatasetSpec) -> SourceRows:
    source = _read_part(spec, spec.path, spec.files, spec.openml)
    if spec.has_test_file:
        _append_test_rows(source, _read_part(spec, spec.test_path, spec.test_files, None))
    return source


def _read_part(spec: DatasetSpec, path: str | None, files: tuple[str, ...], openml: int | None) -> SourceRows:
    if path:
        source = _read_file(Path(path).expanduser(), spec)
    elif files:
        parts = [_read_file(benchmark_file(name, spec.folder), spec) for name in files]
        table = pd.concat([part.table for part in parts], axis="columns")
        source = SourceRows(table, _combined(*(part.checksum for part in parts)))
    elif openml:
        source = _read_openml(openml, spec, "dataset.path")
    else:
        raise InputError(f"Dataset {spec.name!r} needs its file: set dataset.path=FILE.")
    if spec.join != DatasetSpec.join:
        _join(source, spec)
    if spec.recipe == "microreactor":
        source.table = reflect(source.table)
    return source


def _read_file(path: Path, spec: DatasetSpec) -> SourceRows:
    as_text = [*spec.categorical, *spec.group, *spec.drop, *filter(None, [spec.time, spec.join.key])]
    as_text += [rule.column for rule in spec.filters if any(map(_PADDED_NUMBER.fullmatch, rule.values))]
    table = read_table(path, spec.read, wanted=[*spec.targets, *spec.numeric], as_text=as_text)
    about, table.attrs = table.attrs, {}
    return SourceRows(table, checksum(path), about["units"], about["notes"])


def _read_openml(number: int, spec: DatasetSpec, setting: str) -> SourceRows:
    table = without_marks(openml_table(number, setting), spec.read.missing)
    hashes = pd.util.hash_pandas_object(table).to_numpy()
    return SourceRows(table, hashlib.sha256(hashes.tobytes()).hexdigest())


def _combined(*checksums: str) -> str:
    return checksums[0] if len(checksums) == 1 else hashlib.sha256(" ".join(checksums).encode()).hexdigest()


def _append_test_rows(source: SourceRows, test: SourceRows) -> None:
    names = {match: name for name in source.table for match in matching_columns(name, test.table.columns)}
    for name in source.table.columns.difference(list(names.values())):
        find_column(name, test.table.columns, "the test file")
    for match, name in names.items():
        theirs, ours = test.units.get(match), source.units.get(name)
        if theirs and ours and theirs != ours:
            raise InputError(f"Column {name!r} is in {ours}, but in the test file it is in {theirs}.")
    rows = test.table[list(names)].rename(columns=names).rename(index=lambda row: f"{row} of the test file")
    source.given_test = np.repeat([False, True], [len(source.table), len(rows)])
    source.table = pd.concat([source.table, rows])
    source.checksum = _combined(source.checksum, test.checksum)
    source.notes += [f"Test file: {note}" for note in test.notes]


def _join(source: SourceRows, spec: DatasetSpec) -> None:
    join = spec.join
    if join.key and join.path:
        other = _read_file(Path(join.path).expanduser(), spec)
    elif join.key and join.openml:
        other = _read_openml(join.openml, spec, "dataset.join.path")
    else:
        raise InputError("A join needs dataset.join.key and dataset.join.path.")
    own = source.table[find_column(join.key, source.table.columns)]
    keys = other.table[find_column(join.key, other.table.columns, "the joined table")]
    own, keys = _comparable(own), _comparable(keys)
    if keys.has_duplicates:
        raise InputError(f"{join.key!r} is {keys[keys.duplicated()][0]} in several rows of the joined table.")
    positions = keys.get_indexer(own)
    found = positions >= 0
    added = other.table.drop(columns=[*source.table.columns, join.key], errors="ignore").iloc[
        positions[found]
    ]
    source.table = pd.concat(
        [source.table[found], added.set_axis(own_rows := source.table.index[found])], axis=1
    )
    source.units = other.units | source.units
    source.checksum = _combined(source.checksum, other.checksum)
    if len(own_rows) < len(found):
        source.notes.append(f"Rows dropped with no {join.key} in the joined table: {(~found).sum():,}.")


def _comparable(keys: pd.Series) -> pd.Index:
    """R writes the key 100000 as `1e+05`, so keys that are all numbers are compared as numbers."""
    numbers = pd.to_numeric(keys, errors="coerce")
    return pd.Index(keys if numbers.isna().any() else numbers)
