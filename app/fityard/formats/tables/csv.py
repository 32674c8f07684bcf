"""Delimited text: CSV, TSV and columns lined up with spaces.

A sample of the first lines is parsed slowly, to find the dialect (`csv_dialect`), the notes above
the table and the header. The rest (`csv_body`) is cut into blocks of whole rows, which are parsed
on threads (`csv_blocks`).
"""

import re
from dataclasses import replace
from functools import partial

from fityard.data.arrays import ArrayFolder
from fityard.data.table import Table
from fityard.errors import quoted
from fityard.formats.source import Source
from fityard.formats.tables.cells import Cells, require_width, store_table
from fityard.formats.tables.csv_body import Body, require_text
from fityard.formats.tables.csv_dialect import (
    NUMBER,
    SPACES,
    Dialect,
    Record,
    dialect_of,
    run_of_numbers,
    usual_width,
)
from fityard.formats.tables.decimal_mark import PointMeaning, mark_of
from fityard.formats.tables.header import find_header, is_header_over_numbers, without_notes
from fityard.formats.tables.lines import Lines
from fityard.schemas.datasets import ReadOptions

SAMPLE_BYTES, SAMPLE_LINES = 1 << 16, 30
LONG_LINE_BYTES, LONG_LINES = 1 << 17, 4
BLOCK_BYTES = 1 << 21
MAX_THREADS = 4  # each holds several blocks in memory
WIDE_COLUMNS = 10_000  # past these, one thread parses rows faster than their columns are written
PAIRS = re.compile(rb"\s*([-+.,\deE]++)?(\s*(?<!\S)(qid|\d+):[^\s:,;|]+)+\s*(#.*)?")
SEP_LINE = re.compile(rb'"?sep=([,;|\t:^~])"?[,;\t ]*')  # by which Excel is told the delimiter
COMMENT = re.compile(rb'\s*"?#')


def sniff(lines: list[bytes]) -> bool:
    """Say whether these first lines may be delimited text: several columns, or one of numbers."""
    sample = b"\n".join(lines[:SAMPLE_LINES])
    if lines[0].lstrip()[:1] in b"{[<" or b"\0" in sample or any(map(PAIRS.fullmatch, lines)):
        return False
    records = dialect_of(sample, ReadOptions()).filled(sample)
    return usual_width(records)[0] > 1 or any(NUMBER.fullmatch(r.cells[0]) for r in records)


def read(source: Source, folder: ArrayFolder, threads: int, block: int = BLOCK_BYTES) -> Table:
    """Store delimited text as a table. `block` is the bytes to parse at a time, if it is narrow."""
    lines = Lines.of(source)
    dialect, records = _first_records(lines, block)
    source.detected["delimiter"] = dialect.delimiter
    header = find_header(records, source)
    width = len(header.names)
    threads = 1 if width > WIDE_COLUMNS else min(threads, MAX_THREADS)
    rows = [record for record in records if record.line > header.lines]
    body = Body(source, dialect, replace(lines, skipped=header.lines), rows, width, block)
    cells = Cells(
        names=header.names,
        pieces=partial(body.pieces, threads),
        line_of=body.line_of,
        decimal=source.options.decimal or mark_of([row.cells for row in rows]),
        point=_point_meaning(dialect, width, source),
        indexed=header.indexed,
    )
    return store_table(cells, source, folder, threads)


def _point_meaning(dialect: Dialect, width: int, source: Source) -> PointMeaning:
    """Decide how to take the point in 1.234. Semicolons suggest a locale with decimal commas."""
    commas_are_taken = dialect.delimiter == "," and width > 1
    if dialect.delimiter == ";" or (
        "decimal_comma" in source.locale_hints and not commas_are_taken
    ):
        return PointMeaning.AMBIGUOUS
    return PointMeaning.LIKELY_DECIMAL


def _first_records(lines: Lines, block: int) -> tuple[Dialect, list[Record]]:
    """Return the file's dialect, and the first records of its table with their line numbers."""
    source, options = lines.source, lines.source.options
    sample = _sample(lines)
    above = 0  # lines of the sample that are no part of the table
    if options.skip_rows is None:
        if sample and (told := SEP_LINE.fullmatch(sample[0].rstrip(b"\r\n"))):
            options = options.model_copy(
                update={"delimiter": options.delimiter or told[1].decode()}
            )
            above = 1
        above += _comments(sample[above:], options, source)
    notes = lines.number(above) if above else 0
    lines = replace(lines, skipped=notes or lines.skipped)
    text = b"".join(sample[above:])
    dialect = dialect_of(text, options, lines.blocks(block))
    records = [
        Record(lines.number(first), lines.number(last), cells)
        for first, last, cells in dialect.filled(text)
    ]
    if not records:
        raise source.no_rows()
    require_width(max(len(record.cells) for record in records), source)
    if dialect.delimiter == "\t" and not options.delimiter and (run := run_of_numbers(records)):
        source.warn(
            "delimiter_guessed",
            f"The rows are cut at tabs, so {quoted(run)} is one cell. If spaces also stand "
            "between columns, set the option delimiter=space.",
        )
    return dialect, without_notes(records, source, notes)


def _sample(lines: Lines) -> list[bytes]:
    """Return the first lines with their ends, enough to reach past any comments."""
    sample: list[bytes] = []
    size = filled = long = 0
    for block in lines.blocks(SAMPLE_BYTES):
        require_text(block, lines.source)
        more = block.splitlines(keepends=True)
        sample += more
        size += len(block)
        filled += sum(not line.isspace() and not COMMENT.match(line) for line in more)
        long += sum(len(line) > LONG_LINE_BYTES for line in more)
        # A few rows of a very wide table say enough, once they outnumber any titles.
        wide = long >= LONG_LINES and 2 * long > filled + 1
        if filled >= SAMPLE_LINES or wide or size > 64 * SAMPLE_BYTES:
            break
    return sample


def _comments(sample: list[bytes], options: ReadOptions, source: Source) -> int:
    """Count the leading lines that are # comments, so that they have no say in the delimiter."""
    ends = (k for k, line in enumerate(sample) if not line.isspace() and not COMMENT.match(line))
    count = next(ends, 0)
    marked = [k for k in range(count) if not sample[k].isspace()]
    if not marked:
        return 0
    table = b"".join(sample[count:])
    dialect = dialect_of(table, options)
    rows = dialect.filled(table)
    width, _ = usual_width(rows)
    if len(rows) > 1 and is_header_over_numbers(rows[0], rows[1], source.missing):
        return marked[-1] + 1
    # Lines as wide as the table may be part of it: a header such as `# x,y`, or rows like `#7,a`.
    while marked and width > 1:
        cells = dialect.filled(sample[marked[-1]])[0].cells
        if len(cells) != width or (cells[0] == "#" and dialect.delimiter == SPACES):
            break
        marked.pop()
        if cells[0].startswith("# "):
            break
    return marked[-1] + 1 if marked else 0
