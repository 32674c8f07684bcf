"""Which pairs of columns the residuals of a fit ask for.

The residuals are summed over each pair's grid of slots, and turned into the gradient g of its
broadest weights, with their noise v. A prior of variance s raises the marginal likelihood by about

    Σ (g² · s / (1 + s · v) - log(1 + s · v)) / 2

A pair's evidence is the most that any s gives. This is FAST (Lou, Caruana, Gehrke and Hooker 2013)
with a smooth surface in place of its four quadrants.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel
from fityard_workers.solvers.gam.fitting import Fitting

U = np.uint64
DIRECTIONS = 6  # of a curve
MOST_CELLS = 1 << 25  # rows times pairs times outputs that are summed
SIGNALS = (0.5, 2.0, 8.0, 32.0, 128.0, 1024.0, 16384.0)  # the values of s · v that are tried


class Candidate(NamedTuple):
    """A pair of axes, and the penalty at which it has its evidence."""

    axes: tuple[int, int]
    evidence: float
    penalty: float


def screened(fit: Fitting, pairs: Sequence[tuple[int, int]]) -> list[Candidate]:
    """Judge these pairs of the design's axes, and return them with the best first."""
    design, rows, dispersion = fit.design, fit.rows, fit.dispersion()
    heights, outputs = design.heights(fit.weights), len(fit.weights)
    wanted = MOST_CELLS / (len(pairs) * outputs * len(rows.rows))
    stride = max(round(1 / wanted), 1)
    slots, parts = [], []
    for chunk in rows.chunks:
        at, by_row = rows.fit_of(design, heights, chunk)
        by_row = np.ones(1) if by_row is None else by_row
        residual = at.residual * by_row
        # The squares allow for noise that varies, and the family's variance for cells of few rows.
        noise = (residual**2 + dispersion * at.variance * by_row**2) / 2
        parts.append(np.stack([residual, noise], axis=2)[:, ::stride])
        slots.append(np.minimum(chunk.positions.values[:, ::stride] + 0.5, 255).astype(np.uint8))
    values, nearest = np.concatenate(parts, axis=1), np.hstack(slots)

    axes = {axis for pair in pairs for axis in pair}
    most = max(design.bases[axis].axis.size for axis in axes)
    directions, shapes = np.zeros((len(nearest), most, most)), np.zeros((len(nearest), 2), np.int64)
    for axis in axes:
        own = design.bases[axis].broadest(DIRECTIONS)
        shapes[axis] = own.shape
        directions[axis, : own.shape[0], : own.shape[1]] = own
    table, found = np.array(pairs), np.empty((len(pairs), 2))

    def judge(span: tuple[int, int]) -> None:
        own = slice(*span)
        _evidence(nearest, values, directions, shapes, table[own], found[own])

    threads = rows.source.threads
    threads.map(judge, threads.spans(len(pairs), 1 + 200_000 // values[..., 0].size))
    best = np.argsort(-found[:, 0], kind="stable").tolist()
    return [Candidate(pairs[k], found[k, 0], 1 / (dispersion * found[k, 1])) for k in best]


@kernel
def _evidence(
    slots: Array, values: Array, directions: Array, shapes: Array, pairs: Array, found: Array
) -> None:
    """Write each pair's evidence and its best s to `found`, which is (pairs, 2).

    slots: (axes, rows) uint8. values: (outputs, rows, 2), each row's residual and its noise.
    directions: (axes, slots, weights), of which `shapes`, (axes, 2), gives the part in use.
    """
    for k in range(len(pairs)):
        a, b = pairs[k]
        A = directions[a, : shapes[a, 0], : shapes[a, 1]].copy()
        B = directions[b, : shapes[b, 0], : shapes[b, 1]].copy()
        p, q, width = slots[a], slots[b], U(len(B))
        gradient = np.empty((len(values), A.shape[1], B.shape[1]))
        noise = np.empty_like(gradient)
        for output in range(len(values)):
            sums, own = np.zeros((2, len(A) * len(B))), values[output]
            for r in range(U(len(p))):
                cell = U(p[r]) * width + U(q[r])
                sums[0, cell] += own[r, 0]
                sums[1, cell] += own[r, 1]
            np.dot(A.T, np.dot(sums[0].reshape(len(A), len(B)), B), gradient[output])
            np.dot((A * A).T, np.dot(sums[1].reshape(len(A), len(B)), B * B), noise[output])
        found[k, 0], found[k, 1] = _best_prior(gradient.ravel(), noise.ravel())


@kernel
def _best_prior(gradient: Array, noise: Array) -> tuple[float, float]:
    """Return the greatest evidence, and the prior variance that gives it."""
    best, variance, unit = 0.0, 1.0, max(noise.max(), 1e-300)
    for signal in SIGNALS:
        s, total, product = signal / unit, 0.0, 1.0
        for j in range(len(noise)):
            spread = 1 + s * noise[j]
            total += gradient[j] ** 2 * s / spread
            product *= spread
            if product > 1e250:  # one logarithm serves many factors
                total, product = total - np.log(product), 1.0
        evidence = (total - np.log(product)) / 2
        if evidence > best:
            best, variance = evidence, s
    return best, variance
