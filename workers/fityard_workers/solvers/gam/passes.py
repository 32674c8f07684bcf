"""Some training rows, located on a design's axes, and the passes that read them.

The rows lie in chunks, whose positions are mapped from the disk when they are many. The chunks
alone decide the order of every sum, so the number of threads changes no bit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from fityard.algorithms.additive import Positions, add_words, in_blocks
from fityard.data.arrays import Array, frozen, scratch_array
from fityard.data.matrix import Encoded
from fityard.data.sparse import SparseRows
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.gam.design import Design
from fityard_workers.solvers.gam.kernels import sum_by_slot, sum_by_word
from fityard_workers.solvers.gam.targets import Targets
from fityard_workers.solvers.linear.losses import Fit

CHUNK_ROWS, CHUNK_CELLS = 1 << 14, 1 << 21
LEAST_SHARED_CELLS = 40_000  # less work is done sooner than handed to a second thread
MOST_PARTS, MOST_PART_SUMS = 32, 1 << 24
Result = TypeVar("Result")


@dataclass(frozen=True)
class Source:
    """What any set of rows is taken from."""

    X: Encoded
    as_curves: bool  # see `in_blocks`
    targets: Targets
    threads: Threads
    check: Callable[[], None]  # raises if the fit is no longer wanted


class Chunk(NamedTuple):
    """Rows that are scored together."""

    rows: Array
    positions: Positions
    words: SparseRows | None  # of all rows


class Measure(NamedTuple):
    """The weighted sum of the rows' losses at some weights, without the penalty."""

    loss: float
    gradient: Array  # (outputs, size)


class Curvature(NamedTuple):
    """What a preconditioner is made of."""

    diagonal: Array  # (outputs, size): about that of the Hessian
    positions: Array  # (axes, sampled rows)
    variance: Array  # (outputs, sampled rows), scaled up to stand for all rows
    pearson: float  # χ², summed over the rows


class Rows:
    """Rows to fit or to judge by."""

    def __init__(self, source: Source, design: Design, rows: Array) -> None:
        self.source, self.rows = source, rows
        axes = len(design.bases)
        most = max(min(CHUNK_ROWS, CHUNK_CELLS // max(axes, source.targets.outputs)), 64)
        count = math.ceil(len(rows) / most)
        if len(rows) * axes * source.targets.outputs >= LEAST_SHARED_CELLS:
            count = min(count + count % 2, len(rows))
        room = scratch_array(axes * len(rows), np.float32)

        def located(span: tuple[int, int]) -> Chunk:
            source.check()
            own = frozen(rows[span[0] : span[1]])
            X, there = in_blocks(source.X, own, source.as_curves)
            out = room[span[0] * axes : span[1] * axes].reshape(axes, len(own))
            return Chunk(own, design.terms.locate(X, there, out), X.words if X.has_words else None)

        bounds = (len(rows) * k // count for k in range(count + 1))
        self.chunks = source.threads.map(located, pairwise(bounds))

    @cached_property
    def total_weight(self) -> float:
        weights = (self.source.targets.weights(chunk.rows) for chunk in self.chunks)
        return sum(float(own.sum()) for own in weights if own is not None) or len(self.rows)

    def scores(self, design: Design, heights: Array, chunk: Chunk) -> Array:
        """Return the (outputs, rows) scores of a chunk."""
        scores = np.empty((len(heights), len(chunk.rows)))
        scores[:] = heights[:, -1:] + self.source.targets.offset(chunk.rows)
        design.terms.add(chunk.positions, heights, scores)
        if chunk.words is not None:
            coef = frozen(heights[:, design.terms.slots : -1])
            add_words(*chunk.words.arrays, chunk.rows, coef, scores)
        return scores

    def fit_of(self, design: Design, heights: Array, chunk: Chunk) -> tuple[Fit, Array | None]:
        """Return the loss of each row of a chunk with its derivatives, and the rows' weights."""
        scores, targets = self.scores(design, heights, chunk), self.source.targets
        with np.errstate(over="ignore", invalid="ignore"):  # the line search steps back from those
            return targets.loss(chunk.rows).at(scores), targets.weights(chunk.rows)

    def losses(self, design: Design, weights: Array) -> Array:
        """Return each row's weighted loss."""
        heights = design.heights(weights)

        def of_chunk(chunk: Chunk) -> Array:
            fit, by_row = self.fit_of(design, heights, chunk)
            return _weighted(fit.losses, by_row)

        return np.concatenate(self.source.threads.map(of_chunk, self.chunks))

    def measure(self, design: Design, weights: Array) -> Measure:
        """Read the rows once, for their loss and its gradient."""
        heights = design.heights(weights)

        def add(chunk: Chunk, sums: Array) -> float:
            fit, by_row = self.fit_of(design, heights, chunk)
            _sum_by_height(design, chunk, _weighted(fit.residual, by_row), sums, squared=False)
            return float(_weighted(fit.losses, by_row).sum())

        losses, sums = self._summed(add, heights.shape)
        return Measure(sum(losses), -design.by_weight(sums))

    def measure_curvature(
        self, design: Design, weights: Array, sampled: int
    ) -> tuple[Measure, Curvature]:
        """Do what `measure` does, and take the second derivatives too, of `sampled` rows."""
        heights, outputs = design.heights(weights), len(weights)
        stride = math.ceil(len(self.rows) / sampled)

        def add(chunk: Chunk, sums: Array) -> tuple[float, float, Array, Array]:
            fit, by_row = self.fit_of(design, heights, chunk)
            residual, variance = _weighted(fit.residual, by_row), _weighted(fit.variance, by_row)
            _sum_by_height(design, chunk, residual, sums[:outputs], squared=False)
            _sum_by_height(design, chunk, variance, sums[outputs:], squared=True)
            loss = float(_weighted(fit.losses, by_row).sum())
            with np.errstate(over="ignore"):
                pearson = fit.pearson(np.ones(len(chunk.rows)) if by_row is None else by_row)
            sample = chunk.positions.values[:, ::stride].copy(), variance[:, ::stride].copy()
            return loss, pearson, *sample

        results, sums = self._summed(add, (2 * outputs, heights.shape[1]))
        losses, pearsons, positions, variances = zip(*results, strict=True)
        variance = np.hstack(variances)
        variance *= len(self.rows) / variance.shape[1]
        diagonal = design.by_weight(sums[outputs:], squared=True)
        measure = Measure(sum(losses), -design.by_weight(sums[:outputs]))
        return measure, Curvature(diagonal, np.hstack(positions), variance, sum(pearsons))

    def _summed(
        self, add: Callable[[Chunk, Array], Result], shape: tuple[int, ...]
    ) -> tuple[list[Result], Array]:
        """Let `add` add each chunk to sums of that `shape`. Return its results, and the sums."""
        count = max(min(len(self.chunks), MOST_PARTS, MOST_PART_SUMS // math.prod(shape)), 1)

        def of_part(part: int) -> tuple[list[Result], Array]:
            self.source.check()
            sums = np.zeros(shape)
            return [add(chunk, sums) for chunk in self.chunks[part::count]], sums

        (results, total), *others = self.source.threads.map(of_part, range(count))
        for more, sums in others:
            results += more
            total += sums
        return results, total


def _weighted(values: Array, by_row: Array | None) -> Array:
    return values if by_row is None else values * by_row


def _sum_by_height(design: Design, chunk: Chunk, values: Array, sums: Array, squared: bool) -> None:
    """Add (outputs, rows) `values` to the `sums` of the heights that each row has."""
    sum_by_slot(*chunk.positions, design.terms.term_table, values, sums)
    if chunk.words is not None:
        of_words = sums[:, design.terms.slots : -1]
        sum_by_word(*chunk.words.arrays, chunk.rows, values, squared, of_words)
    sums[:, -1] += values.sum(axis=1)
