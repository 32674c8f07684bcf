"""The rows of a CSV file below its header: cut into blocks, parsed, and searched for a fault."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from fityard.errors import BadInput, quoted
from fityard.formats.parallel import map_ahead
from fityard.formats.source import MAX_LINE_BYTES, Source
from fityard.formats.tables.csv_blocks import BlockParser
from fityard.formats.tables.csv_dialect import BadQuote, Dialect, Record
from fityard.formats.tables.footer import find_footer, report_footer
from fityard.formats.tables.lines import Lines, count_lines, last_filled_line
from fityard.formats.tables.pieces import Piece

TAIL_BYTES = 1 << 14  # how far above the end of a file its notes may begin
TEXT_COLUMNS_A_BLOCK = 512


def require_text(block: bytes, source: Source) -> None:
    """Refuse bytes that are not UTF-8, or that hold a NUL as UTF-16 and binary files do."""
    try:
        if not block.isascii():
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
    lines: Lines
    first_rows: list[Record]
    width: int
    block_bytes: int

    def _blocks(self, block_bytes: int) -> Iterator[bytes]:
        """Yield blocks of whole rows, without the notes and the empty rows at the file's end."""
        filled = re.compile(b"[^%b]" % re.escape(self._padding))
        held: list[bytes] = []  # the file may end within these
        size = 0
        for block in self._whole_rows(block_bytes):
            if filled.search(block, TAIL_BYTES) or size > MAX_LINE_BYTES:
                yield from held
                held, size = [], 0
            held.append(block)
            size += len(block)
        left = self._end_of_rows(b"".join(held))
        for block in held:
            if left > 0:
                yield block[:left]
            left -= len(block)

    @cached_property
    def _padding(self) -> bytes:
        """The bytes of which an empty row consists."""
        return b" \t\r\n" + (self.dialect.separator.encode() if self.width > 1 else b"")

    def _end_of_rows(self, text: bytes) -> int:
        """Return where the rows end in the file's last `text`, which begins with a whole row."""
        start = text.rfind(b"\n", 0, max(len(text.rstrip(self._padding)) - TAIL_BYTES, 0)) + 1
        start -= len(self.dialect.unfinished(text[:start]))
        tail = text[start:]
        records, footer = self.dialect.filled(tail), None
        if self.source.options.skip_footer is None:
            footer = find_footer(records, self.first_rows, self.width, self.source)
        if footer:
            above = self._last_lines[0] - last_filled_line([tail])
            first_line = self.lines.number(above + footer.first.line)
            report_footer(footer, first_line, self._last_lines[1], self.source)
        if footer and footer.certain:
            records = records[: records.index(footer.first)]
        elif self.width == 1:
            return len(text)
        count = records[-1].last_line if records else 0
        lines = tail.splitlines(keepends=True)
        if self.source.predicting and not footer and b"".join(lines[count:]).strip(b" \r\n"):
            self.source.warn("empty_rows", "Empty rows below the last filled one get no answer.")
        return start + sum(map(len, lines[:count]))

    @cached_property
    def _last_lines(self) -> tuple[int, int]:
        """The number of the last line that is not blank: among those kept, and in the file.

        This takes two more passes, so it is asked for only when there are notes to report.
        """
        return last_filled_line(self.lines.blocks()), last_filled_line(self.source.blocks())

    def _whole_rows(self, block_bytes: int) -> Iterator[bytes]:
        """Yield blocks that end outside quotes, and leave out the blank lines at the end."""
        held = b""
        for block in self.lines.blocks(block_bytes):
            held += block
            if held.isspace() and len(held) <= MAX_LINE_BYTES:
                continue
            rest = self.dialect.unfinished(held)
            if len(rest) > MAX_LINE_BYTES:
                self._require_closed_quotes(rest)
                rest = b""
            whole = held[: len(held) - len(rest)]
            if self.width == 1 and not rest and not whole.isspace():
                end = whole.find(b"\n", len(whole.rstrip())) + 1 or len(whole)
                whole, rest = whole[:end], whole[end:]
            if whole:
                yield whole
            held = rest
        if held.strip():
            self._require_closed_quotes(held)
            yield held

    def _require_closed_quotes(self, block: bytes) -> None:
        """Refuse a quote that does not close. It would swallow the rows below."""
        try:
            list(self.dialect.records([block], strict=True))
        except BadQuote:
            raise self._first_fault() from None

    def _has_quotes(self, block: bytes) -> bool:
        return self.dialect.quoting and b'"' in block

    def pieces(self, threads: int, numeric: list[bool], decimal: str) -> Iterator[Piece]:
        """Yield the rows, parsed. The `numeric` columns are numbers where they are plain."""
        parser = BlockParser(self.dialect, np.array(numeric), decimal, self.source.missing)
        # Each column of text costs some calls for each block, so many of them get larger blocks.
        scale = max(numeric.count(False) // TEXT_COLUMNS_A_BLOCK, 1)
        size = min(self.block_bytes * scale, MAX_LINE_BYTES // 2)
        return map_ahead(partial(self._parse, parser), self._blocks(size), threads)

    def _parse(self, parser: BlockParser, block: bytes) -> Piece:
        require_text(block, self.source)
        text = self.dialect.tidy(block)
        piece = parser.parse(text, empty_rows_count=self.width == 1)
        if piece is None:
            text = self._without_empty_rows(text)
            piece = parser.parse(text, empty_rows_count=True)
        if piece is None:
            raise self._first_fault()
        if self._has_quotes(text) and piece.rows < count_lines(text.strip(b"\r\n")) + 1:
            self._require_closed_quotes(block)
        return piece

    def _without_empty_rows(self, text: bytes) -> bytes:
        if self.width == 1:
            return text
        quotes = self._has_quotes(text)
        mark = re.escape(self.dialect.separator.encode())
        text = b"\n" + text + b"\n"
        line_end = rb"(?:\r\n?+|\n)"
        if self.source.predicting:  # a line with all its separators is a row, and gets an answer
            line_end += rb'(?!(?:[ "]*%b){%d}[ "]*[\r\n])' % (mark, self.width - 1)
        empty_row = line_end + rb"(?:[ \t%b]%b)*(?=[\r\n])" % (mark, b'|""(?!")' if quotes else b"")
        if not quotes:
            return re.sub(empty_row, b"", text)
        quoted_cell = rb'(?<=[\r\n%b])("[^"]*(?:""[^"]*)*")' % mark
        return re.sub(quoted_cell + b"|" + empty_row, rb"\1", text)

    def _rows(self, strict: bool) -> Iterator[Record]:
        """Parse the rows again, slowly but with their line numbers, to place an error."""
        for record in self.dialect.records(self.lines.blocks(self.block_bytes), strict):
            gets_answer = self.source.predicting and len(record.cells) == self.width
            if self.width == 1 or any(record.cells) or gets_answer:
                yield record._replace(line=self.lines.number(record.line))

    def line_of(self, row: int) -> int:
        """Return the file's line number for a row, which counts from 0."""
        return next((record.line for record in islice(self._rows(False), row, None)), row + 1)

    def _first_fault(self) -> BadInput:
        """Return the error for the first ragged row or open quote, with its line."""
        try:
            for line, _, cells in self._rows(strict=True):
                if cells and len(cells) != self.width:
                    return self.source.malformed(line, self._ragged(line, cells))
        except BadQuote as fault:
            return self.source.malformed(
                self.lines.number(fault.line),
                'a quoted cell does not end with its quote. Close it, and write inner ones as "".',
            )
        return BadInput(
            "malformed_file",
            f"Cannot read {self.source.title} as CSV, since its rows differ in width. "
            "Check its quotes and the option `delimiter`.",
        )

    def _ragged(self, line: int, cells: list[str]) -> str:
        column = min(len(cells), self.width + 1)
        fault = "is one too many" if len(cells) > self.width else "is its last"
        return (
            f"the row is {len(cells)} wide, but the table is {self.width} wide: "
            f"{quoted(cells[column - 1])} in column {column} {fault}. "
            "Correct the row, or set the option `delimiter` or `decimal`. If it is no row, leave "
            f"it out with `skip_rows`, `skip_footer` or drop_lines={line}."
        )
