"""One pass over the rows to predict for a table's model, which encodes them and finds warnings.

While the encoder reads the cells, it notes which columns hold anything unusual. Only those are read
again, by the checks of `mismatches`. Take all of `blocks` before asking for `warnings`.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from fityard.data.arrays import row_spans
from fityard.data.blocks import Blocks
from fityard.data.table import PIECE_CELLS, Table
from fityard.features.mismatches import column_warnings
from fityard.features.rows import slice_rows
from fityard.features.tables import TableEncoder
from fityard.formats.parallel import map_ahead
from fityard.schemas.base import Notice


class TablePass:
    """The pass over a table: a stored dataset, or a file."""

    def __init__(self, encoder: TableEncoder, table: Table) -> None:
        self.encoder, self._given = encoder, table
        self._table, self._names = encoder.conformed(table)
        self._by_block = encoder.block_encoder.by_block(self._names)
        self._survey = encoder.block_encoder.survey()
        # A word among numbers is refused before any row is scored.
        encoder.block_encoder.require_readable(self._table, self._by_block)

    def blocks(self) -> Iterator[Blocks]:
        """Yield the encoded rows in pieces: at least one, even if there are no rows."""
        table, encoder = self._table, self.encoder.block_encoder
        encode = partial(encoder.encode, names=self._by_block, survey=self._survey)
        if len(table) <= table.piece_rows or table.piece_rows * len(table.types) > PIECE_CELLS:
            return (encode(piece) for _, piece in table.pieces(table.piece_rows))
        # One thread encodes while the caller scores and writes. Halving the pieces makes up for
        # those that wait. A second thread would race with the first for the survey.
        pieces = (piece for _, piece in table.pieces(table.piece_rows // 2))
        return map_ahead(encode, pieces, threads=1)

    def warnings(self) -> list[Notice]:
        """Return what `mismatches` would for the table."""
        if not len(self._table):
            return []
        encoder = self.encoder
        doubtful = sorted(encoder.block_encoder.doubtful(self._survey))
        named = [(encoder.columns[k], self._names[k]) for k in doubtful]
        warnings = column_warnings(self._table, named)
        if encoder.positions is not None:
            warnings += encoder.positions.warnings(self._given, encoder.types)
        return warnings


class JsonPass:
    """The pass over JSON rows, of which only the doubtful columns become a table."""

    def __init__(self, encoder: TableEncoder, rows: list[Any]) -> None:
        self.encoder, self._rows = encoder, encoder.row_reader.read(rows)
        self._survey = encoder.block_encoder.survey()

    def blocks(self) -> Iterator[Blocks]:
        """Yield the encoded rows in pieces: at least one, even if there are no rows."""
        X = self.encoder.block_encoder.encode_json(self._rows, self._survey)
        if not len(X):
            yield X
        for span in row_spans(len(X), max(PIECE_CELLS // max(len(X.layout), 16), 512)):
            yield slice_rows(X, span)

    def warnings(self) -> list[Notice]:
        """Return what `mismatches` would for the rows' table."""
        rows, columns = self._rows, self.encoder.columns
        doubtful = set(self.encoder.block_encoder.doubtful(self._survey))
        if misread := {*rows.percentages, *rows.ambiguous_points}:
            doubtful.update(k for k, column in enumerate(columns) if column.name in misread)
        if not (doubtful and len(rows)):
            return []
        named = [(columns[k], columns[k].name) for k in sorted(doubtful)]
        return column_warnings(rows.table(name for _, name in named), named)


def pass_over_rows(encoder: TableEncoder, rows: list[Any]) -> JsonPass | TablePass:
    """Begin the pass over the rows of a JSON request."""
    # Only a table can apply the user's own markers, and ignore a column that was empty in training.
    if encoder.missing is None and encoder.input_types == encoder.types:
        return JsonPass(encoder, rows)
    return TablePass(encoder, encoder.dataset_of(rows))
