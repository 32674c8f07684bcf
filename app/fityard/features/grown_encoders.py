"""Adding to an earlier model's encoder the levels, words and feature ids of new training rows.

Nothing is taken away, and a number keeps its fill and its scale, so each old weight keeps its
meaning. What does not fit within a limit is left out, as it would be from a prediction.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix, SparseRows
from fityard.data.table import Table
from fityard.errors import BadInput, quoted
from fityard.features.columns import text_columns
from fityard.features.counting import document_frequencies
from fityard.features.documents import WordFilter, word_counts
from fityard.features.encoders import Encoder
from fityard.features.ids import IdEncoder
from fityard.features.levels import UNSEEN, count_levels, count_spellings
from fityard.features.moments import moments_of
from fityard.features.origin import SHOWN, Origin
from fityard.features.table_columns import (
    NO_LEVEL,
    Category,
    Column,
    DateLevels,
    Number,
    Text,
    inverse_frequencies,
)
from fityard.features.tables import MAX_LEVELS, MAX_WORDS, TableEncoder
from fityard.features.texts import TextEncoder
from fityard.features.tokens import fitting_with
from fityard.schemas.base import Notice


class Grown(NamedTuple):
    """An encoder that has grown."""

    encoder: Encoder
    places: Array  # (earlier features,): the column that each has now
    left_out: int = 0  # new levels and words for which there was no room

    def warnings(self) -> list[Notice]:
        """Count the features that were added, and those that could not be."""
        warnings = []
        if len(new := np.delete(np.arange(self.encoder.width), self.places)):
            shown = ", ".join(quoted(self.encoder.name(column)) for column in new[:SHOWN])
            detail = (
                f"init: The model gains levels, words or feature ids: {len(new)}, such as {shown}. "
                "If they are old ones in another form, write them as before."
            )
            warnings.append(Notice(code="new_features", detail=detail))
        if self.left_out:
            detail = (
                f"init: The model cannot grow any further, and ignores {self.left_out} new levels, "
                "words or feature ids. To learn them, train without `init`."
            )
            warnings.append(Notice(code="features_left_out", detail=detail))
        return warnings


def grown_for_targets(
    origin: Origin, dataset: Dataset, rows: Array, scaled: bool, weight: Array | None = None
) -> Grown:
    """Grow the encoder of a classifier or a regression by the training `rows`."""
    if isinstance(origin.encoder, TableEncoder):
        assert isinstance(dataset, Table)  # checked at submission
        return _within_limit(origin, _table(origin.encoder, dataset, rows, scaled, weight))
    assert isinstance(origin.encoder, IdEncoder) and isinstance(dataset, Matrix)
    _require_dense_width(origin.encoder, dataset)
    return _within_limit(origin, _ids(origin.encoder, dataset.feature_ids, dataset.words))


def grown_for_documents(origin: Origin, dataset: Dataset, rows: Array, words: WordFilter) -> Grown:
    """Grow a vocabulary by the new `words` of the training `rows` that pass the filter."""
    earlier, texts = origin.encoder, None
    assert not isinstance(earlier, TableEncoder)
    if isinstance(earlier, TextEncoder) and isinstance(dataset, Table):
        texts = text_columns(earlier.columns, dataset.types)
    if isinstance(earlier, IdEncoder) and isinstance(dataset, Matrix):
        _require_dense_width(earlier, dataset)
    try:
        with fitting_with(earlier.tokenizer):
            theirs, _ = word_counts(dataset, texts, rows, words)
    except BadInput as error:
        if error.code != "no_words":
            raise
        return Grown(earlier, np.arange(earlier.width))  # a few documents may hold old words only
    if isinstance(earlier, IdEncoder):
        ids = theirs.feature_ids if isinstance(theirs, IdEncoder) else None
        return _within_limit(origin, _ids(earlier, ids, theirs.words))
    joined = sorted({*earlier.words, *map(earlier.tokenizer.fold, theirs.words or ())})
    grown = Grown(replace(earlier, words=joined), _places(earlier.words, joined))
    return _within_limit(origin, grown)


def _within_limit(origin: Origin, grown: Grown) -> Grown:
    earlier, width = origin.encoder, grown.encoder.width
    if origin.most_features is None or width <= max(origin.most_features, earlier.width):
        return grown
    return Grown(earlier, np.arange(earlier.width), grown.left_out + width - earlier.width)


def _places(earlier: Sequence[str], joined: Sequence[str]) -> Array:
    places = {word: place for place, word in enumerate(joined)}
    return np.array([places[word] for word in earlier], np.intp)


def _require_dense_width(earlier: IdEncoder, matrix: Matrix) -> None:
    """Dense columns are known only by their position, so there can be no new ones."""
    if not isinstance(matrix.rows, SparseRows):
        earlier.transform(replace(matrix, rows=matrix.rows[:1]))


def _ids(earlier: IdEncoder, ids: Array | None, words: list[str] | None) -> Grown:
    """Add features by their `words` if both sides have some, and otherwise by their `ids`."""
    known = earlier.feature_ids
    if earlier.words and words:
        new = [k for k, word in enumerate(words) if earlier.place(word) < 0]
        names, added = [words[k] for k in new], None if ids is None else ids[new]
        if added is None or np.isin(added, known).any():  # the files number their words differently
            added = known[-1] + np.arange(1, len(new) + 1, dtype=known.dtype)
    else:
        assert ids is not None  # checked at submission
        added = np.setdiff1d(ids, known, assume_unique=True)
        names = list(map(str, added.tolist())) if earlier.words else []
    joined = np.concatenate([known, added.astype(known.dtype)])
    order = np.argsort(joined, kind="stable")
    grown = replace(earlier, feature_ids=joined[order])
    if earlier.words:
        grown = replace(grown, words=np.array(earlier.words + names, object)[order].tolist())
    return Grown(grown, np.searchsorted(grown.feature_ids, known))


def _table(
    earlier: TableEncoder, table: Table, rows: Array, scaled: bool, weight: Array | None
) -> Grown:
    table, names = earlier.conformed(table)
    ranges = _ranges(earlier, table, names, rows)
    columns: list[Column] = []
    places, first, left_out = [], 0, 0
    for column, name in zip(earlier.columns, names, strict=True):
        own, unplaced = np.arange(column.width), 0
        if _was_empty(column):  # its one feature was always 0, and has no weight to keep
            is_text = table.types[name] == "text"
            encode = {name: column.encoding} if isinstance(column, Text) and is_text else None
            with fitting_with(earlier.tokenizer):
                (fitted,) = TableEncoder.fit(table, [name], rows, scaled, weight, encode).columns
            column = replace(fitted, name=column.name)
        elif isinstance(column, Number):
            if column.part is None:
                column = replace(column, range=ranges.get(name, column.range))
        elif isinstance(column, Text):
            ngrams = column.ngrams or 1
            found = document_frequencies(table, [name], rows, earlier.tokenizer, weight, ngrams)
            column, own, unplaced = _text(column, found, rows, weight)
        elif isinstance(column, Category) and not column.pooled:  # or new levels join `(other)`
            column, own, unplaced = _category(column, table, name, rows, weight)
        if isinstance(column, Category):
            column = column.with_spellings(count_spellings(table, name, rows))
        columns.append(column)
        places.append(first + own)
        first += column.width
        left_out += unplaced
    return Grown(replace(earlier, columns=columns), np.concatenate(places), left_out)


def _was_empty(column: Column) -> bool:
    if isinstance(column, Number):
        return column.unused
    if isinstance(column, DateLevels):
        return False
    return (column.words if isinstance(column, Text) else column.known) == [NO_LEVEL]


def _ranges(
    earlier: TableEncoder, table: Table, names: list[str], rows: Array
) -> dict[str, list[float]]:
    """Widen each number's range by the new rows, so that predictions do not warn of their like."""
    before = {
        name: column.range
        for column, name in zip(earlier.columns, names, strict=True)
        if isinstance(column, Number) and column.range and table.types[name] == column.type
    }
    moments = moments_of(table, list(before), rows, with_spread=False)
    extremes = zip(before.items(), moments.low.tolist(), moments.high.tolist(), strict=True)
    return {name: [min(old[0], low), max(old[1], high)] for (name, old), low, high in extremes}


def _text(
    column: Text, found: Counter[str], rows: Array, weight: Array | None
) -> tuple[Text, Array, int]:
    """Return the grown column, the places of its old words, and how many found no room."""
    new = sorted(found.keys() - column.words, key=lambda word: (-found[word], word))
    added = new[: max(MAX_WORDS - column.width, 0)]
    words = sorted(column.words + added)
    grown = replace(column, words=words)
    if column.idf is not None:  # an old word keeps its factor, as a number keeps its scale
        factors = column.idf + inverse_frequencies(added, found, rows, weight)
        by_word = dict(zip(column.words + added, factors, strict=True))
        grown = replace(grown, idf=[by_word[word] for word in words])
    return grown, _places(column.words, words), len(new) - len(added)


def _category(
    column: Category, table: Table, name: str, rows: Array, weight: Array | None
) -> tuple[Category, Array, int]:
    """Do what `_text` does, for levels. The first of two levels stays without an indicator."""
    counts, from_number = count_levels(table, name, rows, weight), table.types[name] == "number"
    found = {word: column.finder.find(word, from_number) for word, _ in counts.most_common()}
    new = [word for word, place in found.items() if place == UNSEEN]
    added = new[: max(MAX_LEVELS - len(column.known), 0)]
    grown = replace(column, levels=sorted(column.levels + added))
    # Beside a third level, true no longer stands for y. Such rows must not lose their weight.
    if any(grown.finder.find(w, from_number) == UNSEEN for w, k in found.items() if k != UNSEEN):
        return column, np.arange(column.width), len(new)
    return grown, _places(column.levels, grown.levels), len(new) - len(added)
