"""A configured dataset: its columns in their roles, and its training and test rows."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kanbench.errors import InputError
from kanbench.loss_names import LOG_LOSS
from kanbench.network.graph import Floats, Mask
from kanbench.tables.cells import distinct_labels, label, level_key, locate, parse_numbers, to_numbers
from kanbench.tables.classes import CLASSES, class_codes, find_classes, holds_classes
from kanbench.tables.columns import find_column
from kanbench.tables.datasets.ambiguities import check_block_labels, check_marks, remarks
from kanbench.tables.datasets.dates import to_times
from kanbench.tables.datasets.roles import resolve_roles
from kanbench.tables.datasets.sources import SourceRows, read_source
from kanbench.tables.datasets.spec import DatasetSpec, dataset_names, parse_spec, read_spec_file
from kanbench.tables.preparation.copies import copy_codes
from kanbench.tables.preparation.kinds import Kind, classify
from kanbench.tables.preparation.marks import SETTLED

Positions = NDArray[np.intp]

_SCORED_ON = ("targets", "weight", "exposure", "filters", "caps", "split", "test_size", "drop_test_outliers")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """All rows, in original units. `train` and `test` are positions; the index has the file's row numbers."""

    spec: DatasetSpec
    X: pd.DataFrame
    y: pd.DataFrame
    weight: Floats | None
    exposure: Floats | None
    time: np.ndarray | None
    groups: Positions | None
    copies: Positions  # equal for the copies of a row, which a random split keeps together
    train: Positions
    test: Positions
    units: dict[str, str]
    checksum: str
    notes: list[str]
    group_columns: pd.DataFrame | None = None  # as in the file

    @property
    def X_train(self) -> pd.DataFrame:
        return self.X.iloc[self.train]

    @property
    def X_test(self) -> pd.DataFrame:
        return self.X.iloc[self.test]

    @property
    def y_train(self) -> pd.DataFrame:
        return self.y.iloc[self.train]

    @property
    def y_test(self) -> pd.DataFrame:
        return self.y.iloc[self.test]

    @property
    def classes(self) -> tuple[str, ...]:
        """Under the log loss, the labels that 0 and 1 stand for in `y`."""
        return self.y.attrs.get(CLASSES, {}).get(self.y.columns[0], ())

    @property
    def monotone(self) -> dict[str, int]:
        return dict.fromkeys(self.spec.increasing, 1) | dict.fromkeys(self.spec.decreasing, -1)

    @property
    def ranges(self) -> dict[str, tuple[float | None, float | None]]:
        return {rule.column: (rule.min, rule.max) for rule in self.spec.ranges}

    def with_split(self, seed: int) -> "Dataset":
        """The same rows, split afresh by `spec.split`, also where a test file gave the first split."""
        train, test = _split(self.spec, self.copies, self.groups, self.time, seed)
        return replace(self, train=train, test=test)

    def __repr__(self) -> str:
        shape = f"{self.X.shape[1]} inputs, {self.y.shape[1]} outputs"
        return (
            f"<Dataset {self.spec.name}: {len(self.train)} training and {len(self.test)} test rows, {shape}>"
        )


def load_dataset(
    dataset: str | os.PathLike[str] | Mapping[str, Any] | DatasetSpec, seed: int = 42, **overrides: Any
) -> Dataset:
    """Load a shipped dataset by name, or any other from its YAML file or its settings.

    `seed` draws the test rows; 42 gives the paper's. `overrides` replace settings, as in `path="my.csv"`.
    """
    if isinstance(dataset, DatasetSpec):
        dataset = dataset.to_dict()
    values = dict(dataset) if isinstance(dataset, Mapping) else read_spec_file(dataset)
    paths = {key: os.fspath(value) for key, value in overrides.items() if isinstance(value, os.PathLike)}
    spec = parse_spec(values | overrides | paths)
    spec = replace(spec, caveat=_caveat(spec))
    source = read_source(spec)
    try:
        spec = resolve_roles(spec, list(source.table.columns))
    except InputError as error:  # how the file was read may be why a name is not found
        raise InputError(" ".join([str(error), *source.notes])) from None
    _select_rows(source, spec)
    table = source.table
    for cap in spec.caps:
        values_before = to_numbers(table[cap.column])
        table[cap.column] = capped = np.clip(values_before, cap.min, cap.max)
        if count := int((np.abs(capped - values_before) > 0).sum()):
            source.notes.append(f"Values of {cap.column} capped: {count:,}.")
    return _assemble(source, spec, seed)


def _caveat(spec: DatasetSpec) -> str:
    """A caveat keeps the paper's figures from standing beside scores on other rows or outputs."""
    own = "" if spec.path and spec.files else spec.caveat  # the shipped caveat is about the shipped files
    if own or spec.published not in dataset_names():
        return own
    shipped = parse_spec(read_spec_file(str(spec.published)))
    # Where the shipped rows are a stand-in, the user's files are taken to be the paper's.
    keys = _SCORED_ON if shipped.caveat else ("path", "test_path", *_SCORED_ON)
    spec, shipped = (replace(each, test_size=each.test_share) for each in (spec, shipped))
    changed = ", ".join(f"dataset.{key}" for key in keys if getattr(spec, key) != getattr(shipped, key))
    return changed and f"The figures cannot be compared with the published ones, because of {changed}."


def _select_rows(source: SourceRows, spec: DatasetSpec) -> None:
    table = source.table
    keep = np.ones(len(table), dtype=bool)
    for rule in spec.filters:
        passes = np.ones(len(table), dtype=bool)
        if rule.values:
            passes &= _has_value(table[rule.column], rule.values)
        if rule.min is not None:
            passes &= to_numbers(table[rule.column]) >= rule.min
        if rule.max is not None:
            passes &= to_numbers(table[rule.column]) <= rule.max
        source.notes.append(f"Rows dropped by the filter on {rule.column}: {(keep & ~passes).sum():,}.")
        keep &= passes
    if spec.loss == LOG_LOSS:
        _encode_classes(source, spec, keep)
    without_target = np.any([np.isnan(to_numbers(table[name][keep])) for name in spec.targets], axis=0)
    if without_target.any():
        source.notes.append(f"Rows dropped for want of a target: {without_target.sum():,}.")
        keep[keep] = ~without_target
    if not keep.any():
        raise InputError(f"No row of the {len(table):,} is left. {' '.join(source.notes)}")
    if not keep.all():
        source.table = table[keep].copy()
        source.given_test = None if source.given_test is None else source.given_test[keep]


def _encode_classes(source: SourceRows, spec: DatasetSpec, keep: Mask) -> None:
    if len(spec.targets) > 1 or spec.exposure:
        raise InputError("Classification takes one target, and no exposure.")
    column = source.table[spec.targets[0]][keep]
    source.classes = spec.classes or find_classes(column, spec.positive)
    codes = pd.Series(np.nan, source.table.index)
    codes[keep] = class_codes(column, source.classes)
    source.table[column.name] = codes
    counts = [f"{int((codes == code).sum()):,} {name!r}" for code, name in enumerate(source.classes)]
    source.notes.append(f"The classes of {column.name}: {counts[1]} and {counts[0]}.")


def is_two_classes(settings: Mapping[str, Any]) -> bool:
    """Whether a dataset's targets ask for a classifier. Among several, 0 and 1 are numbers like any other.
    A fault in the file is named when it loads."""
    try:
        spec = parse_spec(settings)
        table = read_source(spec).table
        columns = [table[find_column(name, table.columns)] for name in spec.targets]
        if len(columns) > 1:
            columns = [column for column in columns if parse_numbers(distinct_labels(column)[1])[1].any()]
        return any(map(holds_classes, columns))
    except InputError:
        return False


def _has_value(column: pd.Series, values: tuple[str, ...]) -> Mask:
    """Values are text as typed. One that no cell spells so is sought as a number: 2.50 finds 2.5."""
    codes, labels = distinct_labels(column)
    keys, wanted = (
        labels.map(level_key),
        pd.Series([level_key(label(value)) for value in values], dtype=object),
    )
    numbers = parse_numbers(wanted[~wanted.isin(keys)])[0]
    return np.append(keys.isin(wanted) | np.isin(parse_numbers(labels)[0], numbers), False)[codes]


def _assemble(source: SourceRows, spec: DatasetSpec, seed: int) -> Dataset:
    table = source.table
    units = source.units | {entry.column: entry.unit for entry in spec.units}
    table.attrs["units"] = units
    kinds = {name: _kind(table[name], spec) for name in spec.inputs}
    X = pd.DataFrame({name: _input(table[name], kind) for name, kind in kinds.items()}, index=table.index)
    y = pd.DataFrame({name: to_numbers(table[name]) for name in spec.targets}, index=table.index)
    for name, kind in kinds.items():
        check_block_labels(X[name], kind, spec)
        source.notes += remarks(table[name], kind, spec)
    numeric = [name for name in X if kinds[name] is Kind.NUMBER]
    check_marks({name: column.to_numpy() for name, column in (*X[numeric].items(), *y.items())}, spec)
    for frame in (X, y):
        frame.attrs = {"units": {name: unit for name, unit in units.items() if name in frame}, SETTLED: True}
    if source.classes:
        y.attrs[CLASSES] = {spec.targets[0]: source.classes}
    X.attrs["numeric"] = [name for name in spec.numeric if name in X]
    time = to_times(table[spec.time], spec.read.date_format) if spec.time else None
    groups = _group_codes(table, spec.group) if spec.group else None
    copies = copy_codes(X[[name for name in X if kinds[name] in (Kind.NUMBER, Kind.CATEGORY)]], y.to_numpy())
    if extra := len(copies) - 1 - copies.max():
        source.notes.append(
            f"Rows that repeat another's inputs, and stay beside it in a random split: {extra:,}."
        )
    if source.given_test is None:
        train, test = _split(spec, copies, groups, time, seed)
    else:
        train, test = np.flatnonzero(~source.given_test), np.flatnonzero(source.given_test)
    if not len(train) or (spec.test_share and not len(test)):
        raise InputError(f"The split leaves {len(train)} training and {len(test)} test rows; it needs both.")
    weight = _amounts(table[spec.weight], "A weight", zero_allowed=True) if spec.weight else None
    exposure = _amounts(table[spec.exposure], "An exposure", zero_allowed=False) if spec.exposure else None
    return Dataset(
        spec,
        X,
        y,
        weight,
        exposure,
        time,
        groups,
        copies,
        train,
        test,
        units,
        source.checksum,
        source.notes,
        table[list(spec.group)] if spec.group else None,
    )


def _kind(column: pd.Series, spec: DatasetSpec) -> Kind:
    """A stray word is refused now, and not after the fit."""
    if column.name in spec.numeric:
        return Kind.NUMBER
    return Kind.CATEGORY if column.name in spec.categorical else classify(column)


def _input(column: pd.Series, kind: Kind) -> Any:
    """Text becomes `category` dtype for speed."""
    if kind is Kind.CATEGORY:
        return column.astype("category").array
    return to_numbers(column) if kind is Kind.NUMBER else column.array


def _amounts(column: pd.Series, what: str, zero_allowed: bool) -> Floats:
    values = to_numbers(column)
    admitted = values >= 0 if zero_allowed else values > 0
    if not admitted.all():
        position = int(admitted.argmin())
        found = "empty" if np.isnan(values[position]) else f"{values[position]:g}"
        allowed = "above zero or zero" if zero_allowed else "above zero"
        raise InputError(
            f"{locate(column, position)} is {found}. {what} must be {allowed}; "
            "correct the cell, or drop such rows with dataset.filters."
        )
    return values


def _group_codes(table: pd.DataFrame, names: tuple[str, ...]) -> Positions:
    """Groups are numbered in the order of their first rows."""
    combined = np.zeros(len(table), dtype=np.intp)
    for name in names:
        codes, labels = distinct_labels(table[name])
        if (codes < 0).any():
            raise InputError(f"{locate(table[name], int(codes.argmin()))} is empty, so the row has no group.")
        merged = pd.factorize(np.array([level_key(text) for text in labels], dtype=object))[0]
        combined = pd.factorize(combined * len(labels) + merged[codes])[0]
    return combined


def _split(
    spec: DatasetSpec, copies: Positions, groups: Positions | None, time: np.ndarray | None, seed: int
) -> tuple[Positions, Positions]:
    rows = len(copies)
    if not spec.test_share:
        return np.arange(rows), np.arange(0)
    if spec.split == "systematic":
        step = max(2, round(1 / spec.test_share))
        is_test = np.arange(rows) % step == step - 1
    elif spec.split == "time" and time is not None:
        is_test = time >= np.sort(time)[min(rows - 1, round(rows * (1 - spec.test_share)))]
    elif spec.split == "group" and groups is not None:
        is_test = np.isin(groups, _draw(groups.max() + 1, spec.test_share, seed, "groups")[1])
    elif copies.max() + 1 < rows:
        is_test = np.isin(copies, _draw(copies.max() + 1, spec.test_share, seed, "different rows")[1])
    else:
        return _draw(rows, spec.test_share, seed, "rows")
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def _draw(count: int, test_size: float, seed: int, what: str) -> tuple[Positions, Positions]:
    from sklearn.model_selection import train_test_split

    if np.ceil(count * test_size) >= count:
        raise InputError(f"The table has too few {what} ({count}) to hold out {test_size:.0%} for testing.")
    train, test = train_test_split(np.arange(count), test_size=test_size, random_state=seed)
    return train, test
