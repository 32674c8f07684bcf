"""Predictions as a Parquet file, with the columns of the CSV file in their own types."""

from types import TracebackType
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa

from fityard.algorithms.outputs import Outputs, Slab
from fityard.data.arrays import Array
from fityard.services.kept import Kept
from fityard.services.rendering.effects import effect_columns
from fityard.services.slabs import AnsweredRows

GROUP_BYTES = 16 << 20  # rows wait in memory until they make a row group of this size


class ParquetFile:
    """Writes slabs of rows to `file`. The file is whole at the end of the `with` block."""

    def __init__(self, file: IO[bytes] | pa.NativeFile, kept: Kept | None) -> None:
        self._file = file
        self._kept = None if kept is None else kept.with_one_type_a_column()
        self._writer: Any = None
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0

    def add(self, rows: AnsweredRows) -> None:
        """Take the next rows."""
        kept = self._kept
        names = rows.column_names(kept) if self._writer is None else None
        columns = [] if kept is None else [kept.column(name, rows.span) for name in kept.names]
        columns += _predicted_columns(rows.predicted)
        if rows.effects is not None:
            columns += effect_columns(rows.effects, rows.most_effects)
        if names is not None:
            self._start(pa.table(columns, names).schema)
        table = pa.table(columns, schema=self._writer.schema)
        self._waiting.append(table)
        self._waiting_bytes += table.nbytes
        if self._waiting_bytes >= GROUP_BYTES:
            self._write_group()

    def _start(self, schema: pa.Schema) -> None:
        from pyarrow import parquet  # a tenth of a second, which start-up should not pay

        # Scores hardly ever repeat, so a dictionary or compression would only cost time.
        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        compression = {name: "snappy" if name in repeating else "none" for name in schema.names}
        self._writer = parquet.ParquetWriter(
            self._file, schema, use_dictionary=repeating, compression=compression
        )

    def _write_group(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.concat_tables(self._waiting))
        self._waiting, self._waiting_bytes = [], 0

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._writer is not None:
            with self._writer:
                if error is None:
                    self._write_group()


def _predicted_columns(slab: Slab) -> list[pa.Array]:
    if not isinstance(slab, Outputs):
        first = slab.predictions[0] if slab.predictions else None
        lists = [slab.scores, slab.probabilities]
        if isinstance(first, list):
            return _number_columns(np.array(slab.predictions))
        width = len(slab.classes or [])
        numbers = (np.array(part).reshape(-1, width) for part in lists if part is not None)
        labels = pa.array(slab.predictions, None if slab.classes else pa.float64())
        return [labels, *(column for part in numbers for column in _number_columns(part))]
    columns = _number_columns(slab.values)
    if slab.classes is not None:
        columns.insert(0, pa.array(slab.classes.tolist()).take(slab.predicted))
    if slab.probabilities is not None:
        columns += _number_columns(slab.probabilities)
    return columns


def _number_columns(values: Array) -> list[pa.Array]:
    """Return each column of (rows,) or (rows, columns) numbers."""
    return list(map(pa.array, np.ascontiguousarray(np.atleast_2d(values.T), np.float64)))
