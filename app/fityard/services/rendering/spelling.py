"""Arrays as text. Arrow does the work, ten times as fast as Python and without the GIL."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import Array
from fityard.formats.tables.kept import MIXED

SPELLING_THREADS = 2  # of one request, which spell a slab while the next is predicted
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
    # Small numbers are common among probabilities.
    small = (size > 0) & (size < LEAST_PLAIN)
    if small.any():
        texts = pc.replace_with_mask(texts, small, _with_exponents(texts.filter(small)))
    if (others := ~(plain | whole | small)).any():
        texts = pc.replace_with_mask(texts, others, pa.array(map(repr, values[others].tolist())))
    return texts


def _with_exponents(texts: pa.Array) -> pa.Array:
    """Turn Arrow's 0.000015 into Python's 1.5e-05, and its 1.5e-7 into 1.5e-07."""
    digits = pc.ascii_ltrim(texts, "-0.")
    negative = pc.starts_with(texts, "-")
    before = pc.subtract(pc.binary_length(texts), pc.binary_length(digits))  # a sign, and 0.000…
    power = pc.subtract(before, pc.add(negative.cast(pa.int32()), 1)).cast(pa.string())
    mantissa = pc.ascii_rtrim(pc.binary_replace_slice(digits, 1, 1, "."), ".")
    moved = pc.binary_join_element_wise(pc.if_else(negative, "-", ""), mantissa, "e-0", power, "")
    short = pc.ends_with(pc.utf8_slice_codeunits(texts, 0, -1), "-")  # an exponent of one digit
    padded = pc.if_else(short, pc.binary_replace_slice(texts, -1, -1, "0"), texts)
    return pc.if_else(pc.match_substring(texts, "e"), padded, moved)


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
