"""What a model takes from the final counts n_wk, by reading only those that are not zero.

    φ_wk = (n_wk + eta) / (n_k + V eta)

With many topics nearly every n_wk is zero, and passes over the whole table would take as long as
dozens of sweeps.
"""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel


class WordTopics(NamedTuple):
    """The counts that are not zero, as CSR rows of shape (words, topics)."""

    starts: Array  # (words + 1,)
    topic: Array
    tokens: Array


@kernel
def _entries(table: Array) -> tuple[Array, Array, Array]:
    size = np.count_nonzero(table)
    starts = np.zeros(len(table) + 1, np.int64)
    topic, tokens, entry = np.empty(size, np.uint16), np.empty(size, np.int32), 0
    for word, counts in enumerate(table):
        for k in range(len(counts)):
            if counts[k]:
                topic[entry], tokens[entry] = k, counts[k]
                entry += 1
        starts[word + 1] = entry
    return starts, topic, tokens


def word_topics(table: Array) -> WordTopics:
    """Return the entries of a table of counts, (words, topics)."""
    return WordTopics(*_entries(table))


@kernel
def fill_probabilities(
    counts: WordTopics, eta: float, masses: Array, phi: Array, first: int, stop: int
) -> None:
    """Write the words first..stop-1 of `phi`, (words, topics). `masses` holds n_k + V eta."""
    unseen = eta / masses
    for word in range(first, stop):
        for k in range(len(masses)):
            phi[word, k] = unseen[k]
        for entry in range(counts.starts[word], counts.starts[word + 1]):
            k = counts.topic[entry]
            phi[word, k] = (counts.tokens[entry] + eta) / masses[k]


@kernel
def top_words(counts: WordTopics, topics: int, most: int) -> Array:
    """Return up to `most` words for each topic, commonest first, and the earlier of equal ones."""
    most = min(most, len(counts.starts) - 1)
    top, tokens = np.zeros((topics, most), np.int64), np.full((topics, most), -1)
    for word in range(len(counts.starts) - 1):
        for entry in range(counts.starts[word], counts.starts[word + 1]):
            k, rank = counts.topic[entry], most - 1
            if counts.tokens[entry] > tokens[k, rank]:
                while rank and counts.tokens[entry] > tokens[k, rank - 1]:
                    top[k, rank], tokens[k, rank] = top[k, rank - 1], tokens[k, rank - 1]
                    rank -= 1
                top[k, rank], tokens[k, rank] = word, counts.tokens[entry]
    for k in range(topics):  # a topic with too few words is filled up with the first of the others
        word = 0
        for rank in range(most):
            if tokens[k, rank] < 0:
                while word in top[k, :rank]:
                    word += 1
                top[k, rank] = word
    return top


@kernel
def refine_sparsely(
    indptr: Array,
    indices: Array,
    values: Array | None,
    rows: Array,
    counts: WordTopics,
    eta: float,
    masses: Array,
    alpha: Array,
    shares: Array,
    rounds: int,
) -> None:
    """Do what `topic_inference.refine` does, with eta's part of φ taken for all words at once.

    `masses`, which holds n_k + V eta, and `alpha` are (topics,). `shares` is (documents, topics).
    """
    factor, weights, prior = np.empty(len(masses)), np.empty(len(masses)), alpha.sum()
    for row in rows:
        theta = shares[row]
        for _ in range(rounds):
            for k in range(len(masses)):
                factor[k], weights[k] = theta[k] / masses[k], 0.0
            smoothing, scales, length = eta * factor.sum(), 0.0, 0.0
            for at in range(indptr[row], indptr[row + 1]):
                count = 1.0 if values is None else np.float64(values[at])
                first, stop = counts.starts[indices[at]], counts.starts[indices[at] + 1]
                probability = smoothing
                for entry in range(np.uint64(first), np.uint64(stop)):
                    probability += counts.tokens[entry] * factor[counts.topic[entry]]
                scale = count / probability
                for entry in range(np.uint64(first), np.uint64(stop)):
                    weights[counts.topic[entry]] += scale * counts.tokens[entry]
                scales += scale
                length += count
            for k in range(len(masses)):
                theta[k] = (factor[k] * (weights[k] + eta * scales) + alpha[k]) / (length + prior)
