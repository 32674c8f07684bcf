"""The step that all table formats share: give each column a name and a type, and store it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import ArrayFolder
from fityard.data.table import CELLS_FILE, ColumnType, Table, match_column
from fityard.errors import BadInput, quoted, suggestion
from fityard.formats import oddities
from fityard.formats.decimal_mark import NO_MARK, Point, proven_marks
from fityard.formats.numbers import plain_numbers
from fityard.formats.parallel import map_ahead
from fityard.formats.source import Source
from fityard.formats.words import Judge

MAX_COLUMNS = 100_000
PROBED_CELLS = 10
FLOAT = pa.float64()


@dataclass(frozen=True)
class Cells:
    """What a format finds in a file."""

    names: list[str]  # empty where the file gives none
    # Runs of rows, from the start at each call. A column is text or float64. The arguments say
    # which are thought to be numbers and their mark, for a format that can parse those itself.
    pieces: Callable[[list[bool], str], Iterator[pa.Table]]
    line_of: Callable[[int], int]  # where a row is in the file
    decimal: str | None = None  # as the options or the first rows have it
    point: Point = Point.DECIMAL
    indexed: bool = False  # the first column only names the rows
    # Types that the file itself gives, by name. The option `types` and a model's types override
    # them. In such a column a string is a value, even if it reads NA.
    declared: dict[str, ColumnType] = field(default_factory=dict)
    booleans: Collection[str] = ()  # the columns that the file types so


def require_width(width: int, source: Source) -> None:
    if width > MAX_COLUMNS:
        raise BadInput(
            "too_many_columns",
            f"There are over {MAX_COLUMNS} columns in {source.title}, the most that a table can "
            "have. Upload it as npz or LIBSVM.",
        )


def store_table(cells: Cells, source: Source, folder: ArrayFolder, threads: int) -> Table:
    names = _names(cells, source)
    declared = {name: kind for name, kind in cells.declared.items() if name in names}
    forced = declared | _forced_types(names, source)
    literal = {*declared, *(name for name, kind in forced.items() if kind == "code")}
    usual, given = pa.array(source.missing), source.options.missing is not None
    markers = [pa.array([""]) if name in literal and not given else usual for name in names]
    # Every column is a number until a cell says otherwise, nearly always in the first piece.
    words = {name for name, kind in forced.items() if kind != "number"}
    while found := _write(cells, names, words, markers, folder, threads):
        words |= found
    stored = Table.map_cells(folder)
    if not len(stored):
        raise source.no_rows()
    if corrected := _with_late_mark(cells, [stored[name] for name in words]):
        return store_table(corrected, source, folder, threads)
    unnamed = [name for name, given in zip(names, cells.names, strict=True) if not given]
    if len(unnamed) < len(names) or stored[names[-1]].null_count == len(stored):
        # A separator at the end of each line, or a spreadsheet's margin.
        empty = {name for name in unnamed if stored[name].null_count == len(stored)}
        names = [name for name in names if name not in empty] or names
    judged = _without_total(stored.select(names), source)

    types: dict[str, ColumnType] = {}
    converted: dict[str, Any] = {}
    judge = Judge(source, cells.decimal, cells.line_of)
    for name in names:
        if name not in words or forced.get(name) in ("category", "code", "text"):
            types[name] = forced.get(name, "number")
        elif cells.indexed and name == unnamed[0] and name not in forced:
            types[name] = _index_type(judged[name], name, judge, converted)
        else:
            types[name], values = judge(judged[name], name, forced.get(name))
            if values is not None:
                converted[name] = values
    if converted or len(judged) < len(stored):
        _rewrite(judged, converted, folder)
    if cells.decimal == ",":
        judge.habits.add("decimal_comma")
    table = Table(Table.map_cells(folder), types, habits=sorted(judge.habits))
    booleans = [name for name in cells.booleans if types.get(name) in ("category", "code")]
    table = replace(table, booleans=booleans, missing=source.options.missing)
    found_ids = oddities.identifiers(table, unnamed if any(cells.names) else [])
    index = [unnamed[0]] if cells.indexed and unnamed[0] in types else []
    left_out = [name for name in dict.fromkeys([*index, *found_ids]) if types[name] != "date"]
    table = replace(table, identifiers=tuple(left_out) if len(types) > 1 else ())
    table.save_columns(folder)
    return table


def _with_late_mark(cells: Cells, words: list[pa.ChunkedArray]) -> Cells | None:
    """Return how to read the file again, if rows below the first tell its decimal mark."""
    if cells.decimal or cells.point is Point.DECIMAL:
        return None
    marks = proven_marks(words)
    if cells.point is Point.LIKELY_DECIMAL:  # columns with points are not among the words yet
        return replace(cells, point=Point.DOUBTFUL) if "," in marks else None
    return replace(cells, decimal=marks.pop()) if len(marks) == 1 else None


def _index_type(
    column: pa.ChunkedArray, name: str, judge: Judge, converted: dict[str, Any]
) -> ColumnType:
    """Row names may be anything, so none is refused."""
    with suppress(BadInput):
        kind, values = judge(column, name, None)
        if kind == "date":
            converted[name] = values
            return kind
    return "category"


def _names(cells: Cells, source: Source) -> list[str]:
    require_width(len(cells.names), source)
    names, taken = list(cells.names), set(cells.names)
    for position in (k for k, name in enumerate(cells.names) if not name):
        names[position] = f"c{position + 1}"
        while names[position] in taken:
            names[position] += "_"
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        places = " and ".join([str(k + 1) for k, other in enumerate(names) if other == name][:2])
        typed = source.format in ("parquet", "jsonl")
        raise BadInput(
            "duplicate_column",
            f"Columns {places} of {source.title} are both called {quoted(name)}. "
            f"Rename one{'' if typed else ', or give all names in the option `names`'}.",
        )
    return names


def _forced_types(names: list[str], source: Source) -> dict[str, ColumnType]:
    forced: dict[str, ColumnType] = {}
    if source.expected is not None:
        # A model's columns have their training types. Its other columns are not even judged.
        wanted = {match_column(name, names): kind for name, kind in source.expected.items()}
        forced = {name: wanted.get(name, "category") for name in names}
    for name, kind in source.options.column_types().items():
        if (found := match_column(name, names)) is None:
            detail = f"types: There is no column {quoted(name)}. {suggestion(name, names)}"
            raise BadInput("invalid_field", detail)
        forced[found] = kind
    return forced


def _without_total(cells: pa.Table, source: Source) -> pa.Table:
    """For a prediction every row stays, since each must get its answer."""
    if source.expected is not None or (label := oddities.total_label(cells)) is None:
        return cells
    if oddities.last_row_is_sum(cells, label):
        source.warn("total_row", f"The last row, {quoted(label)}, sums the others and is left out.")
        return cells[:-1]
    source.warn(
        "total_row", f"The last row is labelled {quoted(label)}. If it is no data, remove it."
    )
    return cells


@contextmanager
def _arrow_file(path: Path, schema: pa.Schema) -> Iterator[Any]:
    """A file of Python's would take the GIL for each column of each piece."""
    stream = pa.output_stream(str(path), compression=None, buffer_size=1 << 20)
    with stream, pa.ipc.new_file(stream, schema) as writer:
        yield writer


def _rewrite(cells: pa.Table, converted: dict[str, Any], folder: ArrayFolder) -> None:
    for name, values in converted.items():
        cells = cells.set_column(
            cells.schema.get_field_index(name), name, pa.array(values, from_pandas=True)
        )
    path = folder.path / CELLS_FILE
    path.unlink()  # its map stays readable
    with _arrow_file(path, cells.schema) as writer:
        writer.write_table(cells)


def _write(
    cells: Cells,
    names: list[str],
    words: set[str],
    markers: list[pa.Array],
    folder: ArrayFolder,
    threads: int,
) -> set[str]:
    """Store the table, or return the columns that prove not to be plain numbers."""
    schema = pa.schema([(name, pa.string() if name in words else pa.float64()) for name in names])
    numeric, failed = [name not in words for name in names], set[str]()
    mark = cells.decimal or (NO_MARK if cells.point is Point.DOUBTFUL else ".")
    convert = partial(_convert, numeric=numeric, markers=markers, decimal=mark)
    pieces = cells.pieces(numeric, mark)
    with _arrow_file(folder.path / CELLS_FILE, schema) as writer:
        for position, columns in enumerate(map_ahead(convert, pieces, threads)):
            failed |= {name for name, column in zip(names, columns, strict=True) if column is None}
            if not failed:
                writer.write_table(pa.Table.from_arrays(columns, schema=schema))
            elif position == 0:
                break
    return failed


def _convert(
    piece: pa.Table, numeric: list[bool], markers: list[pa.Array], decimal: str
) -> list[pa.ChunkedArray | None]:
    columns = piece.columns
    floats = [c for c, number in zip(columns, numeric, strict=True) if number and c.type == FLOAT]
    # One call for them all, since calls cost more than cells do.
    sound = _finite(pa.chunked_array([chunk for c in floats for chunk in c.chunks], FLOAT))
    return [
        (column if sound and column.type == FLOAT else _numbers(column, missing, decimal))
        if number
        else _trimmed(column.cast(pa.string()), missing)
        for column, number, missing in zip(columns, numeric, markers, strict=True)
    ]


def _trimmed(column: pa.ChunkedArray, missing: pa.Array) -> pa.ChunkedArray:
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(column, missing), None, column)


def _numbers(column: pa.ChunkedArray, missing: pa.Array, decimal: str) -> pa.ChunkedArray | None:
    if pa.types.is_floating(column.type):
        return column if _finite(column) else None
    if (
        len(column) > 100 * PROBED_CELLS
        and _numbers(column[:PROBED_CELLS], missing, decimal) is None
    ):
        return None  # Arrow would go on, and word a complaint for each cell
    for trim in (False, True):  # few files need trimming, and it is slow
        with suppress(pa.ArrowInvalid):
            if _finite(
                numbers := plain_numbers(_trimmed(column, missing) if trim else column, decimal)
            ):
                return numbers
    return None


def _finite(numbers: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.is_finite(numbers), min_count=0).as_py())
