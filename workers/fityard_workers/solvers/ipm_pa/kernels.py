"""Passive-Aggressive passes over sparse rows.

With loss = max(0, 1 - margin), a row moves the weights along itself by
    step = min(cap, loss / (|x|² + slack))
PA-I has cap = C and slack = 0; PA-II has no cap and slack = 1 / 2C. With many classes the true
class gains the step and the best wrong one loses it, and |x|² counts twice.
Source: Crammer et al., "Online Passive-Aggressive Algorithms", JMLR 7 (2006), sections 3 and 7.

Weights are one flat float32 array, a column's classes side by side, with the intercept last.
The intercept is the weight of a constant feature. Nothing is bounds-checked here.
"""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel, lean_kernel
from fityard.data.pairs import Expansion, expand_row
from fityard_workers.backends.intrinsics import prefetch, random_bits

U = np.uint64
F32 = np.float32
BLOCK_ROWS = 256
WINDOW_BLOCKS = 64


class Rule(NamedTuple):
    """The two constants of the step, which tell PA-I from PA-II."""

    cap: float
    slack: float


@kernel
def shuffled_blocks(rows: int, seed: int, epoch: int) -> tuple[Array, U]:
    """Return an epoch's order of blocks, the short one last, and the key for its windows."""
    key = random_bits(random_bits(U(0), U(seed)), U(epoch))
    blocks = np.arange(rows // BLOCK_ROWS + 1)
    for at in range(1, len(blocks) - 1):
        other = random_bits(key, U(at)) % U(at + 1)
        blocks[at], blocks[other] = blocks[other], blocks[at]
    return blocks, random_bits(key, U(0))


@kernel
def shuffle_windows(
    rows: Array, blocks: Array, key: U, order: Array, first: int, stop: int
) -> None:
    """Fill windows first..stop-1 of `order`: each holds some of `blocks`, shuffled together.

    A pass then reads a few contiguous stretches of the file at a time, which keeps it streaming
    when the file is larger than memory. The one short block must come last in `blocks`.
    """
    for window in range(first, stop):
        start = at = window * WINDOW_BLOCKS * BLOCK_ROWS
        for block in blocks[window * WINDOW_BLOCKS : (window + 1) * WINDOW_BLOCKS]:
            for row in rows[block * BLOCK_ROWS : (block + 1) * BLOCK_ROWS]:
                bits = random_bits(key, U(at)) >> U(32)
                other = start + np.int64((bits * U(at - start + 1)) >> U(32))
                order[at] = order[other]
                order[other] = row
                at += 1


@lean_kernel
def learn_binary(
    indptr: Array,
    indices: Array,
    values: Array | None,
    classes: Array,
    order: Array,
    w: Array,
    rule: Rule,
    expansion: Expansion,
) -> tuple[float, int]:
    """Pass over the rows in `order`, for two classes and no pairs, changing `w` in place.

    `classes` is (all rows,), of 0 and 1. `w` is (columns + 1,). Returns the summed hinge loss, with
    each row's taken before its update, and the number of updates.

    Most of the time goes to cache misses, so each row prefetches what later rows will need: the
    bounds of one, the entries of a nearer one, and the weights of a third. Even that one is several
    rows ahead, since a weight that is in no cache takes longer to arrive than a row takes to learn.
    """
    cap, slack = rule
    normalize, bias = expansion.normalize, expansion.bias
    total, updates, last, intercept = 0.0, 0, U(len(order)) - U(1), U(len(w) - 1)
    for position in range(U(len(order))):
        far, near = U(order[min(position + U(24), last)]), U(order[min(position + U(14), last)])
        prefetch(indptr, far)
        prefetch(classes, far)
        for k in range(indptr[near], indptr[near + U(1)] + U(15), U(16)):
            prefetch(indices, k)
            if values is not None:
                prefetch(values, k)
        coming = U(order[min(position + U(6), last)])
        for k in range(indptr[coming], indptr[coming + U(1)]):
            prefetch(w, U(indices[k]))

        row = U(order[position])
        begin, end = indptr[row], indptr[row + U(1)]
        score, squares = 0.0, 0.0
        if values is None:
            weight_sum = F32(0)
            for k in range(begin, end):
                weight_sum += w[indices[k]]
            score, squares = float(weight_sum), float(end - begin)
        else:
            for k in range(begin, end):
                value = np.float64(values[k])
                score += w[indices[k]] * value
                squares += value * value
        scale = 1.0 / np.sqrt(squares) if normalize and squares > 0 else 1.0
        sign = 2.0 * classes[row] - 1.0
        loss = 1.0 - sign * (score * scale + w[intercept])
        if loss > 0:
            total += loss
            squares = squares * scale * scale + bias
            if squares > 0:  # an empty row gives no direction
                step = sign * min(cap, loss / (squares + slack))
                w[intercept] += F32(step * bias)
                updates += 1
                change = F32(step * scale)
                for k in range(begin, end):
                    w[indices[k]] += change if values is None else F32(change * values[k])
    return total, updates


@lean_kernel
def learn_binary_blocks(
    numbers: Array,
    features: Array,
    codes: Array,
    classes: Array,
    order: Array,
    w: Array,
    rule: Rule,
    expansion: Expansion,
) -> tuple[float, int]:
    """Like `learn_binary`, for the blocks of a table without text, as they lie.

    `numbers` and `codes` are those of `Blocks`. `features` is (numbers,): each one's place in `w`.
    """
    cap, slack = rule
    normalize, bias = expansion.normalize, expansion.bias
    count, categories = U(numbers.shape[1]), U(codes.shape[1])
    total, updates, last, intercept = 0.0, 0, U(len(order)) - U(1), U(len(w) - 1)
    for position in range(U(len(order))):
        coming = U(order[min(position + U(8), last)])
        for k in range(U(0), count + U(7), U(8)):
            prefetch(numbers, coming * count + k)
        prefetch(codes, coming * categories)
        prefetch(codes, (coming + U(1)) * categories)
        prefetch(classes, coming)

        row = U(order[position])
        score, squares = 0.0, 0.0
        for k in range(count):
            score += w[features[k]] * numbers[row, k]
            squares += numbers[row, k] * numbers[row, k]
        for k in range(categories):
            if codes[row, k] >= 0:
                score += w[U(codes[row, k])]
                squares += 1.0
        scale = 1.0 / np.sqrt(squares) if normalize and squares > 0 else 1.0
        sign = 2.0 * classes[row] - 1.0
        loss = 1.0 - sign * (score * scale + w[intercept])
        if loss > 0:
            total += loss
            squares = squares * scale * scale + bias
            if squares > 0:
                step = sign * min(cap, loss / (squares + slack))
                w[intercept] += F32(step * bias)
                updates += 1
                change = F32(step * scale)
                for k in range(count):
                    w[features[k]] += F32(change * numbers[row, k])
                for k in range(categories):
                    if codes[row, k] >= 0:
                        w[U(codes[row, k])] += change
    return total, updates


@kernel
def learn_general(
    indptr: Array,
    indices: Array,
    values: Array | None,
    classes: Array,
    order: Array,
    w: Array,
    rule: Rule,
    expansion: Expansion,
) -> tuple[float, int]:
    """Do what `learn_binary` does, for any number of classes and with pairs.

    `w` is (expanded columns × outputs,), where two classes have one output and more have one each.
    """
    cap, slack = rule
    outputs = U(len(w) // (expansion.width + expansion.slots + 1))
    columns, entries = np.empty(expansion.longest, U), np.empty(expansion.longest)
    scores = np.empty(outputs, F32)
    total, updates = 0.0, 0
    for row in order:
        size = expand_row(indptr, indices, values, row, expansion, columns, entries)
        for k in range(size):
            columns[k] *= outputs
            prefetch(w, columns[k])
        scores[:] = 0
        squares = 0.0
        for k in range(size):
            squares += entries[k] * entries[k]
            for output in range(outputs):
                scores[output] += w[columns[k] + output] * F32(entries[k])

        true = rival = U(0)
        if outputs == 1:
            sign = 2.0 * classes[row] - 1.0
            loss = 1.0 - sign * scores[0]
        else:
            sign, true = 1.0, U(classes[row])
            own = scores[true]
            scores[true] = -np.inf  # so that the best of the other classes is found
            rival = U(np.argmax(scores))
            loss = 1.0 - (own - scores[rival])
            squares *= 2.0
        if loss > 0:
            total += loss
            if squares > 0:
                step = sign * min(cap, loss / (squares + slack))
                updates += 1
                for k in range(size):
                    w[columns[k] + true] += F32(step * entries[k])
                    if outputs > 1:
                        w[columns[k] + rival] -= F32(step * entries[k])
    return total, updates


@kernel
def update_average(mean: Array, w: Array, rate: float, first: int, stop: int) -> None:
    """Move a running mean the share `rate` of the way to `w`, for weights first..stop-1."""
    share = F32(rate)
    for j in range(U(first), U(stop)):
        mean[j] += share * (w[j] - mean[j])
