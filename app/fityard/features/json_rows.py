"""The rows of a JSON request, as the columns that a model needs.

A value is read as the same cell of a JSON Lines file would have been in training. Plain values take
the shortcuts of `plain_values`, and any others are read as the words of a file.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from fityard.data.arrays import Array
from fityard.data.dates import NotADate, parse_dates_as
from fityard.data.table import ColumnType, LocaleHint, Table, match_column
from fityard.errors import BadInput, quoted
from fityard.features.columns import require_column
from fityard.features.markers import markers_of
from fityard.features.numbers import NotANumber, numbers_of, without_gaps
from fityard.features.plain_values import Words, picker, plain_dates, plain_numbers, plain_words

AMBIGUOUS_POINT = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*")


@dataclass(frozen=True)
class JsonRows(Table):
    """A table that remembers which of its numbers may have been meant otherwise."""

    percentages: Sequence[str] = ()  # the columns in which 7% was read as 0.07
    # By column, how many strings read like 1.500, if the training file had decimal commas.
    ambiguous_points: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class JsonColumns:
    """JSON rows that have been read. For a few rows, a table would cost more than predicting."""

    types: dict[str, ColumnType]
    slots: Mapping[str, int]  # the column of `numbers` that holds each number or date
    numbers: Array  # (rows, numbers and dates), with NaN for a missing value
    words: dict[str, Words] = field(default_factory=dict)  # every other column
    percentages: list[str] = field(default_factory=list)  # these two are those of `JsonRows`
    ambiguous_points: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    def table(self, names: Iterable[str] | None = None) -> JsonRows:
        """Return the columns `names` as a table, or else all of them."""
        types = self.types if names is None else {name: self.types[name] for name in names}
        columns = {}
        for name in types:
            if name in self.slots:
                columns[name] = pa.array(self.numbers[:, self.slots[name]], from_pandas=True)
            else:
                columns[name] = pa.array(self.words[name], pa.string())
        cells, points = pa.table(columns), self.ambiguous_points
        return JsonRows(cells, types, percentages=self.percentages, ambiguous_points=points)


class RowReader:
    """Reads JSON rows as the columns of `types`. A model keeps one for all its requests.

    A row is an object by column name, a list in the order of `types`, or a string if the one column
    is text. `locale_hints` and the option `missing` are the training file's.
    """

    def __init__(
        self,
        types: dict[str, ColumnType],
        locale_hints: Collection[LocaleHint] = (),
        missing: str | None = None,
    ) -> None:
        self._types, self._locale_hints, self._missing = types, locale_hints, missing
        self._names = list(types)
        self._by_name = picker(self._names)
        numeric = [name for name, kind in types.items() if kind in ("number", "date")]
        self._slots = {name: slot for slot, name in enumerate(numeric)}
        is_number = np.array([kind == "number" for kind in types.values()], np.bool_)
        self._number_places = np.flatnonzero(is_number).tolist()
        self._other_places = np.flatnonzero(~is_number).tolist()
        self._number_slots = np.flatnonzero([types[name] == "number" for name in numeric])
        self._pick_numbers = picker(self._number_places)
        self._markers = {
            kind: set(markers_of(kind, missing, locale_hints)) for kind in set(types.values())
        }
        if missing is None:
            self._markers["text"] = {""}

    def read(self, rows: list[Any]) -> JsonColumns:
        """Return the rows' columns, or refuse the first bad value."""
        cells = [self._cells(row, position) for position, row in enumerate(rows)]
        columns = JsonColumns(self._types, self._slots, np.empty((len(rows), len(self._slots))))
        unread: Iterable[int] = range(len(self._names))
        numbers = plain_numbers(cells, self._pick_numbers, len(self._number_places))
        if numbers is not None:
            columns.numbers[:, self._number_slots] = numbers
            unread = self._other_places
        for place in unread:
            self._read_column([row[place] for row in cells], self._names[place], columns)
        return columns

    def _cells(self, row: Any, position: int) -> Sequence[Any]:
        """Return one row's values in the order of the columns."""
        names = self._names
        if isinstance(row, dict):
            try:
                return self._by_name(row)
            except KeyError:
                flat = flattened(row, max(map(len, names)))
            return [_field(flat, name, f"rows.{position}") for name in names]
        if isinstance(row, str) and list(self._types.values()) == ["text"]:
            return [row]
        if isinstance(row, list) and len(row) == len(names):
            return row
        found = f"a list of {len(row)}" if isinstance(row, list) else quoted(str(row))
        raise BadInput(
            "invalid_row",
            f"rows.{position} is {found}. Give an object by column name, or a list of {len(names)} "
            f"values in the order {', '.join(names[:30])}{', …' if len(names) > 30 else ''}.",
        )

    def _read_column(self, values: list[Any], name: str, columns: JsonColumns) -> None:
        """Read one column's values into `columns`."""
        kind = self._types[name]
        markers = self._markers[kind]
        words = plain_words(values, markers) or _words(values, name, kind, markers)
        if name not in self._slots:
            columns.words[name] = words
            return
        if self._missing is None:
            words = without_gaps(words)
        if kind == "date":
            columns.numbers[:, self._slots[name]] = _dates(words, name, self._locale_hints)
            return
        decimal_comma = "decimal_comma" in self._locale_hints
        columns.numbers[:, self._slots[name]] = _numbers(words, name, decimal_comma)
        if "%" in "".join(filter(None, words)):
            columns.percentages.append(name)
        if decimal_comma:
            strings = (value for value in values if isinstance(value, str))
            if count := sum(bool(AMBIGUOUS_POINT.fullmatch(string)) for string in strings):
                columns.ambiguous_points[name] = count


def table_of(
    rows: list[Any],
    types: dict[str, ColumnType],
    locale_hints: Collection[LocaleHint] = (),
    missing: str | None = None,
) -> JsonRows:
    """Read JSON rows as a table. The other arguments are those of a `RowReader`."""
    return RowReader(types, locale_hints, missing).read(rows).table()


def flattened(row: dict[str, Any], longest: int) -> dict[str, Any]:
    """Add the fields of each inner object, under names like `address.city`.

    An object whose own name is as long as the model's `longest` holds none of its columns.
    """
    flat, pending = dict(row), list(row.items())
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict) and len(name) < longest:
            fields = {f"{name}.{key}": inner for key, inner in value.items()}
            for key, inner in fields.items():
                flat.setdefault(key, inner)
            pending += fields.items()
    return flat


def _field(flat: dict[str, Any], name: str, place: str) -> Any:
    """Return a column's value, which is null if an object that would hold it is null or empty."""
    if match_column(name, flat) is None:
        parents = (match_column(name[:k], flat) for k, sign in enumerate(name) if sign == ".")
        if any(parent is not None and flat[parent] in (None, {}) for parent in parents):
            return None
    return flat[require_column(name, flat, "missing_column", place)]


def _words(values: list[Any], name: str, kind: ColumnType, markers: set[str]) -> Words:
    """Return each value as a file's cell would spell it, or None where it is missing."""
    words: Words = []
    for position, value in enumerate(values):
        if isinstance(value, list | dict):
            wanted = {"number": "a finite number", "text": "a string"}.get(kind, "one level")
            raise _invalid(position, name, value, f"Give {wanted}, or null.")
        if isinstance(value, bool):
            words.append(str(value).lower())
        elif value is None or (isinstance(value, str) and value.strip() in markers):
            words.append(None)
        else:
            words.append(str(value).strip().encode(errors="replace").decode())
    return words


def _numbers(words: Words, name: str, decimal_comma: bool) -> Array:
    try:
        return numbers_of(words, decimal_comma)
    except NotANumber as error:
        row = error.position
        raise _invalid(row, name, words[row], "Give a finite number, or null.") from None


def _dates(words: Words, name: str, locale_hints: Collection[LocaleHint]) -> Array:
    if (days := plain_dates(words)) is not None:
        return days
    try:
        return parse_dates_as(pa.chunked_array([words], pa.string()), locale_hints)
    except NotADate as error:
        remedy = "Give a date as in 2025-03-04 or 2025-03-04T17:30:00Z, or null."
        raise _invalid(error.row, name, words[error.row], remedy) from None


def _invalid(row: int, name: str, value: Any, remedy: str) -> BadInput:
    return BadInput("invalid_row", f"rows.{row}.{name} is {quoted(str(value))}. {remedy}")
