"""One sheet of a workbook to a table of text cells. This runs as a process of its own.

It takes the arguments of `convert` as JSON, and prints a line of JSON and then an Arrow stream.

The library holds the whole rectangle from the first cell to the last in memory, and ends its
process if it cannot. A stray cell in a far corner must not end the API.
"""

import json
import resource
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

MAX_MEMORY = 8 << 30


def _duration_columns(book: Any, name: str, texts: pa.RecordBatch) -> set[int]:
    """Return the positions of the columns that hold durations.

    As text, a duration looks like a date soon after 1899. Only loading its row alone tells which.
    """

    @cache
    def kinds_in(row: int) -> list[str]:
        sheet = book.load_sheet(
            name, header_row=None, skip_rows=row, n_rows=1, schema_sample_rows=1
        )
        return [column.dtype for column in sheet.available_columns()]

    early = (pc.match_substring_regex(text, r"^(1899|190\d)-.*:") for text in texts.columns)
    rows = (pc.index(found, True).as_py() for found in early)
    return {k for k, row in enumerate(rows) if row >= 0 and kinds_in(row)[k] == "duration"}


def _cells(book: Any, name: str, decimal: str, with_types: bool) -> tuple[pa.Table, int]:
    """Return the cells as text, and how many hold an error such as #DIV/0!.

    `with_types` adds all columns once more, as structs of the type `kept.MIXED`.
    """

    def load(kind: str) -> Any:
        return book.load_sheet(name, dtypes=kind, header_row=None, skip_rows=0)

    texts, errors = load("string").to_arrow_with_errors()
    # As text the library rounds a number to nine decimals, and as a float it parses text too.
    numbers, typed = load("float").to_arrow(), load("boolean").to_arrow()
    durations = _duration_columns(book, name, texts)
    spans = load("duration").to_arrow() if durations else None
    columns, typed_columns = [], []
    for k, (text, number, flag) in enumerate(
        zip(texts.columns, numbers.columns, typed.columns, strict=True)
    ):
        is_number = pc.and_(pc.is_valid(flag), pc.match_substring_regex(text, r"^-?\d"))
        if spans and k in durations:
            seconds = pc.divide(spans[k].cast(pa.duration("ms")).cast(pa.int64()), 1e3)
            number = pc.coalesce(seconds, number)
            is_number = pc.or_kleene(seconds.is_valid(), is_number)
        rounded = pc.and_(is_number, pc.less(pc.abs(number), 1e9)).fill_null(False)
        exact = pc.if_else(rounded, number.cast(pa.string()), text)
        if with_types:
            typed_columns.append(_with_type(exact, is_number, flag))
        # A fourth decimal shows that 1.234 is no thousand.
        exact = pc.replace_substring_regex(exact, r"(\.\d{3})$", r"\10")
        exact = pc.if_else(
            is_number.fill_null(False), pc.replace_substring(exact, ".", decimal), text
        )
        columns.append(pc.replace_substring_regex(exact, r"^1899-12-3[01] ", ""))  # a time of day
    names = texts.schema.names
    if with_types:
        names += [f"{name} with types" for name in names]
    return pa.table(columns + typed_columns, names), len(errors.errors) if errors else 0


def _with_type(text: pa.Array, is_number: pa.Array, flag: pa.Array) -> pa.Array:
    """Mark the numbers and booleans, and write a date or a time of day alone."""
    is_boolean = pc.and_(pc.is_valid(flag), pc.is_in(text, pa.array(["true", "false"])))
    text = pc.replace_substring_regex(text, r"^1899-12-3[01] ", "")
    text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")
    literal = pc.or_(is_number.fill_null(False), is_boolean)
    return pa.StructArray.from_arrays([text, literal], ["text", "literal"])


def convert(
    path: str, wanted: str, decimal: str, with_types: bool = False
) -> tuple[dict[str, Any], pa.Table | None]:
    """Return the sheet's name and cells, or else the names among which the user must choose."""
    book = fastexcel.read_excel(Path(path).read_bytes())  # it would call a failed read damage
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
        return {"sheets": book.sheet_names if wanted else names}, None
    table, errors = _cells(book, names[0], decimal, with_types)
    return {"sheet": names[0], "errors": errors}, table


def main() -> None:
    """Limit this process's memory, convert the sheet, and print the answer and the cells."""
    for limit, most in (resource.RLIMIT_DATA, MAX_MEMORY), (resource.RLIMIT_CORE, 0):
        with suppress(ValueError, OSError):  # macOS refuses, as does a limit that is lower already
            resource.setrlimit(limit, (most, most))
    try:
        answer, table = convert(**json.loads(sys.argv[1]))
    except BaseException as error:
        # The library's Rust code panics at some damage, with a class that cannot be imported.
        panicked = type(error).__name__ == "PanicException"
        if not panicked and not isinstance(error, fastexcel.FastExcelError):
            raise
        answer, table = {"damage": str(error).partition("\n")[0]}, None
    print(json.dumps(answer), flush=True)
    if table is not None:
        with pa.ipc.new_stream(sys.stdout.buffer, table.schema) as writer:
            writer.write_table(table)


if __name__ == "__main__":
    main()
