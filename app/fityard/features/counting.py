"""Counting the tokens in a table's text columns, a piece at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from fityard.data.arrays import Array, Spool
from fityard.data.matrix import SparseRows
from fityard.data.table import Table
from fityard.features.rows import scipy_rows

PIECE_BYTES = 1 << 23
Tokenize = Callable[[str], list[str]]


def _pieces(table: Table, names: Sequence[str]) -> Iterator[tuple[slice, Any]]:
    """Yield runs of rows with about PIECE_BYTES of text, the columns joined by a space."""
    columns = [table.cells[name].cast(pa.string()) for name in names]
    ends = np.cumsum(sum(pc.binary_length(c).fill_null(0).to_numpy() + 1 for c in columns))
    cuts = np.flatnonzero(np.diff(ends // PIECE_BYTES)) + 1
    for start, stop in pairwise([0, *cuts.tolist(), len(table)] if len(table) else []):
        parts = [column[start:stop].combine_chunks().fill_null("") for column in columns]
        yield slice(start, stop), pc.binary_join_element_wise(*parts, " ")


def _count(texts: Any, tokenize: Tokenize, ngrams: int = 1) -> tuple[Any, list[str]]:
    """Return a matrix of texts × tokens, and its tokens. Runs of up to `ngrams` are tokens too.

    Arrow cuts at spaces, so that Python only sees each distinct chunk, such as `Oak,`, once.
    """
    cut = pc.ascii_split_whitespace(texts)
    chunks = cut.flatten().dictionary_encode()
    found = [tokenize(chunk) for chunk in chunks.dictionary.to_pylist()]
    if ngrams > 1:
        by_chunk = pa.array(found, pa.large_list(pa.large_string())).take(chunks.indices)
        starts = by_chunk.offsets.to_numpy()[cut.offsets.to_numpy()]
        return _count_runs(by_chunk.flatten(), np.diff(starts), ngrams)
    tokens = pa.array(chain.from_iterable(found), pa.string()).dictionary_encode()
    by_text = _ones(chunks, cut.offsets.to_numpy())
    by_chunk = _ones(tokens, np.cumsum([0, *map(len, found)], dtype=np.int32))
    return by_text @ by_chunk, tokens.dictionary.to_pylist()


def _count_runs(tokens: Any, lengths: Array, longest: int) -> tuple[Any, list[str]]:
    """Count each text's runs of 1 to `longest` tokens, which are named with spaces between.

    `tokens` has those of all texts in their order, and `lengths`, (texts,), how many each text has.
    """
    owners = np.repeat(np.arange(len(lengths)), lengths)
    runs, rows, space = [tokens], [owners], pa.scalar(" ", tokens.type)
    joined = tokens
    for further in range(1, min(longest, len(tokens))):
        joined = pc.binary_join_element_wise(joined[:-1], tokens[further:], space)
        in_one_text = owners[:-further] == owners[further:]
        runs.append(joined.filter(in_one_text))
        rows.append(owners[further:][in_one_text])
    encoded = pa.concat_arrays(runs).dictionary_encode()
    places = np.concatenate(rows), encoded.indices.to_numpy()
    shape = len(lengths), len(encoded.dictionary)
    counts = csr_array((np.ones(len(encoded), np.float32), places), shape=shape)
    return counts, encoded.dictionary.to_pylist()


def _ones(encoded: Any, indptr: Array) -> Any:
    arrays = np.ones(len(encoded), np.float32), encoded.indices.to_numpy(), indptr
    return csr_array(arrays, shape=(len(indptr) - 1, len(encoded.dictionary)))


def document_frequencies(
    table: Table,
    names: Sequence[str],
    rows: Array,
    tokenize: Tokenize,
    weight: Array | None = None,
    ngrams: int = 1,
) -> Counter[str]:
    """Count how many of `rows` hold each token. A row counts as its `weight`, (all rows,), says."""
    chosen = np.zeros(len(table), np.bool_)
    chosen[rows] = True
    frequencies: Counter[str] = Counter()
    for span, texts in _pieces(table, names):
        counts, tokens = _count(texts.filter(chosen[span]), tokenize, ngrams)
        times = (
            None if weight is None else weight[span][chosen[span]].repeat(np.diff(counts.indptr))
        )
        sizes = np.bincount(counts.indices, times, minlength=len(tokens))
        frequencies.update(dict(zip(tokens, sizes.tolist(), strict=True)))
    return frequencies


def count_words(
    table: Table,
    names: Sequence[str],
    columns: Mapping[str, int],
    width: int,
    tokenize: Tokenize,
    ngrams: int = 1,
    idf: Array | None = None,
) -> SparseRows:
    """Count the words in each row of the text columns `names`, as (rows, width).

    `columns` gives each known word's column. Other words are dropped. With `idf`, (width,), the
    counts are multiplied by it, and each row is scaled to length 1.
    """

    def pieces() -> Iterator[Any]:
        for _, texts in _pieces(table, names):
            counts, tokens = _count(texts, tokenize, ngrams)
            piece = moved(counts, np.array([columns.get(t, -1) for t in tokens], np.int64), width)
            yield piece if idf is None else _tfidf(piece, idf)

    return stacked(pieces(), width, np.float32)


def _tfidf(counts: Any, idf: Array) -> Any:
    """Weigh a SciPy matrix of counts in place, and return it."""
    counts.sort_indices()  # so that a row's sum does not depend on the rows beside it
    values = counts.data * idf[counts.indices]
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    counts.data[:] = values / np.sqrt(np.bincount(rows, values**2))[rows]
    return counts


def moved(piece: Any, places: Array, width: int) -> Any:
    """Move column j of a SciPy matrix to `places[j]`, or drop it where that is negative."""
    kept = places >= 0
    arrays = np.ones(kept.sum(), piece.dtype), places[kept], np.append(0, np.cumsum(kept))
    return piece @ csr_array(arrays, shape=(len(places), width))


def stacked(pieces: Iterator[Any], width: int, dtype: Any) -> SparseRows:
    """Put SciPy matrices below one another, on the disk if they are large."""
    with Spool(np.uint64) as indptr, Spool(np.uint32) as indices, Spool(dtype) as values:
        indptr.append(np.zeros(1))
        for piece in pieces:
            piece.sort_indices()
            indptr.append(piece.indptr[1:].astype(np.int64) + indices.length)
            indices.append(piece.indices)
            values.append(piece.data)
        return SparseRows(indptr.array(), indices.array(), values.array(), width)


def move_columns(X: SparseRows, places: Array, width: int) -> SparseRows:
    """Move column j of X to `places[j]` among `width`, or drop it where that is negative."""
    pieces = (moved(scipy_rows(X, span), places, width) for span in X.spans())
    return stacked(pieces, width, np.float32 if X.values is None else X.values.dtype)
