"""Tidying the strings of a piece: no spaces round a cell, and null for a missing value."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.formats.tables.levels import Levels
from fityard.formats.tables.missing import without
from fityard.formats.tables.pieces import text_bytes

SHORT_ROWS = 1000  # in a shorter piece, calls cost more than cells do
MOST_JOINED_BYTES = 1 << 30


class StringTidier:
    """Tidies columns, by their positions. In the `literal` ones only an empty cell is missing.

    Afterwards `lost_na` are the columns in which NA was read as missing.
    """

    def __init__(self, markers: Sequence[str], literal: Collection[int]) -> None:
        self._markers, self._literal = pa.array(markers), literal
        self._na_is_missing = "NA" in markers
        self.lost_na: set[int] = set()

    def tidy(
        self, columns: dict[int, pa.Array], rows: int, varied: Collection[int]
    ) -> dict[int, tuple[pa.Array, Levels]]:
        """Return each column's cells, and its values with their counts. Those values may repeat.

        Unless a column is known to be `varied`, each of its distinct strings is tidied only once.
        """
        ones = np.ones(rows, np.int64)
        if rows < SHORT_ROWS and text_bytes(columns) < MOST_JOINED_BYTES:
            literal = [k for k in columns if k in self._literal]
            others = [k for k in columns if k not in self._literal]
            tidied = self._together(columns, literal) | self._together(columns, others)
            return {k: (cells, Levels(cells, ones)) for k, cells in tidied.items()}
        result = {}
        for k, cells in columns.items():
            if k in varied:
                cells = self._tidied(cells, [k])
                result[k] = cells, Levels(cells, ones)
                continue
            encoded = cells.dictionary_encode(null_encoding="encode")
            values = self._tidied(encoded.dictionary, [k])
            if not values.equals(encoded.dictionary):
                cells = values.take(encoded.indices)
            result[k] = cells, Levels(values, np.bincount(encoded.indices.to_numpy()))
        return result

    def _together(self, columns: dict[int, pa.Array], positions: list[int]) -> dict[int, pa.Array]:
        if not positions:
            return {}
        cells = self._tidied(pa.concat_arrays([columns[k] for k in positions]), positions)
        rows = len(cells) // len(positions)
        return {k: cells.slice(place * rows, rows) for place, k in enumerate(positions)}

    def _tidied(self, cells: pa.Array, positions: list[int]) -> pa.Array:
        """Tidy the cells of columns that lie end to end, and are all literal or all not."""
        cells = pc.utf8_trim_whitespace(cells)
        if positions[0] in self._literal:
            return without(cells, pa.array([""]))
        kept = without(cells, self._markers)
        if self._na_is_missing and kept.null_count > cells.null_count:
            is_na = np.asarray(pc.equal(cells, "NA").fill_null(False)).reshape(len(positions), -1)
            self.lost_na.update(positions[k] for k in np.flatnonzero(is_na.any(axis=1)))
        return kept
