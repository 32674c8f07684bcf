"""Codes that look like numbers or dates: 02134, section 1.10, version 3.9.18, the time 18.00.00."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import Array

FEW = 100  # the most values that a column of labels is taken to have
EXACT_BELOW = 2**53  # float64 merges whole numbers from here on
FIRST_ROWS = 4  # in which nearly every column of measurements shows itself
SECTION = re.compile(r"\d+(\.[1-3]?\d)?")
VERSION = r"^(0|[1-9]\d{0,2})(\.(0|[1-9]\d{0,2})){2}$"
VERSION_NAME = re.compile(r"(?i:version|release|firmware|(?<![a-z])(ver|build)(?![a-z]))")
DOTTED_TIME = r"^([01]?\d|2[0-4])\.[0-5]\d\.[0-5]\d$"
TIME_NAME = re.compile(r"(?i)time|hour|zeit|heure")
# One of the first two parts is zero or above 31, or neither can be a month.
NO_DAY = r"^(0+\.|\d+\.(0+|3[2-9]|[4-9]\d)\.|(1[3-9]|[2-9]\d)\.(1[3-9]|[2-9]\d)\.)"


def matches(column: pa.ChunkedArray, pattern: str) -> int:
    """Count the cells that match a regular expression."""
    return int(pc.sum(pc.match_substring_regex(column, pattern), min_count=0).as_py())


def _all_match(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(matches(column, pattern) == len(column) - column.null_count)


def zero_padded(column: pa.ChunkedArray) -> str | None:
    """Return the first cell that is a whole number with a leading zero."""
    # Only a zero and then a digit sorts between these two, and comparing beats a search.
    found = column.filter(pc.and_(pc.greater_equal(column, "00"), pc.less(column, "0:")))
    found = found.filter(pc.ascii_is_decimal(found))
    return str(found[0].as_py()) if len(found) else None


def padded_code(column: pa.ChunkedArray) -> str | None:
    """Return a cell with a leading zero, if the column holds only digits."""
    return zero_padded(column) if pc.all(pc.ascii_is_decimal(column)).as_py() else None


def few_values(column: pa.ChunkedArray) -> pa.Array | None:
    """Return the distinct values, or None if there are more than labels have."""
    # Measurements pass the limit within their first rows, which spares hashing the rest.
    for part in (column[: 4 * FEW], column):
        values = pc.unique(part).drop_null()
        if len(values) > FEW:
            return None
    return values


def may_be_labels(numbers: Array, numeric: Array) -> Array:
    """Say which columns are worth a closer look for long codes or sections, all in one go.

    numbers: (columns, rows), with NaN where missing. `numeric` and the result are (columns,) flags.
    """
    found = np.fmax.reduce(numbers, axis=1, initial=0) >= EXACT_BELOW
    first = numbers[:, :FIRST_ROWS].clip(-1, EXACT_BELOW)  # or rounding may overflow
    measured = ((first < 0) | (abs(first - first.round(2)) > 0)).any(axis=1)
    undecided = numeric & ~measured & ~found
    halves = 2 * numbers[undecided].clip(0)
    found[undecided] = (halves > np.floor(halves)).any(axis=1)
    return np.asarray(found)


def starts_as_measurement(numbers: pa.ChunkedArray) -> bool:
    """Say whether the first number rules out labels: it is negative or has three decimals.

    This is a short cut, since counting a column's values is slow.
    """
    first = numbers[0].as_py() if len(numbers) else None
    return first is not None and (first < 0 or first != round(first, 2))


def may_be_sections(values: pa.Array) -> bool:
    """Say whether the distinct numbers of a column may have been written as both 1.1 and 1.10."""
    numbers = values.to_numpy()
    if not len(numbers) or not 0 <= numbers.min() <= numbers.max() < 1e9:
        return False
    if not np.array_equal(numbers, numbers.round(2)):
        return False
    return bool((numbers[numbers == numbers.round(1)] % 0.5).any())


def may_be_long_codes(values: pa.Array) -> bool:
    """Say whether the distinct numbers of a column may have lost their last digits."""
    return bool((values.to_numpy() >= EXACT_BELOW).any())


def merged_as_numbers(spellings: Collection[str]) -> tuple[str, str] | None:
    """Return two spellings that are one number, and yet may be different labels.

    1.5 and 1.50 are not such a pair, nor are 2 and 2.0: measurements are often written both ways.
    """
    long_codes: dict[float, str] = {}
    for word in sorted(spellings, key=lambda word: (not word.endswith(".10"), word)):
        if re.fullmatch(r"[0-9]+\.[1-46-9]0", word) and word[:-1] in spellings:
            return word[:-1], word
        if re.fullmatch(r"[1-9][0-9]{15,}", word):
            other = long_codes.setdefault(float(word), word)
            if other != word:
                return other, word
    return None


def are_labels(spellings: Collection[str], merged: str) -> bool:
    """Say whether `merged` is a long code, or the tenth of a series that counts 1.1, 1.2, …."""
    counted = merged.endswith(".10") or merged.isdigit()
    return counted and all(map(SECTION.fullmatch, spellings))


def are_versions(column: pa.ChunkedArray, name: str) -> bool:
    """Say whether cells such as 3.9.18 are versions and not dates.

    The column's name may tell, or a cell that no date could be.
    """
    if not _all_match(column, VERSION):
        return False
    return bool(VERSION_NAME.search(name) or matches(column, r"\.\d$|\.0\.|^0\."))


def are_times(column: pa.ChunkedArray, name: str) -> bool:
    """Say whether cells such as 18.00.00 are times of day and not dates.

    A quarter of them must be impossible as dates, or one if the column's name speaks of time.
    """
    if not _all_match(column, DOTTED_TIME):
        return False
    impossible = matches(column, NO_DAY)
    if impossible and TIME_NAME.search(name):
        return True
    return bool(4 * impossible >= len(column) - column.null_count)
