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


def _count(texts: Any, tokenize: Tokenize) -> tuple[Any, list[str]]:
    """Return a matrix of texts × tokens, and its tokens.

    Arrow cuts at spaces, so that Python only sees each distinct chunk, such as `Oak,`, once.
    """
    cut = pc.ascii_split_whitespace(texts)
    chunks = cut.flatten().dictionary_encode()
    found = [tokenize(chunk) for chunk in chunks.dictionary.to_pylist()]
    tokens = pa.array(chain.from_iterable(found), pa.string()).dictionary_encode()
    by_text = _ones(chunks, cut.offsets.to_numpy())
    by_chunk = _ones(tokens, np.cumsum([0, *map(len, found)], dtype=np.int32))
    return by_text @ by_chunk, tokens.dictionary.to_pylist()


def _ones(encoded: Any, indptr: Array) -> Any:
    arrays = np.ones(len(encoded), np.float32), encoded.indices.to_numpy(), indptr
    return csr_array(arrays, shape=(len(indptr) - 1, len(encoded.dictionary)))


def document_frequencies(
    table: Table, names: Sequence[str], rows: Array, tokenize: Tokenize, weight: Array | None = None
) -> Counter[str]:
    """Count how many of `rows` hold each token. A row counts as its `weight`, (all rows,), says."""
    chosen = np.zeros(len(table), np.bool_)
    chosen[rows] = True
    frequencies: Counter[str] = Counter()
    for span, texts in _pieces(table, names):
        counts, tokens = _count(texts.filter(chosen[span]), tokenize)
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
) -> SparseRows:
    """Count the words in each row of the text columns `names`, as (rows, width).

    `columns` gives each known word's column. Other words are dropped.
    """

    def pieces() -> Iterator[Any]:
        for _, texts in _pieces(table, names):
            counts, tokens = _count(texts, tokenize)
            yield moved(counts, np.array([columns.get(t, -1) for t in tokens], np.int64), width)

    return stacked(pieces(), width, np.float32)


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
