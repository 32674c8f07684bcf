"""The step that all table formats share: give each column a name and a type, and store it."""

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from fityard.data.arrays import ArrayFolder
from fityard.data.table import ColumnType, Table, match_column
from fityard.errors import BadInput, quoted, suggestion
from fityard.formats.source import Source
from fityard.formats.tables import missing, oddities
from fityard.formats.tables.column_types import Judge
from fityard.formats.tables.decimal_mark import NO_MARK, Point, proven_marks
from fityard.formats.tables.writing import CellWriter, Pieces, rewrite

MAX_COLUMNS = 100_000


@dataclass(frozen=True)
class Cells:
    """What a format finds in a file."""

    names: list[str]  # empty where the file gives none
    pieces: Pieces
    line_of: Callable[[int], int]  # where a row is in the file
    decimal: str | None = None  # as the options or the first rows have it
    point: Point = Point.DECIMAL
    indexed: bool = False  # the first column only names the rows
    # Types that the file itself gives, by name. The option `types` and a model's types override
    # them. In such a column a string is a value, even if it reads NA.
    declared: dict[str, ColumnType] = field(default_factory=dict)
    typed: bool = False  # the format tells strings from numbers, and has a null of its own
    booleans: Collection[str] = ()  # the columns that the file types so


def require_width(width: int, source: Source) -> None:
    if width > MAX_COLUMNS:
        raise BadInput(
            "too_many_columns",
            f"There are over {MAX_COLUMNS} columns in {source.title}, the most that a table can "
            "have. Upload it as npz or LIBSVM.",
        )


def store_table(cells: Cells, source: Source, folder: ArrayFolder, threads: int) -> Table:
    """Write the cells into `folder`, and return them as a table with a type for each column."""
    names = _names(cells, source)
    declared = {name: kind for name, kind in cells.declared.items() if name in names}
    forced = declared | _forced_types(names, source)
    literal = missing.literal_columns(names, cells.typed, source) | set(declared)
    literal |= {name for name, kind in forced.items() if kind == "code"}
    mark = cells.decimal or (NO_MARK if cells.point is Point.DOUBTFUL else ".")
    writer = CellWriter(names, forced, literal, cells.typed, mark, source)
    stored = writer.write(cells.pieces, folder, threads)
    if not len(stored):
        raise source.no_rows()
    if corrected := _with_late_mark(cells, [stored[name] for name in writer.words]):
        return store_table(corrected, source, folder, threads)
    unnamed = [name for name, given in zip(names, cells.names, strict=True) if not given]
    index = unnamed[0] if cells.indexed else None
    judged = _without_total(_without_margins(stored, unnamed), source)

    types: dict[str, ColumnType] = {}
    converted: dict[str, Any] = {}
    judge = Judge(source, cells.decimal, cells.line_of)
    for name in judged.column_names:
        if name not in writer.words or forced.get(name) in ("category", "code", "text"):
            types[name] = forced.get(name, "number")
        elif name == index and name not in forced:
            types[name] = _index_type(judged[name], name, judge, converted)
        else:
            types[name], values = judge(judged[name], name, forced.get(name))
            if values is not None:
                converted[name] = values
        if types[name] == "category" and name != index and source.expected is None:
            judge.check_category(judged[name], name, name in writer.lost_na)
    if converted or len(judged) < len(stored):
        rewrite(judged, converted, folder)
    if cells.decimal == ",":
        judge.locale_hints.add("decimal_comma")
    marks = set(judge.decimal_marks)
    if mark != NO_MARK and (cells.decimal or not writer.words.issuperset(types)):
        marks.add(mark)  # the plain numbers were parsed with it
    _note_detected(judge, marks, "number" in types.values() and not (cells.typed or declared))
    literal_words = [name for name in literal if types.get(name) in ("category", "text")]
    table = Table(
        Table.map_cells(folder),
        types,
        locale_hints=sorted(judge.locale_hints | missing.habits_of(judged, literal_words)),
        booleans=[name for name in cells.booleans if types.get(name) in ("category", "code")],
        missing=source.options.missing,
    )
    found_ids = oddities.identifiers(table, unnamed if any(cells.names) else [])
    left_out = [n for n in dict.fromkeys([index, *found_ids]) if n in types and types[n] != "date"]
    table = replace(table, identifiers=tuple(left_out) if len(types) > 1 else ())
    table.save_columns(folder)
    return table


def _without_margins(cells: pa.Table, unnamed: list[str]) -> pa.Table:
    """Leave out the empty columns of a spreadsheet's margin, or of a separator ending each line."""
    names = cells.column_names
    if len(unnamed) == len(names) and cells[names[-1]].null_count < len(cells):
        return cells
    empty = {name for name in unnamed if cells[name].null_count == len(cells)}
    return cells.select([name for name in names if name not in empty] or names)


def _note_detected(judge: Judge, marks: set[str], has_written_numbers: bool) -> None:
    """Record the options `decimal` and `dates` as the cells decided them.

    `marks` are the decimal marks that columns were parsed with. An option holds for all columns,
    so none is recorded where they differ.
    """
    source = judge.source
    if source.options.decimal is None:
        if marks == {","}:
            source.detected["decimal"] = ","
        elif "," not in marks and has_written_numbers:
            source.detected["decimal"] = "."
    if source.options.dates is None and len(judge.orders) == 1:
        [source.detected["dates"]] = judge.orders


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
