"""Making and reading tables and npz files without the service."""

import io
import json
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa

from fityard.data.arrays import ArrayFolder
from fityard.formats import registry
from fityard.formats.tables import csv, xlsx_sheet
from tests.support.samples import source


def read(content, **options):
    with tempfile.TemporaryDirectory() as folder:
        return registry.read(source(content, **options), ArrayFolder(Path(folder)), 2)[1]


def in_blocks(content, block, **options):
    with tempfile.TemporaryDirectory() as folder:
        return csv.read(source(content, **options), ArrayFolder(Path(folder)), 2, block)


def columns(table):
    return table.cells.select(list(table.types)).to_pydict()


def npz(save=np.savez, **arrays):
    buffer = io.BytesIO()
    save(buffer, **arrays)
    return buffer.getvalue()


def warnings_of(content, **options):
    upload = source(content, **options)
    with tempfile.TemporaryDirectory() as folder:
        registry.read(upload, ArrayFolder(Path(folder)), 2)
    return [warning.code for warning in upload.warnings]


def workbook(*sheets, corner=(1, 1)):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"Q{number + 1}")
        for r, row in enumerate(rows, corner[0]):
            for c, value in enumerate(row, corner[1]):
                sheet.cell(r, c, value)
    book.save(buffer)
    return buffer.getvalue()


def convert_sheet_in_process(book, output, source):
    """Stand in for `xlsx_process.convert_sheet`: the same conversion, without its child process."""
    options = source.options
    answer, table = xlsx_sheet.convert(str(book), options.sheet or "", options.decimal or ".")
    if table is not None:
        with pa.ipc.new_stream(str(output), table.schema) as writer:
            writer.write_table(table)
    return answer


def lines(rows):
    return "".join(json.dumps(row, default=str) + "\n" for row in rows)
