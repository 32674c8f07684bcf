"""CSV and its relatives. Blocks of whole rows are parsed on threads."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import pyarrow as pa

from fityard.data.arrays import ArrayFolder
from fityard.data.table import Table
from fityard.errors import BadInput, quoted
from fityard.formats.cells import Cells, require_width, store_table
from fityard.formats.csv_blocks import BlockParser
from fityard.formats.csv_dialect import (
    NUMBER,
    BadQuote,
    Dialect,
    Record,
    dialect_of,
    usual_width,
)
from fityard.formats.decimal_mark import Point, mark_of
from fityard.formats.header import head_of
from fityard.formats.parallel import map_ahead
from fityard.formats.source import MAX_LINE_BYTES, Source
from fityard.schemas.datasets import ReadOptions

SAMPLE_BYTES, SAMPLE_LINES = 1 << 16, 30
BLOCK_BYTES, BLOCK_BYTES_A_COLUMN = 1 << 21, 1 << 12
MAX_THREADS = 4  # each holds several blocks in memory
PAIRS = re.compile(rb"\s*([-+.,\deE]+)?(\s*(?<!\S)(qid|\d+):[^\s:,;|]+)+\s*(#.*)?")


def fits(lines: list[bytes]) -> bool:
    sample = b"\n".join(lines[:SAMPLE_LINES])
    if lines[0].lstrip()[:1] in b"{[<" or b"\0" in sample or any(map(PAIRS.fullmatch, lines)):
        return False
    records = dialect_of(sample, ReadOptions()).filled(sample)
    return usual_width(records)[0] > 1 or any(NUMBER.fullmatch(r.cells[0]) for r in records)


def read(source: Source, folder: ArrayFolder, threads: int, block: int = BLOCK_BYTES) -> Table:
    skipped = source.options.skip_rows or 0
    sample = _sample(source, skipped)
    dialect = dialect_of(sample, source.options, _after(source, skipped, block))
    records = [
        Record(first + skipped, last + skipped, cells)
        for first, last, cells in dialect.filled(sample)
    ]
    if not records:
        raise source.no_rows()
    require_width(max(len(record.cells) for record in records), source)
    head = head_of(records, source)
    source.warnings += head.warnings
    threads, width = min(threads, MAX_THREADS), len(head.names)
    block = min(block * max(width * BLOCK_BYTES_A_COLUMN // BLOCK_BYTES, 1), MAX_LINE_BYTES // 2)
    rows = [record.cells for record in records if record.line > head.lines]
    body = Body(source, dialect, head.lines, width, block)
    cells = Cells(
        names=head.names,
        pieces=lambda *how: map_ahead(partial(body.parse, *how), body.blocks(), threads),
        line_of=body.line_of,
        decimal=source.options.decimal or mark_of(rows),
        point=_point(dialect, width, source),
        indexed=head.indexed,
    )
    return store_table(cells, source, folder, threads)


def _point(dialect: Dialect, width: int, source: Source) -> Point:
    commas_are_taken = dialect.delimiter == "," and width > 1
    if dialect.delimiter == ";" or ("decimal_comma" in source.habits and not commas_are_taken):
        return Point.DOUBTFUL
    return Point.LIKELY_DECIMAL


def _after(source: Source, lines: int, size: int) -> Iterator[bytes]:
    for block in source.blocks(size):
        if lines:
            parts = block.splitlines(keepends=True)
            block, lines = b"".join(parts[lines:]), max(lines - len(parts), 0)
        if block:
            yield block


def _sample(source: Source, skipped: int) -> bytes:
    sample = b""
    for block in _after(source, skipped, SAMPLE_BYTES):
        sample += block
        if len(sample.splitlines()) >= SAMPLE_LINES or len(sample) > 64 * SAMPLE_BYTES:
            break
    _require_text(sample, source)
    return sample


def _require_text(block: bytes, source: Source) -> None:
    try:
        block.decode()
    except UnicodeDecodeError:
        raise source.not_text() from None
    if b"\0" in block:
        raise source.not_text()


@dataclass(frozen=True)
class Body:
    """The rows below the header. In a file of one column, an empty line is a missing value."""

    source: Source
    dialect: Dialect
    skipped: int
    width: int
    block_bytes: int

    def blocks(self) -> Iterator[bytes]:
        """Yield blocks that end outside quotes, and leave out the blank lines at the end."""
        held = b""
        for block in _after(self.source, self.skipped, self.block_bytes):
            held += block
            if held.isspace() and len(held) <= MAX_LINE_BYTES:
                continue
            rest = self.dialect.unfinished(held)
            if len(rest) > MAX_LINE_BYTES:
                self._require_sound_quotes(rest)
                rest = b""
            whole = held[: len(held) - len(rest)]
            if self.width == 1 and not rest and not whole.isspace():
                end = whole.find(b"\n", len(whole.rstrip())) + 1 or len(whole)
                whole, rest = whole[:end], whole[end:]
            if whole:
                yield whole
            held = rest
        if held.strip():
            self._require_sound_quotes(held)
            yield held

    def _require_sound_quotes(self, block: bytes) -> None:
        """Arrow lets a quote that lacks its partner swallow the rows below it."""
        try:
            list(self.dialect.records([block], strict=True))
        except BadQuote as error:
            raise self._first_fault(error) from None

    def _has_quotes(self, block: bytes) -> bool:
        return self.dialect.quoting and b'"' in block

    def parse(self, numeric: list[bool], decimal: str, block: bytes) -> pa.Table:
        if b"\0" in block:
            raise self.source.not_text()
        text = self.dialect.tidy(block)
        parser = BlockParser(self.dialect, self.width, self.source.missing)
        try:
            table = parser.typed(text, numeric, decimal)
            if table is None:
                text = self._without_empty_rows(text)
                table = parser.texts(text)
        except pa.ArrowInvalid as error:
            _require_text(block, self.source)
            raise self._first_fault(error) from None
        if self._has_quotes(text) and len(table) < len(text.strip(b"\r\n").splitlines()):
            self._require_sound_quotes(block)
        return table

    def _without_empty_rows(self, text: bytes) -> bytes:
        if self.width == 1:
            return text
        mark, text = re.escape(self.dialect.separator.encode()), b"\n" + text + b"\n"
        empty_row = rb"(?:\r\n?+|\n)(?:[ \t%b]%b)*(?=[\r\n])"
        if not self._has_quotes(text):
            return re.sub(empty_row % (mark, b""), b"", text)
        quoted_cell = rb'(?<=[\r\n%b])("[^"]*(?:""[^"]*)*")' % mark
        return re.sub(quoted_cell + b"|" + empty_row % (mark, b'|""(?!")'), rb"\1", text)

    def _rows(self, strict: bool) -> Iterator[Record]:
        blocks = _after(self.source, self.skipped, self.block_bytes)
        for record in self.dialect.records(blocks, strict):
            if self.width == 1 or any(record.cells):
                yield record._replace(line=record.line + self.skipped)

    def line_of(self, row: int) -> int:
        return next((record.line for record in islice(self._rows(False), row, None)), row + 1)

    def _first_fault(self, error: Exception) -> BadInput:
        try:
            for line, _, cells in self._rows(strict=True):
                if cells and len(cells) != self.width:
                    return self.source.malformed(line, self._ragged(cells))
        except BadQuote as fault:
            return self.source.malformed(
                fault.line + self.skipped,
                'a quoted cell does not end with its quote. Close it, and write inner ones as "".',
            )
        return BadInput(
            "malformed_file",
            f"Cannot read {self.source.title} as CSV: {quoted(str(error), 200)}. "
            "Check its quotes and the option `delimiter`.",
        )

    def _ragged(self, cells: list[str]) -> str:
        column = min(len(cells), self.width + 1)
        fault = "is one too many" if len(cells) > self.width else "is its last"
        return (
            f"the row is {len(cells)} wide, but the table is {self.width} wide: "
            f"{quoted(cells[column - 1])} in column {column} {fault}. "
            "Correct the row, or set the option `delimiter`, `decimal` or `skip_rows`."
        )
