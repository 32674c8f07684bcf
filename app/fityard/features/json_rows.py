"""The rows of a JSON request, as a table with the columns that a model needs."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa

from fityard.data.dates import NotADate, parse_dates
from fityard.data.table import MISSING_WORDS, ColumnType, Habit, Table
from fityard.errors import BadInput, quoted
from fityard.features.columns import require_column
from fityard.features.levels import number_in


def table_of(
    rows: list[Any], types: dict[str, ColumnType], habits: Collection[Habit] = ()
) -> Table:
    columns: dict[str, list[Any]] = {name: [] for name in types}
    for position, row in enumerate(rows):
        place = f"rows.{position}"
        for name, value in zip(types, _cells(row, types, place), strict=True):
            if types[name] == "text":
                columns[name].append(_text(value, f"{place}.{name}"))
            elif value is None or (isinstance(value, str) and value.strip() in MISSING_WORDS):
                columns[name].append(None)
            elif types[name] in ("category", "date"):
                columns[name].append(_word(value, f"{place}.{name}"))
            else:
                columns[name].append(_number(value, f"{place}.{name}"))
    dates = {name: _dates(columns[name], name, habits) for name in types if types[name] == "date"}
    return Table.of(columns | dates, types)


def _dates(texts: list[str | None], name: str, habits: Collection[Habit]) -> list[float | None]:
    try:
        days = parse_dates(pa.chunked_array([texts], pa.string()), None, "month_first" in habits)
    except NotADate as error:
        raise BadInput(
            "invalid_row",
            f"rows.{error.row}.{name} is {quoted(str(texts[error.row]))}. "
            "Give a date as in 2025-03-04 or 2025-03-04T17:30:00Z, or null.",
        ) from None
    return [None if text is None else day for text, day in zip(texts, days.tolist(), strict=True)]


def _cells(row: Any, types: dict[str, ColumnType], place: str) -> list[Any]:
    if isinstance(row, dict):
        return [row[require_column(name, row, "missing_column", place)] for name in types]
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


def _number(value: Any, place: str) -> float:
    number = float(value) if isinstance(value, bool) else number_in(str(value))
    if number is None:
        raise BadInput(
            "invalid_row", f"{place} is {quoted(str(value))}. Give a finite number, or null."
        )
    return number


def _text(value: Any, place: str) -> str:
    if isinstance(value, list | dict):
        raise BadInput("invalid_row", f"{place} is {quoted(str(value))}. Give a string, or null.")
    return "" if value is None else _word(value, place)


def _word(value: Any, place: str) -> str:
    if isinstance(value, list | dict):
        raise BadInput("invalid_row", f"{place} is {quoted(str(value))}. Give one level, or null.")
    return str(value).strip().encode(errors="replace").decode()
