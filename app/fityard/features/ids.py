"""The encoder of a matrix: a feature is known by its id, in whatever file it appears."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from string import punctuation
from typing import Any, Self

import numpy as np

from fityard.data.arrays import Array, row_spans, scratch_array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Design, Matrix, SparseRows, as_sparse
from fityard.data.table import Table
from fityard.errors import BadInput, quoted
from fityard.features.counting import count_words, move_columns
from fityard.features.json_rows import table_of
from fityard.features.names import shortened
from fityard.features.tokens import Tokenizer, tokens_of


@dataclass(frozen=True)
class IdEncoder:
    """Gives column j to the feature with the id feature_ids[j]. See `encoders` for the methods."""

    feature_ids: Array  # (width,), ascending
    words: list[str] | None = None  # one for each id, from a vocabulary
    dense_width: int | None = None  # of a dense X from which columns were dropped
    tokenizer: Tokenizer = tokens_of

    @property
    def width(self) -> int:
        return len(self.feature_ids)

    def name(self, column: int) -> str:
        """Return a feature's word, or its id if there is no vocabulary."""
        if self.words is None:
            return str(self.feature_ids[column])
        return shortened(self.words[column])

    @cached_property
    def _places(self) -> dict[str, int]:
        """Each word's column, by its folded form and as it is written."""
        exact = {word: place for place, word in enumerate(self.words or ())}
        return {self.tokenizer.fold(word): place for word, place in exact.items()} | exact

    def describe(self) -> dict[str, Any]:
        words = {"tokens": self.tokenizer.describe(), "words": self.words} if self.words else {}
        dense = {"dense_width": self.dense_width} if self.dense_width else {}
        return {"kind": "ids"} | words | dense

    def arrays(self) -> dict[str, Array]:
        return {"feature_ids": self.feature_ids}

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Mapping[str, Array]) -> Self:
        words, dense_width = description.get("words"), description.get("dense_width")
        return cls(arrays["feature_ids"], words, dense_width, Tokenizer.of(description))

    def transform(self, dataset: Dataset) -> Design:
        """Return the (rows, width) matrix. Ids that training never saw are dropped.

        With a vocabulary, a table's text is counted, and another vocabulary is matched by word.
        """
        if isinstance(dataset, Table):
            return self._count(dataset)
        rows, ids = dataset.rows, dataset.feature_ids
        if self.words and dataset.words:  # two files may number the same words differently
            if self.words == dataset.words:
                return rows
            places = np.array([self.place(word) for word in dataset.words], np.int64)
            return move_columns(as_sparse(rows), places, self.width)
        if ids is self.feature_ids or np.array_equal(ids, self.feature_ids):
            return rows
        if not isinstance(rows, SparseRows):
            # Dense columns are known only by position, so another width means other columns.
            needed = self.dense_width or int(self.feature_ids.max(initial=0)) + 1
            if len(ids) != needed:
                raise BadInput(
                    "wrong_width",
                    f"X has {len(ids)} columns, but the model's feature ids run from 0 to "
                    f"{needed - 1}. Give {needed} columns, in the order of training.",
                )
            return rows.take(self.feature_ids.astype(np.intp), axis=1)
        column = np.searchsorted(self.feature_ids, ids)
        known = column < self.width
        known[known] = self.feature_ids[column[known]] == ids[known]
        if known.all():  # as in a warm start, whose rows may not fit in memory
            indices = scratch_array(len(rows.indices), np.uint32)
            for span in row_spans(len(indices)):
                indices[span] = column[rows.indices[span]]
            return SparseRows(rows.indptr, indices, rows.values, self.width)
        kept = known[rows.indices]
        dropped = np.flatnonzero(~kept).astype(np.uint64)
        indptr = rows.indptr - np.searchsorted(dropped, rows.indptr).astype(np.uint64)
        values = None if rows.values is None else rows.values[kept]
        return SparseRows(indptr, column.astype(np.uint32)[rows.indices[kept]], values, self.width)

    def place(self, word: str) -> int:
        """Return a word's column, or -1."""
        return self._places.get(word, self._places.get(self.tokenizer.fold(word), -1))

    def _tokens(self, chunk: str) -> list[str]:
        """Tokenise text without spaces, but keep a vocabulary's word such as new_york whole."""
        bare = chunk.strip(punctuation)
        for form in (chunk, self.tokenizer.fold(chunk), bare, self.tokenizer.fold(bare)):
            if form in self._places:
                return [form]
        return self.tokenizer(chunk)

    def _count(self, table: Table) -> SparseRows:
        names = [name for name, kind in table.types.items() if kind == "text"]
        if self.words and names:
            return count_words(table, names, self._places, self.width, self._tokens)
        remedy = "For raw text, train with a `vocabulary`."
        if self.words:
            remedy = "For raw text, set the option format=text or types=NAME:text."
        raise BadInput(
            "wrong_dataset_kind",
            "This model was trained on a matrix with numbered features, but the data is a "
            f"table. Send a LIBSVM, UCI, LDA-C or npz file, or `rows`. {remedy}",
        )

    def dataset_of(self, rows: list[Any]) -> Dataset:
        """Read the rows of a JSON request: objects by id or word, lists in our order, or texts."""
        if self.words and any(map(_is_text, rows)):
            return table_of(rows, {"text": "text"})
        ids: list[int] = []
        values: list[float] = []
        indptr = [0]
        for position, row in enumerate(rows):
            for feature, value in sorted(self._entries(row, f"rows.{position}").items()):
                ids.append(feature)
                values.append(value)
            indptr.append(len(ids))
        distinct, indices = np.unique(np.array(ids, np.uint64), return_inverse=True)
        sparse = SparseRows(np.array(indptr), indices, np.array(values, float), len(distinct))
        return Matrix(sparse, distinct, None)

    def _entries(self, row: Any, place: str) -> dict[int, float]:
        """Return one JSON row as values by feature id. Errors name it by `place`."""
        if isinstance(row, list) and len(row) == self.width:
            pairs = list(zip(self.feature_ids.tolist(), row, strict=True))
        elif isinstance(row, dict) and self.words and not all(key.isdigit() for key in row):
            sums: dict[int, float] = {}
            for word, value in row.items():
                number = _number(value, f"{place}.{word}")
                if (column := self.place(word)) >= 0:
                    feature = int(self.feature_ids[column])
                    sums[feature] = sums.get(feature, 0.0) + number
            return sums
        elif isinstance(row, dict):
            pairs = [(_feature_id(key, place), value) for key, value in row.items()]
        else:
            found = f"a list of {len(row)}" if isinstance(row, list) else quoted(str(row))
            detail = (
                f'{place} is {found}. Give an object by feature id, as in {{"3": 0.5}}, or a '
                f"list of {self.width} numbers in the order of the export's feature_ids."
            )
            if isinstance(row, str):
                detail += " Raw text needs a model trained with a `vocabulary`."
            raise BadInput("invalid_row", detail)
        entries = {feature: _number(value, f"{place}.{feature}") for feature, value in pairs}
        if len(entries) < len(pairs):
            raise BadInput("invalid_row", f"{place} gives one id twice. Keep one of its values.")
        return entries


def _is_text(row: Any) -> bool:
    return isinstance(row.get("text") if isinstance(row, dict) else row, str)


def _feature_id(key: str, place: str) -> int:
    if key.isascii() and key.isdigit() and len(key) <= 20 and int(key) < 2**64:
        return int(key)
    raise BadInput(
        "invalid_row",
        f"{place} has the key {quoted(key)}, but this model's features are numbered. "
        'Use whole ids below 2^64, as in {"3": 0.5}.',
    )


def _number(value: Any, place: str) -> float:
    if isinstance(value, int | float) and abs(value) < 1e308 and math.isfinite(value):
        return float(value)
    raise BadInput(
        "invalid_row",
        f"{place} is {quoted(str(value))}. Give a finite number, or leave the feature out.",
    )
