"""Inferring the type of a column whose cells are not all plain numbers.

If at least half of the cells look like dates, or like numbers such as $1,200, all must parse so, or
the file is refused with the line at fault. Codes that only look like numbers or dates are a
category. Any other column is a category or free text. docs/columns.md lists the rules.
"""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data import dates
from fityard.data.arrays import Array
from fityard.data.table import ColumnType, LocaleHint
from fityard.errors import BadInput, quoted
from fityard.formats.source import Source
from fityard.formats.tables import categories, codes
from fityard.formats.tables.levels import AllLevels
from fityard.formats.tables.missing import numeric_markers, without_gaps
from fityard.formats.tables.numbers import NUMBER_LIKE, read_numbers
from fityard.formats.tables.typed import count_distinct, distinct, first_distinct

FEW_LEVELS, COMPARED_LEVELS = 10, 100_000
MOST_WARNINGS = 10  # of one kind, however wide the table


class InferredColumn(NamedTuple):
    """A column's type and, for numbers and dates, its (rows,) values with NaN where missing."""

    type: ColumnType
    values: Array | None = None


def _types_option(name: str, kind: ColumnType) -> str:
    """Return the option that gives a column this type, as a message suggests it."""
    return f"types={name[:60]}:{kind}"


def columns_of_words(source: Source) -> set[str]:
    """Return the columns whose levels show that they hold neither numbers nor dates.

    Their cells need no closer look. All columns are judged at once, since they may be many.
    """
    if not source.levels:
        return set()
    levels = AllLevels(source.levels)
    filled = without_gaps(levels.values, source)
    counts = levels.cells_where(filled.is_valid())
    as_dates = levels.cells_where(pc.match_substring_regex(filled, dates.DATE))
    as_numbers = levels.cells_where(pc.match_substring_regex(filled, NUMBER_LIKE))
    return {
        name
        for name, count, days, numbers in zip(
            source.levels, counts, as_dates, as_numbers, strict=True
        )
        if 2 * max(days, numbers) < count and numbers <= FEW_LEVELS
    }


@dataclass(frozen=True)
class TypeInference:
    """Infers the types of one table's columns, and collects what they show of its locale."""

    source: Source
    decimal: str | None  # None where neither the options nor the cells tell
    line_of: Callable[[int], int]
    only_words: Collection[str]  # the columns that `columns_of_words` has found
    # What the columns have shown so far: also their orders of day and month, and decimal marks.
    locale_hints: set[LocaleHint] = field(default_factory=set)
    orders: set[dates.Order] = field(default_factory=set)
    decimal_marks: set[str] = field(default_factory=set)
    _warned: Counter[str] = field(default_factory=Counter)

    def infer(
        self, column: pa.ChunkedArray, name: str, forced: ColumnType | None
    ) -> InferredColumn:
        """Infer the type of a column of strings, or parse it as a `forced` number or date."""
        if name in self.only_words and not forced:
            return self._text_or_category(column, name)
        filled = without_gaps(column, self.source)
        if forced == "date":
            return InferredColumn("date", self._dates(filled, name))
        if forced:
            return self._numbers(_booleans_as_digits(filled), name, forced=True)
        count = len(filled) - filled.null_count
        if count and 2 * codes.matches(filled, dates.DATE) >= count:
            if self._are_codes_like_dates(filled, name):
                return InferredColumn("category")
            return InferredColumn("date", self._dates(filled, name))
        numbers = codes.matches(filled, NUMBER_LIKE)
        if count and 2 * numbers >= count:
            if self._are_codes_like_numbers(filled, name):
                return InferredColumn("category")
            return self._numbers(filled, name, forced=False)
        if numbers > FEW_LEVELS:
            self._check_for_marker(filled, name)
        return self._text_or_category(column, name)

    def _text_or_category(self, column: pa.ChunkedArray, name: str) -> InferredColumn:
        levels = self.source.levels.get(name)
        different = len(levels.values) if levels else count_distinct(column)
        return InferredColumn("text" if categories.is_text(column, different) else "category")

    def note_dates(self) -> None:
        """Record how two-digit years are read, which a model needs if its table has any date."""
        if not self.source.predicting:
            self.locale_hints.add(dates.pivot_of_today())

    def check_category(self, column: pa.ChunkedArray, name: str, lost_na: bool) -> None:
        """Warn where a category has fewer levels than its column has values."""
        levels = self.source.levels.get(name)
        values = levels.values if levels else first_distinct(column, COMPARED_LEVELS)
        words = values[:COMPARED_LEVELS].to_pylist()
        if groups := categories.merged_spellings(words):
            shown = "; ".join(" and ".join(map(quoted, group[:5])) for group in groups[:3])
            detail = (
                f"has values that differ only in letter case or spaces, and are merged: {shown}"
                f"{'; and others' if groups[3:] else ''}. "
                f"To keep them apart, set {_types_option(name, 'code')}."
            )
            self._warn("levels_merged", name, detail)
        if lost_na and self.source.options.missing is None and categories.are_short_codes(words):
            detail = (
                "holds short codes, and its NA is read as missing. If NA is a code too, set "
                f"{_types_option(name, 'code')}, or list the true markers in the option `missing`."
            )
            self._warn("na_among_codes", name, detail)

    def _warn(self, code: str, name: str, detail: str) -> None:
        """Warn of a column, unless MOST_WARNINGS columns have had this warning."""
        self._warned[code] += 1
        if self._warned[code] <= MOST_WARNINGS:
            self.source.warn(code, f"The column {quoted(name)} {detail}")
        elif self._warned[code] == MOST_WARNINGS + 1:
            self.source.warn(code, f"So it is with {quoted(name)}. Later columns are not named.")

    def _refusal(self, column: pa.ChunkedArray, name: str, row: int, message: str) -> BadInput:
        cell = f"{quoted(str(column[row].as_py()))} in the column {quoted(name)}"
        return self.source.malformed(self.line_of(row), f"{cell} {message}")

    def _remedy_for_word(self, row: int, rows: int) -> str:
        """Say what to do about a word among numbers or dates. The caller ends the sentence."""
        remedy = "If it stands for a missing value, list it in the option `missing`. "
        if self.source.format in ("csv", "xlsx") and not self.source.predicting:
            if row == 0:
                dropped, line = self.source.options.drop_lines, self.line_of(row)
                lines = f"{dropped},{line}" if dropped else line
                remedy = f"If the row holds units, set drop_lines={lines}. {remedy}"
            elif row == rows - 1:
                remedy = f"If the row is a footnote, set the option `skip_footer`. {remedy}"
        return f"{remedy}Else correct the cell"

    def _are_codes_like_dates(self, column: pa.ChunkedArray, name: str) -> bool:
        if self.source.options.dates is None and codes.are_versions(column, name):
            detail = (
                "seems to hold versions, and is read as a category. "
                f"For dates, set {_types_option(name, 'date')}."
            )
            self._warn("codes_kept", name, detail)
            return True
        return codes.are_times(column, name)

    def _dates(self, column: pa.ChunkedArray, name: str) -> Array:
        """Parse a column as days since 1970, or refuse its first cell that is no date."""
        order = self.source.options.dates
        if dates.month_first_with_points(column, order):
            self.locale_hints.add("month_first")
        self.note_dates()
        locale_hints = {*self.source.locale_hints, *self.locale_hints - {"month_first"}}
        last_year = dates.last_year(locale_hints)
        try:
            read = dates.read_dates(column, order, "month_first" in locale_hints, last_year)
        except dates.NotADate as error:
            if isinstance(error, dates.AmbiguousDate):
                message = "may have its day or its month first. Set the option dates=dmy or mdy"
            else:
                remedy = self._remedy_for_word(error.row, len(column))
                message = f"is not a date like the others. {remedy}, set the option `dates`"
            message += f", or set {_types_option(name, 'category')}."
            raise self._refusal(column, name, error.row, message) from None
        if read.order:
            self.orders.add(read.order)
        if read.short_years:
            detail = (
                f"has years of two digits, which are read as {last_year - 99} to {last_year}. "
                f"For others, write four digits. If these are no dates, set "
                f"{_types_option(name, 'category')}."
            )
            self._warn("two_digit_years", name, detail)
        return read.values

    def _are_codes_like_numbers(self, column: pa.ChunkedArray, name: str) -> bool:
        for_numbers = (
            f"and is read as a category. For numbers, set {_types_option(name, 'number')}."
        )
        if example := codes.padded_code(column):
            detail = f"has whole numbers with leading zeros, such as {quoted(example)}, "
            self._warn("codes_kept", name, detail + for_numbers)
            return True
        values = codes.few_values(column)
        spellings = set() if values is None else set(values.to_pylist())
        if not (merged := codes.merged_as_numbers(spellings)):
            return False
        both = f"has both {quoted(merged[0])} and {quoted(merged[1])}, "
        if codes.are_labels(spellings, merged[1]):
            self._warn("codes_kept", name, both + for_numbers)
            return True
        if 2 * len(spellings) <= len(column) - column.null_count:
            option = _types_option(name, "code")
            detail = f"which are read as one number. To keep them apart, set {option}."
            self._warn("levels_merged", name, both + detail)
        return False

    def _numbers(self, column: pa.ChunkedArray, name: str, forced: bool) -> InferredColumn:
        """Parse formatted numbers, with whichever decimal mark reads them all."""
        marks = self.decimal or ".,"
        best, *others = read_numbers(column, marks)
        if len(best.invalid_rows):
            return self._mixed(column, name, forced, best.invalid_rows)
        if not others or len(others[0].invalid_rows):
            self.decimal_marks.add(best.mark)
        elif (differs := np.abs(best.values - others[0].values) > 0).any():
            message = (
                "may have a decimal mark, or one between thousands. "
                "Set the option `decimal` to . or , for the decimal mark."
            )
            raise self._refusal(column, name, int(differs.argmax()), message)
        if best.mark == ",":
            self.locale_hints.add("decimal_comma")
        values = best.values
        if best.unit == "%":
            self._warn("percentages", name, "holds percentages, and 7% is read as 0.07.")
        else:
            values[np.isin(values, numeric_markers(self.source))] = np.nan
        return InferredColumn("number", values)

    def _mixed(
        self, column: pa.ChunkedArray, name: str, forced: bool, invalid_rows: Array
    ) -> InferredColumn:
        """Take numbers mixed with words for a category if they have few values, or refuse them."""
        numeric = pc.match_substring_regex(column, NUMBER_LIKE)
        row = int(invalid_rows[0])
        count = count_distinct(column)
        few = count <= FEW_LEVELS and 2 * count <= len(column) - column.null_count
        may_be_units = invalid_rows.tolist() == [0]
        if few and not forced and not pc.all(numeric).as_py() and not may_be_units:
            self._warn_of_mixture(name, count, column[row].as_py())
            return InferredColumn("category")
        if numeric[row].as_py():
            remedy = "Write finite numbers with one unit and one decimal mark, set `decimal`"
        else:
            remedy = self._remedy_for_word(row, len(column))
        message = f"is not a number. {remedy}, or set the option {_types_option(name, 'category')}."
        raise self._refusal(column, name, row, message)

    def _check_for_marker(self, column: pa.ChunkedArray, name: str) -> None:
        """Warn of measurements that are outnumbered by a word such as "suppressed"."""
        values = distinct(column)
        words = values.filter(pc.invert(pc.match_substring_regex(values, NUMBER_LIKE)))
        if len(values) > FEW_LEVELS * len(words):
            self._warn_of_mixture(name, len(values), words[0].as_py())

    def _warn_of_mixture(self, name: str, count: int, word: str) -> None:
        detail = (
            f"has {count} different values, among them numbers and {quoted(word)}, and is read as "
            "a category. For numbers, correct such cells, or list them in the option `missing`."
        )
        self._warn("mixed_column", name, detail)


def _booleans_as_digits(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put 1 and 0 for True and False, which some programs write in a column of numbers."""
    digits = pc.index_in(pc.utf8_lower(column), pa.array(["false", "true"]))
    return pc.coalesce(digits.cast(pa.string()), column)
