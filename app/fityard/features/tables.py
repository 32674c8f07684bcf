"""The encoder of a table: numbers are imputed, categories become indicators, and texts counts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import numpy as np
from scipy.sparse import hstack

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Design, SparseRows, as_sparse
from fityard.data.table import MISSING, ColumnType, LocaleHint, Table
from fityard.errors import BadInput, quoted
from fityard.features.columns import require_column, text_columns
from fityard.features.counting import stacked
from fityard.features.json_rows import table_of
from fityard.features.markers import markers_of, with_gaps
from fityard.features.names import all_shortened
from fityard.features.positions import Positions
from fityard.features.rows import scipy_rows
from fityard.features.table_columns import (
    Category,
    Column,
    Number,
    Text,
    describe_column,
    restore_column,
)
from fityard.features.tokens import Tokenizer, fitting_tokenizer, tokens_of

MAX_LEVELS = 1000
MAX_WORDS = 100_000
PIECE_ROWS = 4096
SPARSE_FROM_CELLS = 1 << 23
SPARSE_FROM_WIDTH_A_COLUMN = 8


@dataclass(frozen=True)
class TableEncoder:
    """Encodes each of `columns`, and puts their features side by side in that order.

    `table_columns` has the encoding of one column, and `encoders` describes the methods.
    """

    columns: list[Column]
    locale_hints: Sequence[LocaleHint] = ()
    missing: str | None = None  # the option under which the training file was read
    tokenizer: Tokenizer = tokens_of
    positions: Positions | None = None  # of a training file without a header
    labels: list[str] | None = None  # whole, if the model's `classes` had to shorten any

    @classmethod
    def fit(cls, table: Table, features: list[str], rows: Array, scaled: bool = False) -> Self:
        """Learn the means, levels and words of the columns `features` from the training `rows`.

        rows: (training rows,) positions in `table`. With `scaled`, numbers are standardised.
        """
        tokenizer = fitting_tokenizer()

        def column(name: str) -> Column:
            if table.types[name] in ("number", "date"):
                return Number.fit(table, name, rows, scaled)
            if table.types[name] == "text":
                return Text.fit(table, name, rows, MAX_WORDS, tokenizer)
            return Category.fit(table, name, rows, MAX_LEVELS)

        return cls(list(map(column, features)), table.locale_hints, table.missing, tokenizer)

    @cached_property
    def _names(self) -> list[str]:
        return all_shortened([name for column in self.columns for name in column.names()])

    @cached_property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def types(self) -> dict[str, ColumnType]:
        """The type that each column had in training."""
        return {column.name: column.type for column in self.columns}

    @property
    def input_types(self) -> dict[str, ColumnType]:
        """The types to read other rows with. A column that was empty in training may hold words."""
        unused = [c.name for c in self.columns if isinstance(c, Number) and c.unused]
        return self.types | dict.fromkeys(unused, "category")

    def name(self, column: int) -> str:
        return self._names[column]

    def describe(self) -> dict[str, Any]:
        has_text = any(isinstance(column, Text) for column in self.columns)
        description = {
            "kind": "table",
            "columns": list(map(describe_column, self.columns)),
            "tokens": self.tokenizer.describe() if has_text else None,
            "habits": self.locale_hints or None,
            "missing": self.missing,
            "positions": asdict(self.positions) if self.positions else None,
            "labels": self.labels,
        }
        return {key: value for key, value in description.items() if value is not None}

    def arrays(self) -> dict[str, Array]:
        return {"feature_names": np.array(self._names, np.str_)}

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Mapping[str, Array]) -> Self:
        positions = description.get("positions")
        return cls(
            list(map(restore_column, description["columns"])),
            description.get("habits", ()),
            description.get("missing"),
            Tokenizer.of(description),
            Positions(**positions) if positions else None,
            description.get("labels"),
        )

    def dataset_of(self, rows: list[Any]) -> Table:
        """Read the rows of a JSON request: objects by column name, or lists in our order."""
        return table_of(rows, self.input_types, self.locale_hints, self.missing)

    def conformed(self, table: Table) -> tuple[Table, list[str]]:
        """Return `table` with missing values as in training, and its name for each column.

        The training file's markers of a missing value hold unless the table was read with its own.
        """
        if self.positions is not None:
            self.positions.require_in_place(table, self.types)
        if list(self.types.values()) == ["text"]:
            names = text_columns(list(self.types), table.types)
        else:
            names = [
                require_column(column.name, table.types, "missing_column", "The data")
                for column in self.columns
            ]
        if table.missing is None and (
            self.missing is not None or "typed_strings" in table.locale_hints
        ):
            markers = (markers_of(c.type, self.missing, self.locale_hints) for c in self.columns)
            table = with_gaps(table, zip(names, markers, strict=True))
        return table, names

    def transform(self, dataset: Dataset) -> Design:
        """Return the (rows, width) matrix. It is sparse if it has text, or is large and wide."""
        if not isinstance(dataset, Table):
            raise BadInput(
                "wrong_dataset_kind",
                "This model was trained on a table, but the data is a matrix with numbered "
                f"features. Send a table with its columns, such as {quoted(self.columns[0].name)}.",
            )
        table, names = self.conformed(dataset)
        if any(isinstance(column, Text) for column in self.columns):
            return self._with_text(table, names)
        return self._without_text(table, names)

    def _without_text(self, table: Table, names: list[str]) -> Design:
        """Encode numbers and categories. `names` are the table's, one for each of our columns."""
        starts = np.cumsum([0, *(column.width for column in self.columns)])[:-1]
        # Each column of the table gives a row at most one entry: a value at an offset.
        offsets = {
            k: column.indicators(table, names[k])
            for k, column in enumerate(self.columns)
            if isinstance(column, Category)
        }
        values = self._values(table, names, offsets)
        if self.width == len(names):
            return values
        places = np.tile(starts.astype(np.uint32), (len(table), 1))
        for k, codes in offsets.items():
            places[:, k] += codes.clip(min=0).astype(np.uint32)
        wide = self.width >= SPARSE_FROM_WIDTH_A_COLUMN * len(names)
        if wide and len(table) * self.width >= SPARSE_FROM_CELLS:
            kept = values != 0
            indptr = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
            return SparseRows(indptr, places[kept], values[kept], self.width)
        dense = np.zeros((len(table), self.width))
        np.put_along_axis(dense, places, values, axis=1)
        return dense

    def _with_text(self, table: Table, names: list[str]) -> SparseRows:
        """Encode each text column, and each run of other columns, and join the sparse blocks."""
        blocks = []
        named = zip(self.columns, names, strict=True)
        for is_text, run in groupby(named, lambda pair: isinstance(pair[0], Text)):
            pairs = list(run)
            if is_text:
                for column, name in pairs:
                    assert isinstance(column, Text)
                    blocks.append(column.counts(table, name, self.tokenizer))
            else:
                others = TableEncoder([column for column, _ in pairs])
                blocks.append(as_sparse(others._without_text(table, [name for _, name in pairs])))
        if len(blocks) == 1:
            return blocks[0]
        spans = (span for span, _ in table.pieces(PIECE_ROWS))
        pieces = (hstack([scipy_rows(block, span) for block in blocks], "csr") for span in spans)
        return stacked(pieces, self.width, np.float64)

    def _values(self, table: Table, names: list[str], offsets: dict[int, Array]) -> Array:
        """Return (rows, columns): each number encoded, and 1 where a level has an indicator.

        Columns become rows a piece at a time, so that the transposition stays in cache.
        """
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
