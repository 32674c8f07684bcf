"""The topics of new documents, with the topics' words held fixed. No randomness is involved."""

import math

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel

ROUNDS = 50


@kernel
def _shares(words: Array, counts: Array, word_topic: Array, alpha: float) -> Array:
    """Share each word among the topics in proportion to θ φ, add alpha, normalise, and repeat."""
    topics = word_topic.shape[1]
    theta, weights = np.full(topics, 1 / topics), np.empty(topics)
    for _ in range(ROUNDS):
        weights[:] = 0
        for position, word in enumerate(words):
            phi = word_topic[word]
            scale = counts[position] / np.dot(theta, phi)
            for k in range(topics):
                weights[k] += scale * phi[k]
        total = counts.sum() + topics * alpha
        for k in range(topics):
            theta[k] = (theta[k] * weights[k] + alpha) / total
    return theta


@kernel
def _counts(values: Array | None, begin: int, end: int) -> Array:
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
    alpha: float,
) -> Array:
    shares = np.empty((len(rows), word_topic.shape[1]))
    for position, row in enumerate(rows):
        begin, end = indptr[row], indptr[row + 1]
        theta = _shares(indices[begin:end], _counts(values, begin, end), word_topic, alpha)
        for k in range(len(theta)):
            shares[position, k] = theta[k]
    return shares


@kernel
def complete_documents(
    indptr: Array,
    indices: Array,
    values: Array | None,
    rows: Array,
    word_topic: Array,
    alpha: float,
) -> tuple[float, float]:
    """Fit each document to every other token. Return the rest's log probability and number."""
    total = tokens = 0.0
    for row in rows:
        begin, end = indptr[row], indptr[row + 1]
        words, hidden = indices[begin:end], _counts(values, begin, end)
        seen, before = np.empty(len(words)), 0.0
        for k in range(len(words)):
            seen[k] = (before + hidden[k] + 1) // 2 - (before + 1) // 2
            before += hidden[k]
            hidden[k] -= seen[k]
        theta = _shares(words, seen, word_topic, alpha)
        for k, word in enumerate(words):
            total += hidden[k] * math.log(np.dot(theta, word_topic[word]))
            tokens += hidden[k]
    return total, tokens
