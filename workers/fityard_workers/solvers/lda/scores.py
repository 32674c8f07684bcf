"""How well the present counts explain the corpus. `kernels` describes the arrays."""

import math

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, kernel
from fityard_workers.solvers.lda.kernels import Prior, Tokens, prior_masses
from fityard_workers.solvers.lda.simd import lane_sum

U = np.uint64
F32 = np.float32
TABLED = 256  # smaller counts are tallied, so that each value costs one log Γ


@kernel
def log_probability(
    prior: Prior, tokens: Tokens, docs: Array, words: Array, totals: Array
) -> float:
    """Sum log Σₖ (n_dk + alpha)(n_wk + eta) / (n_k + V eta) over a block's tokens.

    That is their log probability, except that the caller has to divide each token's by its
    document's length plus the sum of the alphas.
    """
    width, masses, alpha, eta = (
        U(prior.width),
        prior_masses(prior),
        prior.alpha.astype(F32),
        F32(prior.eta),
    )
    factor, terms = np.empty(prior.width, F32), np.empty(prior.width, F32)
    total, product, smoothing, current = 0.0, 1.0, F32(0), U(len(docs))
    for i in range(U(len(tokens.topic))):
        doc, word = U(tokens.doc[i]) * width, U(tokens.word[i])
        if doc != current:
            current = doc
            for k in range(width):
                factor[k] = (F32(docs[doc + k]) + alpha[k]) / (F32(totals[k]) + masses[k])
            smoothing = eta * lane_sum(factor, 0, width)
        if prior.lists:
            mass = F32(0)
            for at in range(word + U(1), word + U(1) + U(2) * U(words[word]), U(2)):
                mass += F32(words[at + U(1)]) * factor[U(words[at])]
        else:
            for k in range(width):
                terms[k] = F32(words[word + k]) * factor[k]
            mass = lane_sum(terms, 0, width)
        product *= float(mass + smoothing)
        if not 1e-200 < product < 1e200:  # one logarithm serves many tokens
            total += math.log(product)
            product = 1.0
    return total + math.log(product)


@inline
def _rising(count: int, prior: float) -> float:
    return math.lgamma(count + prior) - math.lgamma(prior)


@kernel
def log_rising(counts: Array, prior: float) -> float:
    """Sum log Γ(count + prior) / Γ(prior), which is what a count adds to log p(w, z)."""
    small, total = np.zeros(TABLED, np.int64), 0.0
    for start in range(0, len(counts), 16):
        group, used = counts[start : start + 16], 0
        for k in range(len(group)):
            used |= group[k]
        if used:
            for count in group:
                if count < TABLED:
                    small[count] += 1
                else:
                    total += _rising(count, prior)
    for count in range(1, TABLED):
        if small[count]:
            total += small[count] * _rising(count, prior)
    return total


@kernel
def listed_counts(words: Array, places: Array) -> tuple[Array, Array, Array]:
    """Return the entries of the lists that start at `places` in `words`.

    The three results are (entries,): each entry's position in `places`, its topic and its count.
    """
    size = 0
    for place in places:
        size += words[place]
    positions, topics = np.empty(size, np.int32), np.empty(size, np.int32)
    counts = np.empty(size, np.int32)
    entry = 0
    for position, place in enumerate(places):
        for at in range(place + 1, place + 1 + 2 * words[place], 2):
            positions[entry], topics[entry], counts[entry] = position, words[at], words[at + 1]
            entry += 1
    return positions, topics, counts
