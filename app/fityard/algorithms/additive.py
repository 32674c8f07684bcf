"""The terms of an additive model, and their sum for some rows. Training uses the same kernels.

An axis gives each cell of one column a position among some slots. A number's slots are its knots,
and a position of 2.25 lies a quarter of the way from knot 2 to knot 3. A level has a whole
position. The last slot of every axis is for a missing value, and for a level without a slot.

A term has a height for each slot of one axis, or for each pair of slots of two. Its value for a row
is interpolated between those heights, so a row costs at most four of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array, frozen
from fityard.data.blocks import CODE, NUMBER, WORDS, Blocks
from fityard.data.compiled import inline, kernel, lean_kernel
from fityard.data.matrix import Encoded, as_sparse
from fityard.data.sparse import SparseRows
from fityard.features.rows import dense_piece

U = np.uint64
ALONE = -1  # in place of the second axis of a term that has only one
TILE_ROWS = 512  # so many rows stay in the cache while all their columns are read


class Axis(NamedTuple):
    """How the cells of one column become positions from 0 to `size - 1`."""

    column: int  # a row of `Blocks.layout`
    is_curve: bool
    points: Array  # float64: a curve's ascending knots, or else the slot of each level
    size: int


class Positions(NamedTuple):
    """Where some rows lie on each axis."""

    values: Array  # (axes, rows)
    whole: Array  # (axes,) booleans: no row lies between two slots, which spares interpolating


class Terms:
    """Some axes, and the terms over them. Their heights lie one after the other, row by row."""

    def __init__(self, axes: Sequence[Axis], members: Sequence[tuple[int, int]]) -> None:
        """`members` has each term's first axis, and its second or ALONE."""
        self.axes, self.members = list(axes), list(members)
        self.shapes = [(axes[a].size, 1 if b == ALONE else axes[b].size) for a, b in members]
        self.starts = np.cumsum([0, *(rows * columns for rows, columns in self.shapes)])
        self.slots = int(self.starts[-1])
        self.points = np.concatenate([np.empty(0), *(axis.points for axis in axes)])
        ends = np.cumsum([0, *(len(axis.points) for axis in axes)]).tolist()
        table = [(a.column, a.is_curve, a.size, *ends[k : k + 2]) for k, a in enumerate(axes)]
        # (axes, 5): the column, whether it is a curve, the size, and the span of its `points`.
        self.axis_table = np.array(table, np.int64).reshape(-1, 5)
        # (terms, 5): the two axes, their two sizes, and the first of its heights.
        parts = np.reshape(self.members, (-1, 2)), np.reshape(self.shapes, (-1, 2))
        self.term_table = np.column_stack([*parts, self.starts[:-1]]).astype(np.int64)

    def locate(self, X: Blocks, rows: Array, out: Array) -> Positions:
        """Write the positions of `rows` to `out`, which is (axes, len(rows))."""
        cells = frozen(X.layout), frozen(X.numbers), frozen(X.codes), frozen(rows)
        return Positions(out, _locate(*cells, self.axis_table, self.points, out))

    def add(self, positions: Positions, heights: Array, scores: Array, term: int = -1) -> None:
        """Add one `term`, or all, to (outputs, rows) `scores`. `heights` is (outputs, slots)."""
        table = self.term_table if term < 0 else self.term_table[term : term + 1]
        _add_terms(*positions, table, frozen(heights), scores)

    def add_by_column(
        self, positions: Positions, heights: Array, chosen: Array, owners: Array, effects: Array
    ) -> None:
        """Add each term to the lines of (columns, rows) `effects` that own its axes, equally.

        `chosen`, (rows,), has each row's output. `owners`, (axes,), has each axis's column.
        """
        _add_by_column(
            *positions, self.term_table, frozen(heights), frozen(chosen), owners, effects
        )


def in_blocks(X: Encoded, rows: Array, as_curves: bool) -> tuple[Blocks, Array]:
    """Return some rows of any encoded data as blocks, with their numbers there.

    A matrix's features become numbers, or without `as_curves` the words of one text.
    """
    if isinstance(X, Blocks):
        return X, rows
    if not as_curves:
        if not isinstance(X, SparseRows):  # rows to predict may come in either form
            X, rows = as_sparse(X.take(rows, axis=0)), np.arange(len(rows))
        layout = np.array([[WORDS, 0, X.width]])
        return Blocks(layout, np.empty((len(X), 0)), np.empty((len(X), 0), np.int32), X), rows
    numbers = dense_piece(X, rows) if isinstance(X, SparseRows) else X.take(rows, axis=0)
    features = np.arange(numbers.shape[1])
    layout = np.column_stack([np.full(len(features), NUMBER), features, features + 1])
    codes = np.empty((len(rows), 0), np.int32)
    return Blocks(layout, numbers.astype(np.float64, copy=False), codes), np.arange(len(rows))


@kernel
def block_places(layout: Array) -> Array:
    """Return (columns,): the place of each column of `Blocks.layout` within its own block."""
    counts, places = np.zeros(3, np.int64), np.empty(len(layout), np.int64)
    for column in range(len(layout)):
        places[column] = counts[layout[column, 0]]
        counts[layout[column, 0]] += 1
    return places


@kernel
def _locate(
    layout: Array, numbers: Array, codes: Array, rows: Array, axes: Array, points: Array, out: Array
) -> Array:
    """Fill `out`, and return `Positions.whole`. `axes` is `Terms.axis_table`."""
    places, whole = block_places(layout), np.ones(len(axes), np.bool_)
    values, passed = np.empty(TILE_ROWS), np.empty(TILE_ROWS, np.int64)
    for first in range(0, len(rows), TILE_ROWS):
        tile = rows[first : first + TILE_ROWS]
        for a in range(len(axes)):
            column, gap, own = axes[a, 0], axes[a, 2] - 1, points[axes[a, 3] : axes[a, 4]]
            place, line = U(places[column]), out[a, first : first + TILE_ROWS]
            if layout[column, 0] == CODE:
                for r in range(U(len(tile))):
                    code = codes[U(tile[r]), place]
                    line[r] = own[U(code - layout[column, 1])] if code >= 0 else gap
                continue
            for r in range(U(len(tile))):
                values[r] = numbers[U(tile[r]), place]
            if not _locate_numbers(values[: len(tile)], own, passed, line):
                whole[a] = False
    return whole


@inline
def _locate_numbers(values: Array, knots: Array, passed: Array, out: Array) -> bool:
    """Write the position of each of `values`, and tell whether all are whole."""
    # Counting the knots below takes no branch, and runs on many values at once.
    passed[:] = 0
    for k in range(1, len(knots) - 1):
        knot = knots[k]
        for r in range(U(len(values))):
            passed[r] += values[r] >= knot
    between, last = 0, U(len(knots) - 1)
    for r in range(U(len(values))):
        low, high = knots[U(passed[r])], knots[min(U(passed[r]) + U(1), last)]
        share = (values[r] / 2 - low / 2) / (high / 2 - low / 2)  # halves cannot overflow
        share = min(share, 1.0) if share > 0 and high > low else 0.0
        between += (share > 0) & (share < 1)
        out[r] = len(knots) if np.isnan(values[r]) else passed[r] + share
    return between == 0


@lean_kernel
def find_cells(
    positions: Array, whole: Array, term: Array, first: int, cells: Array, shares: Array
) -> tuple[U, U]:
    """Find the heights that some rows from `first` on have in one row of `Terms.term_table`.

    `cells`, (rows,) uint32, gets the first height of each. A row lies between slots on no axis, one
    or both. For each such axis this returns how far on the next slot is, and else 0, and a line of
    `shares`, (2, TILE_ROWS), gets how much the next slot counts. No branch depends on a row.
    """
    cells[:] = 0
    nearer = further = U(0)
    for side in range(1 if term[1] == ALONE else 2):
        axis, step = term[side], np.int32(term[3] if side == 0 else 1)
        own = positions[axis, first : first + len(cells)]
        if whole[axis]:
            for r in range(U(len(cells))):
                cells[r] += np.int32(own[r]) * step
            continue
        line, last = shares[1 if nearer else 0], np.int32(term[2 + side] - 2)
        for r in range(U(len(cells))):
            slot = min(np.int32(own[r]), last)  # so the next slot always exists
            cells[r] += slot * step
            line[r] = np.float64(own[r]) - slot
        if nearer:
            further = U(step)
        else:
            nearer = U(step)
    return nearer, further


@kernel
def _add_terms(positions: Array, whole: Array, terms: Array, heights: Array, scores: Array) -> None:
    """See `Terms.add`. `terms` is `Terms.term_table`."""
    room, shares = np.empty(TILE_ROWS, np.uint32), np.empty((2, TILE_ROWS))
    f, g, rows = shares[0], shares[1], scores.shape[1]
    for term in terms:
        for first in range(0, rows, TILE_ROWS):
            cells = room[: min(TILE_ROWS, rows - first)]
            step, other = find_cells(positions, whole, term, first, cells, shares)
            for output in range(len(heights)):
                own, out = heights[output, term[4] :], scores[output, first:]
                if not step:
                    for r in range(U(len(cells))):
                        out[r] += own[cells[r]]
                elif not other:
                    for r in range(U(len(cells))):
                        out[r] += _between(own[cells[r]], own[cells[r] + step], f[r])
                else:  # the second of two axes always has a step of 1
                    for r in range(U(len(cells))):
                        at, below = U(cells[r]), cells[r] + step
                        upper = _between(own[at], own[at + U(1)], g[r])
                        out[r] += _between(
                            upper, _between(own[below], own[below + U(1)], g[r]), f[r]
                        )


@kernel
def _add_by_column(
    positions: Array,
    whole: Array,
    terms: Array,
    heights: Array,
    chosen: Array,
    owners: Array,
    effects: Array,
) -> None:
    """See `Terms.add_by_column`."""
    scores = np.empty((len(heights), len(chosen)))
    for k in range(len(terms)):
        scores[:] = 0.0
        _add_terms(positions, whole, terms[k : k + 1], heights, scores)
        sides = 1 if terms[k, 1] == ALONE else 2
        for side in range(sides):
            line, share = effects[owners[terms[k, side]]], 1 / sides
            for r in range(U(len(chosen))):
                line[r] += scores[U(chosen[r]), r] * share


@inline
def _between(first: float, second: float, share: float) -> float:
    return first + share * (second - first)


@kernel
def add_words(
    indptr: Array, indices: Array, values: Array | None, rows: Array, coef: Array, scores: Array
) -> None:
    """Add the CSR `rows` times (outputs, words) `coef` to (outputs, len(rows)) `scores`."""
    for output in range(len(coef)):
        own = coef[output]
        for r in range(len(rows)):
            total = 0.0
            for k in range(indptr[rows[r]], indptr[rows[r] + 1]):
                total += own[indices[k]] * (1.0 if values is None else values[k])
            scores[output, r] += total
