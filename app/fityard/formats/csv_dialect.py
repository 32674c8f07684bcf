"""How delimited text is cut into cells, judged from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from fityard.errors import quoted
from fityard.formats.source import MAX_LINE_BYTES, Source
from fityard.schemas.datasets import ReadOptions

SPACES = " "  # as a delimiter: any run of spaces and tabs
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
SPACED_CELL = re.compile(rb'"(?:[^"]|"")*"(?!\S)|\S+')
# 1,234 and 1.234 may be whole numbers, so they are no evidence of a decimal mark.
SURE_DECIMAL = re.compile(
    r"[-+]?(?![1-9]\d{0,2}[.,]\d{3}$)(\d*|\d{1,3}((?P<group>[.,])\d{3})+)"
    r"(?!(?P=group))(?P<mark>[.,])\d+([eE][-+]?\d+)?"
)

csv.field_size_limit(MAX_LINE_BYTES)


class Record(NamedTuple):
    line: int  # its first, counted from 1
    last_line: int
    cells: list[str]


class Dialect(NamedTuple):
    delimiter: str
    quoting: bool = True

    @property
    def separator(self) -> str:
        """What lies between the cells of tidied text."""
        return "\t" if self.delimiter == SPACES else self.delimiter

    def tidy(self, text: bytes) -> bytes:
        """Bring text to the form that a CSV parser reads, keeping each line in its place."""
        if self.delimiter == SPACES:
            cells = SPACED_CELL.findall if b'"' in text else bytes.split
            return b"".join(b"\t".join(cells(line)) + b"\n" for line in text.splitlines())
        if self.quoting and b'"' in text and b' "' in text:
            mark = re.escape(self.delimiter.encode())
            padded = rb'(?<![^\n%b]) *("(?:[^"]|"")*") *(?![^\r\n%b])' % (mark, mark)
            return re.sub(padded, rb"\1", text)
        return text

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

    def filled(self, sample: bytes) -> list[Record]:
        return [record for record in self.records([sample]) if any(record.cells)]


class BadQuote(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


def usual_width(records: list[Record]) -> tuple[int, float]:
    """Return the commonest number of cells, the later one in a tie, and its share of the rows."""
    widths = Counter(len(record.cells) for record in reversed(records))
    return next(((w, count / len(records)) for w, count in widths.most_common(1)), (0, 0.0))


def dialect_of(sample: bytes, options: ReadOptions) -> Dialect:
    delimiter = options.delimiter or _delimiter(sample, options.decimal)
    if delimiter == "\t":
        # Most programs write tab-separated text without quoting, so a quote may be a mere sign.
        try:
            list(Dialect("\t").records([sample], strict=True))
        except BadQuote:
            return Dialect("\t", quoting=False)
    return Dialect(delimiter)


def _delimiter(sample: bytes, decimal: str | None) -> str:
    shares = {}
    # In a tie the comma loses: it may be a decimal mark, or part of a text.
    for delimiter in "\t;|" if decimal == "," and b'"' not in sample else "\t;|,":
        width, share = usual_width(Dialect(delimiter, delimiter != "\t").filled(sample))
        if width > 1:
            shares[delimiter] = share
    spaced = Dialect(SPACES).filled(sample)
    width, share = usual_width(spaced)
    last = spaced[-1].cells if spaced and width > 1 else []
    numbers = [bool(NUMBER.fullmatch(cell)) and cell[-1] != "," != cell[0] for cell in last]
    best = max(shares, key=shares.__getitem__, default=None)
    if best is None:
        return SPACES if any(numbers) else ";" if decimal == "," else ","
    if best == "," and any(numbers):  # the commas may be decimal marks between spaces
        in_numbers = all(number for cell, number in zip(last, numbers, strict=True) if "," in cell)
        if in_numbers and (share > shares[best] or (share == shares[best] and all(numbers))):
            return SPACES
    return best


def decimal_of(rows: list[Record], source: Source, points_may_group: bool) -> str | None:
    """Return the decimal mark that the first rows prove, if they prove one.

    Where they do not, a column with 1.234 would silently be read one way, and so is refused.
    """

    def marks_in(cells: Iterable[str]) -> set[str]:
        return {match["mark"] for cell in cells if (match := SURE_DECIMAL.fullmatch(cell))}

    marks = marks_in(cell for record in rows for cell in record.cells)
    if len(marks) == 1:
        return marks.pop()
    for column in zip_longest(*(record.cells for record in rows), fillvalue=""):
        if (marks or points_may_group) and not marks_in(column):
            for record, cell in zip(rows, column, strict=True):
                if re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", cell):
                    raise source.malformed(
                        record.line,
                        f"{quoted(cell)} may have a decimal point, or one between thousands. "
                        "Set the option `decimal` to . or , for the decimal mark.",
                    )
    return None
