"""The encoder of a table: numbers are imputed, categories become indicators, and texts counts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.data.dataset import Dataset
from fityard.data.matrix import Design
from fityard.data.table import ColumnType, LocaleHint, Table
from fityard.errors import BadInput, quoted
from fityard.features.block_encoder import BlockEncoder
from fityard.features.columns import require_columns, text_columns
from fityard.features.date_columns import date_columns
from fityard.features.json_rows import RowReader
from fityard.features.markers import markers_of, with_gaps
from fityard.features.names import all_shortened
from fityard.features.positions import Positions
from fityard.features.rows import dense_piece
from fityard.features.table_columns import (
    Category,
    Column,
    DateLevels,
    Number,
    Text,
    describe_column,
    restore_column,
)
from fityard.features.tokens import Tokenizer, fitting_tokenizer, tokens_of
from fityard.schemas.encodings import ONLY_DAYS, ColumnEncoding, Part

MAX_LEVELS = 1000
MAX_WORDS = 100_000
SPARSE_FROM_CELLS = 1 << 23
SPARSE_FROM_WIDTH_A_COLUMN = 8


@dataclass(frozen=True)
class TableEncoder:
    """Encodes each of `columns`, and puts their features side by side in that order.

    `table_columns` has the encoding of one column, and `encoders` describes the methods. A date
    is among `columns` once for each of its parts.
    """

    columns: list[Column]
    locale_hints: Sequence[LocaleHint] = ()
    missing: str | None = None  # the option under which the training file was read
    tokenizer: Tokenizer = tokens_of
    positions: Positions | None = None  # of a training file without a header
    labels: list[str] | None = None  # whole, if the model's `classes` had to shorten any
    offset: str | None = None  # the last of `columns`, if a model adds it as it is to its scores
    keeps_gaps: bool = False  # then a missing number is encoded as NaN, and not as its `fill`

    @classmethod
    def fit(
        cls,
        table: Table,
        features: list[str],
        rows: Array,
        scaled: bool = False,
        weight: Array | None = None,
        encode: Mapping[str, ColumnEncoding] | None = None,
    ) -> Self:
        """Learn the means, levels and words of the columns `features` from the training `rows`.

        rows: (training rows,) ascending positions in `table`. `scaled` standardises the numbers.
        `weight`, (all rows,), says how many times a row counts in means, scales and frequencies.
        `encode` is the job's field.
        """
        tokenizer = fitting_tokenizer()
        names = [name for name in features if table.types[name] in ("number", "date")]
        numbers = dict(zip(names, Number.fit_all(table, names, rows, scaled, weight), strict=True))
        columns: list[Column] = []
        for name in features:
            encoding = encode.get(name) if encode else None
            if encoding and encoding.parts:
                columns += date_columns(numbers[name], encoding.parts, table, rows, scaled, weight)
            elif name in numbers:
                columns.append(numbers[name])
            elif table.types[name] == "text":
                columns.append(Text.fit(table, name, rows, MAX_WORDS, tokenizer, weight, encoding))
            else:
                columns.append(Category.fit(table, name, rows, MAX_LEVELS, weight))
        return cls(columns, table.locale_hints, table.missing, tokenizer)

    @cached_property
    def _names(self) -> list[str]:
        return all_shortened([name for column in self.columns for name in column.names()])

    @cached_property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @cached_property
    def widths(self) -> dict[str, int]:
        """How many features each of the table's columns gives."""
        widths = dict.fromkeys(self.types, 0)
        for column in self.columns:
            widths[column.name] += column.width
        return widths

    @cached_property
    def encode(self) -> dict[str, ColumnEncoding]:
        """The `encode` that gives these columns. It leaves out plain days and plain counts."""
        parts: dict[str, list[Part]] = {}
        encode = {}
        for column in self.columns:
            if isinstance(column, Text) and (column.ngrams or column.idf):
                encode[column.name] = column.encoding
            elif isinstance(column, Number | DateLevels) and column.type == "date":
                parts.setdefault(column.name, []).append(column.part or "days")
        chosen = {name: own for name, own in parts.items() if tuple(own) != ONLY_DAYS}
        return encode | {name: ColumnEncoding(parts=own) for name, own in chosen.items()}

    @cached_property
    def types(self) -> dict[str, ColumnType]:
        """The type that each column had in training."""
        return {column.name: column.type for column in self.columns}

    @cached_property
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
            "offset": self.offset,
            "keeps_gaps": self.keeps_gaps or None,
        }
        return {key: value for key, value in description.items() if value is not None}

    def arrays(self) -> dict[str, Array]:
        names = self._names if self.offset is None else self._names[:-1]
        return {"feature_names": np.array(names, np.str_)}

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
            description.get("offset"),
            description.get("keeps_gaps", False),
        )

    @cached_property
    def row_reader(self) -> RowReader:
        return RowReader(self.input_types, self.locale_hints, self.missing)

    def dataset_of(self, rows: list[Any]) -> Table:
        """Read the rows of a JSON request: objects by column name, or lists in our order."""
        return self.row_reader.read(rows).table()

    def conformed(self, table: Table) -> tuple[Table, list[str]]:
        """Return `table` with missing values as in training, and its name for each of `columns`.

        The training file's markers of a missing value hold unless the table was read with its own.
        """
        if self.positions is not None:
            self.positions.require_in_place(table, self.types)
        if list(self.types.values()) == ["text"]:
            names = text_columns(list(self.types), table.types)
        else:
            names = require_columns(self.types, table.types)
        if table.missing is None and (
            self.missing is not None or "typed_strings" in table.locale_hints
        ):
            markers = (markers_of(t, self.missing, self.locale_hints) for t in self.types.values())
            table = with_gaps(table, zip(names, markers, strict=True))
        if len(names) < len(self.columns):  # a date has several parts
            theirs = dict(zip(self.types, names, strict=True))
            names = [theirs[column.name] for column in self.columns]
        return table, names

    @cached_property
    def block_encoder(self) -> BlockEncoder:
        return BlockEncoder(self.columns, self.tokenizer, self.keeps_gaps, self.offset)

    def blocks(self, dataset: Dataset) -> Blocks:
        """Return the encoded rows as blocks, whose size does not depend on the levels."""
        if not isinstance(dataset, Table):
            raise BadInput(
                "wrong_dataset_kind",
                "This model was trained on a table, but the data is a matrix with numbered "
                f"features. Send a table with its columns, such as {quoted(self.columns[0].name)}.",
            )
        table, names = self.conformed(dataset)
        encoder = self.block_encoder
        return encoder.encode(table, encoder.by_block(names), encoder.survey())

    def transform(self, dataset: Dataset) -> Design:
        """Return the (rows, width) matrix, for a model that cannot read blocks."""
        return self.matrix_of(self.blocks(dataset))

    def matrix_of(self, X: Blocks) -> Design:
        """Return the matrix of some blocks. It is sparse if it has text, or is large and wide."""
        wide = self.width >= SPARSE_FROM_WIDTH_A_COLUMN * len(self.columns)
        if X.has_words or (wide and len(X) * self.width >= SPARSE_FROM_CELLS):
            return X.all_sparse()
        return dense_piece(X, np.arange(len(X)))
