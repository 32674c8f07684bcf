"""Sums over the rows of a regression, such as its Gram matrices, formed on Spark.

The rows are cut into pieces by the data's size alone, and the driver adds the pieces' sums in their
order. So the result is the same on any cluster.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fityard.data.arrays import Array, rows_within
from fityard.data.blocks import Blocks
from fityard.data.matrix import Encoded, SparseRows
from fityard.features.rows import slice_rows
from fityard_workers.backends.spark.checkpoints import Workspace, task_name
from fityard_workers.backends.spark.jobs import SparkJobs
from fityard_workers.solvers.linear.regression import Regression, Sums

PIECE_BYTES = 128 << 20
LEAST_PIECES, LEAST_ROWS = 4, 256
RESULT_BYTES = 32 << 20  # of all pieces. More than this goes through the workspace, and not Spark


@dataclass(frozen=True)
class _Piece(Regression):
    """Some neighbouring rows, which keep the origin and the unit of weight of the whole."""

    whole_origin: Array = field(kw_only=True)

    def origin(self) -> Array:
        return self.whole_origin

    @cached_property
    def relative_weight(self) -> Array | None:
        return self.weight


class _Stored(NamedTuple):
    """What a task needs in order to load a piece."""

    workspace: Workspace
    group: str
    names: list[str]  # of the arrays that each piece has
    width: int
    folds: int
    dtype: str
    origin: Array


def summed_on_spark(jobs: SparkJobs, data: Regression, sums: Sums) -> tuple[Array, ...]:
    """Return what `sums(data)` would, but for rounding."""
    workspace, group = jobs.workspace, jobs.workspace.new_group()
    result_bytes = 8 * len(data.folds) * (data.width + 2) ** 2
    spans = _spans(data, result_bytes)
    for number, span in enumerate(spans):
        jobs.check()
        arrays = _arrays_of(data, span)
        for name, array in arrays.items():
            workspace.save(f"{group}/{name}-{number}", array)
    shape = data.width, len(data.folds), data.dtype
    stored = _Stored(workspace, group, list(arrays), *shape, data.origin())
    task = partial(_sum_piece, stored, sums, len(spans) * result_bytes > RESULT_BYTES)

    def job(context: Any, tasks: int) -> Any:
        return context.parallelize(range(len(spans)), min(tasks, len(spans))).map(task).collect()

    totals: list[Array] = []
    for result in jobs.run(job):
        jobs.check()
        for at, part in enumerate(result):
            array = workspace.load(part) if isinstance(part, str) else part
            if at == len(totals):
                # One piece's counts fit 32 bits, but those of all need not.
                wide = np.float64 if len(data.rows) >= 2**31 else array.dtype
                totals.append(np.array(array, wide))
            else:
                with np.errstate(over="ignore", invalid="ignore"):  # the caller reports that
                    totals[at] += array
    return tuple(totals)


def _spans(data: Regression, result_bytes: int) -> list[slice]:
    """Cut the rows into pieces that each have training rows, and more bytes than their sums."""
    rows = data.rows
    size = sum(array.nbytes for array in _arrays_of_features(data.X).values())
    count = math.ceil(size / max(PIECE_BYTES, result_bytes))
    count = min(max(count, min(LEAST_PIECES, len(rows) // LEAST_ROWS), 1), len(rows))
    cuts = [len(rows) * piece // count for piece in range(count + 1)]
    return [slice(int(rows[first]), int(rows[stop - 1]) + 1) for first, stop in pairwise(cuts)]


def _arrays_of_features(X: Encoded) -> dict[str, Array]:
    if isinstance(X, Blocks):
        return {"layout": X.layout, "numbers": X.numbers, "codes": X.codes}
    if isinstance(X, SparseRows):
        named = zip(("indptr", "indices", "values"), X.arrays, strict=True)
        return {name: array for name, array in named if array is not None}
    return {"dense": X}


def _arrays_of(data: Regression, span: slice) -> dict[str, Array]:
    """Return the arrays of one piece. `fold` is -1 for a row that does not train."""
    fold = np.full(span.stop - span.start, -1, np.int8)
    for number, rows in enumerate(data.folds):
        fold[rows_within(rows, span) - span.start] = number
    arrays = _arrays_of_features(slice_rows(data.X, span)) | {"y": data.y[span], "fold": fold}
    if data.relative_weight is not None:
        arrays["weight"] = data.relative_weight[span]
    return arrays


def _load(stored: _Stored, number: int) -> _Piece:
    own = {name: stored.workspace.load(f"{stored.group}/{name}-{number}") for name in stored.names}
    X: Encoded
    if "layout" in own:
        X = Blocks(own["layout"], own["numbers"], own["codes"])
    elif "indptr" in own:
        X = SparseRows(own["indptr"], own["indices"], own.get("values"), stored.width)
    else:
        X = own["dense"]
    folds = [np.flatnonzero(own["fold"] == fold) for fold in range(stored.folds)]
    return _Piece(
        X, own["y"], folds, dtype=stored.dtype, weight=own.get("weight"), whole_origin=stored.origin
    )


def _sum_piece(stored: _Stored, sums: Sums, large: bool, number: int) -> list[Array] | list[str]:
    """Return one piece's sums, or if they are `large` the keys under which they are stored."""
    arrays = list(sums(_load(stored, number)))
    if not large:
        return arrays
    keys = [f"{stored.group}/{task_name()}-sums-{number}-{at}" for at in range(len(arrays))]
    for key, array in zip(keys, arrays, strict=True):
        stored.workspace.save(key, array)
    return keys
