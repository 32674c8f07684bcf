"""Number a file's feature ids 0, 1, 2, … in ascending order.

Memory follows the number of entries or of distinct ids, never the size of the largest id.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fityard.data.arrays import Array, ArrayFolder, frozen
from fityard.data.compiled import inline, kernel
from fityard.errors import TooLarge
from fityard.formats.parallel import map_ahead

U = np.uint64
PIECE = 1 << 19
MAX_TABLE = 1 << 28
EMPTY = np.uint32(2**32 - 1)  # a free slot of the hash table
# The distinct ids in ascending order, and a function from ids to their positions among those.
Numbering = tuple[Array, Callable[[Array], Array]]


def compact_ids(folder: ArrayFolder, largest: int, threads: int) -> None:
    """Replace the folder's array `ids` by `indices` and `feature_ids`.

    ids: (entries,), none above `largest`. feature_ids: (columns,) the distinct ids, ascending.
    indices: (entries,), such that feature_ids[indices] equals ids.
    """
    ids = folder.load("ids")
    pieces = [ids[start : start + PIECE] for start in range(0, len(ids), PIECE)]
    if largest < min(2 * len(ids) + 2**16, MAX_TABLE):
        distinct, number = _by_table(pieces, largest, threads)
    else:
        distinct, number = _by_hashing(pieces, threads)
    folder.save("feature_ids", distinct.astype(U))
    with folder.writer("indices", np.uint32) as indices:
        for piece in map_ahead(number, pieces, threads):
            indices.append(piece)
    folder.remove("ids")


def _by_table(pieces: list[Array], largest: int, threads: int) -> Numbering:
    """Number ids that are small enough for a lookup table with a place for each."""
    seen = np.zeros(largest + 1, np.bool_)
    list(map_ahead(partial(_mark, seen), pieces, threads))
    distinct = np.flatnonzero(seen)
    table = np.zeros(largest + 1, np.uint32)
    table[distinct] = np.arange(len(distinct), dtype=np.uint32)
    return distinct, partial(_look_up, table)


@kernel
def _mark(seen: Array, ids: Array) -> None:
    """Set seen[id] for each of `ids`. seen: (largest id + 1,)."""
    for k in range(len(ids)):
        if not seen[ids[k]]:  # a store would take the cache line from the other threads
            seen[ids[k]] = True


@kernel
def _look_up(table: Array, ids: Array) -> Array:
    """Return table[ids], as (len(ids),) uint32, without holding the GIL."""
    columns = np.empty(len(ids), np.uint32)
    for k in range(len(ids)):
        columns[k] = table[ids[k]]
    return columns


def _distinct(ids: Array) -> Array:
    """Return the distinct ids in order. Sorting is several times faster than np.unique."""
    ordered = np.sort(ids.astype(U, copy=False))
    kept: Array = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
    return kept


def _by_hashing(pieces: list[Array], threads: int) -> Numbering:
    """Number ids of any size through a hash table, which is at most half full."""
    found: list[Array] = []
    for piece in map_ahead(_distinct, pieces, threads):
        found.append(piece)
        if sum(map(len, found)) > 3 * len(found[0]):
            found = [_distinct(np.concatenate(found))]
    distinct = _distinct(np.concatenate(found))
    if len(distinct) >= EMPTY:
        raise TooLarge("too_many_features", "A dataset has at most 2^32 - 2 distinct ids.")
    table = _hash_table(distinct, (2 * len(distinct)).bit_length())
    return distinct, lambda ids: _probe(table, distinct, frozen(ids.astype(U, copy=False)))


@inline
def _first_slot(feature: U, mask: U) -> U:
    """Hash an id, by multiplying with 2^64 over the golden ratio. `mask` is the slots less 1."""
    mixed = (feature ^ (feature >> U(32))) * U(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> U(32))) & mask


@kernel
def _hash_table(distinct: Array, bits: int) -> Array:
    """Return (2^bits,) slots that hold positions in `distinct`, placed by linear probing."""
    table, mask = np.full(1 << bits, EMPTY), U((1 << bits) - 1)
    for column, feature in enumerate(distinct):
        slot = _first_slot(feature, mask)
        while table[slot] != EMPTY:
            slot = (slot + U(1)) & mask
        table[slot] = column
    return table


@kernel
def _probe(table: Array, distinct: Array, ids: Array) -> Array:
    """Return the (len(ids),) positions of `ids` in `distinct`, which must hold them all."""
    columns, mask = np.empty(len(ids), np.uint32), U(len(table) - 1)
    for k, feature in enumerate(ids):
        slot = _first_slot(feature, mask)
        while distinct[table[slot]] != feature:
            slot = (slot + U(1)) & mask
        columns[k] = table[slot]
    return columns
