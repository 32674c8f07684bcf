"""From a dataset to counts of documents × words, and which words are kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from itertools import compress
from typing import Any, Self

import numpy as np

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix, SparseRows, as_sparse
from fityard.data.table import Table
from fityard.errors import BadInput
from fityard.features.counting import document_frequencies, move_columns
from fityard.features.counts import total_count
from fityard.features.ids import IdEncoder
from fityard.features.rows import scipy_rows
from fityard.features.selection import not_counts
from fityard.features.stop_words import stop_words_of
from fityard.features.texts import TextEncoder
from fityard.features.tokens import Tokenizer, fitting_tokenizer, fold


@dataclass(frozen=True)
class WordFilter:
    """Which words count. By default all do."""

    min_df: int = 0  # the fewest training documents that must hold a word
    max_df: float = 1.0  # the largest share of them that may
    stop_words: frozenset[str] = frozenset()

    @classmethod
    def of(cls, params: Mapping[str, Any], dataset: Dataset) -> Self:
        """Build the filter that `min_df`, `max_df`, `stop_words` and `extra_stop_words` ask for."""
        # A matrix comes with its words, so which of them are stop words never depends on new rules.
        tokenizer = fitting_tokenizer() if isinstance(dataset, Table) else Tokenizer()
        stop_words = stop_words_of(params.get("stop_words"), tokenizer)
        stop_words |= stop_words_of(params.get("extra_stop_words"), tokenizer)
        return cls(params.get("min_df") or 0, params.get("max_df") or 1.0, stop_words)

    @property
    def keeps_all(self) -> bool:
        """Whether the filter drops no word."""
        return not self.min_df and self.max_df == 1 and not self.stop_words

    def kept(self, frequencies: Array, words: list[str] | None, documents: int) -> Array:
        """Mark the words to keep, given the number of training documents that hold each."""
        kept = frequencies > 0
        if not kept.any():
            raise BadInput("no_words", "The training documents hold no words. Add some with text.")
        tests = {
            "Set params.stop_words to false, or list fewer there or in extra_stop_words": (
                np.array([fold(word) not in self.stop_words for word in words or ()], np.bool_)
                if self.stop_words
                else kept
            ),
            f"Lower params.min_df from {self.min_df}": frequencies >= self.min_df,
            f"Raise params.max_df from {self.max_df}": frequencies / documents <= self.max_df,
        }
        for remedy, passed in tests.items():
            if not (kept := kept & passed).any():
                raise BadInput(
                    "no_words",
                    f"No word of the {documents} training documents passes the filters. {remedy}.",
                )
        return kept


def require_counts(dataset: Dataset, validation: Dataset | None) -> None:
    """Refuse a matrix with a negative or fractional value."""
    for role, source in (("dataset", dataset), ("validation dataset", validation)):
        if isinstance(source, Matrix) and (place := total_count(source)[1]):
            raise not_counts(role, place)


def word_counts(
    dataset: Dataset, features: list[str] | None, rows: Array, words: WordFilter
) -> tuple[TextEncoder | IdEncoder, SparseRows]:
    """Choose the words by the training `rows`. Return the encoder and the counts of all rows."""
    if isinstance(dataset, Table):
        return _of_table(dataset, features, rows, words)
    return _of_matrix(dataset, rows, words)


def _of_table(
    table: Table, features: list[str] | None, rows: Array, word_filter: WordFilter
) -> tuple[TextEncoder, SparseRows]:
    names = features or [name for name, kind in table.types.items() if kind == "text"]
    tokenizer = fitting_tokenizer()
    found = document_frequencies(table, names, rows, tokenizer)
    words = sorted(found)
    kept = word_filter.kept(np.array([found[word] for word in words]), words, len(rows))
    encoder = TextEncoder(names, list(compress(words, kept)), tokenizer)
    return encoder, encoder.transform(table)


def _of_matrix(
    matrix: Matrix, rows: Array, word_filter: WordFilter
) -> tuple[IdEncoder, SparseRows]:
    X, words = as_sparse(matrix.rows), matrix.words
    if word_filter.keeps_all:
        return IdEncoder(matrix.feature_ids, words), X
    if word_filter.stop_words and words is None:
        raise BadInput(
            "invalid_field",
            "params.stop_words: The dataset numbers its words and has no vocabulary. Upload it "
            "with a part `vocabulary`, or leave the parameter out.",
        )
    chosen = np.zeros(len(X), np.bool_)
    chosen[rows] = True
    frequencies = np.zeros(X.width, np.int64)
    for span in X.spans():
        piece = scipy_rows(X, span)[chosen[span]]
        frequencies += np.bincount(piece.indices[piece.data > 0], minlength=X.width)
    kept = word_filter.kept(frequencies, words, len(rows))
    columns = None if isinstance(matrix.rows, SparseRows) else X.width
    encoder = IdEncoder(matrix.feature_ids[kept], words and list(compress(words, kept)), columns)
    if kept.all():
        return encoder, X
    return encoder, move_columns(X, np.where(kept, np.cumsum(kept) - 1, -1), encoder.width)


def __getattr__(name: str) -> Any:
    """Plug-ins for 0.2 import this from here. It also splits, so it lives a layer above."""
    if name == "for_documents":
        return import_module("fityard.algorithms.prepare").for_documents
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
