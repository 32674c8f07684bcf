"""What a column is when not all its cells are numbers: a category, text, or a mistake."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.table import ColumnType
from fityard.errors import quoted
from fityard.formats.source import Source
from fityard.schemas.base import Notice

HANDFUL = 10
TEXT_LENGTH = 30
NUMBER = r"^[-+]?(\d+(MARK\d*)?|MARK\d+)([eE][-+]?\d+)?$"
# Such as 1,234.5, $12, 7 % and (30): numbers to a person, so they must not become levels.
DRESSED_NUMBER = r"^[-+−(]?[$€£¥]? ?-?\d+([.,]\d+|[' \x{a0}\x{202f}]\d{3})* ?[%$€£¥)]?$"
DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)([ T].*)?$"


def as_numbers(column: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    if decimal == ",":
        # Beside decimal commas a point groups thousands, so it must not parse.
        column = pc.replace_substring(pc.replace_substring(column, ".", "'"), ",", ".")
    return column.cast(pa.float64())


def judge_words(
    column: pa.ChunkedArray,
    name: str,
    must_be_number: bool,
    decimal: str,
    source: Source,
    line_of: Callable[[int], int],
) -> ColumnType:
    filled = len(column) - column.null_count

    def mostly(matches: pa.ChunkedArray) -> bool:
        return bool(2 * pc.sum(matches, min_count=0).as_py() >= filled)

    if not must_be_number and mostly(pc.match_substring_regex(column, DATE)):
        detail = f"The column {quoted(name)} holds dates, which are kept as text and not used."
        source.warnings.append(Notice(code="dates_as_text", detail=detail))
        return "date"
    plain = pc.match_substring_regex(column, NUMBER.replace("MARK", re.escape(decimal)))
    numeric = pc.or_(plain, pc.match_substring_regex(column, DRESSED_NUMBER))
    distinct = pc.count_distinct(column).as_py()
    if not must_be_number and not mostly(numeric):
        long = pc.mean(pc.utf8_length(column)).as_py() > TEXT_LENGTH
        return "text" if long and 2 * distinct > filled else "category"
    finite = pc.is_finite(as_numbers(pc.if_else(plain, column, None), decimal))
    row = pc.index(pc.and_kleene(plain, finite), False).as_py()
    value = quoted(str(column[row].as_py()))
    few = distinct <= HANDFUL and 2 * distinct <= filled
    if few and not must_be_number and not pc.all(numeric).as_py():
        detail = (
            f"The column {quoted(name)} has {distinct} different values, among them numbers and "
            f"{value}, and is read as a category. For numbers, correct or empty such cells."
        )
        source.warnings.append(Notice(code="mixed_column", detail=detail))
        return "category"
    remedy = "Correct or empty the cell"
    if numeric[row].as_py():
        remedy = "Write plain finite numbers without grouping or units, set the option `decimal`"
    raise source.malformed(
        line_of(row),
        f"{value} in the column {quoted(name)} is not a number. "
        f"{remedy}, or set the option types={name[:60]}:category.",
    )
