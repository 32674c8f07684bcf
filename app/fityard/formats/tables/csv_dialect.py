"""Detecting the dialect of delimited text: its delimiter, and whether quotes enclose cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from fityard.formats.source import MAX_LINE_BYTES
from fityard.formats.tables.csv_quotes import PLAINLY_QUOTED, rest_after_rows
from fityard.schemas.datasets import ReadOptions

SPACES = " "  # as a delimiter: any run of spaces and tabs
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
SPACED_CELL = re.compile(rb'"(?:[^"]|"")*"(?!\S)|\S+')
ALL_QUOTED = re.compile(rb'"[^"\t]*"(\t"[^"\t]*")+[\r\n]')
NOTE_LABEL = r"(?i:(?:data )?sources?|(?:foot)?notes?|quellen?|fuentes?|fonte|bron) ?\d* ?:"
NOTES_BELOW = re.compile(rb'(?<=[\r\n])"?%b' % NOTE_LABEL.encode())
GROUPED = re.compile(r"[-+]?\d{1,3}( \d{3})+([.,]\d+)?")

csv.field_size_limit(MAX_LINE_BYTES)


class Record(NamedTuple):
    """One row of a file as strings, with the lines that it spans."""

    line: int  # its first, counted from 1
    last_line: int
    cells: list[str]


class Dialect(NamedTuple):
    """How text is cut into cells. Without `quoting`, a quote is a character like any other."""

    delimiter: str
    quoting: bool = True

    @property
    def separator(self) -> str:
        """What lies between the cells of tidied text."""
        return "\t" if self.delimiter == SPACES else self.delimiter

    def tidy(self, text: bytes) -> bytes:
        """Rewrite text so that a CSV parser reads it, keeping each line in its place.

        Runs of spaces between columns become tabs, and spaces round a quoted cell are dropped.
        """
        if self.delimiter == SPACES:
            cells = SPACED_CELL.findall if b'"' in text else bytes.split
            return b"".join(b"\t".join(cells(line)) + b"\n" for line in text.splitlines())
        if self.quoting and b'"' in text and self._may_be_padded(text):
            mark = re.escape(self.delimiter.encode())
            padded = rb'(?<![^\n%b]) *("(?:[^"]|"")*") *(?![^\r\n%b])' % (mark, mark)
            return re.sub(padded, rb"\1", text)
        return text

    def _may_be_padded(self, text: bytes) -> bool:
        before = self.delimiter.encode(), b"\n", b" "
        return text.startswith(b' "') or any(sign + b' "' in text for sign in before)

    def records(self, blocks: Iterable[bytes], strict: bool = False) -> Iterator[Record]:
        """Parse slowly but with line numbers, for the first lines and for placing an error."""
        texts = (self.tidy(block).decode(errors="replace") for block in blocks)
        reader = csv.reader(
            (line for text in texts for line in io.StringIO(text, newline="")),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoting else csv.QUOTE_NONE,
            strict=strict,
        )
        done = 0
        try:
            for cells in reader:
                yield Record(done + 1, reader.line_num, [cell.strip() for cell in cells])
                done = reader.line_num
        except csv.Error:
            raise BadQuote(done + 1) from None

    def unfinished(self, text: bytes) -> bytes:
        """Return the last row of `text` if a quoted cell of it is still open."""
        may_span_lines = self.quoting and self.delimiter != SPACES
        return rest_after_rows(text, self.delimiter) if may_span_lines else b""

    def filled(self, sample: bytes) -> list[Record]:
        """Return the records of `sample` that are not blank."""
        return [record for record in self.records([sample]) if any(record.cells)]


class BadQuote(Exception):
    """A quoted cell of the record that begins at `line` does not end with its quote."""

    def __init__(self, line: int) -> None:
        self.line = line


def usual_width(records: list[Record]) -> tuple[int, float]:
    """Return the commonest number of cells, the later one in a tie, and its share of the rows."""
    widths = Counter(len(record.cells) for record in reversed(records))
    if not widths:
        return 0, 0.0
    [(width, count)] = widths.most_common(1)
    return width, count / len(records)


def dialect_of(sample: bytes, options: ReadOptions, blocks: Iterable[bytes] = ()) -> Dialect:
    """Detect the dialect from a `sample` of first lines, where the options leave it open.

    `blocks` are the whole file, if there is more than the sample.
    """
    # Below a short table, the notes may outnumber the rows.
    above_notes = NOTES_BELOW.split(sample, maxsplit=1)[0]
    evidence = above_notes if len(above_notes.strip().splitlines()) > 2 else sample
    delimiter = options.delimiter or _delimiter(evidence, options.decimal)
    quoting = delimiter != "\t" or _tabs_have_quoting(sample, blocks or [sample + b"\n"])
    return Dialect(delimiter, quoting)


def _tabs_have_quoting(sample: bytes, blocks: Iterable[bytes]) -> bool:
    """Say whether quotes enclose cells in tab-separated text, as in most they do not.

    The first row that would be cut differently with and without quoting decides.
    """
    if ALL_QUOTED.match(sample):
        return True
    blocks = iter(blocks)
    rests = (rest_after_rows(block, "\t", PLAINLY_QUOTED) for block in blocks)
    if not (rest := next(filter(None, rests), b"")):
        return True
    rest += next(blocks, b"")
    plain, quoted = Dialect("\t", quoting=False), Dialect("\t")
    width = max(usual_width(dialect.filled(sample))[0] for dialect in (plain, quoted))
    if all(len(row.cells) == width for row in islice(plain.records([rest]), 2) if row.cells):
        return False
    try:
        next(quoted.records(chain([rest], blocks), strict=True))
    except BadQuote:
        return False
    return True


def _delimiter(sample: bytes, decimal: str | None) -> str:
    """Choose the delimiter that cuts the largest share of the rows to one width."""
    shares: dict[str, float] = {}
    # In a tie the comma loses: it may be a decimal mark, or part of a text.
    candidates = "\t;|" if decimal == "," and b'"' not in sample else "\t;|,"
    for delimiter in (mark for mark in candidates if mark.encode() in sample):
        for quoting in (True, False) if delimiter == "\t" else (True,):
            width, share = usual_width(Dialect(delimiter, quoting).filled(sample))
            if width > 1:
                shares[delimiter] = max(share, shares.get(delimiter, 0))
    spaced = Dialect(SPACES).filled(sample)
    width, share = usual_width(spaced)
    regular = [r for r in spaced if len(r.cells) == width] if share > 0.5 else spaced
    last = regular[-1].cells if width > 1 else []
    numbers = [bool(NUMBER.fullmatch(cell)) and cell[-1] != "," != cell[0] for cell in last]
    best = max(shares, key=shares.__getitem__, default=None)
    if best is None:
        if any(numbers):
            return SPACES
        return ";" if decimal == "," else ","  # one column, which its commas must not split
    if best == "," and any(numbers):  # the commas may be decimal marks between spaces
        in_numbers = all(number for cell, number in zip(last, numbers, strict=True) if "," in cell)
        if in_numbers and (share > shares[best] or (share == shares[best] and all(numbers))):
            return SPACES
    if best == "\t" and share >= shares[best]:
        # Numbers that are padded to line up are columns, whatever sets the last one apart.
        run = run_of_numbers(Dialect("\t").filled(sample))
        if run and "  " in run:
            return SPACES
    return best


def run_of_numbers(records: list[Record]) -> str | None:
    """If every row has a cell such as `18.0  8  307`, return the last row's."""

    def is_run(cell: str) -> bool:
        parts = cell.split()
        numbers = sum(bool(NUMBER.fullmatch(part)) for part in parts)
        return numbers > max(len(parts) / 2, 1) and not GROUPED.fullmatch(cell)

    width, _ = usual_width(records)
    rows = [record.cells for record in records if len(record.cells) == width]
    run = None
    for cells in rows[1:] or rows:  # the first may be a header
        if not (run := next(filter(is_run, cells), None)):
            break
    return run
