"""Notes below a table, such as its source. They are left out only where they cannot be rows."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from fityard.errors import quoted
from fityard.formats.source import Source
from fityard.formats.tables.csv_dialect import NOTE_LABEL, NUMBER, Record

SAMPLE_ROWS = 200
LABEL = re.compile(NOTE_LABEL)
SIGN = re.compile(r"(?i)#+\s|[*†‡©]|copyright\b|[(\[]?\d\d?[)\]]\s|[-_=]{5}")
WORDS = re.compile(r"[^\W\d_]|[-_=]{5}")  # a ruled line counts, since it often opens the notes
FIGURE = re.compile(rf"\W*\d[\d\W]*|{NUMBER.pattern}")  # a number, a date or a time


class Footer(NamedTuple):
    """The record with which the notes below a table begin."""

    first: Record
    certain: bool  # otherwise its lines may be rows whose other cells are empty


def find_footer(
    last: Sequence[Record], rows: Sequence[Record], width: int, source: Source
) -> Footer | None:
    """Find the notes among a table's `last` records, by how they differ from its first `rows`.

    Neither list has blank records.
    """
    table = _RowProfile(rows, width, source)
    start = len(last)
    while table.rows and start > 1 and table.may_be_note(last[start - 1].cells):
        start -= 1
    doubtful = None
    for above, record in pairwise(last[max(start - 1, 0) :]):
        apart = record.line > above.last_line + 1
        if table.is_note(record.cells, apart):
            return Footer(record, certain=True)
        if width > 1 and not doubtful and (apart or table.is_sentence(record.cells)):
            doubtful = Footer(record, certain=False)
    return doubtful


def report_footer(footer: Footer, first_line: int, last_line: int, source: Source) -> None:
    """Tell the user of notes that span these lines of the file."""
    count, text = last_line - first_line + 1, next(filter(None, footer.first.cells))
    place = f"{source.unit} {first_line}, {quoted(text)},"
    if footer.certain:
        source.detected["skip_footer"] = count
        source.warn(
            "footer_skipped",
            f"{place} and all below it are left out as notes, as by skip_footer={count}. "
            "To read them as rows, set skip_footer=0.",
        )
    else:
        source.warn(
            "footer_kept",
            f"{place} is read as a row. If notes begin there, set the option skip_footer={count}.",
        )


class _RowProfile:
    """What a table's first rows look like, against which a line may stand out as a note."""

    def __init__(self, records: Sequence[Record], width: int, source: Source) -> None:
        self._width, self._source = width, source
        whole = (record.cells for record in records[:SAMPLE_ROWS] if len(record.cells) == width)
        self.rows = [cells for cells in whole if width == 1 or len(_filled(cells)) > 1]

    def may_be_note(self, cells: list[str]) -> bool:
        """Say whether a record has words, and either one filled cell or no row's form."""
        filled = _filled(cells)
        if not any(map(self._is_words, filled)):
            return False
        if len(filled) == 1:
            return True
        figures = sum(bool(FIGURE.fullmatch(cell)) for cell in filled)
        return figures <= 1 and self._is_invalid_row(cells)

    def is_note(self, cells: list[str], apart: bool) -> bool:
        """Say whether a record is certainly a note. `apart` means a blank line is above it."""
        filled = _filled(cells)
        text = " ".join(filled)
        labelled = self._stands_out(LABEL, text)
        marked = labelled or self._stands_out(SIGN, text)
        if self._is_invalid_row(cells):
            is_phrase = len(text.split()) > min(len(filled), 2)
            return marked or (apart and is_phrase and not any(map(FIGURE.fullmatch, filled)))
        if self._width == 1 or self._source.predicting or not cells[0]:
            return marked and apart
        return labelled or (apart and (marked or self.is_sentence(cells)))

    def is_sentence(self, cells: list[str]) -> bool:
        """Say whether the first cell has several words, and more than that of any row."""
        return len(cells[0].split()) > max(2, *(len(row[0].split()) for row in self.rows))

    def _stands_out(self, mark: re.Pattern[str], text: str) -> bool:
        """Say whether `text` begins with `mark`, as most of the table's rows do not."""
        if not mark.match(text):
            return False
        marked = sum(bool(mark.match(row[0])) for row in self.rows)
        # Among the rows of a short file there may be a note that happens to be as wide.
        return 2 * marked < len(self.rows)

    def _is_invalid_row(self, cells: list[str]) -> bool:
        """Say whether it would be refused as a row: for its width, or for words among figures."""
        if len(cells) != self._width:
            return True
        return any(self._is_words(cell) and self._has_figures(k) for k, cell in enumerate(cells))

    def _is_words(self, cell: str) -> bool:
        is_value = cell in self._source.missing or NUMBER.fullmatch(cell)
        return not is_value and bool(WORDS.search(cell))

    def _has_figures(self, column: int) -> bool:
        cells = [row[column] for row in self.rows if row[column] not in self._source.missing]
        return 2 * sum(bool(FIGURE.fullmatch(cell)) for cell in cells) > len(cells)


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell]
