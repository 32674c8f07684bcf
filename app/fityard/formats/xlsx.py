"""Excel workbooks. A sheet's header and cells are judged like those of a CSV file."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import ArrayFolder
from fityard.data.table import Table
from fityard.errors import BadInput, TooLarge, quoted, suggestion
from fityard.formats.cells import Cells, store_table
from fityard.formats.csv_dialect import Record
from fityard.formats.decimal_mark import Point, mark_of
from fityard.formats.header import head_of
from fityard.formats.source import Source

SAMPLE_ROWS, PIECE_ROWS = 200, 1 << 14
UNCOMPUTED = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")


def is_workbook(source: Source) -> bool:
    with source.seekable() as file, source.reading("a zip archive"):
        return "xl/workbook.xml" in zipfile.ZipFile(file).namelist()


def read(source: Source, folder: ArrayFolder, threads: int) -> Table:
    source.unit, skipped = "Row", source.options.skip_rows or 0
    with tempfile.TemporaryDirectory() as scratch:
        sheet = _sheet(source, Path(scratch))[skipped:]
        filled = [
            pc.not_equal(pc.utf8_trim_whitespace(c), "").fill_null(False) for c in sheet.columns
        ]
        used = [k for k, cells in enumerate(filled) if pc.any(cells).as_py()]
        if not used:
            raise source.no_rows()
        positions = np.flatnonzero(reduce(pc.or_, filled).to_numpy())
        sheet, lines = sheet.select(used), positions + skipped + 1
        first_rows = zip(*sheet.take(positions[:SAMPLE_ROWS]).to_pydict().values(), strict=True)
        records = [
            Record(line, line, [(cell or "").strip() for cell in row])
            for line, row in zip(lines.tolist(), first_rows, strict=False)
        ]
        head = head_of(records, source)
        source.warnings += head.warnings
        body = positions[lines > head.lines]
        if len(used) == 1 and len(body):  # as in a file of one column, an empty row is a gap
            body = np.arange(head.lines - skipped, body[-1] + 1)

        def pieces(*_: object) -> Iterator[pa.Table]:
            return (sheet.take(body[k : k + PIECE_ROWS]) for k in range(0, len(body), PIECE_ROWS))

        rows = [record.cells for record in records if record.line > head.lines]
        cells = Cells(
            names=head.names,
            pieces=pieces,
            line_of=lambda row: int(body[row]) + skipped + 1,
            decimal=source.options.decimal or mark_of(rows),
            point=Point.DOUBTFUL,
            indexed=head.indexed,
        )
        return store_table(cells, source, folder, threads)


def _sheet(source: Source, scratch: Path) -> pa.Table:
    book, output, wanted = scratch / "book.xlsx", scratch / "sheet.arrow", source.options.sheet
    with source.seekable() as file, book.open("wb") as copy:
        with source.reading("xlsx"):
            archive = zipfile.ZipFile(file)
            source.require_room(sum(member.file_size for member in archive.infolist()))
            _check_members(archive, source)
        file.seek(0)
        shutil.copyfileobj(file, copy)
    result = subprocess.run(
        [sys.executable, "-P", "-m", "fityard.formats.xlsx_sheet"],
        input=json.dumps(
            {
                "path": str(book),
                "wanted": wanted or "",
                "output": str(output),
                "decimal": source.options.decimal or ".",
            }
        ),
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode < 0 or "MemoryError" in result.stderr:
        raise TooLarge(
            "too_large",
            f"A sheet of {source.title} does not fit in memory. Delete stray cells far below or "
            "beside the table, or save it as CSV.",
        )
    answer = json.loads(result.stdout or json.dumps({"damage": result.stderr.strip()[-200:]}))
    with source.reading("xlsx"):
        if "damage" in answer:
            raise ValueError(answer["damage"])
    if "sheets" in answer:
        raise _which_sheet(source, answer["sheets"])
    if answer["errors"]:
        detail = f"{answer['errors']} cells hold an error such as #DIV/0!, and are read as missing."
        source.warn("error_cells", detail)
    return pa.ipc.open_file(pa.memory_map(str(output))).read_all()


def _check_members(archive: zipfile.ZipFile, source: Source) -> None:
    """Reading a member holds it to its stated size and its checksum."""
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
