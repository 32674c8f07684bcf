"""Where a table's rows begin and what its columns are called, judged from the first rows."""

from itertools import pairwise
from typing import NamedTuple

from fityard.data.table import MISSING_WORDS
from fityard.errors import quoted
from fityard.formats.csv_dialect import NUMBER, Record, usual_width
from fityard.formats.source import Source
from fityard.schemas.base import Notice

MAX_NOTES = 20


class Head(NamedTuple):
    lines: int  # above the first row
    names: list[str]  # one for each cell of a row; empty where the file gives none
    indexed: bool
    warnings: list[Notice]


def head_of(records: list[Record], source: Source) -> Head:
    """`records` are the first that are not blank, after `skip_rows`."""
    options, warnings = source.options, []
    if options.skip_rows is None and (notes := _notes(records)):
        detail = (
            f"Lines 1 to {records[notes - 1].last_line} are taken for notes above the table and "
            "left out. The option `skip_rows` sets their number."
        )
        warnings.append(Notice(code="lines_skipped", detail=detail))
        records = records[notes:]
    first, body = records[0], records[1:]
    header = options.header
    if header is None:
        header = _is_header(first, body, source)
        if not options.names and (not header or any(map(NUMBER.fullmatch, first.cells))):
            detail = (
                f"Line {first.line} is taken for {'the header' if header else 'a row of data'}. "
                f"If it is not, set the option header={str(not header).lower()}."
            )
            warnings.append(Notice(code="header_guessed", detail=detail))
    names = _aligned(first, body, source) if header else [""] * len(first.cells)
    indexed = header and len(names) > 1 and names[0] in ("", "Unnamed: 0")
    if options.names:
        given = [name.strip() for name in options.names.split(",")]
        trailing = not any(record.cells[-1] for record in records)
        if len(names) not in (len(given), len(given) + trailing):
            raise source.malformed(
                first.line,
                f"it has {len(names)} cells, but the option `names` has {len(given)}. "
                "Give one name for each column.",
            )
        names, indexed = given + [""] * (len(names) - len(given)), False
    return Head(first.last_line if header else first.line - 1, names, indexed, warnings)


def _is_word(cell: str) -> bool:
    return cell not in MISSING_WORDS and not NUMBER.fullmatch(cell)


def _notes(records: list[Record]) -> int:
    """Count the leading # comments, or the sparse lines above an unmistakable header."""
    width, _ = usual_width(records)
    comments = 0
    for position, record in enumerate(records[: min(MAX_NOTES, len(records) - 1)]):
        filled = [cell for cell in record.cells if cell]
        if filled[0].startswith("#") and (len(record.cells) != width or width == 1):
            comments += comments == position
        elif 2 * len(filled) > width or len(filled) == width - 1 == len(record.cells) - 1:
            numbers_follow = any(map(NUMBER.fullmatch, records[position + 1].cells))
            return position if all(map(_is_word, filled)) and numbers_follow else comments
    return comments


def _is_header(first: Record, body: list[Record], source: Source) -> bool:
    cells, rows = first.cells, [r.cells for r in body if len(r.cells) >= len(first.cells)]
    numbers = [float(cell.replace(",", ".")) for cell in cells if NUMBER.fullmatch(cell)]
    if not rows:
        return not numbers
    counted = [str(k) for k in range(len(cells))]
    if (cells == counted and len(cells) > 2) or cells == ["", *counted[:-1]]:
        return True  # pandas' names for the columns of an array
    columns = list(zip(*rows, strict=False))
    numeric = [
        sum(map(_is_word, column)) < sum(bool(NUMBER.fullmatch(cell)) for cell in column)
        for column in columns
    ]
    words = [(cell, k) for k, cell in enumerate(cells) if _is_word(cell)]
    over_numbers = any(numeric[k] and cell not in columns[k] for cell, k in words)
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


def _aligned(header: Record, body: list[Record], source: Source) -> list[str]:
    """Give the header a cell for each of a row, where the difference has a known cause."""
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
    if len(set(labels)) == len(labels) and not split_numbers:
        return ["", *names] if not any("." in n and NUMBER.fullmatch(n) for n in labels) else names
    return names
