"""The rows of a JSON request, as a table with the columns that a model needs.

A value is read as the same cell of a JSON Lines file would have been in training.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from fityard.data.dates import NotADate, parse_dates_as
from fityard.data.table import ColumnType, LocaleHint, Table, match_column
from fityard.errors import BadInput, quoted
from fityard.features.columns import require_column
from fityard.features.markers import markers_of
from fityard.features.numbers import NotANumber, numbers_of, without_gaps

AMBIGUOUS_POINT = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*")


@dataclass(frozen=True)
class JsonRows(Table):
    """A table that remembers which of its numbers may have been meant otherwise."""

    percentages: Sequence[str] = ()  # the columns in which 7% was read as 0.07
    # By column, how many strings read like 1.500, if the training file had decimal commas.
    ambiguous_points: Mapping[str, int] = field(default_factory=dict)


def table_of(
    rows: list[Any],
    types: dict[str, ColumnType],
    locale_hints: Collection[LocaleHint] = (),
    missing: str | None = None,
) -> JsonRows:
    """Read JSON rows as a table with the columns of `types`, or refuse the first bad value.

    A row is an object by column name, a list in the order of `types`, or a string if the one column
    is text. `locale_hints` and the option `missing` are the training file's.
    """
    cells = [_cells(row, types, f"rows.{position}") for position, row in enumerate(rows)]
    columns: dict[str, Any] = {}
    percentages = []
    ambiguous_points = {}
    for k, (name, kind) in enumerate(types.items()):
        values = [row[k] for row in cells]
        markers = (
            [""] if kind == "text" and missing is None else markers_of(kind, missing, locale_hints)
        )
        words = _words(values, name, kind, set(markers))
        if kind in ("number", "date") and missing is None:
            words = without_gaps(words)
        if kind == "number":
            columns[name] = _numbers(words, name, "decimal_comma" in locale_hints)
            if any(word and "%" in word for word in words):
                percentages.append(name)
            if "decimal_comma" in locale_hints:
                strings = (value for value in values if isinstance(value, str))
                ambiguous_points[name] = sum(bool(AMBIGUOUS_POINT.fullmatch(s)) for s in strings)
        elif kind == "date":
            columns[name] = _dates(words, name, locale_hints)
        else:
            columns[name] = pa.array(words, pa.string())
    return JsonRows(
        pa.table(columns), types, percentages=percentages, ambiguous_points=ambiguous_points
    )


def _cells(row: Any, types: dict[str, ColumnType], place: str) -> list[Any]:
    """Return one row's values in the order of `types`. Errors name it by `place`."""
    if isinstance(row, dict):
        if all(name in row for name in types):
            return [row[name] for name in types]
        flat = _flattened(row, max(map(len, types)))
        return [_field(flat, name, place) for name in types]
    if isinstance(row, str) and list(types.values()) == ["text"]:
        return [row]
    if isinstance(row, list) and len(row) == len(types):
        return row
    found = f"a list of {len(row)}" if isinstance(row, list) else quoted(str(row))
    raise BadInput(
        "invalid_row",
        f"{place} is {found}. Give an object by column name, or a list of {len(types)} values "
        f"in the order {', '.join(list(types)[:30])}{', …' if len(types) > 30 else ''}.",
    )


def _flattened(row: dict[str, Any], longest: int) -> dict[str, Any]:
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


def _words(values: list[Any], name: str, kind: ColumnType, markers: set[str]) -> list[str | None]:
    """Return each value as a file's cell would spell it, or None where it is missing."""
    words: list[str | None] = []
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


def _numbers(words: list[str | None], name: str, decimal_comma: bool) -> pa.Array:
    try:
        values = numbers_of(words, decimal_comma)
    except NotANumber as error:
        row = error.position
        raise _invalid(row, name, words[row], "Give a finite number, or null.") from None
    return pa.array(values, from_pandas=True)


def _dates(words: list[str | None], name: str, locale_hints: Collection[LocaleHint]) -> pa.Array:
    try:
        days = parse_dates_as(pa.chunked_array([words], pa.string()), locale_hints)
    except NotADate as error:
        remedy = "Give a date as in 2025-03-04 or 2025-03-04T17:30:00Z, or null."
        raise _invalid(error.row, name, words[error.row], remedy) from None
    return pa.array(days, mask=np.array([word is None for word in words], np.bool_))


def _invalid(row: int, name: str, value: Any, remedy: str) -> BadInput:
    return BadInput("invalid_row", f"rows.{row}.{name} is {quoted(str(value))}. {remedy}")
