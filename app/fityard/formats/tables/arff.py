"""ARFF, the format of Weka and OpenML: a header of attributes, then dense or sparse rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import ArrayFolder
from fityard.data.table import Table, match_column
from fityard.errors import BadInput, quoted
from fityard.formats.source import Source
from fityard.formats.tables.arff_header import (
    VALUE,
    Attribute,
    iso_date,
    numbered_blocks,
    read_header,
    split_values,
    statements,
    unquoted,
)
from fityard.formats.tables.cells import Cells, store_table
from fityard.formats.tables.csv_blocks import BlockParser
from fityard.formats.tables.csv_body import require_text
from fityard.formats.tables.csv_dialect import Dialect
from fityard.formats.tables.missing import without

PIECE_CELLS, FEWEST_ROWS = 1 << 20, 64
NOT_PLAIN = re.compile(rb"""['"%{}\t\0]""")
WEIGHTED = re.compile(r"(.*[^\s,])[\s,]+\{\s*([-+.\deE]+)\s*\}")
ENTRY = re.compile(rf"\s*([0-9]{{1,9}})\s+({VALUE})\s*(?:,|$)")
Row = list[str | None]


def has_signature(lines: list[bytes]) -> bool:
    """Say whether the first line below the % comments is `@relation`, or all are comments."""
    below = (line.lstrip().lower() for line in lines if not line.lstrip().startswith(b"%"))
    return next(below, b"@relation ").startswith((b"@relation ", b"@relation\t"))


def read(source: Source, folder: ArrayFolder, threads: int) -> Table:
    """Store an ARFF file as a table whose columns have their declared types."""
    attributes, data_line = read_header(source)
    body = Body(source, attributes, data_line)
    cells = Cells(
        names=[attribute.name for attribute in attributes],
        pieces=lambda *_: body.pieces(),
        line_of=body.line_of,
        decimal=".",
        declared={attribute.name: attribute.type for attribute in attributes},
    )
    return store_table(cells, source, folder, threads)


@dataclass(frozen=True)
class Body:
    """The rows below the line `@data`."""

    source: Source
    attributes: list[Attribute]
    data_line: int

    def pieces(self) -> Iterator[pa.Table]:
        """Yield the rows as text, with null for a missing value."""
        rows = size = 0
        for first_line, block in numbered_blocks(self.source, self.data_line):
            for columns in self._columns(first_line, block):
                pairs = zip(self.attributes, columns, strict=True)
                checked = [self._checked(attribute, cells, rows) for attribute, cells in pairs]
                piece = pa.table(checked, [str(k) for k in range(len(checked))])
                size += piece.nbytes
                self.source.check_unpacked_size(size)  # sparse rows are stored dense
                rows += len(piece)
                yield piece

    def line_of(self, row: int) -> int:
        """Return the file's line number for a row, which counts from 0."""
        lines = (
            line
            for block in numbered_blocks(self.source, self.data_line)
            for line, _ in statements(*block, self.source)
        )
        return next(islice(lines, row, None))

    def _columns(self, first_line: int, block: bytes) -> Iterator[list[pa.ChunkedArray]]:
        if (plain := self._plain_columns(block)) is not None:
            yield plain
            return
        rows = (self._row(*numbered) for numbered in statements(first_line, block, self.source))
        while some := list(islice(rows, max(PIECE_CELLS // len(self.attributes), FEWEST_ROWS))):
            yield [pa.chunked_array([cells], pa.string()) for cells in zip(*some, strict=True)]

    def _plain_columns(self, block: bytes) -> list[pa.ChunkedArray] | None:
        """Parse a block as CSV, which is far faster, or return None if it needs ARFF's rules."""
        if len(self.attributes) == 1 or NOT_PLAIN.search(block):
            return None
        require_text(block, self.source)
        parser = BlockParser(Dialect(","), np.zeros(len(self.attributes), np.bool_), ".", ())
        if (piece := parser.parse(block, empty_rows_count=True)) is None:
            return None
        trimmed = (pc.utf8_trim_whitespace(pa.chunked_array([c])) for c in piece.others.values())
        return [without(column, pa.array(["", "?"])) for column in trimmed]

    def _row(self, line: int, text: str) -> Row:
        if text.endswith("}") and (weighted := WEIGHTED.fullmatch(text)):
            text = weighted[1]
            self.source.warn("weights_left_out", "The rows' weights, as in {2}, are left out.")
        try:
            return self._sparse_row(text) if text.startswith("{") else self._dense_row(text)
        except ValueError as error:
            raise self.source.malformed(line, str(error)) from None

    def _dense_row(self, text: str) -> Row:
        values, width = split_values(text), len(self.attributes)
        if values[width:] == [""]:  # a comma at the end of the line
            values.pop()
        if len(values) != width:
            raise ValueError(
                f"it has {len(values)} values, but {width} attributes are declared. "
                "Write ? for a missing value, and put a text with commas in quotes."
            )
        return [_cell(value) for value in values]

    def _sparse_row(self, text: str) -> Row:
        if not text.endswith("}"):
            raise ValueError("the sparse row does not end with }. Check that the file is whole.")
        row, entries, position, seen = self._zeros.copy(), text[1:-1].strip(), 0, set()
        while position < len(entries):
            entry = ENTRY.match(entries, position)
            if not entry or (index := int(entry[1])) >= len(row) or index in seen:
                raise ValueError(
                    f"{quoted(entries[position:].strip())} does not begin with a new index below "
                    f"{len(row)} and its value. Write a sparse row as in {{0 2.5, 3 a}}."
                )
            row[index], position = _cell(entry[2]), entry.end()
            seen.add(index)
        return row

    @cached_property
    def _zeros(self) -> Row:
        """The row `{}`. What a sparse row leaves out is 0, or a nominal's first value."""
        row: Row = []
        for attribute in self.attributes:
            if attribute.levels:
                row.append(attribute.levels[0])
            else:
                row.append("0" if attribute.type == "number" else None)
        return row

    @cached_property
    def _retyped(self) -> set[str | None]:
        """The columns whose declaration the option `types` sets aside."""
        names = [attribute.name for attribute in self.attributes]
        given = self.source.options.column_types()
        return {match_column(name, names) for name, kind in given.items() if kind != "date"}

    def _checked(self, attribute: Attribute, cells: pa.ChunkedArray, above: int) -> pa.ChunkedArray:
        """Check a column's cells against its declaration, and return them with ISO dates.

        `above` is the number of rows before the first of these cells.
        """
        if attribute.name in self._retyped:
            return cells
        if self.source.options.missing is not None:
            cells = pc.if_else(pc.is_in(cells, pa.array(self.source.missing)), None, cells)

        def refusal(cell: str, fault: str) -> BadInput:
            return self.source.malformed(
                self.line_of(above + pc.index(cells, cell).as_py()),
                f"{quoted(cell)} in the column {quoted(attribute.name)} {fault}. Correct it, or "
                f"set the option types={attribute.name[:60]}:category.",
            )

        if attribute.levels:
            levels = pa.array([level.strip() for level in attribute.levels])
            declared = pc.is_in(pc.utf8_trim_whitespace(cells), levels)
            if len(others := cells.filter(pc.invert(declared)).drop_null()):
                raise refusal(others[0].as_py(), "is none of its declared values")
        if attribute.date_pattern:
            distinct = pc.unique(cells).drop_null()
            dates = []
            for cell in distinct.to_pylist():
                try:
                    dates.append(iso_date(cell, attribute.date_pattern))
                except ValueError as error:
                    raise refusal(cell, str(error)) from None
            return pc.take(pa.array(dates, pa.string()), pc.index_in(cells, distinct))
        return cells


def _cell(value: str) -> str | None:
    return None if value in ("", "?") else unquoted(value)
