"""Hashes of a column's values, which are the same in every file, release and machine.

A split by `key` rests on that, so nothing here may change: stored models name their training rows
by it.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.data.arrays import PIECE_ROWS, Array, frozen, scratch_array
from fityard.data.compiled import kernel
from fityard.data.table import Table

U = np.uint64


def column_hashes(table: Table, name: str) -> Array:
    """Return (rows,) uint64. All missing values have one hash.

    A value is hashed as text, in lower case and with single spaces. The number 17 thus stays the
    same key on the day that an id such as A18 makes its column a category.
    """
    hashes = scratch_array(len(table), U)
    for span, piece in table.pieces(PIECE_ROWS):
        text = _as_text(piece.cells.column(name).combine_chunks())
        _, offsets, content = text.buffers()
        bounds = np.frombuffer(offsets, np.int64)[text.offset :][: len(text) + 1]
        hashes[span] = _fnv1a(frozen(np.frombuffer(content or b"", np.uint8)), frozen(bounds))
    return hashes


def scrambled(hashes: Array, seed: int) -> Array:
    """Mix a seed into (rows,) uint64, with the finaliser of SplitMix64. No two values merge."""
    mixed = hashes + U((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    mixed = (mixed ^ (mixed >> U(30))) * U(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> U(27))) * U(0x94D049BB133111EB)
    return np.asarray(mixed ^ (mixed >> U(31)))


def key_places(hashes: Array, seed: int) -> Array:
    """Return each key's place from 0 to below 1. The keys below a share are the held-out ones."""
    places: Array = (scrambled(hashes, seed) >> U(11)) / 2.0**53
    return places


def _as_text(values: Any) -> Any:
    if pa.types.is_floating(values.type):
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
        digits = pc.if_else(whole, values, 0.0).cast(pa.int64()).cast(pa.large_string())
        return pc.if_else(whole, digits, values.cast(pa.large_string())).fill_null("")
    text = pc.utf8_trim_whitespace(pc.utf8_lower(values.cast(pa.large_string())))
    return pc.replace_substring_regex(text, r"\s+", " ").fill_null("")


@kernel
def _fnv1a(content: Array, bounds: Array) -> Array:
    """Return the 64-bit FNV-1a hash of each string `content[bounds[k] : bounds[k + 1]]`."""
    hashes = np.empty(len(bounds) - 1, U)
    for row in range(len(hashes)):
        value = U(0xCBF29CE484222325)
        for k in range(bounds[row], bounds[row + 1]):
            value = (value ^ U(content[k])) * U(0x100000001B3)
        hashes[row] = value
    return hashes
