"""Parsing one block of whole CSV rows into columns.

`csv_kernel` parses the plain numbers, in half the time of Arrow's reader and with no call for each
column. Whatever else stands among numbers, such as NA or a quoted number, goes to Arrow at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import Array
from fityard.formats.tables import csv_kernel as kernels
from fityard.formats.tables.csv_dialect import Dialect
from fityard.formats.tables.missing import without
from fityard.formats.tables.numbers import plain_or_nan
from fityard.formats.tables.pieces import Piece

SIGNS = "+-"


class Split(NamedTuple):
    """A block's plain numbers, and its other cells as strings."""

    piece: Piece
    strays: pa.Array  # the cells of the numeric columns that are neither plain nor empty
    stray_places: Array  # (strays, 2) the column and the row of each


@dataclass(frozen=True)
class BlockParser:
    """Parses blocks of UTF-8 text. The `numeric` columns become numbers where they are plain."""

    dialect: Dialect
    numeric: Array  # (columns,) flags
    decimal: str
    missing: Sequence[str]  # the markers of a missing value

    def parse(self, text: bytes, empty_rows_count: bool) -> Piece | None:
        """Return the rows, or None if one has another width.

        Unless `empty_rows_count`, a row that may be empty gives None too. A numeric column comes
        as strings if it has a word, or a code such as 02134 whose zero would be lost.
        """
        signs = np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8)
        numeric = self.numeric
        if self.dialect.separator in SIGNS + self.decimal:  # it would be read as part of a number
            numeric = np.zeros_like(numeric)
        while split := self._split(signs, numeric, empty_rows_count):
            if not len(split.strays):
                return split.piece
            columns, rows = split.stray_places.T
            values, plain = self._stray_numbers(split.strays)
            if plain.all():
                split.piece.numbers[columns, rows] = values
                return split.piece
            numeric = numeric.copy()
            numeric[columns[~plain]] = False
        return None

    def _stray_numbers(self, cells: pa.Array) -> tuple[Array, Array]:
        """Return the cells' values, with NaN for a marker, and whether each may be read so."""
        cells = without(pc.utf8_trim_whitespace(cells), pa.array(self.missing))
        values = plain_or_nan(cells, self.decimal)
        padded = pc.and_(pc.ascii_is_decimal(cells), pc.starts_with(cells, "0"))
        padded = pc.and_(padded, pc.not_equal(cells, "0")).fill_null(False)
        return values, (np.isfinite(values) & ~np.asarray(padded)) | np.asarray(cells.is_null())

    def _split(self, text: Array, numeric: Array, empty_rows_count: bool) -> Split | None:
        width, quoting = len(numeric), self.dialect.quoting
        # Each cell takes a byte at least, which bounds the arrays however many lines are empty.
        most_rows = min(kernels.count_lines(text), len(text) // width)
        numbers = np.zeros((width, most_rows))
        others = np.empty((numbers.size, 4), np.int32)
        separator, mark = np.uint64(ord(self.dialect.separator)), np.uint64(ord(self.decimal))
        rows, count = kernels.split_cells(
            text, separator, quoting, mark, numeric, empty_rows_count, numbers, others
        )
        if rows == kernels.IRREGULAR:
            return None
        others = others[:count]

        # One array of strings takes the other cells: first each column of text, then the strays.
        texts = np.flatnonzero(~numeric)
        first_stray = len(texts) * rows
        text_starts = np.full(width, -1)
        text_starts[texts] = np.arange(len(texts)) * rows
        order = np.empty(count, np.int32)
        kernels.sort_cells(others, text_starts, first_stray, order)
        offsets, data = np.empty(count + 1, np.int32), np.empty(len(text), np.uint8)
        kernels.copy_cells(text, quoting, others, order, offsets, data)
        data = data[: offsets[-1]].copy()
        cells = pa.StringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(data))

        columns = {k: cells.slice(place * rows, rows) for place, k in enumerate(texts.tolist())}
        stray_places = others[order[first_stray:]][:, [kernels.COLUMN, kernels.ROW]]
        return Split(Piece(rows, numbers, columns), cells.slice(first_stray), stray_places)
