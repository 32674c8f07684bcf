"""The markers of a missing value in a training file, applied to other rows."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.table import ColumnType, LocaleHint, Table, missing_markers
from fityard.features.levels import number_in


def markers_of(
    kind: ColumnType, missing: str | None, locale_hints: Collection[LocaleHint]
) -> list[str]:
    """Return what stood for a missing value in a training column of that type.

    `missing` is the option under which the training file was read.
    """
    literal = kind == "code" or (kind in ("category", "text") and "typed_strings" in locale_hints)
    if literal and missing is None:  # a word such as NA was a value
        return [""]
    return list(missing_markers(missing))


def with_gaps(table: Table, marked: Iterable[tuple[str, list[str]]]) -> Table:
    """Empty the cells that hold a marker. `marked` has pairs of a column and its markers."""
    columns = dict(zip(table.cells.column_names, table.cells.columns, strict=True))
    for name, markers in marked:
        if table.types[name] == "date":
            continue
        column, values = columns[name], pa.array(markers)
        if table.types[name] == "number":
            values = pa.array(map(number_in, markers), pa.float64())
        if pc.any(gaps := pc.is_in(column, values, skip_nulls=True)).as_py():
            columns[name] = pc.if_else(gaps, None, column)
    return replace(table, cells=pa.table(columns))
