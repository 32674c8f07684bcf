"""What a column is when its cells are not plain numbers: numbers in another dress, dates, a
category, text, or a mistake."""

from collections import Counter
from collections.abc import Callable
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
from fityard.formats.tables.missing import numeric_markers, without_gaps
from fityard.formats.tables.numbers import NUMBER_LIKE, read_numbers
from fityard.formats.tables.typed import count_distinct, distinct

HANDFUL = 10
MOST_WARNINGS = 10  # of one kind, however wide the table


class Verdict(NamedTuple):
    type: ColumnType
    values: Array | None = None  # for numbers and dates


def _types(name: str, kind: ColumnType) -> str:
    return f"types={name[:60]}:{kind}"


@dataclass(frozen=True)
class Judge:
    source: Source
    decimal: str | None  # None where neither the options nor the cells tell
    line_of: Callable[[int], int]
    # What the columns that were judged so far have shown.
    locale_hints: set[LocaleHint] = field(default_factory=set)
    orders: set[dates.Order] = field(default_factory=set)
    decimal_marks: set[str] = field(default_factory=set)
    _warned: Counter[str] = field(default_factory=Counter)

    def __call__(self, column: pa.ChunkedArray, name: str, forced: ColumnType | None) -> Verdict:
        filled = without_gaps(column, self.source)
        if forced == "date":
            return Verdict("date", self._dates(filled, name))
        if forced:
            return self._numbers(_truths_as_digits(filled), name, forced=True)
        count = len(filled) - filled.null_count
        if count and 2 * codes.matches(filled, dates.DATE) >= count:
            if self._only_like_dates(filled, name):
                return Verdict("category")
            return Verdict("date", self._dates(filled, name))
        numbers = codes.matches(filled, NUMBER_LIKE)
        if count and 2 * numbers >= count:
            if self._only_like_numbers(filled, name):
                return Verdict("category")
            return self._numbers(filled, name, forced=False)
        if numbers > HANDFUL:
            self._check_for_marker(filled, name)
        return Verdict("text" if categories.is_text(column) else "category")

    def check_category(self, column: pa.ChunkedArray, name: str, lost_na: bool) -> None:
        """Warn where a category has fewer levels than its column has values."""
        if groups := categories.merged_spellings(column):
            shown = "; ".join(" and ".join(map(quoted, group[:5])) for group in groups[:3])
            detail = (
                f"has values that differ only in letter case or spaces, and are merged: {shown}"
                f"{'; and others' if groups[3:] else ''}. "
                f"To keep them apart, set {_types(name, 'code')}."
            )
            self._warn("levels_merged", name, detail)
        if lost_na and self.source.options.missing is None and categories.are_short_codes(column):
            detail = (
                "holds short codes, and its NA is read as missing. If NA is a code too, set "
                f"{_types(name, 'code')}, or list the true markers in the option `missing`."
            )
            self._warn("na_among_codes", name, detail)

    def _warn(self, code: str, name: str, detail: str) -> None:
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
        if self.source.format in ("csv", "xlsx") and self.source.expected is None:
            if row == 0:
                dropped, line = self.source.options.drop_lines, self.line_of(row)
                lines = f"{dropped},{line}" if dropped else line
                remedy = f"If the row holds units, set drop_lines={lines}. {remedy}"
            elif row == rows - 1:
                remedy = f"If the row is a footnote, set the option `skip_footer`. {remedy}"
        return f"{remedy}Else correct the cell"

    def _only_like_dates(self, column: pa.ChunkedArray, name: str) -> bool:
        if self.source.options.dates is None and codes.are_versions(column, name):
            detail = (
                "seems to hold versions, and is read as a category. "
                f"For dates, set {_types(name, 'date')}."
            )
            self._warn("codes_kept", name, detail)
            return True
        return codes.are_times(column, name)

    def _dates(self, column: pa.ChunkedArray, name: str) -> Array:
        order, locale_hints = self.source.options.dates, {*self.source.locale_hints}
        if dates.month_first_with_points(column, order):
            self.locale_hints.add("month_first")
        if self.source.expected is None:
            locale_hints.add(pivot := dates.pivot_of_today())
            self.locale_hints.add(pivot)
        last_year = dates.last_year(locale_hints)
        try:
            read = dates.read_dates(column, order, "month_first" in locale_hints, last_year)
        except dates.NotADate as error:
            if isinstance(error, dates.AmbiguousDate):
                message = "may have its day or its month first. Set the option dates=dmy or mdy"
            else:
                remedy = self._remedy_for_word(error.row, len(column))
                message = f"is not a date like the others. {remedy}, set the option `dates`"
            message += f", or set {_types(name, 'category')}."
            raise self._refusal(column, name, error.row, message) from None
        if read.order:
            self.orders.add(read.order)
        if read.short_years:
            detail = (
                f"has years of two digits, which are read as {last_year - 99} to {last_year}. "
                f"For others, write four digits. If these are no dates, set "
                f"{_types(name, 'category')}."
            )
            self._warn("two_digit_years", name, detail)
        return read.values

    def _only_like_numbers(self, column: pa.ChunkedArray, name: str) -> bool:
        for_numbers = f"and is read as a category. For numbers, set {_types(name, 'number')}."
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
            detail = (
                f"which are read as one number. To keep them apart, set {_types(name, 'code')}."
            )
            self._warn("levels_merged", name, both + detail)
        return False

    def _numbers(self, column: pa.ChunkedArray, name: str, forced: bool) -> Verdict:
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
        return Verdict("number", values)

    def _mixed(self, column: pa.ChunkedArray, name: str, forced: bool, odd: Array) -> Verdict:
        numeric, row = pc.match_substring_regex(column, NUMBER_LIKE), int(odd[0])
        count = count_distinct(column)
        few = count <= HANDFUL and 2 * count <= len(column) - column.null_count
        if few and not forced and not pc.all(numeric).as_py() and odd.tolist() != [0]:
            self._warn_of_mixture(name, count, column[row].as_py())
            return Verdict("category")
        if numeric[row].as_py():
            remedy = "Write finite numbers with one unit and one decimal mark, set `decimal`"
        else:
            remedy = self._remedy_for_word(row, len(column))
        message = f"is not a number. {remedy}, or set the option {_types(name, 'category')}."
        raise self._refusal(column, name, row, message)

    def _check_for_marker(self, column: pa.ChunkedArray, name: str) -> None:
        """Warn of measurements that are outnumbered by a word such as "suppressed"."""
        values = distinct(column)
        words = values.filter(pc.invert(pc.match_substring_regex(values, NUMBER_LIKE)))
        if len(values) > HANDFUL * len(words):
            self._warn_of_mixture(name, len(values), words[0].as_py())

    def _warn_of_mixture(self, name: str, count: int, word: str) -> None:
        detail = (
            f"has {count} different values, among them numbers and {quoted(word)}, and is read as "
            "a category. For numbers, correct such cells, or list them in the option `missing`."
        )
        self._warn("mixed_column", name, detail)


def _truths_as_digits(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column that must be numbers may come from a program that writes 1 as True."""
    digits = pc.index_in(pc.utf8_lower(column), pa.array(["false", "true"]))
    return pc.coalesce(digits.cast(pa.string()), column)
