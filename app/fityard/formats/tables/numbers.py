"""Numbers as spreadsheets show them: 1,234.5, 1.234,5, $12, 7 %, (30), −4."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import Array

PROBED_CELLS = 10  # tried first, since Arrow is slow to refuse many
UNIT = r"[%$€£¥]"
SPACES = r" \x{a0}\x{202f}"
# Whatever a person would take for a number, rightly written or not.
NUMBER_LIKE = (
    rf"^[-+−(]?(?:{UNIT}[{SPACES}]?)?[-−]?(?:\d+|[.,]\d+)(?:[.,]\d*|['’{SPACES}]\d{{3}})*"
    rf"(?:[eE][-+]?\d+)?[{SPACES}]?{UNIT}?\)?$"
)


class ParsedNumbers(NamedTuple):
    """A column of strings, parsed with one decimal mark."""

    mark: str
    values: Array  # (rows,), with NaN where the cell is null or invalid
    invalid_rows: Array  # those whose cells are not numbers under this mark
    unit: str  # the commonest currency or percent sign, or ""


def plain_numbers(column: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    """Cast strings such as -1.5e3 to float64, or raise ArrowInvalid if any is not that plain."""
    if decimal != ".":
        # Then a point may group thousands, so it must not parse.
        column = pc.replace_substring(pc.replace_substring(column, ".", "'"), decimal, ".")
    return column.cast(pa.float64())


def plain_or_nan(cells: pa.Array, decimal: str) -> Array:
    """Return (cells,) float64, with NaN for each string that `plain_numbers` would refuse."""
    try:
        plain_numbers(cells[:PROBED_CELLS], decimal)
        numbers = plain_numbers(cells, decimal)
    except pa.ArrowInvalid:
        mark = re.escape(decimal)
        plain = rf"^[-+]?(\d+{mark}?\d*|{mark}\d+)([eE][-+]?\d+)?$"
        only_plain = pc.if_else(pc.match_substring_regex(cells, plain), cells, None)
        numbers = plain_numbers(only_plain, decimal)
    return np.asarray(numbers)


def _pattern(decimal: str) -> str:
    """Return the expression that cuts a formatted number into its signs, unit and digits."""
    mark, group = re.escape(decimal), f"[{'.' if decimal == ',' else ','}'’{SPACES}]"
    digits = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:{mark}\d*)?|{mark}\d+"
    return (
        rf"^(?P<lead>[-+−(]?)(?P<before>{UNIT}?)[{SPACES}]?(?P<sign>[-−]?)"
        rf"(?P<digits>(?:{digits})(?:[eE][-+]?\d+)?)[{SPACES}]?(?P<after>{UNIT}?)(?P<close>\)?)$"
    )


def read_numbers(column: pa.ChunkedArray, marks: str) -> list[ParsedNumbers]:
    """Parse a column of formatted numbers once with each decimal mark in `marks`.

    The result with the fewest invalid rows comes first. In a tie, the order of `marks` holds.
    """
    results = [_parse(column, mark) for mark in marks]
    return sorted(results, key=lambda result: len(result.invalid_rows))


def _parse(column: pa.ChunkedArray, decimal: str) -> ParsedNumbers:
    parts = pc.extract_regex(column, _pattern(decimal))

    def texts(*names: str) -> pa.ChunkedArray:
        return pc.binary_join_element_wise(*(pc.struct_field(parts, name) for name in names), "")

    def among(cells: pa.ChunkedArray, *choices: str) -> Array:
        return np.asarray(pc.is_in(cells, pa.array(choices)).to_numpy())

    grouping = rf"[^\deE+\-{decimal}]"
    digits = pc.replace_substring_regex(texts("digits"), grouping, "")
    units = texts("before", "after")
    counts = pc.value_counts(pc.filter(units, pc.not_equal(units, ""))).to_pylist()
    unit = max(counts, key=lambda entry: entry["counts"])["values"] if counts else ""
    if unit == "%":  # by the exponent, so that 7.1% is exactly 0.071
        scaled = pc.binary_join_element_wise(digits, "e-2", "")
        digits = pc.if_else(pc.match_substring(digits, "e", ignore_case=True), None, scaled)
    signs = texts("lead", "sign", "close")
    negative = among(signs, "-", "−", "()")
    values = plain_numbers(digits, decimal).to_numpy() * np.where(negative, -1, 1)
    # An amount may lack its currency, but a share without its % would be a hundred times off.
    valid = among(units, "%") if unit == "%" else among(units, unit, "")
    valid = valid & (len(unit) < 2)  # no number has a unit on both sides
    valid &= (negative | among(signs, "", "+")) & np.isfinite(values)
    invalid_rows = np.flatnonzero(pc.is_valid(column).to_numpy() & ~valid)
    return ParsedNumbers(decimal, np.where(valid, values, np.nan), invalid_rows, unit)
