"""How often a topic's top words meet in documents, from -1 for never to 1 for always.

    NPMI(a, b) = log(p(a, b) / (p(a) p(b))) / -log p(a, b)

A topic's coherence is the mean of this over the pairs of its top words, where p is a share of the
documents. Source: Bouma, "Normalized (Pointwise) Mutual Information in Collocation Extraction"
(2009).
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import kernel
from fityard.data.matrix import SparseRows

TOP_WORDS = 10


@kernel
def _subset_counts(
    indptr: Array,
    indices: Array,
    values: Array | None,
    rows: Array,
    starts: Array,
    slots: Array,
    subsets: Array,
) -> None:
    """Count the documents that hold exactly each subset of a topic's top words.

    `subsets` is (topics, 2^top words), and bit r of its column stands for the word of rank r.
    `slots[starts[w]:starts[w + 1]]` lists where word w is a top word, as topic × TOP_WORDS + rank.
    """
    held, touched = np.zeros(len(subsets), np.int64), np.empty(len(subsets), np.int64)
    for row in rows:
        size = 0
        for k in range(indptr[row], indptr[row + 1]):
            if values is None or values[k] > 0:
                for slot in slots[starts[indices[k]] : starts[indices[k] + 1]]:
                    topic = slot // TOP_WORDS
                    if not held[topic]:
                        touched[size] = topic
                        size += 1
                    held[topic] |= 1 << (slot % TOP_WORDS)
        for topic in touched[:size]:
            subsets[topic, held[topic]] += 1
            held[topic] = 0


def coherence(top: Array, X: SparseRows, rows: Array) -> Array:
    """Return each topic's coherence in the documents `rows` of X, of shape (topics,).

    `top` holds word numbers. It is (topics, TOP_WORDS), or narrower if there are fewer words.
    """
    topics, count = top.shape
    if count < 2:
        return np.zeros(topics)
    order = np.argsort(top.ravel(), kind="stable")
    starts = np.searchsorted(top.ravel()[order], np.arange(X.width + 1))
    subsets = np.zeros((topics, 1 << count))
    slots = order // count * TOP_WORDS + order % count
    _subset_counts(*X.arrays, rows, starts, slots, subsets)
    bits = ((np.arange(1 << count)[:, None] >> np.arange(count)) & 1).astype(float)
    first, second = np.triu_indices(count, 1)
    alone = subsets @ bits / len(rows)
    both = subsets @ (bits[:, first] * bits[:, second]) / len(rows)
    with np.errstate(divide="ignore", invalid="ignore"):
        npmi = np.log(both / (alone[:, first] * alone[:, second])) / -np.log(both)
    scores: Array = np.where(both == 0, -1, np.where(both == 1, 1, npmi)).mean(axis=1)
    return scores
