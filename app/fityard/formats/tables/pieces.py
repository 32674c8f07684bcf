"""Runs of a table's rows on their way from a reader to the disk.

All numbers of a run lie in one matrix, so that a wide table costs no call for each column until its
rows are written.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from fityard.data.arrays import Array

FLOAT = pa.float64()
# Whoever opens a stored table pays for each column of each batch, so short pieces are joined.
BATCH_CELLS, FEWEST_BATCH_ROWS, MOST_BATCH_ROWS = 1 << 21, 128, 4096
BATCH_TEXT_BYTES = 1 << 24


class Piece(NamedTuple):
    """Some rows. A column is in `others`, by its position, or else it is a row of `numbers`."""

    rows: int
    numbers: Array  # (columns, at least `rows`) float64, finite or NaN where missing
    others: dict[int, pa.Array]

    @classmethod
    def of(cls, table: pa.Table, numeric: list[bool]) -> Self:
        """Convert columns of strings and of float64. The latter are numbers where `numeric`."""
        numbers = np.zeros((table.num_columns, len(table)))
        others = {}
        for k, column in enumerate(table.columns):
            if numeric[k] and column.type == FLOAT:
                numbers[k] = column.to_numpy()
            else:
                others[k] = column.combine_chunks()
        for k in np.flatnonzero(np.isinf(numbers).any(axis=1)).tolist():
            others[k] = table.column(k).combine_chunks()
        return cls(len(table), numbers, others)

    def number_column(self, position: int) -> pa.Array:
        """Return a row of `numbers` as an Arrow array, with null for a missing value."""
        return pa.array(self.numbers[position, : self.rows], from_pandas=True)

    def columns(self) -> list[pa.Array]:
        """Return every column as an Arrow array that shares the piece's memory."""
        flat, length = pa.array(self.numbers.reshape(-1)), self.numbers.shape[1]
        columns = []
        gaps = np.isnan(self.numbers[:, : self.rows].min(axis=1))  # a NaN spreads to the minimum
        for k, has_gaps in enumerate(gaps.tolist()):
            if k in self.others:
                columns.append(self.others[k])
            elif has_gaps:
                columns.append(self.number_column(k))
            else:
                columns.append(flat.slice(k * length, self.rows))
        return columns


def text_bytes(columns: dict[int, pa.Array]) -> int:
    """Return the size of some columns of strings."""
    return int(pa.chunked_array(columns.values(), pa.string()).nbytes)


class Batcher:
    """Joins pieces that are too short to be stored one by one. All have the same `others`."""

    def __init__(self, width: int) -> None:
        self._shape = width, min(max(BATCH_CELLS // width, FEWEST_BATCH_ROWS), MOST_BATCH_ROWS)
        self._numbers: Array | None = None
        self._others: defaultdict[int, list[pa.Array]] = defaultdict(list)
        self._rows = self._text_bytes = 0

    def batches(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        """Yield the same rows in longer pieces."""
        capacity = self._shape[1]
        for piece in pieces:
            full = self._rows + piece.rows > capacity or self._text_bytes > BATCH_TEXT_BYTES
            if self._rows and full:
                yield self._take()
            if not self._rows and 2 * piece.rows > capacity:
                yield piece
            elif piece.rows:
                self._add(piece)
        if self._rows:
            yield self._take()

    def _add(self, piece: Piece) -> None:
        if self._numbers is None:
            self._numbers = np.zeros(self._shape)
        if len(piece.others) < len(piece.numbers):
            self._numbers[:, self._rows : self._rows + piece.rows] = piece.numbers[:, : piece.rows]
        self._rows += piece.rows
        for k, cells in piece.others.items():
            self._others[k].append(cells)
        self._text_bytes += text_bytes(piece.others)

    def _take(self) -> Piece:
        assert self._numbers is not None
        others = {k: pa.concat_arrays(parts) for k, parts in self._others.items()}
        batch = Piece(self._rows, self._numbers, others)
        self._numbers, self._rows, self._text_bytes = None, 0, 0
        self._others.clear()
        return batch
