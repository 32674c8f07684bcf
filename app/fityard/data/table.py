"""Datasets whose columns have names: an Arrow IPC file, read through a memory map.

A number or a date is a float64 and anything else a string, with null for a missing value.
pyarrow is imported on first use, since a worker's parent process never opens a dataset.
"""

from __future__ import annotations

import json
import mmap
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from fityard.data.arrays import Array, ArrayFolder, frozen, row_spans

# schemas/datasets.py repeats this for the client, which does not load NumPy.
ColumnType = Literal["number", "category", "code", "text", "date"]
# A locale hint records a convention of a file that decides what its cells mean. A model keeps those
# of its training file, since a short file to predict may not show them. They are stored and
# exported under the name `habits`.
#   decimal_comma       1.500 may be a thousand and a half
#   month_first         02.10.2025 may be in February
#   years_until:YEAR    the latest year that two digits stand for
#   typed_strings       a string such as "NA" in JSON or Parquet is a value
#   markers_kept:NAME   in that column it is a value in every format
LocaleHint = str
CELLS_FILE, COLUMNS_FILE, LOCALE_HINTS_FILE = "table.arrow", "columns.json", "habits.json"
PIECE_CELLS, BATCH_CELLS = 1 << 21, 1 << 16
MISSING = -1  # the code of a missing value among a column's levels
MISSING_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?")


def missing_markers(option: str | None) -> tuple[str, ...]:
    """Return the cells that stand for a missing value under the option `missing`.

    The option lists them with commas, in place of the defaults. An empty cell is always one.
    """
    if option is None:
        return MISSING_WORDS
    return tuple(dict.fromkeys(["", *(marker.strip() for marker in option.split(","))]))


def folded(text: str) -> str:
    """Return text in the form in which names and levels are compared: lower case, single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def match_column(name: str, known: Collection[str]) -> str | None:
    """Return the column of that name, or the only one that differs in case or spaces."""
    if name in known:
        return name
    alike = [other for other in known if folded(other) == folded(name)]
    return alike[0] if len(alike) == 1 else None


@dataclass(frozen=True)
class Table:
    """A dataset of named columns: its cells, their types, and how its file was read."""

    cells: Any  # a pyarrow.Table
    types: dict[str, ColumnType]  # in the order of the file
    identifiers: Sequence[str] = ()  # the columns that only name the rows
    locale_hints: Sequence[LocaleHint] = ()
    booleans: Sequence[str] = ()  # the columns that the file typed so; their cells are false, true
    missing: str | None = None  # the option `missing` under which it was read
    mapping: mmap.mmap | None = field(default=None, compare=False)  # of the stored cells

    def __len__(self) -> int:
        return int(self.cells.num_rows)

    def numbers(self, name: str) -> Array:
        """Return a column of numbers or dates as (rows,) float64, with NaN for a missing one."""
        return np.asarray(self.cells.column(name).to_numpy())

    def number_rows(self, names: Sequence[str]) -> Iterator[tuple[slice, Array]]:
        """Yield columns of numbers or dates side by side, some rows at a time, with their slice.

        Each array is a (rows, len(names)) copy that stays in cache, with NaN for a missing value.
        """
        first = 0
        for batch in self.cells.select(names).to_batches(max(BATCH_CELLS // len(names), 256)):
            if len(batch):
                values = batch.to_tensor(null_to_nan=True, row_major=True).to_numpy()
                yield slice(first, first + len(batch)), frozen(values)
                first += len(batch)

    @property
    def piece_rows(self) -> int:
        """How many rows to work on at once. They must outweigh the fixed cost of every column."""
        return max(PIECE_CELLS // max(len(self.types), 16), 512)

    def levels(self, name: str) -> tuple[Array, list[str]]:
        """Return a column as (rows,) codes and its distinct values as strings.

        A code is a position among those strings, or MISSING.
        """
        import pyarrow.compute as pc

        encoded = pc.dictionary_encode(self.cells.column(name)).combine_chunks()
        codes = encoded.indices.fill_null(MISSING).to_numpy()
        words = encoded.dictionary.to_pylist()
        if self.types[name] == "number":
            words = [repr(number).removesuffix(".0") for number in words]
        elif self.types[name] == "date":
            from fityard.data.dates import iso_text

            words = list(map(iso_text, words))
        return codes, words

    def pieces(self, rows: int) -> Iterator[tuple[slice, Self]]:
        """Yield the table `rows` rows at a time, each piece with its slice. Nothing is copied.

        The pages of a stored table are given back after each piece, so a pass keeps one resident.
        """
        if len(self) <= rows:
            yield slice(0, len(self)), self
            return
        for span in row_spans(len(self), rows):
            yield span, replace(self, cells=self.cells[span])
            self.release_pages()

    def release_pages(self) -> None:
        """Give back the memory of the stored cells that were read. They stay readable."""
        if self.mapping is not None:
            self.mapping.madvise(mmap.MADV_DONTNEED)

    @classmethod
    def of(cls, columns: dict[str, list[Any]], types: dict[str, ColumnType]) -> Self:
        """Build a table in memory from lists of values, with None for a missing one."""
        import pyarrow as pa

        arrays = {
            name: pa.array(
                values, pa.float64() if types[name] in ("number", "date") else pa.string()
            )
            for name, values in columns.items()
        }
        return cls(pa.table(arrays), types)

    @classmethod
    def untyped(cls, folder: ArrayFolder) -> Self:
        """Open the cells that a reader has just written to `folder`. It has yet to set `types`."""
        cells, mapping = _mapped(folder)
        return cls(cells, {}, mapping=mapping)

    def save_columns(self, folder: ArrayFolder) -> None:
        """Store what is only known once every cell is written."""
        columns: dict[str, Any] = {"types": self.types, "identifiers": list(self.identifiers)}
        if self.booleans:
            columns["booleans"] = list(self.booleans)
        if self.missing is not None:
            columns["missing"] = self.missing
        (folder.path / COLUMNS_FILE).write_text(json.dumps(columns))
        if self.locale_hints:
            (folder.path / LOCALE_HINTS_FILE).write_text(json.dumps(self.locale_hints))

    @classmethod
    def load(cls, folder: ArrayFolder) -> Self:
        """Open the table that a reader has stored in `folder`."""
        columns = json.loads((folder.path / COLUMNS_FILE).read_text())
        path = folder.path / LOCALE_HINTS_FILE
        locale_hints = json.loads(path.read_text()) if path.exists() else ()
        cells, mapping = _mapped(folder)
        return cls(cells, **columns, locale_hints=locale_hints, mapping=mapping)


def _mapped(folder: ArrayFolder) -> tuple[Any, mmap.mmap]:
    """Return the folder's Arrow file as a pyarrow.Table, and the map in which its cells lie."""
    import pyarrow as pa

    with (folder.path / CELLS_FILE).open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_file(pa.py_buffer(mapping)).read_all(), mapping
