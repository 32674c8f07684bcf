"""The step that all table formats share: give each column a name and a type, and store it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from fityard.data.arrays import ArrayFolder
from fityard.data.table import ColumnType, Table, match_column
from fityard.errors import BadInput, quoted, suggestion
from fityard.formats.source import Source
from fityard.formats.tables import missing
from fityard.formats.tables.arrow_file import rewrite
from fityard.formats.tables.column_types import TypeInference, columns_of_words
from fityard.formats.tables.decimal_mark import NO_MARK, PointMeaning, proven_marks
from fityard.formats.tables.id_columns import find_id_columns
from fityard.formats.tables.kept import kept_names, store_kept
from fityard.formats.tables.pieces import Piece
from fityard.formats.tables.total_rows import without_total
from fityard.formats.tables.writing import CellWriter, Pieces

MAX_COLUMNS = 100_000


@dataclass(frozen=True)
class Cells:
    """What a reader has found in a file, before the columns have types."""

    names: list[str]  # empty where the file gives none
    pieces: Pieces  # streams the rows
    line_of: Callable[[int], int]  # the file's line for a row, which counts from 0
    decimal: str | None = None  # the decimal mark, if the options or the first rows tell it
    point: PointMeaning = PointMeaning.DECIMAL
    indexed: bool = False  # the first column only names the rows
    # Types that the file itself gives, by name. The option `types` and a model's types override
    # them. In such a column a string is a value, even if it reads NA.
    declared: dict[str, ColumnType] = field(default_factory=dict)
    typed: bool = False  # the format tells strings from numbers, and has a null of its own
    booleans: Collection[str] = ()  # the columns that the file types so
    # Streams the columns at some positions in their own types, if the format has more than text.
    as_written: Callable[[list[int]], Iterator[list[Any]]] | None = None


def require_width(width: int, source: Source) -> None:
    """Refuse a table with more than MAX_COLUMNS columns."""
    if width > MAX_COLUMNS:
        raise BadInput(
            "too_many_columns",
            f"There are over {MAX_COLUMNS} columns in {source.title}, the most that a table can "
            "have. Upload it as npz or LIBSVM.",
        )


def store_table(cells: Cells, source: Source, folder: ArrayFolder, threads: int) -> Table:
    """Write the cells into `folder`, and return them as a table with a type for each column."""
    names = _names(cells, source)
    to_keep = kept_names(source.keep, names)
    declared = {name: cells.declared[name] for name in names if name in cells.declared}
    forced = declared | _forced_types(names, source)
    literal = missing.literal_columns(names, cells.typed, source) | set(declared)
    literal |= {name for name, kind in forced.items() if kind == "code"}
    mark = cells.decimal or (NO_MARK if cells.point is PointMeaning.AMBIGUOUS else ".")

    writer = CellWriter(names, forced, literal, cells.typed, mark, source)
    stored = writer.write(cells.pieces, folder, threads)
    if stored is None:
        raise source.no_rows()
    source.levels = writer.levels()
    only_words = columns_of_words(source)
    strings, dates = writer.string_columns, writer.date_columns
    may_be_numbers = [stored.cells[name] for name in strings if name not in only_words]
    if corrected := _with_late_decimal_mark(cells, may_be_numbers):
        return store_table(corrected, source, folder, threads)
    if to_keep:
        positions = list(map(names.index, to_keep))
        if cells.as_written:
            store_kept(cells.as_written(positions), to_keep, folder)
        else:
            texts = {*strings, *dates, *to_keep}
            numeric = [name not in texts for name in names]  # which is the fastest way past them
            store_kept(_texts(cells.pieces(numeric, mark), positions), to_keep, folder)
    unnamed = [name for name, given in zip(names, cells.names, strict=True) if not given]
    index = unnamed[0] if cells.indexed else None
    margins = _margins(stored.cells, names, unnamed)
    kept = without_total(stored.cells, strings, dates, source)
    if len(kept) < len(stored):  # the levels count the row of totals
        source.levels, only_words = {}, set()

    types: dict[str, ColumnType] = {name: "number" for name in names if name not in margins}
    converted: dict[str, Any] = {}
    inference = TypeInference(source, cells.decimal, cells.line_of, only_words)
    for name in dates - margins:
        types[name] = "date"
        inference.note_dates()
    lost_na = writer.lost_na
    for name in (name for name in strings if name not in margins):
        if forced.get(name) in ("category", "code", "text"):
            types[name] = forced[name]
        elif name == index and name not in forced:
            types[name] = _index_type(kept[name], name, inference, converted)
        else:
            types[name], values = inference.infer(kept[name], name, forced.get(name))
            if values is not None:
                converted[name] = values
        if types[name] == "category" and name != index and not source.predicting:
            inference.check_category(kept[name], name, name in lost_na)
    if converted or len(kept) < len(stored):
        rewrite(kept.select(list(types)), converted, folder)
        stored = Table.untyped(folder)
    if cells.decimal == ",":
        inference.locale_hints.add("decimal_comma")
    marks = set(inference.decimal_marks)
    if mark != NO_MARK and (cells.decimal or types.keys() - strings - dates):
        marks.add(mark)  # the plain numbers were parsed with it
    _note_detected(inference, marks, "number" in types.values() and not (cells.typed or declared))
    literal_strings = [name for name in literal if types.get(name) in ("category", "text")]

    table = replace(
        stored,
        types=types,
        locale_hints=sorted(
            inference.locale_hints | missing.locale_hints_of(kept, literal_strings)
        ),
        booleans=[name for name in cells.booleans if types.get(name) in ("category", "code")],
        missing=source.options.missing,
    )
    found_ids = find_id_columns(table, set(unnamed) if any(cells.names) else ())
    left_out = [n for n in dict.fromkeys([index, *found_ids]) if n in types and types[n] != "date"]
    table = replace(table, identifiers=tuple(left_out) if len(types) > 1 else ())
    table.save_columns(folder)
    return table


def _texts(pieces: Iterator[Piece | pa.Table], positions: list[int]) -> Iterator[list[Any]]:
    """Yield some columns of a format's pieces, in which they have been left as text."""
    for piece in pieces:
        columns = piece.others if isinstance(piece, Piece) else piece.columns
        yield [columns[k] for k in positions]


def _margins(cells: pa.Table, names: list[str], unnamed: list[str]) -> set[str]:
    """Return the empty columns of a spreadsheet's margin, or of a separator ending each line."""
    if len(unnamed) == len(names) and cells[names[-1]].null_count < len(cells):
        return set()
    empty = {name for name in unnamed if cells[name].null_count == len(cells)}
    return empty if len(empty) < len(names) else set()


def _note_detected(inference: TypeInference, marks: set[str], has_written_numbers: bool) -> None:
    """Record the options `decimal` and `dates` as the cells decided them.

    `marks` are the decimal marks that columns were parsed with. An option holds for all columns,
    so none is recorded where they differ.
    """
    source = inference.source
    if source.options.decimal is None:
        if marks == {","}:
            source.detected["decimal"] = ","
        elif "," not in marks and has_written_numbers:
            source.detected["decimal"] = "."
    if source.options.dates is None and len(inference.orders) == 1:
        [source.detected["dates"]] = inference.orders


def _with_late_decimal_mark(cells: Cells, strings: list[pa.ChunkedArray]) -> Cells | None:
    """Return how to read the file again, if rows below the first tell its decimal mark."""
    if cells.decimal or cells.point is PointMeaning.DECIMAL:
        return None
    marks = proven_marks(strings)
    if cells.point is PointMeaning.LIKELY_DECIMAL:
        # Columns with points have been parsed as numbers, and so are not among the strings.
        return replace(cells, point=PointMeaning.AMBIGUOUS) if "," in marks else None
    return replace(cells, decimal=marks.pop()) if len(marks) == 1 else None


def _index_type(
    column: pa.ChunkedArray, name: str, inference: TypeInference, converted: dict[str, Any]
) -> ColumnType:
    """Return the type of a column of row names, which may hold anything and is never refused.

    If they are dates, their values are added to `converted`.
    """
    with suppress(BadInput):
        kind, values = inference.infer(column, name, None)
        if kind == "date":
            converted[name] = values
            return kind
    return "category"


def _names(cells: Cells, source: Source) -> list[str]:
    """Name the unnamed columns c1, c2, … by their place, and refuse a repeated name."""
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
    """Return the types that a model or the option `types` sets, and that are not inferred."""
    forced: dict[str, ColumnType] = {}
    known = dict.fromkeys(names)
    if source.expected is not None:
        # A model's columns have their training types. The others are left as strings.
        wanted = {match_column(name, known): kind for name, kind in source.expected.items()}
        forced = {name: wanted.get(name, "category") for name in names}
    for name, kind in source.options.column_types().items():
        if (found := match_column(name, known)) is None:
            detail = f"types: There is no column {quoted(name)}. {suggestion(name, names)}"
            raise BadInput("invalid_field", detail)
        forced[found] = kind
    return forced
