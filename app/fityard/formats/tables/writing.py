"""Writing a table's cells piece by piece: plain numbers and dates as float64, all else as text."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import Array, ArrayFolder
from fityard.data.dates import plain_dates
from fityard.data.table import ColumnType, Table
from fityard.formats.parallel import map_ahead
from fityard.formats.source import Source
from fityard.formats.tables import codes
from fityard.formats.tables.arrow_file import write_batches
from fityard.formats.tables.levels import LevelCounter, Levels
from fityard.formats.tables.missing import numeric_markers, without
from fityard.formats.tables.numbers import PROBED_CELLS, plain_numbers
from fityard.formats.tables.pieces import FLOAT, Batcher, Piece
from fityard.formats.tables.strings import StringTidier

# Yields runs of rows, from the start at each call. An Arrow table's columns are text or float64.
# The arguments say which are thought to be numbers and their mark, for a format that can parse
# those itself.
Pieces = Callable[[list[bool], str], Iterator[Piece | pa.Table]]

ENOUGH_ROWS = 4 * codes.FEW  # in a shorter piece, measurements too have few values


class Converted(NamedTuple):
    """A piece as it is to be stored, and what it shows of the columns, by their positions."""

    piece: Piece
    levels: dict[int, Levels]
    may_be_labels: Array  # (columns,) flags
    not_numbers: set[int]  # they were taken for numbers, and are plain dates here
    not_plain: set[int]  # they were taken for numbers or dates, and are neither


class CellWriter:
    """Stores a table, and starts again whenever a column turns out to need other treatment.

    Every column is taken for numbers until a cell says otherwise, nearly always in the first piece.
    It is then taken for ISO dates, or else for strings. Within, columns go by their positions.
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
        self._forced = {k: forced[name] for k, name in enumerate(names) if name in forced}
        self._typed = typed
        self._decimal = decimal
        self._counts_levels = not source.predicting
        self._markers = pa.array(source.missing)
        self._longest_marker = max(len(marker.encode()) for marker in source.missing)
        self._numeric_markers = numeric_markers(source)
        literal = literal if source.options.missing is None else ()
        self._tidier = StringTidier(
            source.missing, {k for k, n in enumerate(names) if n in literal}
        )
        # Parsing loses the difference between 1.1 and 1.10. Keeping it is slow, so it is kept
        # only for the columns whose numbers suggest that it matters.
        self._may_be_labels = np.zeros(len(names), np.bool_)
        self._spellings: dict[int, set[str]] = {}
        self._unparsed: set[int] = set()  # those of them that the format must give as text
        self._dates = {k for k, kind in self._forced.items() if kind == "date"}
        self._strings = {k for k, kind in self._forced.items() if kind not in ("number", "date")}
        self._counters: dict[int, LevelCounter] = {}
        self._varied: set[int] = set()  # columns of strings with too many values to count
        self._failed = False  # in the present pass

    @property
    def string_columns(self) -> list[str]:
        """The columns that were stored as strings, in their order."""
        return [self._names[k] for k in sorted(self._strings)]

    @property
    def date_columns(self) -> set[str]:
        """The columns that were stored as days since 1970."""
        return {self._names[k] for k in self._dates}

    @property
    def lost_na(self) -> set[str]:
        """The columns of strings in which NA was read as missing."""
        return {self._names[k] for k in self._tidier.lost_na}

    def levels(self) -> dict[str, Levels]:
        """Return the levels of the columns of strings, except where there are too many."""
        counted = ((self._names[k], counter.levels()) for k, counter in self._counters.items())
        return {name: levels for name, levels in counted if levels}

    def write(self, pieces: Pieces, folder: ArrayFolder, threads: int) -> Table | None:
        """Write the rows into `folder`, in as many passes as it takes.

        Return them mapped from there, or None if there are none.
        """
        while True:
            self._failed = False
            has_rows = write_batches(self._batches(pieces, threads), folder)
            if self._failed:
                continue
            if not has_rows:
                return None
            stored = Table.untyped(folder)
            if not self._track_spellings(stored.cells.column) and not self._separate_labels():
                return stored

    def _batches(self, pieces: Pieces, threads: int) -> Iterator[pa.RecordBatch]:
        """Make one pass. It fails if it shows that some column must be read otherwise."""
        strings, dates = frozenset(self._strings), frozenset(self._dates)
        as_text = strings | dates | self._unparsed
        numeric = [k not in as_text for k in range(len(self._names))]
        counted = sorted(strings) if self._counts_levels else []
        self._counters = {k: LevelCounter(len(counted)) for k in counted}
        convert = partial(self._convert, numeric, strings, dates)
        converted = map_ahead(convert, pieces(numeric, self._decimal), threads)
        for batch in Batcher(len(numeric)).batches(self._accepted(converted)):
            if not self._failed:
                yield pa.RecordBatch.from_arrays(batch.columns(), self._names)

    def _accepted(self, converted: Iterable[Converted]) -> Iterator[Piece]:
        """Yield the pieces until one fails. Unless it is the first, go on to find all failures."""
        for position, found in enumerate(converted):
            piece, levels, may_be_labels, not_numbers, not_plain = found
            self._strings |= not_plain
            self._dates = (self._dates | not_numbers) - self._strings
            self._may_be_labels |= may_be_labels
            self._failed |= bool(not_numbers or not_plain)
            if position == 0:
                if piece.rows >= ENOUGH_ROWS:
                    self._failed |= self._track_spellings(piece.number_column)
                if self._failed:
                    return
            if not self._failed:
                for k, counter in self._counters.items():
                    counter.add(levels[k])
                    if counter.gave_up:
                        self._varied.add(k)
                yield piece

    def _track_spellings(self, column_at: Callable[[int], pa.ChunkedArray]) -> bool:
        """Start keeping the spellings of numbers that may be labels. Say whether any are new."""
        known = len(self._spellings)
        for k in np.flatnonzero(self._may_be_labels).tolist():
            if k in self._strings or k in self._dates or k in self._forced or k in self._spellings:
                continue
            column = column_at(k)
            if codes.starts_as_measurement(column) or (values := codes.few_values(column)) is None:
                continue
            long = codes.may_be_long_codes(values)
            if long or codes.may_be_sections(values):
                self._spellings[k] = set()
                if long or not self._typed:  # a typed fraction has no spelling to ask for
                    self._unparsed.add(k)
        return len(self._spellings) > known

    def _separate_labels(self) -> bool:
        """Mark as strings the columns whose labels would merge as numbers. Say if any are new."""
        known = len(self._strings)
        for k, spellings in self._spellings.items():
            if len(spellings) <= codes.FEW and codes.merged_as_numbers(spellings):
                self._strings.add(k)
        return len(self._strings) > known

    def _convert(
        self,
        numeric: list[bool],
        strings: Collection[int],
        dates: Collection[int],
        given: Piece | pa.Table,
    ) -> Converted:
        """Parse the numbers and dates that a reader has left as text, and tidy the strings."""
        rows, numbers, others = given if isinstance(given, Piece) else Piece.of(given, numeric)
        texts: dict[int, pa.Array] = {}
        days: dict[int, Array] = {}
        not_numbers: set[int] = set()
        not_plain: set[int] = set()
        for k, cells in others.items():
            if k in strings:
                texts[k] = self._as_strings(cells)
            elif k not in dates and (values := self._numbers(cells, k)) is not None:
                numbers[k, :rows] = values
            elif self._forced.get(k) == "number" or (values := self._days(cells)) is None:
                not_plain.add(k)
            elif k in dates:
                days[k] = values
            else:
                not_numbers.add(k)
        if self._numeric_markers:
            numbers[np.isin(numbers, self._numeric_markers)] = np.nan
        parsed = np.ones(len(numbers), np.bool_)
        parsed[[*texts, *days]] = False
        may_be_labels = codes.may_be_labels(numbers[:, :rows], parsed)
        for k, values in days.items():
            numbers[k, :rows] = values
        tidied = self._tidier.tidy(texts, rows, self._varied)
        piece = Piece(rows, numbers, {k: cells for k, (cells, _) in tidied.items()})
        levels = {k: levels for k, (_, levels) in tidied.items()}
        return Converted(piece, levels, may_be_labels, not_numbers, not_plain)

    def _as_strings(self, cells: pa.Array) -> pa.Array:
        """Cast a typed format's numbers, with null for those that the user lists as missing."""
        if self._numeric_markers and cells.type == FLOAT:
            cells = without(cells, pa.array(self._numeric_markers))
        return cells if cells.type == pa.string() else cells.cast(pa.string())

    def _days(self, cells: pa.Array) -> Array | None:
        """Return a column as days since 1970, or None unless it holds only ISO dates."""
        if cells.type == FLOAT:
            return None
        # Most markers are shorter than a date, and lengths are compared faster than strings.
        shortest = pc.min(pc.binary_length(cells)).as_py() or 0
        if shortest <= self._longest_marker:
            cells = without(cells, self._markers)
        return plain_dates(cells)

    def _numbers(self, cells: pa.Array, position: int) -> Array | None:
        """Return a column as float64, or None unless it holds only plain, finite numbers."""
        if cells.type == FLOAT:
            return np.asarray(cells) if _finite(cells) else None
        if (parsed := self._parsed(cells)) is None:
            return None
        texts, numbers = parsed
        if position not in self._forced and codes.padded_code(texts):
            return None
        spellings = self._spellings.get(position)
        if spellings is not None and len(spellings) <= codes.FEW:
            spellings.update(pc.unique(texts).drop_null().to_pylist())
        return np.asarray(numbers)

    def _parsed(self, cells: pa.Array) -> tuple[pa.Array, pa.Array] | None:
        """Return the cells without markers and spaces, and their numbers, if all are plain."""
        if len(cells) > 10 * PROBED_CELLS and self._parsed(cells[:PROBED_CELLS]) is None:
            return None  # Arrow would go on, and word a complaint for each cell
        for trim in (False, True):  # few files need trimming, and it is slow
            texts = without(pc.utf8_trim_whitespace(cells) if trim else cells, self._markers)
            with suppress(pa.ArrowInvalid):
                if _finite(numbers := plain_numbers(texts, self._decimal)):
                    return texts, numbers
        return None


def _finite(numbers: pa.Array) -> bool:
    return bool(pc.all(pc.is_finite(numbers), min_count=0).as_py())
