"""Each column's axes, and for each a basis: the heights that one unit of each weight gives.

A curve's prior is a random walk from knot to knot, and a level's effect is independent of the
others. Either is a ridge on suitable weights. The basis is centred, so that the intercept alone
holds the mean, and rotated so that its directions are uncorrelated over the rows, the broadest
first. A rotation leaves a ridge as it is, and makes the Hessian nearly diagonal.
"""

from typing import NamedTuple

import numpy as np

from fityard.algorithms.additive import Axis
from fityard.data.arrays import Array
from fityard.data.blocks import CODE, NUMBER, Blocks

PAIR_KNOTS, PAIR_LEVELS = 32, 40  # an axis with more has a coarser twin for its pairs
TAILS = 0.5  # how far the knots go from even quantiles towards those of a cosine
NEGLIGIBLE = 1e-12  # of the broadest direction's variance


class Basis(NamedTuple):
    """An axis with what a fit needs of it."""

    axis: Axis
    shares: Array  # (slots,): of the rows
    directions: Array | None  # (slots, weights), or None for a weight a slot, less their mean
    # (slots,): the column's own values, standardised. It is a direction with a penalty of its own.
    line: Array | None = None

    @property
    def rank(self) -> int:
        return self.axis.size if self.directions is None else self.directions.shape[1]

    def broadest(self, most: int) -> Array:
        """Return the first `most` directions of a curve, or all of a category."""
        assert self.directions is not None
        return self.directions[:, :most] if self.axis.is_curve else self.directions


class ColumnBases(NamedTuple):
    """A column's basis for its own term, and that for its pairs, which is mostly the same."""

    alone: Basis
    in_pairs: Basis


def bases_of(
    X: Blocks, rows: Array, column: int, place: int, knots: int, is_sample: bool
) -> ColumnBases | None:
    """Learn the axes of a column, which is number `place` of its block.

    A text has none, and neither has a column that is constant in `rows`. If those are only a
    sample, every slot is kept open for the others.
    """
    kind, first, stop = X.layout[column].tolist()
    least = 0.5 if is_sample else 0.0
    if kind == NUMBER:
        return _of_number(column, X.numbers[:, place][rows], knots, least)
    if kind == CODE:
        codes = X.codes[:, place][rows]
        counts = np.bincount(np.where(codes < 0, stop, codes) - first, minlength=stop - first + 1)
        return _of_category(column, counts + least) if counts.max() < len(rows) else None
    return None


def _of_category(column: int, counts: Array) -> ColumnBases:
    """`counts` is (levels + 1,), with the rows that have no level last."""
    levels = len(counts) - 1
    alone = _level_basis(column, np.arange(levels), counts)
    if levels <= PAIR_LEVELS:
        return ColumnBases(alone, alone)
    slots = np.full(levels, PAIR_LEVELS)
    slots[np.argsort(-counts[:-1], kind="stable")[:PAIR_LEVELS]] = np.arange(PAIR_LEVELS)
    pooled = np.bincount(np.append(slots, PAIR_LEVELS), counts)
    return ColumnBases(alone, _level_basis(column, slots, pooled))


def _level_basis(column: int, slots: Array, counts: Array) -> Basis:
    axis, shares = Axis(column, False, slots.astype(np.float64), len(counts)), counts / counts.sum()
    if len(counts) > PAIR_LEVELS + 1:  # a rotation would cost the cube of the levels
        return Basis(axis, shares, None)
    return Basis(axis, shares, _rotated(np.eye(len(counts)) - shares, shares))


def _of_number(column: int, cells: Array, knots: int, least: float) -> ColumnBases | None:
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    gaps = len(cells) - counts.sum()
    if len(values) + (gaps > 0) < 2:
        return None
    alone = _curve_basis(column, values, counts, gaps + least, knots)
    if not alone.rank:  # the values are too close to be told apart
        return None
    if len(alone.axis.points) <= PAIR_KNOTS:
        return ColumnBases(alone, alone)
    return ColumnBases(alone, _curve_basis(column, values, counts, gaps + least, PAIR_KNOTS))


def _curve_basis(column: int, values: Array, counts: Array, gaps: float, most: int) -> Basis:
    """`values` ascend, and `counts` has their rows. `gaps` more rows have no value."""
    knots = values if len(values) <= most else _quantiles(values, counts, most)
    count = len(knots)
    with np.errstate(all="ignore"):  # halves keep a huge range finite, but a tiny one may vanish
        positions = np.nan_to_num(np.interp(values / 2, knots / 2, np.arange(count)))
        places = (knots / 2 - knots[0] / 2) / (knots[-1] / 2 - knots[0] / 2)
    below = positions.clip(0, count - 1).astype(np.intp)
    upper = counts * (positions - below).clip(0, 1)
    masses = np.bincount(below, counts - upper, count + 1)
    masses += np.bincount(below + 1, upper, count + 1)
    present = masses[:count] / masses.sum()
    masses[count] = gaps
    shares = masses / masses.sum()

    # Direction k rises from knot k to the next. The last is that of a missing value.
    steps = np.zeros((count + 1, count))
    ramps = np.tri(count, count - 1, -1) / np.sqrt(max(count - 1, 1))
    steps[:count, :-1] = ramps - present @ ramps
    steps[:, -1] = (np.arange(count + 1) == count) - shares[count]
    line = None
    if count > 2 and np.isfinite(places).all() and present.max() < 1:
        centred = places - present @ places
        line = np.append(centred / np.sqrt(present @ centred**2), 0.0)
    return Basis(Axis(column, True, knots, count + 1), shares, _rotated(steps, shares), line)


def _rotated(directions: Array, shares: Array) -> Array:
    """Rotate centred (slots, weights) `directions`, and drop those that no row would notice."""
    variances, rotation = np.linalg.eigh(directions.T * shares @ directions)
    kept = variances > NEGLIGIBLE * variances[-1]
    return np.ascontiguousarray(directions @ rotation[:, kept][:, ::-1])


def _quantiles(values: Array, counts: Array, most: int) -> Array:
    """Choose up to `most` knots among the ascending `values`, from the least to the greatest.

    A value counts by the root of its rows, or a column of mostly zeros would get few knots. They
    lie closer in the tails, where the values are far apart.
    """
    sizes, even = np.sqrt(counts), np.arange(most) / (most - 1)
    ranks = np.cumsum(sizes) - sizes / 2
    shares = (1 - TAILS) * even + TAILS * (1 - np.cos(np.pi * even)) / 2
    wanted = ranks[0] + shares * (ranks[-1] - ranks[0])
    return np.asarray(values[np.unique(np.searchsorted((ranks[:-1] + ranks[1:]) / 2, wanted))])
