"""Finding where a table begins: the notes above it, and whether its first row names the columns."""

import re
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from fityard.errors import quoted
from fityard.formats.source import Source
from fityard.formats.tables.csv_dialect import NUMBER, Record, usual_width
from fityard.formats.tables.footer import FIGURE, find_footer

MAX_NOTES = 20
NO_NAME = re.compile(r"(?i)^\W|\d[.,]\d|^inf(inity)?$")  # rather a spoilt number, as #DIV/0! is


class Header(NamedTuple):
    """The top of a table, down to its first row of data."""

    lines: int  # above the first row
    names: list[str]  # one for each cell of a row; empty where the file gives none
    indexed: bool  # the first column holds row names, as R and pandas write them


def without_notes(records: list[Record], source: Source, comments: int = 0) -> list[Record]:
    """Return a file's first records without the notes above and below the table.

    No record is blank. `comments` is the last line of any notes that the caller has left out.
    """
    width, _ = usual_width(records)
    if source.options.skip_footer is None:
        footer = find_footer(records, records[1:], width, source)
        if footer and footer.certain:
            records = records[: records.index(footer.first)]
    if source.options.skip_rows is not None:
        return records
    notes = _notes(records, source.missing)
    last = records[notes - 1].last_line if notes else comments
    if last:
        detail = (
            f"{source.unit}s 1 to {last} are taken for notes above the table and left out. "
            "The option `skip_rows` sets their number."
        )
        if notes and width == 1:
            detail += f" If the next one holds a unit, set drop_lines={records[notes].line}."
        source.warn("lines_skipped", detail)
    elif width == 1 and _may_be_title(records, source.missing):
        source.warn(
            "header_guessed",
            f"{source.unit} {records[0].line} is not taken for a title. "
            f"If it is one, set the option skip_rows={records[1].line - 1}.",
        )
    return records[notes:]


def find_header(records: list[Record], source: Source) -> Header:
    """Name the columns. `records` are the table's first, as `without_notes` returns them."""
    options = source.options
    first, body = records[0], records[1:]
    header = options.header
    if header is None:
        header = _is_header(first, body, source)
        if not options.names and (not header or any(map(NUMBER.fullmatch, first.cells))):
            source.warn(
                "header_guessed",
                f"Line {first.line} is taken for {'the header' if header else 'a row of data'}. "
                f"If it is not, set the option header={str(not header).lower()}.",
            )
    source.detected |= {"header": header, "skip_rows": first.line - 1, "skip_footer": 0}
    names = _aligned(first, body) if header else [""] * len(first.cells)
    indexed = header and len(names) > 1 and names[0] in ("", "Unnamed: 0")
    if options.names:
        given = [name.strip() for name in options.names.split(",")]
        ends_with_separator = not any(record.cells[-1] for record in records)
        lacks_only_last = ends_with_separator and len(names) == len(given) + 1
        if len(names) != len(given) and not lacks_only_last:
            raise source.malformed(
                first.line,
                f"it has {len(names)} cells, but the option `names` has {len(given)}. "
                "Give one name for each column.",
            )
        names = given + [""] * (len(names) - len(given))
        indexed = False
    return Header(first.last_line if header else first.line - 1, names, indexed)


def is_header_over_numbers(first: Record, second: Record, missing: Collection[str]) -> bool:
    """Say whether `first` has only words and `second` a number, as a header and a row do."""
    words = all(_is_word(cell, missing) for cell in first.cells if cell)
    return words and any(map(NUMBER.fullmatch, second.cells))


def _is_word(cell: str, missing: Collection[str]) -> bool:
    return cell not in missing and not NUMBER.fullmatch(cell)


def _notes(records: list[Record], missing: Collection[str]) -> int:
    """Count the leading # comments, or the sparse lines above an unmistakable header."""
    width, _ = usual_width(records)
    comments = 0
    while comments < len(records) - 1 and _is_comment(records[comments].cells, width):
        comments += 1
    records = records[comments:]
    if width == 1:
        return comments + _titles_of_one_column(records, missing)
    for position, (record, below) in enumerate(pairwise(records[: MAX_NOTES + 1])):
        filled = sum(map(bool, record.cells))
        half_of_two = width == 2 and record.cells[1:] == [""] and all(below.cells)
        remark = record.cells[0].startswith("# ") and not any(map(NUMBER.fullmatch, below.cells))
        if half_of_two or remark or _is_comment(record.cells, width):
            continue
        if 2 * filled > width or filled == width - 1 == len(record.cells) - 1:
            if is_header_over_numbers(record, below, missing):
                return comments + position
            return comments + (position if _has_titles(records, position, missing) else 0)
    return comments


def _is_comment(cells: list[str], width: int) -> bool:
    """Say whether a record is a # comment, and not a header with # before it as NumPy writes."""
    filled = [cell for cell in cells if cell]
    return filled[0].startswith("#") and (len(cells) != width or len(filled) == 1)


def _has_titles(records: list[Record], header: int, missing: Collection[str]) -> bool:
    """Say whether single cells stand above a full row of names, in a table without numbers."""
    names = records[header].cells
    titles = all(r.cells[0] and not any(r.cells[1:]) for r in records[:header])
    recurs = any(
        a == b for r in records[header + 1 :] for a, b in zip(names, r.cells, strict=False)
    )
    return titles and not recurs and all(_is_word(name, missing) for name in names)


def _titles_of_one_column(records: list[Record], missing: Collection[str]) -> int:
    """Count the title lines above a single column of figures. The line below them is its name."""
    worded = [
        _is_word(record.cells[0], missing) and not FIGURE.fullmatch(record.cells[0])
        for record in records
    ]
    count = worded.index(False) if False in worded else 0
    if not 2 <= count <= MAX_NOTES or 2 * sum(worded[count:]) >= len(worded[count:]):
        return 0
    *titles, name = (" ".join(record.cells) for record in records[:count])
    below = [record.cells[0] for record in records[count:]]
    if NO_NAME.search(name) or name in below or not any(map(FIGURE.fullmatch, below)):
        return 0
    apart = records[count - 1].line > records[count - 2].last_line + 1
    # Single words may as well be levels like the figures below them, and m2 is likely a unit.
    if apart or all(" " in title for title in titles) or (count == 2 and name.isalpha()):
        return count - 1
    return 0


def _may_be_title(records: list[Record], missing: Collection[str]) -> bool:
    """Say whether a blank line sets the first word of a single column apart, like a title."""
    if len(records) < 3 or not all(_is_word(r.cells[0], missing) for r in records[:2]):
        return False
    return records[1].line > records[0].last_line + 1


def _is_header(first: Record, body: list[Record], source: Source) -> bool:
    """Say whether the `first` record names the columns, or refuse it if it may well be either.

    Words above columns of numbers suggest a header. A cell that recurs in its column suggests data.
    """
    cells = first.cells
    rows = [record.cells for record in body if len(record.cells) >= len(cells)]
    numbers = [float(cell.replace(",", ".")) for cell in cells if NUMBER.fullmatch(cell)]
    if not rows:
        return not numbers
    counted = [str(k) for k in range(len(cells))]
    if (cells == counted and len(cells) > 2) or cells == ["", *counted[:-1]]:
        return True  # pandas' names for the columns of an array
    columns = list(zip(*rows, strict=False))
    missing = source.missing

    def is_numeric(column: tuple[str, ...]) -> bool:
        figures = sum(bool(NUMBER.fullmatch(cell)) for cell in column)
        return sum(_is_word(cell, missing) for cell in column) < figures

    words = [(cell, k) for k, cell in enumerate(cells) if _is_word(cell, missing)]
    over_numbers = any(is_numeric(columns[k]) and cell not in columns[k] for cell, k in words)
    recurs = any(cell in columns[k] for cell, k in words)
    if not numbers:
        return over_numbers or not (recurs or source.options.names)
    # Years and wavelengths make headers of rising numbers.
    rising = len(numbers) > 1 and all(a < b for a, b in pairwise(numbers))
    if over_numbers and (rising or len(words) > len(numbers) == 1):
        return True
    years = rising and all(n.is_integer() and 1800 <= n <= 2200 for n in numbers)
    if over_numbers or (years and not recurs):
        raise source.malformed(
            first.line,
            f"{quoted(', '.join(cells))} may be a header or a row of data. "
            "Set the option header=true or header=false, or `skip_rows`.",
        )
    return False


def _aligned(header: Record, body: list[Record]) -> list[str]:
    """Return the header's names, one for each cell of a row if the difference is explained.

    A separator may end only the header or only the rows, and R writes no name for its row names.
    """
    names = [header.cells[0].removeprefix("# "), *header.cells[1:]]
    widths = {len(record.cells) for record in body}
    if widths == {len(names) - 1} and not names[-1]:
        return names[:-1]
    if widths != {len(names) + 1}:
        return names
    if not any(record.cells[-1] for record in body):
        return [*names, ""]
    labels = [record.cells[0] for record in body]
    # Rows such as 1,5 under one name are as likely to be numbers with a decimal comma.
    split_numbers = len(names) == 1 and all(record.cells[1].isdigit() for record in body)
    has_fractions = any("." in label and NUMBER.fullmatch(label) for label in labels)
    if len(set(labels)) == len(labels) and not split_numbers and not has_fractions:
        return ["", *names]
    return names
