"""Counting the distinct strings of a column while it is written.

A category repeats a few values, so its type, its warnings and its description can be found from
those values and their counts, without another pass over its cells.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fityard.data.arrays import Array

# The values of one column, and those of all columns together, are kept up to these sizes.
COLUMN_BYTES, TABLE_BYTES, FEWEST_BYTES = 4 << 20, 64 << 20, 4 << 10


class Levels(NamedTuple):
    """A column's distinct strings in the order that they appear, and how often each does."""

    values: pa.Array
    counts: Array  # (values,)


class LevelCounter:
    """Adds up the strings of one of `columns` columns, and gives up if too many of them differ."""

    def __init__(self, columns: int) -> None:
        self._most_bytes = min(max(TABLE_BYTES // columns, FEWEST_BYTES), COLUMN_BYTES)
        self._parts: list[Levels] = []
        self._bytes = 0
        self.gave_up = False

    def add(self, part: Levels) -> None:
        """Count the next rows. Here the values may repeat, and may be null."""
        if self.gave_up:
            return
        self._parts.append(part)
        self._bytes += part.values.nbytes
        if self._bytes > 2 * self._most_bytes:
            self._parts = [self._merged()]
            self._bytes = self._parts[0].values.nbytes
            if self._bytes > self._most_bytes:
                self._parts, self.gave_up = [], True

    def levels(self) -> Levels | None:
        """Return what has been counted, or None after giving up."""
        return self._merged() if self._parts else None

    def _merged(self) -> Levels:
        encoded = pa.concat_arrays([part.values for part in self._parts]).dictionary_encode()
        weights = np.concatenate([part.counts for part in self._parts])
        size = len(encoded.dictionary)
        codes = encoded.indices.fill_null(size) if encoded.null_count else encoded.indices
        counts = np.bincount(codes.to_numpy(), weights, size)[:size]
        return Levels(encoded.dictionary, counts.astype(np.int64))


class AllLevels:
    """The levels of one or more columns end to end, so that one call can test them all."""

    def __init__(self, levels: Mapping[str, Levels]) -> None:
        parts = levels.values()
        # In one chunk, since Arrow compiles a regular expression anew for each.
        self.values = pa.chunked_array([pa.concat_arrays([part.values for part in parts])])
        self._counts = np.concatenate([part.counts for part in parts])
        self._columns = np.repeat(np.arange(len(parts)), [len(part.counts) for part in parts])
        self._width = len(parts)

    def cells_where(self, chosen: pa.ChunkedArray) -> list[int]:
        """Count for each column the cells that hold a `chosen` value. Null is not chosen."""
        weights = self._counts * chosen.fill_null(False).to_numpy()
        return list(map(int, np.bincount(self._columns, weights, self._width)))
