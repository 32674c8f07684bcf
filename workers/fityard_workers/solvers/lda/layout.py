"""How a corpus is cut into P × P blocks (Qiu et al. 2014).

Documents go to P shards and words to P columns, each with about as many tokens. The blocks of a
diagonal share no document and no word, so they can be sampled at once.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel
from fityard.data.matrix import SparseRows
from fityard.errors import BadInput
from fityard_workers.solvers.lda.earlier import EarlierCounts
from fityard_workers.solvers.lda.kernels import Prior, Tokens
from fityard_workers.solvers.lda.priors import LEARN_EVERY
from fityard_workers.solvers.lda.simd import LANES

MOST_DENSE_TOPICS = 48
MANY_TOKENS_A_WORD = 250
MAX_COUNT = 2**31 - 1


@kernel
def _count_tokens(
    indptr: Array, indices: Array, values: Array | None, rows: Array, frequencies: Array
) -> Array:
    """Return the tokens in each of the CSR `rows`, and add each word's to `frequencies`."""
    lengths = np.zeros(len(rows), np.int64)
    for position, row in enumerate(rows):
        for k in range(indptr[row], indptr[row + 1]):
            count = 1 if values is None else np.int64(min(values[k], MAX_COUNT + 1))
            lengths[position] += count
            frequencies[indices[k]] += count
    return lengths


@kernel
def _assign_columns(order: Array, frequencies: Array, parts: int) -> Array:
    """Give each word, commonest first, to the column that has the fewest tokens."""
    columns, loads = np.empty(len(order), np.int32), [(0, part) for part in range(parts)]
    for word in order:
        load, part = loads[0]
        columns[word] = part
        heapq.heapreplace(loads, (load + frequencies[word] + 1, part))
    return columns


@dataclass(frozen=True)
class Layout:
    """Which shard has each document, and which column has each word."""

    prior: Prior  # as it is at the start
    seed: int
    cuts: Array  # shard s has the training documents cuts[s]:cuts[s + 1]
    column_of: Array  # by word
    place_of: Array  # by word: where its counts start in its column's array
    column_sizes: Array
    tokens: int
    earlier: EarlierCounts  # empty unless this is a warm start
    longest: int  # the most tokens in one document
    learns_priors: bool

    @property
    def parts(self) -> int:
        """P, the number of shards and also of columns."""
        return len(self.column_sizes)

    @classmethod
    def plan(
        cls,
        X: SparseRows,
        rows: Array,
        topics: int,
        priors: tuple[float | Array, float],
        parts: int,
        seed: int,
        init: Array | None = None,
        learns_priors: bool = False,
    ) -> Self:
        """Cut the documents `rows` of the counts X, which is (documents, words).

        `priors` is (alpha, eta), where alpha may be (topics,). X is read once, and only a few
        numbers for each document and word are kept. `init` is the (words, topics) counts of a model
        to start from.
        """
        frequencies = np.zeros(X.width, np.int64)
        lengths = _count_tokens(*X.arrays, rows, frequencies)
        ends, longest = np.cumsum(lengths), int(lengths.max())
        tokens = int(ends[-1])
        width = math.ceil(topics / LANES) * LANES
        if not tokens:
            raise BadInput("no_words", "Every training document is empty. Add some words.")
        table = np.zeros((0, topics), np.int32) if init is None else init
        earlier = EarlierCounts.of(table, max(MAX_COUNT - tokens, 0))
        # Words that recur very often have long lists, and then the vector kernel wins for longer.
        recur = tokens + earlier.tokens.sum() >= MANY_TOKENS_A_WORD * X.width
        most_dense = MOST_DENSE_TOPICS * (3 if recur else 1)
        alpha = np.ones(width)
        alpha[:topics] = priors[0]
        prior = Prior(topics, width, X.width, alpha, priors[1], topics > most_dense)
        inner = np.searchsorted(ends, np.arange(1, parts) * (tokens / parts), "right")
        column_of = _assign_columns(np.argsort(-frequencies, kind="stable"), frequencies, parts)
        entries = frequencies + np.bincount(earlier.word, minlength=X.width)
        cells = 1 + 2 * np.minimum(entries, topics) if prior.lists else np.full(X.width, width)
        place_of, sizes = np.empty(X.width, np.int64), np.empty(parts, np.int64)
        for column in range(parts):
            own = column_of == column
            place_of[own] = np.cumsum(cells[own]) - cells[own]
            sizes[column] = cells[own].sum()
        if max(tokens, sizes.max()) > MAX_COUNT:
            raise BadInput(
                "too_large_to_train",
                f"The corpus has {tokens} tokens and a partition {sizes.max()} word counts; the "
                f"limit of each is {MAX_COUNT}. Use more partitions, or a smaller corpus.",
            )
        cuts = np.concatenate([[0], inner, [len(rows)]])
        places = place_of.astype(np.uint32)
        return cls(
            prior, seed, cuts, column_of, places, sizes, tokens, earlier, longest, learns_priors
        )

    def learns_after(self, sweep: int) -> bool:
        """Tell whether the priors are learnt after a sweep. The job's length has no say in it."""
        return self.learns_priors and sweep > 0 and sweep % LEARN_EVERY == 0

    def first_column(self, number: int) -> Array:
        """Return a column's word counts before sweep 0."""
        words = zeroed_counts(int(self.column_sizes[number]))
        self.earlier.write(words, self.column_of == number, self.place_of, self.prior.lists)
        return words

    def first_totals(self) -> Array:
        """Return the topics' totals before sweep 0."""
        totals = zeroed_counts(self.prior.width)
        totals[:] = self.earlier.totals(self.prior.width)
        return totals


def zeroed_counts(size: int) -> Array:
    """Return int32 zeros that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(size + LANES, np.int32)
    start = -memory.ctypes.data % (4 * LANES) // 4
    return memory[start : start + size]


@kernel
def _write_tokens(
    indptr: Array,
    indices: Array,
    values: Array | None,
    rows: Array,
    column_of: Array,
    place_of: Array,
    cursors: Array,
    doc: Array,
    word: Array,
) -> None:
    """Write each token's `doc` and `word` at its column's cursor, and advance that.

    `cursors` is (columns,). If `doc` is empty only the cursors move, which counts the tokens.
    """
    for position, row in enumerate(rows):
        for k in range(indptr[row], indptr[row + 1]):
            column = column_of[indices[k]]
            count = 1 if values is None else np.int64(values[k])
            if len(doc):
                for token in range(cursors[column], cursors[column] + count):
                    doc[token], word[token] = position, place_of[indices[k]]
            cursors[column] += count


@dataclass
class Shard:
    """One row of blocks: some documents' tokens, at ten bytes each, and their topic counts."""

    number: int
    starts: Array  # the tokens of column c are starts[c]:starts[c + 1]
    tokens: Tokens
    counts: Array  # (documents × width,)

    @classmethod
    def of(cls, layout: Layout, number: int, X: SparseRows, rows: Array) -> Self:
        """Unroll the shard's own `rows` of X into tokens, which have no topics yet."""
        given = (*X.arrays, rows, layout.column_of, layout.place_of)
        sizes, nothing = np.zeros(layout.parts, np.int64), np.empty(0, np.uint32)
        _write_tokens(*given, sizes, nothing, nothing)
        starts = np.concatenate([[0], np.cumsum(sizes)])
        tokens = Tokens(*(np.empty(starts[-1], kind) for kind in ("u4", "u4", "u2")))
        _write_tokens(*given, starts[:-1].copy(), tokens.doc, tokens.word)
        return cls(number, starts, tokens, zeroed_counts(len(rows) * layout.prior.width))

    def block(self, column: int) -> Tokens:
        """Return views of the tokens whose words are in one column."""
        span = slice(self.starts[column], self.starts[column + 1])
        return Tokens(*(part[span] for part in self.tokens))

    def set_topics(self, topics: Array, width: int) -> None:
        """Give the tokens saved topics, (tokens,), and rebuild the documents' counts."""
        self.tokens.topic[:] = topics
        _recount(self.tokens, self.counts, width)


@kernel
def _recount(tokens: Tokens, counts: Array, width: int) -> None:
    counts[:] = 0
    for i in range(len(tokens.topic)):
        counts[np.int64(tokens.doc[i]) * width + tokens.topic[i]] += 1


def shard_rows(layout: Layout, rows: Array) -> Iterator[tuple[int, Array]]:
    """Yield each shard's number with its part of the training `rows`."""
    return enumerate(np.split(rows, layout.cuts[1:-1]))
