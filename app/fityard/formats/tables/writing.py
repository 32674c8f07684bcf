"""Writing a table's cells to disk piece by piece: plain numbers as float64, all else as text."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import ArrayFolder
from fityard.data.table import CELLS_FILE, ColumnType, Table
from fityard.formats.parallel import map_ahead
from fityard.formats.source import Source
from fityard.formats.tables import codes
from fityard.formats.tables.missing import numeric_markers, without
from fityard.formats.tables.numbers import plain_numbers

# Yields runs of rows, from the start at each call. A column is text or float64. The arguments say
# which are thought to be numbers and their mark, for a format that can parse those itself.
Pieces = Callable[[list[bool], str], Iterator[pa.Table]]

PROBED_CELLS = 10
ENOUGH_ROWS = 4 * codes.FEW  # in a shorter piece, measurements too have few values
FLOAT = pa.float64()


class CellWriter:
    """Stores a table, and starts again whenever a column turns out to need other treatment.

    Every column is taken for numbers until a cell says otherwise, nearly always in the first piece.
    Afterwards `string_columns` are those that were stored as strings, and `lost_na` those of them
    in which NA was read as missing.
    """

    def __init__(
        self,
        names: list[str],
        forced: dict[str, ColumnType],
        literal: Collection[str],
        typed: bool,
        decimal: str,
        source: Source,
    ) -> None:
        """In the `literal` columns, only an empty cell or a marker of the user's is missing."""
        self._names = names
        self._forced = forced
        self._typed = typed
        self._decimal = decimal
        self._literal = literal if source.options.missing is None else ()
        self._markers = pa.array(source.missing)
        self._numeric_markers = numeric_markers(source)
        # Parsing loses the difference between 1.1 and 1.10. Keeping it is slow, so it is kept
        # only for the columns whose numbers suggest that it matters.
        self._spellings: dict[str, set[str]] = {}
        self._unparsed: set[str] = set()  # those of them that the format must give as text
        self.string_columns = {name for name, kind in forced.items() if kind != "number"}
        self.lost_na: set[str] = set()

    def write(self, pieces: Pieces, folder: ArrayFolder, threads: int) -> pa.Table:
        """Write the rows into `folder`, in as many passes as it takes, and return them mapped."""
        while True:
            if self._attempt(pieces, folder, threads):
                stored = Table.map_cells(folder)
                if not self._track_spellings(stored) and not self._separate_labels():
                    return stored

    def _attempt(self, pieces: Pieces, folder: ArrayFolder, threads: int) -> bool:
        """Make one pass. Return False if it has shown that some column must be read otherwise."""
        names = self._names
        failed: set[str] = set()
        schema = pa.schema(
            [(name, pa.string() if name in self.string_columns else FLOAT) for name in names]
        )
        as_text = self.string_columns | self._unparsed
        parsed = pieces([name not in as_text for name in names], self._decimal)
        convert = partial(self._convert, strings=frozenset(self.string_columns))
        with _arrow_file(folder, schema) as write:
            for position, columns in enumerate(map_ahead(convert, parsed, threads)):
                failed |= {n for n, column in zip(names, columns, strict=True) if column is None}
                self.string_columns |= failed
                if not failed:
                    piece = pa.Table.from_arrays(columns, schema=schema)
                    if position == 0 and len(piece) >= ENOUGH_ROWS and self._track_spellings(piece):
                        return False
                    write(piece)
                elif position == 0:
                    break
        return not failed

    def _track_spellings(self, cells: pa.Table) -> bool:
        """Start keeping the spellings of numbers that may be labels. Say whether any are new."""
        known = len(self._spellings)
        for name, column in zip(self._names, cells.columns, strict=True):
            if name in self.string_columns or name in self._forced or name in self._spellings:
                continue
            if codes.starts_as_measurement(column) or (values := codes.few_values(column)) is None:
                continue
            long = codes.may_be_long_codes(values)
            if long or codes.may_be_sections(values):
                self._spellings[name] = set()
                if long or not self._typed:  # a typed fraction has no spelling to ask for
                    self._unparsed.add(name)
        return len(self._spellings) > known

    def _separate_labels(self) -> bool:
        """Mark as strings the columns whose labels would merge as numbers. Say if any are new."""
        known = len(self.string_columns)
        for name, spellings in self._spellings.items():
            if len(spellings) <= codes.FEW and codes.merged_as_numbers(spellings):
                self.string_columns.add(name)
        return len(self.string_columns) > known

    def _convert(self, piece: pa.Table, strings: Collection[str]) -> list[pa.ChunkedArray | None]:
        """Return the columns to store, with None for each that proves not to be plain numbers."""
        columns = dict(zip(self._names, piece.columns, strict=True))
        floats = [c for name, c in columns.items() if name not in strings and c.type == FLOAT]
        # One call for them all, since calls cost more than cells do.
        all_finite = _finite(pa.chunked_array([chunk for c in floats for chunk in c.chunks], FLOAT))
        return [
            self._texts(column, name)
            if name in strings
            else self._numbers(column, name, all_finite)
            for name, column in columns.items()
        ]

    def _texts(self, column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        column = pc.utf8_trim_whitespace(self._without_markers(column).cast(pa.string()))
        if name in self._literal:
            return without(column, pa.array([""]))
        texts = without(column, self._markers)
        if texts.null_count > column.null_count and pc.any(pc.equal(column, "NA")).as_py():
            self.lost_na.add(name)
        return texts

    def _numbers(
        self, column: pa.ChunkedArray, name: str, all_finite: bool
    ) -> pa.ChunkedArray | None:
        """Return a column as float64, or None unless it holds only plain, finite numbers."""
        if column.type == FLOAT:
            return self._without_markers(column) if all_finite or _finite(column) else None
        if (parsed := self._parsed(column)) is None:
            return None
        texts, numbers = parsed
        if name not in self._forced and codes.padded_code(texts):
            return None
        spellings = self._spellings.get(name)
        if spellings is not None and len(spellings) <= codes.FEW:
            spellings.update(pc.unique(texts).drop_null().to_pylist())
        return self._without_markers(numbers)

    def _parsed(self, column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray] | None:
        """Return the cells without markers and spaces, and their numbers, if all are plain."""
        if len(column) > 100 * PROBED_CELLS and self._parsed(column[:PROBED_CELLS]) is None:
            return None  # Arrow would go on, and word a complaint for each cell
        for trim in (False, True):  # few files need trimming, and it is slow
            texts = without(pc.utf8_trim_whitespace(column) if trim else column, self._markers)
            with suppress(pa.ArrowInvalid):
                if _finite(numbers := plain_numbers(texts, self._decimal)):
                    return texts, numbers
        return None

    def _without_markers(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """Put null for the numbers that the user has listed as missing, such as -99."""
        if not self._numeric_markers or column.type != FLOAT:
            return column
        return without(column, pa.array(self._numeric_markers))


def _finite(numbers: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.is_finite(numbers), min_count=0).as_py())


@contextmanager
def _arrow_file(folder: ArrayFolder, schema: pa.Schema) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends rows to the table's file, if the disk has room for them."""
    # A file of Python's would take the GIL for each column of each piece.
    stream = pa.output_stream(str(folder.path / CELLS_FILE), compression=None, buffer_size=1 << 20)
    with stream, pa.ipc.new_file(stream, schema) as writer:

        def write(piece: pa.Table) -> None:
            folder.require_room(piece.nbytes)
            writer.write_table(piece)

        yield write


def rewrite(cells: pa.Table, converted: dict[str, Any], folder: ArrayFolder) -> None:
    """Store `cells` in place of the table, with `converted` for the columns of those names."""
    for name, values in converted.items():
        cells = cells.set_column(
            cells.schema.get_field_index(name), name, pa.array(values, from_pandas=True)
        )
    (folder.path / CELLS_FILE).unlink()  # its map stays readable
    with _arrow_file(folder, cells.schema) as write:
        write(cells)
