"""Taking some rows of a dense array, of `SparseRows` or of `Blocks`.

Each may be a mapped file larger than memory, so each function reads only what it must. They
differ in which rows they accept and in what they return:

    rows                 in their own form          as SciPy CSR    as a dense array
    a slice              slice_rows                 scipy_rows
    ascending numbers                               sparse_rows     dense_rows
    any numbers                                     take_rows       dense_piece

The first two lines keep the type of the stored values. The last gives float64.
`sparse_slabs` serves the kernels that take compressed rows.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from scipy.sparse import csr_array

from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.data.compiled import kernel
from fityard.data.matrix import Encoded, SparseRows

Form = TypeVar("Form", bound=Encoded)


class Slab(NamedTuple):
    """The rows `rows` of some data, which are the rows `own_rows` of the compressed `X`."""

    X: SparseRows
    own_rows: Array
    rows: Array


def sparse_slabs(X: SparseRows | Blocks, rows: Array) -> Iterator[Slab]:
    """Yield `rows` in their order: sparse rows as they lie, and blocks in small copies."""
    if isinstance(X, SparseRows):
        yield Slab(X, rows, rows)
        return
    for part in X.slabs(rows):
        yield Slab(X.sparse(part), np.arange(len(part)), part)


def slice_rows(X: Form, span: slice) -> Form:
    """Return the neighbouring rows `span.start:span.stop`, which share their entries with X."""
    if span == slice(0, len(X)):
        return X
    if isinstance(X, SparseRows):
        return cast(Form, SparseRows(*_arrays_of_span(X, span), X.width))
    if isinstance(X, Blocks):
        words = slice_rows(X.words, span) if X.has_words else X.words
        return cast(Form, Blocks(X.layout, X.numbers[span], X.codes[span], words))
    return cast(Form, X[span])


def scipy_rows(X: SparseRows, span: slice) -> Any:
    """Return the neighbouring rows `span.start:span.stop` as a SciPy CSR matrix."""
    indptr, indices, values = _arrays_of_span(X, span)
    if values is None:
        values = np.ones(len(indices), np.float32)
    return csr_array((values, indices.astype(np.int64), indptr), shape=(len(indptr) - 1, X.width))


def _arrays_of_span(X: SparseRows, span: slice) -> tuple[Array, Array, Array | None]:
    """Return the three CSR arrays of some neighbouring rows. The last two are views."""
    indptr = X.indptr[span.start : span.stop + 1].astype(np.int64)
    entries = slice(indptr[0], indptr[-1])
    values = None if X.values is None else X.values[entries]
    return indptr - indptr[0], X.indices[entries], values


def sparse_rows(X: SparseRows, rows: Array) -> Any:
    """Copy one or more ascending rows to a SciPy CSR matrix of shape (len(rows), width).

    It reads everything from the first row to the last, so it suits rows that lie close together.
    """
    return scipy_rows(X, slice(rows[0], rows[-1] + 1))[rows - rows[0]]


def dense_rows(X: Encoded, rows: Array) -> Array:
    """Return one or more ascending rows as an array (len(rows), width), which may be a view."""
    if isinstance(X, SparseRows):
        return np.asarray(sparse_rows(X, rows).toarray())
    if isinstance(X, Blocks):
        return dense_piece(X, rows)
    unbroken = rows[-1] - rows[0] + 1 == len(rows)
    return X[rows[0] : rows[-1] + 1] if unbroken else X.take(rows, axis=0)


def take_rows(X: SparseRows | Blocks, rows: Array) -> Any:
    """Copy rows, in any order, to a SciPy CSR matrix of float64. No other row is read."""
    if isinstance(X, Blocks):
        return scipy_rows(X.sparse(rows), slice(0, len(rows)))
    starts = X.indptr[rows].astype(np.int64)
    lengths = X.indptr[rows + 1].astype(np.int64) - starts
    indptr = np.append(0, np.cumsum(lengths))
    entries = np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
    values = np.ones(len(entries)) if X.values is None else X.values[entries].astype(np.float64)
    return csr_array((values, X.indices[entries].astype(np.int64), indptr), (len(rows), X.width))


def dense_piece(X: SparseRows | Blocks, rows: Array) -> Array:
    """Copy rows, in any order, to a float64 array of shape (len(rows), width)."""
    if isinstance(X, Blocks) and X.only_numbers:
        return X.numbers.take(rows, axis=0)
    piece = np.zeros((len(rows), X.width))
    done = 0
    for slab in sparse_slabs(X, rows):
        _scatter(*slab.X.arrays, slab.own_rows, piece[done : done + len(slab.rows)])
        done += len(slab.rows)
    return piece


@kernel
def _scatter(indptr: Array, indices: Array, values: Array | None, rows: Array, out: Array) -> None:
    """Write the entries of the CSR `rows` into `out`, which is (len(rows), width) and zero."""
    for position, row in enumerate(rows):
        for k in range(indptr[row], indptr[row + 1]):
            out[position, indices[k]] = 1.0 if values is None else values[k]
