"""From the typed columns of Parquet and JSON to the text or float64 that tables are made of."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.errors import quoted
from fityard.formats.source import Source

UNUSABLE = (pa.types.is_nested, pa.types.is_interval)
HASHED_BYTES = 1 << 22


def flattened(table: pa.Table) -> pa.Table:
    """Replace each struct column by its fields, named like `address.city`."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def is_usable(kind: pa.DataType) -> bool:
    """Say whether a column of this Arrow type has one plain value in each cell."""
    return not (any(test(kind) for test in UNUSABLE) or isinstance(kind, pa.BaseExtensionType))


def warn_of_lists(names: Iterable[str], source: Source) -> None:
    """Warn that these columns are left out, if there are any."""
    if shown := ", ".join(map(quoted, list(names)[:10])):
        source.warn(
            "lists_left_out", f"Columns that hold lists or special types are left out: {shown}."
        )


def as_string_or_float(column: pa.ChunkedArray, numeric: bool) -> pa.ChunkedArray:
    """Convert a column of any usable type to strings or float64, with null for NaN.

    Integers and decimals become float64 only if the column is taken to be `numeric`, so that a code
    keeps its digits. A duration becomes its seconds, and a timestamp its UTC time as a string.
    """
    kind = column.type
    if pa.types.is_dictionary(kind):
        return as_string_or_float(column.cast(kind.value_type), numeric)
    if pa.types.is_duration(kind):
        column = pc.divide(
            column.cast(pa.int64()).cast(pa.float64(), safe=False), _ticks_a_second(kind.unit)
        )
    elif pa.types.is_float16(kind):
        column = column.cast(pa.float64())
    elif numeric and pa.types.is_integer(kind):
        column = column.cast(pa.float64(), safe=False)
    elif pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp(kind.unit))  # to UTC
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_float64(column.type):
        return column
    # float32 goes by way of text too, so that its 0.1 is a CSV file's 0.1.
    text = column.cast(pa.string())
    if numeric and (pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        return text.cast(pa.float64())  # its point is not up to the option `decimal`
    return text


def _ticks_a_second(unit: str) -> float:
    return {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[unit]


def distinct(column: pa.ChunkedArray) -> pa.Array:
    """Return the values other than null, each once, in the order that they appear."""
    return pc.unique(_large(column)).drop_null()


def first_distinct(column: pa.ChunkedArray, count: int) -> pa.Array:
    """Return the first `count` of the `distinct` values, and read little further than they lie."""
    rows = 2 * count
    while len(values := distinct(column[:rows])) < count and rows < len(column):
        rows *= 2
    return values[:count]


def count_distinct(column: pa.ChunkedArray) -> int:
    """Count the different values other than null.

    Arrow's hash table would hold a copy of them all. In a large column, the values' 64-bit hashes
    are counted instead, which takes 8 bytes a row.
    """
    if column.nbytes <= HASHED_BYTES:
        return int(pc.count_distinct(column).as_py())
    keys, size = np.empty(len(column), np.int64), 0
    for chunk in column.chunks:
        values = pc.unique(chunk).drop_null().to_numpy(zero_copy_only=False)
        hashes = list(map(hash, values)) if values.dtype == object else values.view(np.int64)
        keys[size : size + len(values)] = hashes
        size += len(values)
    keys = keys[:size]
    keys.sort()
    return int(np.count_nonzero(keys[1:] != keys[:-1])) + min(size, 1)


def _large(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cast strings to the large type, without which Arrow's hash table stops at 2 GiB."""
    return column.cast(pa.large_string()) if pa.types.is_string(column.type) else column
