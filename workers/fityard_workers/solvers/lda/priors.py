"""Learning the priors from the counts: an alpha for each topic, and one eta for all words.

With S(counts, a) = Σ_counts Σ_{i < count} 1 / (a + i), Minka's fixed point repeats

    alpha_k ← alpha_k S(n_dk, alpha_k) / S(the documents' lengths, Σ alpha)
    eta     ← eta S(n_wk, eta) / (V S(n_k, V eta))

S needs only histograms of the counts. Those are integers, and the rest is plain arithmetic in one
order, so every thread and executor finds the same bits.

Sources: Minka, "Estimating a Dirichlet distribution" (2000); Wallach, Mimno and McCallum,
"Rethinking LDA: why priors matter" (2009).
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, kernel
from fityard_workers.solvers.lda.kernels import Prior

LEARN_EVERY, ITERATIONS = 10, 20
LEAST, MOST = 1e-6, 1e4  # the range that the parameters allow too
OCTAVE = 64  # counts below twice this have a bin each. Above, each doubling has this many bins
LARGEST_COUNT = 2**31 - 1


class Histograms(NamedTuple):
    """How often each count occurs. Each array is (histograms, bins)."""

    documents: Array  # of n_dk, one for each topic
    lengths: Array  # of the documents' lengths
    words: Array  # of n_wk


def summed(parts: Iterable[Histograms]) -> Histograms:
    """Add up the histograms of several shards or groups."""
    return Histograms(*(reduce(np.add, arrays) for arrays in zip(*parts, strict=True)))


@inline
def _bin(count: int) -> int:
    doublings = 0
    while count >> doublings >= 2 * OCTAVE:
        doublings += 1
    return doublings * OCTAVE + (count >> doublings)


@kernel
def histograms(counts: Array, columns: int, largest: int) -> Array:
    """Return (columns, bins) for the first `columns` of the table `counts`, leaving out zeros.

    No count may exceed `largest`.
    """
    found: Array = np.zeros((columns, _bin(largest) + 1), np.int64)
    for row in range(len(counts)):
        for column in range(columns):
            if counts[row, column]:
                found[column, _bin(int(counts[row, column]))] += 1
    return found


@kernel
def _reciprocals(histogram: Array, prior: float) -> float:
    """Return S. A count in a wide bin is taken to be at its middle, which is within 1% of it."""
    total, above = 0.0, 0
    for at in range(len(histogram) - 1, -1, -1):
        if above or histogram[at]:
            doublings = max(at // OCTAVE - 1, 0)
            first, size = (at - doublings * OCTAVE) << doublings, 1 << doublings
            middle = (size - 1) / 2
            total += (above * size + histogram[at] * middle) / (prior + first + middle)
            above += histogram[at]
    return total


@kernel
def _fixed_point(prior: Prior, seen: Histograms, totals: Array) -> tuple[Array, float]:
    alpha, eta = prior.alpha.copy(), prior.eta
    for _ in range(ITERATIONS):
        of_lengths = _reciprocals(seen.lengths[0], alpha[: prior.topics].sum())
        for k in range(prior.topics):
            factor = _reciprocals(seen.documents[k], alpha[k]) / of_lengths
            alpha[k] = min(max(alpha[k] * factor, LEAST), MOST)
        of_totals = prior.words * _reciprocals(totals, prior.words * eta)
        eta = min(max(eta * _reciprocals(seen.words[0], eta) / of_totals, LEAST), MOST)
    return alpha, eta


def learnt(prior: Prior, seen: Histograms, totals: Array) -> Prior:
    """Return priors under which the counts are likelier. `totals` is n_k, (width,)."""
    alpha, eta = _fixed_point(prior, seen, histograms(totals.reshape(-1, 1), 1, LARGEST_COUNT)[0])
    return prior._replace(alpha=alpha, eta=eta)


def packed(prior: Prior) -> Array:
    """Return (width + 1,), the alphas and then eta, as checkpoints and snapshots hold them."""
    return np.append(prior.alpha, prior.eta)


def unpacked(prior: Prior, values: Array) -> Prior:
    """Return `prior` with the `values` that `packed` gave."""
    return prior._replace(alpha=np.array(values[:-1]), eta=float(values[-1]))
