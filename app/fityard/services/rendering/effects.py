"""Each row's effects as the columns of a table, and as JSON."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from fityard.data.arrays import Array
from fityard.explanations.effects import Effects
from fityard.services.rendering.spelling import as_bytes, number_texts


def _padded(effects: Effects, width: int) -> tuple[Array, Array]:
    """Return the (width, rows) positions and effects. A sparse row ends in positions of -1."""
    padding = (0, width - effects.positions.shape[1]), (0, 0)
    positions = np.pad(effects.positions.T, padding, constant_values=-1)
    return np.ascontiguousarray(positions), np.ascontiguousarray(np.pad(effects.effects.T, padding))


def effect_columns(effects: Effects, width: int) -> list[pa.Array]:
    """Return the name and the effect of each of the `width` largest, and then the base."""
    names, columns = pa.array(effects.columns, pa.string()), []
    for positions, values in zip(*_padded(effects, width), strict=True):
        empty = positions < 0
        columns += [names.take(pa.array(positions, mask=empty)), pa.array(values, mask=empty)]
    return [*columns, pa.array(np.full(len(effects.effects), effects.base))]


def effect_members(effects: Effects) -> bytes:
    """Return the rows of `explanations` as JSON, without the brackets round them all."""
    filled = effects.positions >= 0
    openings = [b'{"column":%b,"effect":' % to_json(name) for name in effects.columns]
    starts = pa.array(openings, pa.string()).take(effects.positions[filled])
    objects = pc.binary_join_element_wise(starts, number_texts(effects.effects[filled]), "}", "")
    bounds = np.concatenate([[0], np.cumsum(filled.sum(axis=1))]).astype(np.int32)
    rows = pc.binary_join(pa.ListArray.from_arrays(bounds, objects), ",")
    return b"[%b]" % as_bytes(rows, "],[") if len(rows) else b""
