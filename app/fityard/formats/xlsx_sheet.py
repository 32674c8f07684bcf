"""One sheet of a workbook to an Arrow file of text cells. This runs as a process of its own.

The library holds the whole rectangle from the first cell to the last in memory, and ends its
process if it cannot. A stray cell in a far corner must not end the API.
"""

import json
import resource
import sys
from functools import cache
from typing import Any

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

MAX_MEMORY = 8 << 30


def _duration_columns(book: Any, name: str, texts: pa.RecordBatch) -> set[int]:
    """As text, a duration is a date soon after 1899. Only a look at its row alone tells."""

    @cache
    def kinds_in(row: int) -> list[str]:
        sheet = book.load_sheet(
            name, header_row=None, skip_rows=row, n_rows=1, schema_sample_rows=1
        )
        return [column.dtype for column in sheet.available_columns()]

    early = (pc.match_substring_regex(text, r"^(1899|190\d)-.*:") for text in texts.columns)
    rows = (pc.index(found, True).as_py() for found in early)
    return {k for k, row in enumerate(rows) if row >= 0 and kinds_in(row)[k] == "duration"}


def _cells(book: Any, name: str, decimal: str) -> tuple[pa.Table, int]:
    """Return the cells as text, and how many hold an error such as #DIV/0!."""

    def load(kind: str) -> Any:
        return book.load_sheet(name, dtypes=kind, header_row=None, skip_rows=0)

    texts, errors = load("string").to_arrow_with_errors()
    # As text the library rounds a number to nine decimals, and as a float it parses text too.
    numbers, typed = load("float").to_arrow(), load("boolean").to_arrow()
    durations = _duration_columns(book, name, texts)
    spans, columns = load("duration").to_arrow() if durations else None, []
    for k, (text, number, flag) in enumerate(
        zip(texts.columns, numbers.columns, typed.columns, strict=True)
    ):
        is_number = pc.and_(pc.is_valid(flag), pc.match_substring_regex(text, r"^-?\d"))
        if spans and k in durations:
            seconds = pc.divide(spans[k].cast(pa.duration("ms")).cast(pa.int64()), 1e3)
            number, is_number = (
                pc.coalesce(seconds, number),
                pc.or_kleene(seconds.is_valid(), is_number),
            )
        rounded = pc.and_(is_number, pc.less(pc.abs(number), 1e9)).fill_null(False)
        exact = pc.if_else(rounded, number.cast(pa.string()), text)
        # A fourth decimal shows that 1.234 is no thousand.
        exact = pc.replace_substring_regex(exact, r"(\.\d{3})$", r"\10")
        exact = pc.if_else(
            is_number.fill_null(False), pc.replace_substring(exact, ".", decimal), text
        )
        columns.append(pc.replace_substring_regex(exact, r"^1899-12-3[01] ", ""))  # a time of day
    return pa.table(columns, texts.schema.names), len(errors.errors) if errors else 0


def convert(path: str, wanted: str, output: str, decimal: str) -> dict[str, Any]:
    book = fastexcel.read_excel(path)
    if wanted:
        names = [name for name in book.sheet_names if name.casefold() == wanted.casefold()]
        if not names and wanted.isdecimal() and 0 < int(wanted) <= len(book.sheet_names):
            names = [book.sheet_names[int(wanted) - 1]]
    else:
        sheets = (
            book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names
        )
        names = [sheet.name for sheet in sheets if sheet.height and sheet.visible == "visible"]
    if len(names) != 1:
        return {"sheets": book.sheet_names if wanted else names}
    table, errors = _cells(book, names[0], decimal)
    with pa.ipc.new_file(output, table.schema) as writer:
        writer.write_table(table)
    return {"errors": errors}


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        answer = convert(**json.load(sys.stdin))
    except fastexcel.FastExcelError as error:
        answer = {"damage": str(error).splitlines()[0]}
    json.dump(answer, sys.stdout)
