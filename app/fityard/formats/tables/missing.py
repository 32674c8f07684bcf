"""Which cells of a table stand for a missing value."""

from collections.abc import Collection
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.table import MISSING_WORDS, LocaleHint, match_column
from fityard.formats.source import Source

# These mark a missing value, a gap, only among numbers or dates. In a category they may be levels,
# as "None" is in a column of air bags.
GAPS = (
    *("none", "nil", "missing", "n.a.", "nat", "\\n"),
    *("-", "--", "---", "–", "—", ":", ".", "..", "...", "…"),
    *("*" * length for length in range(1, 13)),  # agencies fill a field's whole width with stars
    *(word.lower() for word in MISSING_WORDS),
)
KEPT_IN = "markers_kept:"  # with a column's name, the locale hint that NA is a value there


def without(column: pa.ChunkedArray, markers: pa.Array) -> pa.ChunkedArray:
    """Return the column with null in place of each of `markers`."""
    return _null_where(pc.is_in(column, markers), column)


def _null_where(found: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.if_else(found, None, cells) if pc.any(found).as_py() else cells


def without_gaps(column: pa.ChunkedArray, source: Source) -> pa.ChunkedArray:
    """Put null for each of GAPS, in any letter case, unless the user has listed the markers."""
    if source.options.missing is not None:
        return column
    gaps = pa.array(GAPS)
    chunks = [_null_where(pc.is_in(pc.utf8_lower(cells), gaps), cells) for cells in column.chunks]
    return pa.chunked_array(chunks, column.type)


def numeric_markers(source: Source) -> list[float]:
    """Return the user's markers that are numbers. These match by value, so -99 finds -99.0."""
    numbers = []
    for marker in source.missing if source.options.missing else ():
        with suppress(ValueError):
            numbers.append(float(marker))
    return numbers


def literal_columns(names: list[str], typed: bool, source: Source) -> set[str]:
    """Return the columns in which words such as NA are values, whatever their type.

    In a `typed` format, which has a null of its own, that is every column. For a prediction the
    model's locale hints decide, since a model without them has learnt such strings as missing.
    """
    if typed and (source.expected is None or "typed_strings" in source.locale_hints):
        return set(names)
    kept = [hint.removeprefix(KEPT_IN) for hint in source.locale_hints if hint.startswith(KEPT_IN)]
    known = set(names)
    return {found for name in kept if (found := match_column(name, known))}


def locale_hints_of(cells: pa.Table, literal: Collection[str]) -> set[LocaleHint]:
    """Return the hints that tell a model which `literal` columns have a word such as NA."""
    words = pa.array(MISSING_WORDS)
    kept = [name for name in literal if pc.any(pc.is_in(cells[name], words)).as_py()]
    return {"typed_strings", *(KEPT_IN + name for name in kept)} if kept else set()
