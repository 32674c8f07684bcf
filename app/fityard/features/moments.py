"""The range, mean and spread of a table's numbers, all columns at once and a piece at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array, relative_weights, rows_within
from fityard.data.compiled import kernel
from fityard.data.table import Table

U = np.uint64
ROUNDING = 1e-15  # a spread this small, as a share of the mean, is rounding error


class Moments(NamedTuple):
    """Each array is (columns,). Missing values are left out."""

    filled: Array  # how many rows have a value
    low: Array
    high: Array
    mean: Array
    spread: Array  # the population standard deviation; 0 if constant, or if it was not asked for


def moments_of(
    table: Table, names: Sequence[str], rows: Array, with_spread: bool, weight: Array | None = None
) -> Moments:
    """Measure the columns `names` over the ascending `rows`. The spread takes a second pass.

    `weight`, (all rows,), weights the mean and the spread.
    """
    count, weight_sums, sums, squares = np.zeros((4, len(names)))
    weight = None if weight is None else relative_weights(weight, rows)
    low, high = np.full(len(names), np.inf), np.full(len(names), -np.inf)
    # Dividing before adding keeps the sums finite, and dividing by a power of two is exact.
    share = 0.5 ** len(rows).bit_length()
    for block in _blocks(table, names, rows, weight):
        sums += _add_values(*block, share, count, weight_sums, low, high)
    total = count if weight is None else weight_sums
    with np.errstate(all="ignore"):  # a column may have no value
        mean = np.clip(sums / (total * share), low, high)  # a constant column gets its exact value
        if not with_spread:
            return Moments(count, low, high, mean, squares)
        exponent = np.frexp(np.maximum(high, -low))[1].clip(min=-1000)
        shrink = np.ldexp(1.0, -exponent)
        for block in _blocks(table, names, rows, weight):
            squares += _sum_squares(*block, shrink, mean * shrink)
        spread = np.ldexp(np.sqrt(squares / total), exponent)
        return Moments(count, low, high, mean, np.where(spread > ROUNDING * abs(mean), spread, 0))


def _blocks(
    table: Table, names: Sequence[str], rows: Array, weight: Array | None
) -> Iterator[tuple[Array, Array | None, Array]]:
    """Yield (some rows, columns) arrays, with their weights and the places of the chosen rows."""
    if not names:
        return
    for piece_span, piece in table.pieces(table.piece_rows):
        for span, values in piece.number_rows(names):
            first = piece_span.start + span.start
            own = slice(first, first + len(values))
            yield values, None if weight is None else weight[own], rows_within(rows, own) - first


@kernel
def _add_values(
    values: Array,
    weight: Array | None,
    rows: Array,
    share: float,
    count: Array,
    weight_sums: Array,
    low: Array,
    high: Array,
) -> Array:
    """Update the last four arguments with `rows`, and return `share` times their weighted sums."""
    sums = np.zeros(values.shape[1])
    for row in rows:
        times = share if weight is None else share * weight[U(row)]
        for j in range(U(len(sums))):
            value = values[U(row), j]
            present = value == value
            count[j] += 1.0 if present else 0.0
            if weight is not None:
                weight_sums[j] += weight[U(row)] if present else 0.0
            sums[j] += value * times if present else 0.0
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]
    return sums


@kernel
def _sum_squares(
    values: Array, weight: Array | None, rows: Array, shrink: Array, centre: Array
) -> Array:
    """Return each column's weighted sum of (value × shrink - centre)² over `rows`."""
    squares = np.zeros(values.shape[1])
    for row in rows:
        times = 1.0 if weight is None else weight[U(row)]
        for j in range(U(len(squares))):
            apart = values[U(row), j] * shrink[j] - centre[j]
            squares[j] += times * apart * apart if apart == apart else 0.0
    return squares
