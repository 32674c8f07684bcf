"""The encoder of a table: numbers are imputed, categories become indicators, and texts counts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import numpy as np
from scipy.linalg import norm
from scipy.sparse import hstack

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Design, SparseRows, as_sparse
from fityard.data.table import MISSING, ColumnType, Habit, Table
from fityard.errors import BadInput, quoted
from fityard.features.columns import require_column, text_columns
from fityard.features.counting import count_words, document_frequencies, scipy_rows, stacked
from fityard.features.json_rows import table_of
from fityard.features.levels import UNSEEN, count_levels, level_codes, number_in, value_of
from fityard.features.tokens import describe_tokens

MAX_LEVELS = 1000
MAX_WORDS = 100_000
PIECE_ROWS = 4096
ROUNDING = 1e-15
SPARSE_FROM_CELLS = 1 << 23
SPARSE_FROM_WIDTH_A_COLUMN = 8


@dataclass(frozen=True)
class Number:
    """A number or a date. It becomes (value - shift) / scale, with `fill` for a missing value."""

    name: str
    fill: float
    type: ColumnType = "number"
    shift: float = 0.0
    scale: float = 1.0

    @classmethod
    def fit(cls, table: Table, name: str, rows: Array, scaled: bool) -> Self:
        values, kind = table.numbers(name)[rows], table.types[name]
        if table.cells[name].null_count:
            values = values[~np.isnan(values)]
        if not len(values):
            return cls(name, 0.0, kind)
        # Rounding must not move the mean off a constant column, nor overflow the sum.
        mean = float(np.clip(np.sum(values / len(values)), values.min(), values.max()))
        if not scaled:
            return cls(name, mean, kind)
        spread = float(norm(values - mean, check_finite=False)) / len(values) ** 0.5
        return cls(name, mean, kind, mean, spread if spread > ROUNDING * abs(mean) else 1.0)

    def encoded(self, piece: Table, name: str, first_row: int) -> Array:
        values = _numbers(piece, name, self.type, first_row)
        if piece.cells[name].null_count:
            values = np.where(np.isnan(values), self.fill, values)
        return values if (self.shift, self.scale) == (0, 1) else (values - self.shift) / self.scale

    def names(self) -> list[str]:
        return [self.name]


@dataclass(frozen=True)
class Category:
    """An indicator for each of `levels`, and if `pooled` one more for every other value."""

    name: str
    levels: list[str]
    pooled: bool
    type: ColumnType = "category"

    @classmethod
    def fit(cls, table: Table, name: str, rows: Array) -> Self:
        counts = count_levels(table, name, rows)
        levels = sorted(level for level, _ in counts.most_common(MAX_LEVELS))
        # With gaps, two levels keep both indicators, or a gap would pass for the first level.
        # So do 1.1 and 1.10, or the first would be taken for the second.
        if len(levels) == 2 and counts.total() == len(rows):
            first, second = map(value_of, levels)
            levels = levels[1:] if first is None or first != second else levels
        return cls(name, levels or ["(none)"], len(counts) > MAX_LEVELS)

    def names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels + ["(other)"] * self.pooled]

    def indicators(self, table: Table, name: str) -> Array:
        """Return which indicator each row sets, or MISSING for none."""
        codes = level_codes(table, name, self.levels)
        codes[codes == UNSEEN] = len(self.levels) if self.pooled else MISSING
        return codes


@dataclass(frozen=True)
class Text:
    """How often each of `words` occurs."""

    name: str
    words: list[str]
    type: ColumnType = "text"

    @classmethod
    def fit(cls, table: Table, name: str, rows: Array) -> Self:
        found = document_frequencies(table, [name], rows)
        commonest = sorted(found, key=lambda word: (-found[word], word))[:MAX_WORDS]
        return cls(name, sorted(commonest) or ["(none)"])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    def names(self) -> list[str]:
        return [f"{self.name}:{word}" for word in self.words]

    def counts(self, table: Table, name: str) -> SparseRows:
        return count_words(table, [name], self._places, len(self.words))


KINDS: dict[str, type[Number | Category | Text]] = {
    "number": Number,
    "date": Number,
    "category": Category,
    "text": Text,
}


@dataclass(frozen=True)
class TableEncoder:
    columns: list[Number | Category | Text]
    habits: Sequence[Habit] = ()

    @classmethod
    def fit(cls, table: Table, features: list[str], rows: Array, scaled: bool = False) -> Self:
        def column(name: str) -> Number | Category | Text:
            if table.types[name] in ("number", "date"):
                return Number.fit(table, name, rows, scaled)
            return (Text if table.types[name] == "text" else Category).fit(table, name, rows)

        return cls(list(map(column, features)), table.habits)

    @cached_property
    def _names(self) -> list[str]:
        return [name for column in self.columns for name in column.names()]

    @property
    def width(self) -> int:
        return len(self._names)

    @property
    def types(self) -> dict[str, ColumnType]:
        return {column.name: column.type for column in self.columns}

    def name(self, column: int) -> str:
        return self._names[column]

    def describe(self) -> dict[str, Any]:
        extras: dict[str, Any] = {"tokens": describe_tokens()} if self._has_text else {}
        extras |= {"habits": self.habits} if self.habits else {}
        return {"kind": "table", "columns": [asdict(column) for column in self.columns]} | extras

    @property
    def _has_text(self) -> bool:
        return any(isinstance(column, Text) for column in self.columns)

    def arrays(self) -> dict[str, Array]:
        return {"feature_names": np.array(self._names, np.str_)}

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Mapping[str, Array]) -> Self:
        columns = [KINDS[column["type"]](**column) for column in description["columns"]]
        return cls(columns, description.get("habits", ()))

    def dataset_of(self, rows: list[Any]) -> Table:
        """Read the rows of a JSON request: objects by column name, or lists in our order."""
        return table_of(rows, self.types, self.habits)

    def transform(self, dataset: Dataset) -> Design:
        if not isinstance(dataset, Table):
            raise BadInput(
                "wrong_dataset_kind",
                "This model was trained on a table, but the data is a matrix with numbered "
                f"features. Send a table with its columns, such as {quoted(self.columns[0].name)}.",
            )
        if self._has_text:
            return self._with_text(dataset)
        names = [
            require_column(column.name, dataset.types, "missing_column", "The data")
            for column in self.columns
        ]
        starts = np.cumsum([0, *(len(column.names()) for column in self.columns)])[:-1]
        # Each column of the table gives a row at most one entry: a value at an offset.
        offsets = {
            k: column.indicators(dataset, names[k])
            for k, column in enumerate(self.columns)
            if isinstance(column, Category)
        }
        values = self._values(dataset, names, offsets)
        if self.width == len(names):
            return values
        places = np.tile(starts.astype(np.uint32), (len(dataset), 1))
        for k, codes in offsets.items():
            places[:, k] += codes.clip(min=0).astype(np.uint32)
        wide = self.width >= SPARSE_FROM_WIDTH_A_COLUMN * len(names)
        if wide and len(dataset) * self.width >= SPARSE_FROM_CELLS:
            kept = values != 0
            indptr = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
            return SparseRows(indptr, places[kept], values[kept], self.width)
        dense = np.zeros((len(dataset), self.width))
        np.put_along_axis(dense, places, values, axis=1)
        return dense

    def _with_text(self, table: Table) -> SparseRows:
        first = self.columns[0]
        if len(self.columns) == 1 and isinstance(first, Text):
            return first.counts(table, text_columns([first.name], table.types)[0])
        blocks = []
        for is_text, run in groupby(self.columns, lambda column: isinstance(column, Text)):
            columns = list(run)
            blocks += [
                text.counts(
                    table, require_column(text.name, table.types, "missing_column", "The data")
                )
                for text in columns
                if isinstance(text, Text)
            ]
            if not is_text:
                blocks.append(as_sparse(TableEncoder(columns).transform(table)))
        spans = (span for span, _ in table.pieces(PIECE_ROWS))
        pieces = (hstack([scipy_rows(block, span) for block in blocks], "csr") for span in spans)
        return stacked(pieces, self.width, np.float64)

    def _values(self, table: Table, names: list[str], offsets: dict[int, Array]) -> Array:
        """Turn columns into rows, a piece at a time so that the transposition stays in cache."""
        values = np.empty((len(table), len(names)))
        for span, piece in table.pieces(PIECE_ROWS):
            block = np.empty((len(names), len(piece)))
            for k, column in enumerate(self.columns):
                if isinstance(column, Number):
                    block[k] = column.encoded(piece, names[k], span.start)
                else:
                    block[k] = offsets[k][span] != MISSING
            values[span] = block.T
        return values


def _numbers(piece: Table, name: str, kind: ColumnType, first_row: int) -> Array:
    if piece.types[name] == kind:
        return piece.numbers(name)
    codes, words = piece.levels(name)
    convertible = "date" not in (kind, piece.types[name])
    numbers = [number_in(word) if convertible else None for word in words]
    if None in numbers:
        odd = numbers.index(None)
        raise BadInput(
            "not_a_number",
            f"Row {first_row + np.argmax(codes == odd) + 1}, column {quoted(name)}: "
            f"{quoted(words[odd])} is not a {kind}, as it was in training. Correct or empty it.",
        )
    values: Array = np.array([*numbers, np.nan])[codes]
    return values
