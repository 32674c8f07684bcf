"""The columns that a prediction copies from a file, stored exactly as the file has them.

Reading for a model trims cells, parses numbers and drops the markers of a missing value. The kept
columns therefore come from a pass of their own, and lie in their own Arrow file beside the table.
A column there holds strings, or Parquet's own type, or is MIXED.
"""

import json
import mmap
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from fityard.data.arrays import ArrayFolder
from fityard.data.table import match_column
from fityard.errors import BadInput, quoted, suggestion
from fityard.formats.tables.arrow_file import write_batches

KEPT_FILE = "kept.arrow"
# In JSON and in a workbook each cell has a type of its own. `text` is a cell's spelling, or null.
# It is `literal` if JSON writes it without quotes: a number, a boolean, a list or an object.
MIXED = pa.struct([("text", pa.string()), ("literal", pa.bool_())])
MOST_COMMAS = 10  # in the name of a column


class Literal(NamedTuple):
    """A JSON number, as its file spells it."""

    text: str


class KeptCells(NamedTuple):
    """Columns of all the rows, and the map in which they lie if they are in a file."""

    cells: pa.Table
    mapping: mmap.mmap | None = None


def kept_names(asked: Sequence[str], known: Collection[str], owner: str = "The data") -> list[str]:
    """Return the `known` columns that are `asked` for, each once, or raise BadInput.

    A query has cut the names at every comma, so neighbours that together name a column are joined.
    """
    names, start = [], 0
    while start < len(asked):
        for stop in range(start + 1, min(start + 1 + MOST_COMMAS, len(asked)) + 1):
            if (name := match_column(",".join(asked[start:stop]), known)) is not None:
                break
        else:
            hint = suggestion(asked[start], known)
            detail = f"keep: {owner} has no column {quoted(asked[start])}. {hint}"
            raise BadInput("unknown_column", detail)
        names.append(name)
        start = stop
    return list(dict.fromkeys(names))


def mixed_column(values: Sequence[Any]) -> pa.Array:
    """Return parsed JSON values as a MIXED column. A number may be a `Literal`."""
    texts = pa.array(map(_spelling, values), pa.string(), size=len(values))
    literal = pa.array([not isinstance(value, str) for value in values], pa.bool_())
    return pa.StructArray.from_arrays([texts, literal], fields=list(MIXED))


def _spelling(value: Any) -> str | None:
    if isinstance(value, Literal):
        return value.text
    if value is None or isinstance(value, str):
        return value
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    except ValueError:  # 1e999 was parsed as infinity, which JSON cannot write
        return None


def store_kept(pieces: Iterable[Sequence[Any]], names: list[str], folder: ArrayFolder) -> None:
    """Store runs of rows, each a list of Arrow columns in the order of `names`."""
    tables = (pa.table(list(columns), names) for columns in pieces)
    write_batches((batch for table in tables for batch in table.to_batches()), folder, KEPT_FILE)


def load_kept(folder: Path) -> KeptCells | None:
    """Map the kept columns that lie in a table's folder, if it has any."""
    if not (folder / KEPT_FILE).exists():
        return None
    with (folder / KEPT_FILE).open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return KeptCells(pa.ipc.open_file(pa.py_buffer(mapping)).read_all(), mapping)
