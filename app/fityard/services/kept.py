"""The input columns that go beside the predictions, from a file, a stored table or JSON rows."""

import mmap
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import row_spans
from fityard.data.dataset import Dataset
from fityard.data.table import Table, match_column
from fityard.errors import BadInput
from fityard.features.encoders import Encoder
from fityard.features.ids import IdEncoder
from fityard.features.json_rows import flattened
from fityard.features.tables import TableEncoder
from fityard.formats.tables.kept import MIXED, KeptCells, kept_names, mixed_column

PIECE_ROWS = 1 << 17
MS_A_DAY = 86_400_000
Conversion = Callable[[pa.Array], pa.Array]


class Kept:
    """Columns of all the rows, which are taken a few rows at a time.

    A stored table has only float64 and strings. `conversions` give such a column its proper type.
    """

    def __init__(self, stored: KeptCells, conversions: dict[str, Conversion] | None = None) -> None:
        self._cells, self._mapping = stored
        self._conversions = conversions or {}
        self.names: list[str] = self._cells.column_names

    def __len__(self) -> int:
        return int(self._cells.num_rows)

    def column(self, name: str, span: slice) -> pa.Array:
        """Return some rows of one column. A mapped file's pages are given back now and then."""
        if self._mapping is not None and span.start // PIECE_ROWS != span.stop // PIECE_ROWS:
            self._mapping.madvise(mmap.MADV_DONTNEED)
        cells = self._cells[name][span].combine_chunks()
        return self._conversions[name](cells) if name in self._conversions else cells

    def with_one_type_a_column(self) -> "Kept":
        """Make each MIXED column one of integers, numbers or booleans, or else of strings."""
        conversions = dict(self._conversions)
        for name in self.names:
            if self._cells[name].type == MIXED:
                conversions[name] = partial(_unmixed, _common_type(self._cells[name]))
        return Kept(KeptCells(self._cells, self._mapping), conversions)


def no_named_columns() -> BadInput:
    """Return the error for `keep` with numbered features."""
    detail = (
        "keep: The data is a matrix, which has no named columns. Leave `keep` out: the "
        "predictions are in the order of the rows."
    )
    return BadInput("invalid_field", detail)


def kept_of_dataset(
    dataset: Dataset, keep: Sequence[str], as_written: KeptCells | None = None
) -> Kept:
    """Return columns of a dataset as they were read, or `as_written` if that has them all."""
    if not isinstance(dataset, Table):
        raise no_named_columns()
    names = kept_names(keep, dataset.cells.column_names)
    if as_written and set(names) <= set(as_written.cells.column_names):
        return Kept(as_written._replace(cells=as_written.cells.select(names)))
    found = ((name, _conversion(dataset, name)) for name in names)
    conversions = {name: conversion for name, conversion in found if conversion}
    return Kept(KeptCells(dataset.cells.select(names), dataset.mapping), conversions)


def _conversion(table: Table, name: str) -> Conversion | None:
    """Choose a stored column's type: a whole number is an integer, and a whole day a date."""
    if name in table.booleans:
        return partial(pc.equal, "true")
    kind = table.types.get(name)
    if kind == "date":
        return _dates if _all_whole(table, name) else _times
    if kind == "number" and _all_whole(table, name):
        return partial(pc.cast, target_type=pa.int64())
    return None


def _all_whole(table: Table, name: str) -> bool:
    for span in row_spans(len(table), PIECE_ROWS):
        values = np.asarray(table.cells[name][span].drop_null().to_numpy())
        table.release_pages()
        if (values != np.trunc(values)).any() or (np.abs(values) > 2**53).any():
            return False
    return True


def _dates(days: pa.Array) -> pa.Array:
    return days.cast(pa.int32()).cast(pa.date32())


def _times(days: pa.Array) -> pa.Array:
    return pc.round(pc.multiply(days, float(MS_A_DAY))).cast(pa.int64()).cast(pa.timestamp("ms"))


def _common_type(column: pa.ChunkedArray) -> pa.DataType:
    texts = pc.struct_field(column, "text")
    if pc.all(pc.or_(pc.struct_field(column, "literal"), texts.is_null())).as_py():
        for kind in (pa.int64(), pa.float64(), pa.bool_()):
            with suppress(pa.ArrowInvalid):
                return texts.cast(kind).type
    return pa.string()


def _unmixed(kind: pa.DataType, column: pa.Array) -> pa.Array:
    return column.field("text").cast(kind)


def kept_of_rows(encoder: Encoder, rows: list[Any], keep: Sequence[str]) -> Kept:
    """Return values of JSON rows as they were sent, with null where a row lacks one.

    A row that is a list has only the model's columns. An inner field is named like `address.city`.
    """
    if isinstance(encoder, IdEncoder):
        raise no_named_columns()
    columns = list(encoder.input_types if isinstance(encoder, TableEncoder) else encoder.columns)
    longest = len(",".join(keep)) if any("." in name for name in keep) else 0

    def as_object(row: Any) -> dict[str, Any]:
        if isinstance(row, dict):
            return flattened(row, longest) if longest else row
        return dict(zip(columns, row if isinstance(row, list) else [row], strict=False))

    def value(row: dict[str, Any], name: str) -> Any:
        found = match_column(name, row)
        return None if found is None else row[found]

    objects = list(map(as_object, rows))
    known = dict.fromkeys(name for row in objects for name in row) if rows else keep
    names = kept_names(keep, known, "`rows`")
    cells = {name: mixed_column([value(row, name) for row in objects]) for name in names}
    return Kept(KeptCells(pa.table(cells)))
