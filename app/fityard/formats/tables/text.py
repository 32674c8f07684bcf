"""Plain text: a table with one column, `text`, and a row for each line, empty or not."""

import re
from dataclasses import replace

import pyarrow as pa

from fityard.data.arrays import ArrayFolder
from fityard.data.table import CELLS_FILE, Table
from fityard.formats.source import Source
from fityard.formats.tables.csv import PAIRS, SAMPLE_LINES
from fityard.formats.tables.csv_dialect import NUMBER, SPACES, dialect_of, usual_width
from fityard.formats.tables.kept import kept_names, store_kept
from fityard.schemas.datasets import ReadOptions

MARKUP = re.compile(rb'\s*(\{|<[?!\w]|\[\s*([\[{"]|$))')
LETTER = re.compile(r"[^\W\d_]")
REGULAR = 0.8  # the share of lines of one width from which a file looks like a table


def sniff(lines: list[bytes]) -> bool:
    """Say whether these first lines may be prose."""
    return _is_wordy(lines) and _prose_or_table(lines)[0]


def may_be_table(lines: list[bytes]) -> bool:
    """Say whether these first lines may be a table. The commas of prose do not make one."""
    return not _is_wordy(lines) or _prose_or_table(lines)[1]


def _is_wordy(lines: list[bytes]) -> bool:
    """Say whether the lines are mostly words, and neither markup nor LIBSVM."""
    sample = b"\n".join(lines[:SAMPLE_LINES])
    if MARKUP.match(lines[0]) or b"\0" in sample or any(map(PAIRS.fullmatch, lines)):
        return False
    chunks = sample.decode(errors="replace").split()
    words = sum(bool(LETTER.search(chunk)) and not NUMBER.fullmatch(chunk) for chunk in chunks)
    return 2 * words > len(chunks)


def _prose_or_table(lines: list[bytes]) -> tuple[bool, bool]:
    """Return whether lines of mostly words may be prose, and whether they may be a table."""
    sample = b"\n".join(lines[:SAMPLE_LINES])
    dialect = dialect_of(sample, ReadOptions())
    records = dialect.filled(sample)
    width, share = usual_width(records)
    if width <= 1:
        return True, False
    if dialect.delimiter == SPACES:
        column = any(
            all(NUMBER.fullmatch(r.cells[k]) for r in records[1:] if len(r.cells) == width)
            for k in range(width)
        )
        table = len(records) > 1 and share >= REGULAR and column
        return not table, table
    mark = dialect.delimiter.encode()
    cells = [cell for record in records for cell in record.cells]
    # Prose has a space after a comma, from its first line on, and phrases between commas.
    punctuated = (
        mark in b",;"
        and 2 * sample.count(mark + b" ") > sample.count(mark)
        and not (mark in lines[0] and mark + b" " not in lines[0] and share >= REGULAR)
        and sum(len(cell.split()) for cell in cells) >= 1.5 * len(cells)
    )
    return punctuated, not punctuated or share >= REGULAR


def read(source: Source, folder: ArrayFolder, threads: int) -> Table:
    """Store each line of a file as a row of the column `text`."""
    schema = pa.schema([("text", pa.string())])
    blank = True
    with (folder.path / CELLS_FILE).open("wb") as file, pa.ipc.new_file(file, schema) as writer:
        for block in source.blocks():
            if b"\0" in block:
                raise source.not_text()
            try:
                lines = pa.array(block.splitlines(), pa.binary()).cast(pa.string())
            except pa.ArrowInvalid:
                raise source.not_text() from None
            source.require_disk(lines.nbytes)
            writer.write_table(pa.table([lines], schema=schema))
            blank = blank and block.isspace()
    if blank:
        raise source.no_rows()
    table = replace(Table.untyped(folder), types={"text": "text"})
    table.save_columns(folder)
    if names := kept_names(source.keep, table.types):
        store_kept([table.cells.columns], names, folder)
    return table
