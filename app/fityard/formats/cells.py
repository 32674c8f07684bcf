"""The step that all table formats share: give each column a name and a type, and store it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import ArrayFolder
from fityard.data.table import CELLS_FILE, MISSING_WORDS, ColumnType, Table
from fityard.errors import BadInput, quoted, suggestion
from fityard.formats.parallel import map_ahead
from fityard.formats.source import Source
from fityard.formats.words import as_numbers, judge_words

MAX_COLUMNS = 100_000
CATEGORY: ColumnType = "category"


@dataclass(frozen=True)
class Cells:
    """What a format finds in a file."""

    names: list[str]  # empty where the file gives none
    indexed: bool  # the first column only names the rows
    decimal: str
    pieces: Callable[[], Iterator[pa.Table]]  # runs of rows, from the start at each call
    line_of: Callable[[int], int]  # where a row is in the file


def store_table(cells: Cells, source: Source, folder: ArrayFolder, threads: int) -> Table:
    names = _names(cells, source)
    forced = source.options.column_types()
    for name in forced.keys() - names:
        raise BadInput(
            "invalid_field", f"types: There is no column {quoted(name)}. {suggestion(name, names)}"
        )
    forced = dict.fromkeys(set(source.categories) & set(names), CATEGORY) | forced
    # Every column is a number until a cell says otherwise, nearly always in the first piece.
    words = {name for name, kind in forced.items() if kind != "number"}
    while found := _write(cells, names, words, folder, threads):
        words |= found
    stored = Table.map_cells(folder)
    if not len(stored):
        raise source.no_rows()
    if len(names) > 1 and not cells.names[-1] and stored[names[-1]].null_count == len(stored):
        names.pop()  # each line ends with a separator
    index = names[0] if cells.indexed else None
    types: dict[str, ColumnType] = {}
    for name in names:
        if name not in words:
            types[name] = "number"
        elif forced.get(name) != "number" and (name in forced or name == index):
            types[name] = forced.get(name, CATEGORY)
        else:
            types[name] = judge_words(
                stored[name], name, name in forced, cells.decimal, source, cells.line_of
            )
    table = Table(stored, types, index)
    table.save_columns(folder)
    return table


def _names(cells: Cells, source: Source) -> list[str]:
    if len(cells.names) > MAX_COLUMNS:
        raise BadInput(
            "too_many_columns",
            f"There are {len(cells.names)} columns in {source.title}, and a table has at most "
            f"{MAX_COLUMNS}. Upload it as npz or LIBSVM.",
        )
    names, taken = list(cells.names), set(cells.names)
    for position in (k for k, name in enumerate(cells.names) if not name):
        names[position] = f"c{position + 1}"
        while names[position] in taken:
            names[position] += "_"
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        places = " and ".join([str(k + 1) for k, other in enumerate(names) if other == name][:2])
        raise BadInput(
            "duplicate_column",
            f"Columns {places} of {source.title} are both called {quoted(name)}. "
            "Rename one, or give all names in the option `names`.",
        )
    return names


def _write(
    cells: Cells, names: list[str], words: set[str], folder: ArrayFolder, threads: int
) -> set[str]:
    """Store the table, or return the columns that prove not to be numbers."""
    schema = pa.schema([(name, pa.string() if name in words else pa.float64()) for name in names])
    convert = partial(_convert, wordy=[name in words for name in names], decimal=cells.decimal)
    failed: set[str] = set()
    with (folder.path / CELLS_FILE).open("wb") as file, pa.ipc.new_file(file, schema) as writer:
        for position, columns in enumerate(map_ahead(convert, cells.pieces(), threads)):
            failed |= {name for name, column in zip(names, columns, strict=True) if column is None}
            if not failed:
                writer.write_table(pa.Table.from_arrays(columns, schema=schema))
            elif position == 0:
                break
    return failed


def _convert(piece: pa.Table, wordy: list[bool], decimal: str) -> list[pa.ChunkedArray | None]:
    return [
        _trimmed(column) if words else _numbers(column, decimal)
        for column, words in zip(piece.columns, wordy, strict=True)
    ]


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(column, pa.array(MISSING_WORDS)), None, column)


def _numbers(column: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray | None:
    for trim in (False, True):  # few files need trimming, and it is slow
        with suppress(pa.ArrowInvalid):
            numbers = as_numbers(_trimmed(column) if trim else column, decimal)
            if pc.all(pc.is_finite(numbers), min_count=0).as_py():
                return numbers
    return None
