"""Parting the offset from the features. An encoder puts it last, so that it travels with them."""

from dataclasses import replace

from fityard.data.arrays import Array, scratch_array
from fityard.data.blocks import Blocks
from fityard.data.matrix import Encoded


def without_offset(X: Encoded) -> tuple[Blocks, Array]:
    """Return the features of a table whose last column is an offset, and that as (rows,)."""
    assert isinstance(X, Blocks)  # checked at submission
    numbers = scratch_array((len(X), X.numbers.shape[1] - 1), X.numbers.dtype)
    numbers[:] = X.numbers[:, :-1]
    return replace(X, layout=X.layout[:-1], numbers=numbers), X.numbers[:, -1]
