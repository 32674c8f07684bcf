"""What a user is told of each column of a table: its missing and its distinct values."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.table import Table, folded
from fityard.features.classes import MAX_CLASSES
from fityard.formats.tables.levels import Levels
from fityard.formats.tables.typed import first_distinct
from fityard.schemas.datasets import Column

FIRST_ROWS = 2 * MAX_CLASSES  # in which measurements pass the limit, which spares reading the rest
SORTED_CELLS = 1 << 18


def describe_columns(table: Table, levels: Mapping[str, Levels]) -> list[Column]:
    """Describe every column. The `levels` of some may have been counted already."""
    numeric = [name for name, kind in table.types.items() if kind in ("number", "date")]
    columns = {column.name: column for column in _numeric_columns(table, numeric)}
    for name in table.types.keys() - columns.keys():
        columns[name] = _string_column(table, name, levels.get(name))
    for name in table.identifiers:
        columns[name].index = True
    return [columns[name] for name in table.types]


def _numeric_columns(table: Table, names: list[str]) -> Iterator[Column]:
    """Describe columns of numbers or dates, many at a time, since a wide table has thousands."""
    rows = min(len(table), FIRST_ROWS)
    width = SORTED_CELLS // max(rows, FIRST_ROWS // 10)
    for start in range(0, len(names), width):
        group = names[start : start + width]
        batches = table.cells.select(group)[:rows].to_batches()
        first = np.concatenate([b.to_tensor(null_to_nan=True, row_major=False) for b in batches]).T
        table.release_pages()
        gaps = np.isnan(first).sum(axis=1)
        first.sort(axis=1)  # NaN comes last, and is not greater than anything
        counts = (first[:, 1:] > first[:, :-1]).sum(axis=1) + (gaps < rows)
        for name, missing, count in zip(group, gaps.tolist(), counts.tolist(), strict=True):
            if rows < len(table):
                missing = table.cells[name].null_count
                if count <= MAX_CLASSES:
                    count = len(set(first_distinct(table.cells[name], MAX_CLASSES + 1).to_pylist()))
            distinct = count if count <= MAX_CLASSES else None
            yield Column(name=name, type=table.types[name], missing=missing, distinct=distinct)


def _string_column(table: Table, name: str, levels: Levels | None) -> Column:
    cells, kind = table.cells[name], table.types[name]
    if levels:
        values = levels.values
        characters = int(pc.utf8_length(values).to_numpy() @ levels.counts)
    else:
        values = first_distinct(cells, MAX_CLASSES + 1)
        characters = sum(map(_characters, cells.chunks))
    distinct = None
    if len(values) <= MAX_CLASSES:
        words = values.to_pylist()
        distinct = len(words if kind == "code" else set(map(folded, words)))
    return Column(
        name=name, type=kind, missing=cells.null_count, distinct=distinct, characters=characters
    )


def _characters(cells: pa.Array) -> int:
    return int(pc.sum(pc.utf8_length(cells), min_count=0).as_py())
