"""Arrays as text. Arrow does the work, ten times as fast as Python and without the GIL."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import Array
from fityard.formats.tables.kept import MIXED

# Between these sizes, Arrow and Python both write a fraction without an exponent.
LEAST_PLAIN, MOST_PLAIN = 1e-4, 1e9


def number_texts(values: Array) -> pa.Array:
    """Write a flat array as Python writes each of its numbers."""
    values = values.astype(np.float64, copy=False)
    texts = pa.array(values).cast(pa.string())
    size = np.abs(values)
    plain = (size >= LEAST_PLAIN) & (size < MOST_PLAIN) & (values != np.trunc(values))
    if plain.all():
        return texts
    # Whole numbers are common in an input column, and zeros among effects.
    whole = (values == np.trunc(values)) & (size < MOST_PLAIN)
    if whole.any():
        with_point = pc.binary_join_element_wise(texts.filter(whole), ".0", "")
        texts = pc.replace_with_mask(texts, whole, with_point)
    if (others := ~(plain | whole)).any():
        texts = pc.replace_with_mask(texts, others, pa.array(map(repr, values[others].tolist())))
    return texts


def joined(texts: pa.Array, count: int, separator: str) -> pa.Array:
    """Join each run of `count` texts."""
    bounds = np.arange(0, len(texts) + 1, count, dtype=np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(bounds, texts), separator)


def as_bytes(texts: pa.Array, separator: str) -> bytes:
    """Join all texts, of which none is null."""
    return bytes(joined(texts, len(texts), separator)[0].as_buffer()) if len(texts) else b""


def is_literal(kind: pa.DataType) -> bool:
    """Say whether the cells of this type are numbers or booleans, which need no quotes."""
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def cell_texts(column: pa.Array) -> pa.Array:
    """Return a kept column as strings, with null where it is missing. Times are in ISO 8601."""
    kind = column.type
    if kind == MIXED:
        return column.field("text")
    if pa.types.is_float64(kind):
        texts = number_texts(column.fill_null(0.5).to_numpy())
        return pc.if_else(column.is_valid(), texts, None) if column.null_count else texts
    if pa.types.is_timestamp(kind):
        texts = column.cast(pa.timestamp(kind.unit)).cast(pa.string())  # in UTC
        texts = pc.replace_substring_regex(texts, r" (.{8})(\.0+$)?", r"T\1", max_replacements=1)
        return pc.binary_join_element_wise(texts, "Z", "") if kind.tz else texts
    return column.cast(pa.string())
