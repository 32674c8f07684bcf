"""How the shards' weights become one.

The published mix is the plain mean (McDonald, Hall and Mann, NAACL 2010). It suits a common
feature, which every shard has already fitted, but divides the update of a rare one by S.

The accelerated mix weighs each feature on its own. If a shard's rows correct the share
1 - e^(-a) of a weight's error, then all S shards' rows in turn would correct 1 - e^(-Sa), and the
ratio of the two is the factor to give the mean change: S for a rare feature, 1 for a common one.
`a` is the feature's curvature times a damping. Features that occur together need more damping,
so a few are tried on rows that the shards have not just seen.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel
from fityard.data.pairs import Expansion, expand_row
from fityard_workers.backends.intrinsics import prefetch
from fityard_workers.solvers.ipm_pa.kernels import Rule

U = np.uint64
F32 = np.float32
DAMPINGS = np.array([0.1, 0.3, 1.0, 3.0, 10.0, 30.0, np.inf])
TOLERATED_LOSS = 1.25  # take the boldest mix whose loss is within this factor of the best
# Shards cannot see each other's progress, and would overfit at the full factor.
GAIN_EXPONENT = 0.95
LEVELS, LEVELS_PER_OCTAVE, LEAST_CURVATURE = 256, 4, 2.0**-32
MIX_BLOCK = 2048  # weights mixed at a time, so that they stay in the first-level cache


@kernel
def take_levels(scratch: Array, scale: int, levels: Array, first: int, stop: int) -> None:
    """Round the curvature of columns first..stop-1 to a byte each, on a logarithmic scale.

    `scratch` is (shards, weights), and starts with each shard's sums from `add_curvature`. It is
    left zero. `scale` makes up for their being taken over a sample. `levels` is (columns, outputs).
    """
    for column in range(first, stop):
        curvature = F32(0)
        for shard in range(len(scratch)):
            curvature += scratch[shard, column]
            scratch[shard, column] = 0
        octaves = np.log2(curvature * scale / LEAST_CURVATURE) if curvature > 0 else 0.0
        level = min(max(octaves * LEVELS_PER_OCTAVE + 0.5, 0.0), LEVELS - 1.0)
        for output in range(levels.shape[1]):
            levels[column, output] = level


def gain_tables(shards: int, mixes: int) -> Array:
    """Return the factors for the shards' summed change, of shape (dampings, levels)."""
    curvature = LEAST_CURVATURE * 2.0 ** (np.arange(LEVELS) / LEVELS_PER_OCTAVE)
    a = np.outer(DAMPINGS, curvature) / (shards * mixes)
    gains: Array = ((np.expm1(-shards * a) / np.expm1(-a)) ** GAIN_EXPONENT / shards).astype(F32)
    return gains


@kernel
def add_curvature(
    indptr: Array,
    indices: Array,
    values: Array | None,
    order: Array,
    curvature: Array,
    rule: Rule,
    expansion: Expansion,
) -> None:
    """Over the rows in `order`, add to `curvature[j]` x[j]² times the step at loss 1."""
    columns, entries = np.empty(expansion.longest, U), np.empty(expansion.longest)
    last = len(order) - 1
    for position, row in enumerate(order):
        # The rows of a sample lie apart, so the CPU cannot guess which come next.
        prefetch(indptr, U(order[min(position + 8, last)]))
        coming = order[min(position + 4, last)]
        for k in range(U(indptr[coming]), U(indptr[coming + 1]) + U(15), U(16)):
            prefetch(indices, k)
            if values is not None:
                prefetch(values, k)
        size = expand_row(indptr, indices, values, row, expansion, columns, entries)
        squares = 0.0
        for k in range(size):
            prefetch(curvature, columns[k])
            squares += entries[k] * entries[k]
        if squares > 0:
            step = min(rule.cap, 1.0 / (squares + rule.slack))
            for k in range(size):
                curvature[columns[k]] += F32(step * entries[k] * entries[k])


@kernel
def trial_losses(
    indptr: Array,
    indices: Array,
    values: Array | None,
    classes: Array,
    order: Array,
    weights: tuple[Array, Array, Array],
    levels: Array,
    gains: Array,
    expansion: Expansion,
) -> Array:
    """Return the hinge loss on the rows in `order` that each row of `gains` would lead to.

    `weights` has `local`, `start` and `mixed`, whose change is the shards' sum of local - start.
    `local` is (shards, weights), the others and `levels` are (weights,), and `gains` is (trials,
    levels). The result is (trials,). No weight changes.
    """
    local, start, mixed = weights
    outputs = U(len(mixed) // (expansion.width + expansion.slots + 1))
    columns, entries = np.empty(expansion.longest, U), np.empty(expansion.longest)
    losses, scores = np.zeros(len(gains)), np.empty((len(gains), np.int64(outputs)))
    for row in order:
        size = expand_row(indptr, indices, values, row, expansion, columns, entries)
        for k in range(size):
            j = columns[k] * outputs
            prefetch(mixed, j)
            prefetch(levels, j)
            for shard in range(U(len(local))):
                prefetch(local, shard * U(len(mixed)) + j)
        scores[:] = 0
        for k in range(size):
            for output in range(outputs):
                j, change = columns[k] * outputs + output, F32(0)
                for shard in range(len(local)):
                    change += local[shard, j] - start[j]
                for trial in range(len(gains)):
                    weight = mixed[j] + gains[trial, levels[j]] * change
                    scores[trial, output] += weight * entries[k]
        for trial, score in enumerate(scores):
            if outputs == 1:
                margin = (2.0 * classes[row] - 1.0) * score[0]
            else:
                own = score[classes[row]]
                score[classes[row]] = -np.inf  # so that the best of the other classes is found
                margin = own - score.max()
            losses[trial] += max(0.0, 1.0 - margin)
    return losses


def least_damping(losses: Array) -> int:
    """Return the first of the dampings whose `trial_losses` are good enough."""
    return int(np.argmax(losses <= TOLERATED_LOSS * losses.min()))


@kernel
def mix(local: Array, mixed: Array, levels: Array, gains: Array, first: int, stop: int) -> None:
    """Add the shards' summed change to `mixed`, and restart each shard from the result.

        mixed[j] += gains[levels[j]] × Σₛ (local[s, j] - mixed[j]),  for j in first..stop-1

    `local` is (shards, weights), and `mixed` and `levels` are (weights,).
    """
    total = np.empty(MIX_BLOCK, F32)
    for block in range(first, stop, MIX_BLOCK):
        end = min(block + MIX_BLOCK, stop)
        size, w, level = U(end - block), mixed[block:end], levels[block:end]
        total[:] = 0
        for shard in range(len(local)):
            own = local[shard, block:end]
            for j in range(size):
                total[j] += own[j] - w[j]
        for j in range(size):
            total[j] *= gains[level[j]]
        for j in range(size):
            w[j] += total[j]
        for shard in range(len(local)):
            own = local[shard, block:end]
            for j in range(size):
                own[j] = w[j]
