"""The topics of new documents, with the topics' words held fixed. No randomness is involved.

Documents come as the three arrays of a sparse (documents, words) matrix of counts, in which
`values` is None if all are 1. word_topic: (words, topics) is φ, the probability of each word in
each topic. `alpha` is one number, or (topics,) if it was learnt.
"""

import math

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel

ROUNDS = 50


@kernel
def _improve(
    words: Array, counts: Array, word_topic: Array, alpha: float | Array, theta: Array, rounds: int
) -> None:
    """Improve one document's (topics,) shares `theta`. words, counts: (its distinct words,).

    Each round divides the count n_w of each word among the topics:

        θ_k = (alpha_k + Σ_w n_w θ_k φ_wk / Σ_j θ_j φ_wj) / (Σ_w n_w + Σ_j alpha_j)
    """
    topics = word_topic.shape[1]
    prior, weights = np.zeros(topics) + alpha, np.empty(topics)
    # Summed so that equal alphas give exactly their number times alpha.
    total = counts.sum() + (topics * prior[0] + (prior - prior[0]).sum())
    for _ in range(rounds):
        weights[:] = 0
        for position, word in enumerate(words):
            phi = word_topic[word]
            scale = counts[position] / np.dot(theta, phi)
            for k in range(topics):
                weights[k] += scale * phi[k]
        for k in range(topics):
            theta[k] = (theta[k] * weights[k] + prior[k]) / total


@kernel
def _shares(words: Array, counts: Array, word_topic: Array, alpha: float | Array) -> Array:
    """Return one document's (topics,) shares θ, after ROUNDS rounds from equal shares."""
    theta = np.full(word_topic.shape[1], 1 / word_topic.shape[1])
    _improve(words, counts, word_topic, alpha, theta, ROUNDS)
    return theta


@kernel
def _counts(values: Array | None, begin: int, end: int) -> Array:
    """Return values[begin:end] as a new float64 array, or ones if there are no values."""
    counts = np.ones(np.int64(end - begin))
    if values is not None:
        for k in range(len(counts)):
            counts[k] = values[np.int64(begin) + k]
    return counts


@kernel
def fold_in(
    indptr: Array,
    indices: Array,
    values: Array | None,
    rows: Array,
    word_topic: Array,
    alpha: float | Array,
) -> Array:
    """Return the (len(rows), topics) topic shares of the documents `rows`."""
    shares = np.empty((len(rows), word_topic.shape[1]))
    for position, row in enumerate(rows):
        begin, end = indptr[row], indptr[row + 1]
        theta = _shares(indices[begin:end], _counts(values, begin, end), word_topic, alpha)
        for k in range(len(theta)):
            shares[position, k] = theta[k]
    return shares


@kernel
def refine(
    indptr: Array,
    indices: Array,
    values: Array | None,
    rows: Array,
    word_topic: Array,
    alpha: float | Array,
    shares: Array,
    rounds: int,
) -> None:
    """Do some rounds on the documents `rows`, changing `shares`, (documents, topics), in place."""
    for row in rows:
        begin, end = indptr[row], indptr[row + 1]
        counts = _counts(values, begin, end)
        _improve(indices[begin:end], counts, word_topic, alpha, shares[row], rounds)


@kernel
def complete_documents(
    indptr: Array,
    indices: Array,
    values: Array | None,
    rows: Array,
    word_topic: Array,
    alpha: float | Array,
) -> tuple[float, float]:
    """Score the documents `rows` by document completion.

    θ is fitted to every second token of a document, and each of the others has the probability Σ_k
    θ_k φ_wk. Return the sum of their log probabilities, and their number.

    Source: Wallach, Murray, Salakhutdinov and Mimno, "Evaluation methods for topic models" (2009).
    """
    total = tokens = 0.0
    for row in rows:
        begin, end = indptr[row], indptr[row + 1]
        words, hidden = indices[begin:end], _counts(values, begin, end)
        seen, before = np.empty(len(words)), 0.0
        for k in range(len(words)):
            # Of the tokens `before` + 1 to `before` + count, those with odd numbers are seen.
            seen[k] = (before + hidden[k] + 1) // 2 - (before + 1) // 2
            before += hidden[k]
            hidden[k] -= seen[k]
        theta = _shares(words, seen, word_topic, alpha)
        for k, word in enumerate(words):
            total += hidden[k] * math.log(np.dot(theta, word_topic[word]))
            tokens += hidden[k]
    return total, tokens
