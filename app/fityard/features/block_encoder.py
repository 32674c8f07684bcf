"""Encoding a table's columns as `Blocks`, a piece of its rows at a time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import hstack

from fityard.data.arrays import Array, Spool, frozen, row_spans
from fityard.data.blocks import CODE, NO_WORDS, NUMBER, WORDS, Blocks
from fityard.data.compiled import kernel
from fityard.data.sparse import SparseRows
from fityard.data.table import Table
from fityard.features.counting import stacked
from fityard.features.rows import scipy_rows
from fityard.features.table_columns import Category, Column, Number, Text
from fityard.features.tokens import Tokenizer

U = np.uint64
KINDS = {Number: NUMBER, Category: CODE, Text: WORDS}
JOINED_ROWS = 4096


class _Names(NamedTuple):
    """What a table calls the columns of each block."""

    numbers: list[str]
    categories: list[str]
    texts: list[str]


class BlockEncoder:
    """Holds a model's columns sorted by their block, and their constants as arrays."""

    def __init__(self, columns: list[Column], tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._numbers = [column for column in columns if isinstance(column, Number)]
        self._categories = [column for column in columns if isinstance(column, Category)]
        self._texts = [column for column in columns if isinstance(column, Text)]
        kinds = np.array([KINDS[type(column)] for column in columns])
        bounds = np.cumsum([0, *(column.width for column in columns)])
        self._layout = frozen(np.column_stack([kinds, bounds[:-1], bounds[1:]]))
        self._positions = [np.flatnonzero(kinds == kind).tolist() for kind in (NUMBER, CODE, WORDS)]
        self._first_levels = bounds[:-1][kinds == CODE].tolist()
        constants = [(column.fill, column.shift, column.scale) for column in self._numbers]
        self._constants = np.array(constants, np.float64).reshape(-1, 3).T.copy()

    def encode(self, table: Table, names: list[str]) -> Blocks:
        """Encode all rows. `names` are the table's own, one for each of the model's columns."""
        named = _Names(*([names[k] for k in positions] for positions in self._positions))
        if len(table) <= table.piece_rows:
            numbers = self._number_block(table, named.numbers, 0)
            codes = self._code_block(table, named.categories)
        else:
            with Spool(np.float64) as all_numbers, Spool(np.int32) as all_codes:
                for span, piece in table.pieces(table.piece_rows):
                    all_numbers.append(self._number_block(piece, named.numbers, span.start).ravel())
                    all_codes.append(self._code_block(piece, named.categories).ravel())
                numbers = all_numbers.array().reshape(len(table), len(self._numbers))
                codes = all_codes.array().reshape(len(table), len(self._categories))
        words = self._word_block(table, named.texts)
        return Blocks(self._layout, frozen(numbers), frozen(codes), words)

    def _number_block(self, piece: Table, names: list[str], first_row: int) -> Array:
        """Return (rows, numbers). `first_row` numbers the piece's rows in an error."""
        block = np.empty((len(piece), len(names)))
        if not names:
            return block
        cells, types = piece.cells, piece.types
        for column, name in zip(self._numbers, names, strict=True):
            if types[name] != column.type or column.unused:
                converted = pa.array(column.values(piece, name, first_row))
                cells = cells.set_column(cells.schema.get_field_index(name), name, converted)
        for span, values in replace(piece, cells=cells).number_rows(names):
            _fill_and_scale(values, self._constants, block[span])
        return block

    def _code_block(self, piece: Table, names: list[str]) -> Array:
        """Return (rows, categories): the feature that each cell sets, or -1."""
        block = np.empty((len(piece), len(names)), np.int32)
        for k, (column, name) in enumerate(zip(self._categories, names, strict=True)):
            block[:, k] = column.indicators(piece, name, self._first_levels[k])
        return block

    def _word_block(self, table: Table, names: list[str]) -> SparseRows:
        """Count the words of each text column, and put the counts side by side."""
        named = zip(self._texts, names, strict=True)
        counts = [column.counts(table, name, self._tokenizer) for column, name in named]
        if len(counts) <= 1:
            return counts[0] if counts else NO_WORDS
        spans = row_spans(len(table), JOINED_ROWS)
        pieces = (hstack([scipy_rows(one, span) for one in counts], "csr") for span in spans)
        return stacked(pieces, sum(one.width for one in counts), np.float32)


@kernel
def _fill_and_scale(values: Array, constants: Array, out: Array) -> None:
    """Write (value - shift) / scale to `out`, with `fill` in place of NaN.

    `values` and `out` are (rows, columns). `constants` is (3, columns): fill, shift and scale.
    """
    fill, shift, scale = constants[0], constants[1], constants[2]
    for row in range(U(len(values))):
        for j in range(U(len(fill))):
            value = values[row, j]
            out[row, j] = ((value if value == value else fill[j]) - shift[j]) / scale[j]
