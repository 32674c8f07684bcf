"""How one column of a table is encoded, and what a model remembers of its training values.

These fields are the export's `encoding.columns`. Those whose default is None are left out
while they have it, and a model of 0.2.0 has none of them.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fityard.data.arrays import Array
from fityard.data.matrix import SparseRows
from fityard.data.table import MISSING, ColumnType, Table
from fityard.errors import BadRow, quoted
from fityard.features.counting import count_words, document_frequencies
from fityard.features.date_parts import part_of
from fityard.features.levels import (
    UNSEEN,
    LevelFinder,
    count_levels,
    count_spellings,
    merged,
    value_of,
)
from fityard.features.moments import moments_of
from fityard.features.names import length_limit, shortened
from fityard.features.numbers import NotANumber, numbers_of, without_gaps
from fityard.features.tokens import Tokenizer
from fityard.schemas.encodings import ColumnEncoding, Part

NO_LEVEL = "(none)"  # keeps a feature for a column that was empty in training
LEAST_SPANS, MOST_SPANS = 5, 100  # how far beyond the training range a value is far
NARROW_RATIO, SMALLER_RATIO = 20, 10
LEAST_DAYS = 3650  # time moves on, so dates just after those of training are ordinary


@dataclass(frozen=True)
class Number:
    """A number or a date. It becomes (value - shift) / scale, with `fill` for a missing value."""

    name: str
    fill: float
    type: ColumnType = "number"
    shift: float = 0.0
    scale: float = 1.0
    missing_share: float | None = None  # of the training rows, whatever their weights
    range: list[float] | None = None  # the least and the greatest training value
    part: Part | None = None  # `day_of_year`, if that takes the place of a date's days

    @classmethod
    def fit_all(
        cls, table: Table, names: list[str], rows: Array, scaled: bool, weight: Array | None = None
    ) -> list[Self]:
        """Learn these columns from the training `rows`. With `scaled`, they are standardised."""
        moments = (array.tolist() for array in moments_of(table, names, rows, scaled, weight))
        columns = []
        for name, count, low, high, mean, spread in zip(names, *moments, strict=True):
            kind, missing_share = table.types[name], 1 - count / len(rows)
            if not count:
                columns.append(cls(name, 0.0, kind, missing_share=1.0))
                continue
            shift = mean if scaled else 0.0
            scale = spread or 1.0  # a constant column is only centred
            columns.append(cls(name, mean, kind, shift, scale, missing_share, [low, high]))
        return columns

    @property
    def unused(self) -> bool:
        """A column that was empty in training taught the model nothing, and may hold anything."""
        return self.missing_share == 1

    def values(self, piece: Table, name: str, first_row: int = 0) -> Array:
        """Return the column's numbers, with NaN for a missing one."""
        if self.unused:
            return np.full(len(piece), np.nan)
        if piece.types[name] == self.type:
            return piece.numbers(name)
        codes, words = piece.levels(name)
        try:
            if words and "date" in (self.type, piece.types[name]):
                raise NotANumber(0)
            values: Array = np.append(numbers_of(without_gaps(words)), np.nan)[codes]
        except NotANumber as error:
            raise BadRow(
                "not_a_number",
                "Row",
                first_row + int(np.argmax(codes == error.position)),
                f", column {quoted(name)}: {quoted(words[error.position])} is not a {self.type}, "
                "as it was in training. Correct or empty it.",
            ) from None
        return values

    def limits(self) -> tuple[float, float, float]:
        """Return what more rows like those of training would hardly reach: below, above and tiny.

        A value is far if it is under `below`, over `above`, or between 0 and `tiny`. The margin is
        a multiple of the range's span. A heavy tail, which leaves the mean near one end of the
        range, widens it. A column that was always 0 has no scale to judge by.
        """
        if self.range is None:
            return -np.inf, np.inf, 0.0
        low, high = self.range
        if low == high:
            margin = LEAST_SPANS * abs(low) or np.inf
        else:
            to_nearer_end = min(self.fill - low, high - self.fill)
            spans = 2 * (high - low) / to_nearer_end if to_nearer_end else MOST_SPANS
            margin = (high - low) * min(max(spans, LEAST_SPANS), MOST_SPANS)
        if self.type == "date":
            margin = max(min(margin, MOST_SPANS * (high - low)), LEAST_DAYS)
        # A unit that is too large gives values near 0, which may be within a span of the range.
        narrow = self.type == "number" and low > 0 and high <= NARROW_RATIO * low
        return low - margin, high + margin, low / SMALLER_RATIO if narrow else 0.0

    @property
    def width(self) -> int:
        return 1

    def names(self) -> list[str]:
        return [f"{self.name}:{self.part}" if self.part else self.name]


@dataclass(frozen=True)
class DateLevels:
    """An indicator for each month, weekday or hour of a date, whether training had it or not."""

    name: str
    part: Part
    levels: list[str]
    type: ColumnType = "date"
    missing_share: float | None = None

    @property
    def width(self) -> int:
        return len(self.levels)

    def names(self) -> list[str]:
        column = shortened(self.name, length_limit(self.width))
        return [f"{column}:{self.part}={level}" for level in self.levels]

    def days(self, piece: Table, name: str, first_row: int = 0) -> Array:
        """Return the column's days since 1970, with NaN for a gap. What is no date is refused."""
        return Number(self.name, 0.0, "date").values(piece, name, first_row)

    def codes(self, days: Array, first: int) -> Array:
        """Return the indicator, counted from `first`, that each date sets, or MISSING."""
        places = part_of(days, self.part)
        return np.where(np.isnan(places), MISSING, first + places).astype(np.int32)


@dataclass(frozen=True)
class Category:
    """An indicator for each of `levels`, and if `pooled` one more for every other value."""

    name: str
    levels: list[str]
    pooled: bool
    type: ColumnType = "category"  # or `code`
    missing_share: float | None = None
    omitted: list[str] | None = None  # the first of two levels, which needs no indicator
    # The other ways in which the training file wrote its levels. `finder` needs none of them, but
    # an ONNX graph can only look a string up.
    spellings: list[str] | None = None

    @classmethod
    def fit(
        cls, table: Table, name: str, rows: Array, most_levels: int, weight: Array | None = None
    ) -> Self:
        """Learn the levels of the training `rows`, and keep the `most_levels` commonest."""
        as_written = count_spellings(table, name, rows)
        counts = merged(as_written, exact=table.types[name] == "code")
        filled = counts.total()
        if weight is not None:
            counts = count_levels(table, name, rows, weight)
        levels, omitted = sorted(level for level, _ in counts.most_common(most_levels)), []
        # With gaps, two levels keep both indicators, or a gap would pass for the first level.
        # So do 1.1 and 1.10, or the first would be taken for the second.
        if len(levels) == 2 and filled == len(rows):
            first, second = map(value_of, levels)
            if first is None or first != second:
                omitted, levels = levels[:1], levels[1:]
        pooled, share = len(counts) > most_levels, 1 - filled / len(rows)
        column = cls(name, levels or [NO_LEVEL], pooled, table.types[name], share, omitted)
        return column.with_spellings(as_written)

    def with_spellings(self, words: Iterable[str]) -> Self:
        """Also remember those of `words` that are other spellings of a level."""
        if self.type == "code":  # which is found only as it is written
            return self
        others = {word for word in words if self.finder.find(word) != UNSEEN} - set(self.known)
        return replace(self, spellings=sorted(others.union(self.spellings or ())) or None)

    @property
    def known(self) -> list[str]:
        return self.levels + (self.omitted or [])

    @property
    def may_have_omitted(self) -> bool:
        """Of two levels a model of 0.2.0 has only one, so an unknown value may be the other."""
        return self.omitted is None and len(self.levels) == 1

    @cached_property
    def finder(self) -> LevelFinder:
        if self.type == "code":
            return LevelFinder(self.known, "exact")
        # A model of 0.2.0 does not take true for yes, and keeps its answers.
        return LevelFinder(self.known, "spelling" if self.omitted is None else "meaning")

    @property
    def width(self) -> int:
        return len(self.levels) + self.pooled

    def names(self) -> list[str]:
        column = shortened(self.name, length_limit(self.width))
        other = ["(other)"] if self.pooled else []
        return [f"{column}={level}" for level in self.levels + other]

    def indicators(self, first: int) -> Array:
        """Return the indicator, counted from `first`, that each answer of `finder` sets.

        It is MISSING where none is set. UNSEEN and MISSING, being negative, index from the end.
        """
        features = np.full(len(self.known) + 2, MISSING, np.int32)
        features[: len(self.levels)] = np.arange(first, first + len(self.levels))
        if self.pooled:
            features[UNSEEN] = first + len(self.levels)
        return features


@dataclass(frozen=True)
class Text:
    """How often each of `words` occurs, or with `idf` its TF-IDF."""

    name: str
    words: list[str]
    type: ColumnType = "text"
    missing_share: float | None = None
    ngrams: int | None = None  # if above 1, a word may be a run of up to so many tokens
    idf: list[float] | None = None  # for each of `words`

    @classmethod
    def fit(
        cls,
        table: Table,
        name: str,
        rows: Array,
        most_words: int,
        tokenizer: Tokenizer,
        weight: Array | None = None,
        encoding: ColumnEncoding | None = None,
    ) -> Self:
        """Keep the `most_words` words that occur in the most training `rows`."""
        encoding = encoding or ColumnEncoding()
        found = document_frequencies(table, [name], rows, tokenizer, weight, encoding.ngrams or 1)
        commonest = sorted(found, key=lambda word: (-found[word], word))[:most_words]
        share = float(table.cells[name].is_null().to_numpy()[rows].mean())
        words = sorted(commonest) or [NO_LEVEL]
        idf = inverse_frequencies(words, found, rows, weight) if encoding.tfidf else None
        return cls(name, words, missing_share=share, ngrams=encoding.ngrams, idf=idf)

    @property
    def encoding(self) -> ColumnEncoding:
        """What `encode` says of such a column."""
        return ColumnEncoding(ngrams=self.ngrams, tfidf=True if self.idf else None)

    @cached_property
    def _idf(self) -> Array | None:
        return None if self.idf is None else np.array(self.idf)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    @property
    def width(self) -> int:
        return len(self.words)

    def names(self) -> list[str]:
        column = shortened(self.name, length_limit(self.width))
        return [f"{column}:{word}" for word in self.words]

    def counts(self, table: Table, name: str, tokenizer: Tokenizer) -> SparseRows:
        ngrams = self.ngrams or 1
        return count_words(table, [name], self._places, self.width, tokenizer, ngrams, self._idf)


def inverse_frequencies(
    words: Iterable[str], frequencies: Mapping[str, float], rows: Array, weight: Array | None
) -> list[float]:
    """Return ln((1 + n) / (1 + frequency)) + 1 for each word, where the `rows` count as n."""
    total = len(rows) if weight is None else float(weight[rows].sum())
    return [math.log((1 + total) / (1 + frequencies.get(word, 0))) + 1 for word in words]


Column = Number | DateLevels | Category | Text
KINDS: dict[str, type[Column]] = {
    "number": Number,
    "date": Number,
    "category": Category,
    "code": Category,
    "text": Text,
}


def describe_column(column: Column) -> dict[str, Any]:
    """Return a column's fields as the export holds them."""
    return {key: value for key, value in asdict(column).items() if value is not None}


def restore_column(description: dict[str, Any]) -> Column:
    """Rebuild a column from what `describe_column` returned."""
    if description["type"] == "date" and "levels" in description:
        return DateLevels(**description)
    return KINDS[description["type"]](**description)
