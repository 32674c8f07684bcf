"""What a column is when its cells are not plain numbers: numbers in another dress, dates, a
category, text, or a mistake."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data import dates
from fityard.data.arrays import Array
from fityard.data.table import ColumnType, Habit
from fityard.errors import BadInput, quoted
from fityard.formats.numbers import NUMBER_LIKE, read_numbers
from fityard.formats.source import Source
from fityard.formats.typed import count_distinct

HANDFUL = 10
TEXT_LENGTH = 30
# Among words these may be levels, as "None" is of air bags. Among numbers or dates they are gaps.
GAPS = (
    "none",
    "nil",
    "missing",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "nat",
    "null",
    "\\n",
    ".",
    "-",
    "--",
    "–",
    "—",
)


class Verdict(NamedTuple):
    type: ColumnType
    values: Array | None = None  # for numbers and dates


@dataclass(frozen=True)
class Judge:
    source: Source
    decimal: str | None  # None where neither the options nor the cells tell
    line_of: Callable[[int], int]
    habits: set[Habit] = field(default_factory=set)  # those of the columns judged so far

    def __call__(self, column: pa.ChunkedArray, name: str, forced: ColumnType | None) -> Verdict:
        filled = pc.if_else(pc.is_in(pc.utf8_lower(column), pa.array(GAPS)), None, column)
        count = len(filled) - filled.null_count

        def mostly(pattern: str) -> bool:
            matches = pc.sum(pc.match_substring_regex(filled, pattern), min_count=0).as_py()
            return bool(count and 2 * matches >= count)

        if forced == "date" or (not forced and mostly(dates.DATE)):
            return Verdict("date", self._dates(filled, name))
        if forced or mostly(NUMBER_LIKE):
            return self._numbers(filled, name, bool(forced))
        long = (pc.mean(pc.utf8_length(column)).as_py() or 0) > TEXT_LENGTH
        return Verdict("text" if long and 2 * count_distinct(column) > count else "category")

    def _refusal(self, column: pa.ChunkedArray, name: str, row: int, message: str) -> BadInput:
        cell = f"{quoted(str(column[row].as_py()))} in the column {quoted(name)}"
        return self.source.malformed(self.line_of(row), f"{cell} {message}")

    def _dates(self, column: pa.ChunkedArray, name: str) -> Array:
        order = self.source.options.dates
        if dates.month_first_with_points(column, order):
            self.habits.add("month_first")
        try:
            return dates.parse_dates(column, order, "month_first" in self.source.habits)
        except dates.NotADate as error:
            message = "is not a date like the others. Correct or empty it, set the option `dates`"
            if isinstance(error, dates.AmbiguousDate):
                message = "may have its day or its month first. Set the option dates=dmy or mdy"
            message += f", or set types={name[:60]}:category."
            raise self._refusal(column, name, error.row, message) from None

    def _numbers(self, column: pa.ChunkedArray, name: str, forced: bool) -> Verdict:
        marks = self.decimal or ".,"
        readings = [read_numbers(column, mark) for mark in marks]
        values, odd, unit = best = min(readings, key=lambda reading: len(reading.odd))
        if len(odd):
            return self._mixed(column, name, forced, odd)
        if not any(len(reading.odd) for reading in readings):
            for row in np.flatnonzero(np.abs(readings[0].values - readings[-1].values) > 0)[:1]:
                message = (
                    "may have a decimal mark, or one between thousands. "
                    "Set the option `decimal` to . or , for the decimal mark."
                )
                raise self._refusal(column, name, int(row), message)
        if best is not readings[0]:
            self.habits.add("decimal_comma")
        if unit == "%":
            detail = f"The column {quoted(name)} holds percentages, and 7% is read as 0.07."
            self.source.warn("percentages", detail)
        return Verdict("number", values)

    def _mixed(self, column: pa.ChunkedArray, name: str, forced: bool, odd: Array) -> Verdict:
        numeric, row = pc.match_substring_regex(column, NUMBER_LIKE), int(odd[0])
        distinct = count_distinct(column)
        few = distinct <= HANDFUL and 2 * distinct <= len(column) - column.null_count
        if few and not forced and not pc.all(numeric).as_py() and odd.tolist() != [0]:
            self.source.warn(
                "mixed_column",
                f"The column {quoted(name)} has {distinct} different values, among them numbers "
                f"and {quoted(column[row].as_py())}, and is read as a category. For numbers, "
                "correct or empty such cells.",
            )
            return Verdict("category")
        remedy = "Correct or empty the cell"
        if numeric[row].as_py():
            remedy = "Write finite numbers with one unit and one decimal mark, set `decimal`"
        elif row == 0:
            remedy = "If the row holds units, remove it. Else correct the cell"
        message = f"is not a number. {remedy}, or set the option types={name[:60]}:category."
        raise self._refusal(column, name, row, message)
