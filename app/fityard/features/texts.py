"""The encoder of documents: a table's text columns, taken together, become counts of words."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import SparseRows, as_sparse
from fityard.data.table import Table
from fityard.errors import BadInput
from fityard.features.columns import text_columns
from fityard.features.counting import count_words, move_columns
from fityard.features.json_rows import table_of
from fityard.features.tokens import Tokenizer, tokens_of


@dataclass(frozen=True)
class TextEncoder:
    """Gives column j the count of words[j] in a row's text. See `encoders` for the methods."""

    columns: list[str]
    words: list[str]
    tokenizer: Tokenizer = tokens_of

    @property
    def width(self) -> int:
        return len(self.words)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    def name(self, column: int) -> str:
        return self.words[column]

    def describe(self) -> dict[str, Any]:
        tokens = self.tokenizer.describe()
        return {"kind": "text", "columns": self.columns, "tokens": tokens, "words": self.words}

    def arrays(self) -> dict[str, Array]:
        return {}

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Mapping[str, Array]) -> Self:
        return cls(description["columns"], description["words"], Tokenizer.of(description))

    def dataset_of(self, rows: list[Any]) -> Table:
        """Read the rows of a JSON request: strings, objects by column name, or lists."""
        rest = [None] * (len(self.columns) - 1)
        rows = [[row, *rest] if isinstance(row, str) else row for row in rows]
        return table_of(rows, dict.fromkeys(self.columns, "text"))

    def transform(self, dataset: Dataset) -> SparseRows:
        """Return the (rows, width) counts. Words that training did not keep are dropped."""
        if isinstance(dataset, Table):
            names = text_columns(self.columns, dataset.types)
            return count_words(dataset, names, self._places, self.width, self.tokenizer)
        if dataset.words is None:
            raise BadInput(
                "wrong_dataset_kind",
                "This model was trained on text, but the data is a matrix with numbered "
                "features. Send text, or a dataset that was uploaded with a `vocabulary`.",
            )
        words = map(self.tokenizer.fold, dataset.words)
        places = np.array([self._places.get(word, -1) for word in words], np.int64)
        return move_columns(as_sparse(dataset.rows), places, self.width)
