"""Excel workbooks. A child process turns one sheet into strings, which are then read like CSV."""

import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import Array, ArrayFolder
from fityard.data.table import Table
from fityard.errors import BadInput, quoted, suggestion
from fityard.formats.source import Source
from fityard.formats.tables.cells import Cells, store_table
from fityard.formats.tables.csv_dialect import Record
from fityard.formats.tables.decimal_mark import PointMeaning, mark_of
from fityard.formats.tables.footer import find_footer, report_footer
from fityard.formats.tables.header import find_header, without_notes
from fityard.formats.tables.kept import MIXED
from fityard.formats.tables.lines import last_kept_line, require_dropped_lines_exist
from fityard.formats.tables.xlsx_process import convert_sheet

SAMPLE_ROWS, PIECE_ROWS = 200, 1 << 14
UNCOMPUTED = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")


def is_workbook(source: Source) -> bool:
    """Say whether a zip archive is a workbook, and not an npz file."""
    with source.seekable() as file, source.reading("a zip archive"):
        return "xl/workbook.xml" in zipfile.ZipFile(file).namelist()


def read(source: Source, folder: ArrayFolder, threads: int) -> Table:
    """Store one sheet of a workbook as a table."""
    source.unit = "Row"
    # Within the dataset's own folder these files are safe from tidying.
    scratch = Path(tempfile.mkdtemp(dir=folder.path))
    try:
        return store_table(_cells(_sheet(source, scratch), source), source, folder, threads)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)  # NFS keeps a file for as long as it is mapped


def _cells(converted: pa.Table, source: Source) -> Cells:
    """Find the table in a sheet. Here `rows` are always the sheet's own numbers, from 1."""
    sheet = converted.select([field.name for field in converted.schema if field.type != MIXED])
    filled = [pc.not_equal(pc.utf8_trim_whitespace(c), "").fill_null(False) for c in sheet.columns]
    if not any(pc.any(cells).as_py() for cells in filled):
        raise source.no_rows()

    def columns_in(rows: Array) -> pa.Table:
        return sheet.select([k for k, c in enumerate(filled) if pc.any(c.take(rows - 1)).as_py()])

    rows = np.flatnonzero(reduce(pc.or_, filled).to_numpy()) + 1
    last = int(rows[-1])
    dropped = list(source.options.dropped_lines())
    require_dropped_lines_exist(source, last)
    rows = rows[(rows > (source.options.skip_rows or 0)) & (rows <= last_kept_line(source, last))]
    rows = rows[~np.isin(rows, dropped)]
    if not len(rows):
        raise source.no_rows()

    table = columns_in(rows)
    first = without_notes(_records(table, rows[:SAMPLE_ROWS]), source)
    rows = rows[rows >= first[0].line]
    footer = None
    if source.options.skip_footer is None:
        ending = _records(table, rows[-SAMPLE_ROWS:])
        footer = find_footer(ending, first[1:], table.num_columns, source)
    if footer and footer.certain:
        rows = rows[rows < footer.first.line]

    table = columns_in(rows)  # the notes may have stood in a column of their own
    records = _records(table, rows[:SAMPLE_ROWS])
    header = find_header(records, source)
    if footer:
        report_footer(footer, footer.first.line, last, source)
    body = rows[rows > header.lines]
    if len(body) and (table.num_columns == 1 or source.predicting):  # empty rows count, as in CSV
        body = np.setdiff1d(np.arange(header.lines + 1, body[-1] + 1), np.array(dropped, int))

    def pieces(*_: object) -> Iterator[pa.Table]:
        return (table.take(body[k : k + PIECE_ROWS] - 1) for k in range(0, len(body), PIECE_ROWS))

    def as_written(positions: list[int]) -> Iterator[list[pa.ChunkedArray]]:
        typed = converted.select([f"{table.column_names[k]} with types" for k in positions])
        for k in range(0, len(body), PIECE_ROWS):
            yield typed.take(body[k : k + PIECE_ROWS] - 1).columns

    return Cells(
        names=header.names,
        pieces=pieces,
        line_of=lambda row: int(body[row]),
        decimal=source.options.decimal
        or mark_of([r.cells for r in records if r.line > header.lines]),
        point=PointMeaning.AMBIGUOUS,
        indexed=header.indexed,
        as_written=as_written,
    )


def _records(table: pa.Table, rows: Array) -> list[Record]:
    cells = zip(*table.take(rows - 1).to_pydict().values(), strict=True)
    return [
        Record(row, row, [(cell or "").strip() for cell in found])
        for row, found in zip(rows.tolist(), cells, strict=True)
    ]


def _sheet(source: Source, scratch: Path) -> pa.Table:
    """Return the wanted sheet's cells as strings, mapped from a file in `scratch`."""
    book, output = scratch / "book.xlsx", scratch / "sheet.arrow"
    with source.seekable() as file, book.open("wb") as copy:
        with source.reading("xlsx"):
            archive = zipfile.ZipFile(file)
            source.check_unpacked_size(sum(member.file_size for member in archive.infolist()))
            _check_members(archive, source)
        source.require_disk(file.seek(0, os.SEEK_END))
        file.seek(0)
        shutil.copyfileobj(file, copy)
    answer = convert_sheet(book, output, source)
    with source.reading("xlsx"):
        if "damage" in answer:
            raise ValueError(answer["damage"])
    if "sheets" in answer:
        raise _which_sheet(source, answer["sheets"])
    source.detected["sheet"] = answer["sheet"]
    if answer["errors"]:
        detail = f"{answer['errors']} cells hold an error such as #DIV/0!, and are read as missing."
        source.warn("error_cells", detail)
    return pa.ipc.open_stream(pa.memory_map(str(output))).read_all()


def _check_members(archive: zipfile.ZipFile, source: Source) -> None:
    """Read each member, which checks its size and checksum, and warn of formulas without values."""
    uncomputed = False
    for member in archive.infolist():
        with archive.open(member) as stream:
            while piece := stream.read(1 << 20):
                uncomputed = uncomputed or bool(UNCOMPUTED.search(piece))
    if uncomputed:
        source.warn(
            "formulas_without_values",
            "The workbook has formulas without a saved value, which are read as missing. "
            "Open and save it in a spreadsheet program to compute them.",
        )


def _which_sheet(source: Source, names: list[str]) -> BadInput:
    """Return the error for a workbook in which no one sheet is the wanted one."""
    if wanted := source.options.sheet:
        detail = (
            f"sheet: There is no {quoted(wanted)} in {source.title}. {suggestion(wanted, names)}"
        )
        return BadInput("invalid_field", detail)
    if not names:
        return source.no_rows()
    return BadInput(
        "ambiguous_sheet",
        f"Several sheets of {source.title} hold cells. Set the option `sheet` to one of: "
        f"{', '.join(map(quoted, names[:30]))}.",
    )
