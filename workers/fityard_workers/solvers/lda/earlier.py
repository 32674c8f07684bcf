"""The word counts of an earlier model, which a warm start keeps as a prior.

They are added to n_wk and n_k before sweep 0. No token stands for them, so no draw takes them away.
That samples the new documents' topics given the old ones', and topic k stays topic k.
"""

from typing import NamedTuple, Self

import numpy as np

from fityard.data.arrays import Array


class EarlierCounts(NamedTuple):
    """The entries of a table (words, topics), by word and then from the largest count down."""

    word: Array
    topic: Array
    tokens: Array

    @classmethod
    def of(cls, table: Array, most_tokens: int) -> Self:
        """Take the entries of `table`, scaled down if they would add up to over `most_tokens`."""
        if (tokens := int(table.sum())) > most_tokens:
            table = table.astype(np.int64) * most_tokens // tokens
        word, topic = np.nonzero(table)
        count = table[word, topic]
        order = np.lexsort((-count, word))
        return cls(*(part[order].astype(np.int32) for part in (word, topic, count)))

    def totals(self, width: int) -> Array:
        """Return the tokens of each topic, of shape (width,)."""
        return np.bincount(self.topic, self.tokens, width).astype(np.int32)

    def write(self, words: Array, own: Array, place_of: Array, as_lists: bool) -> None:
        """Put the counts of the words that `own` marks into their column's empty array `words`."""
        word, topic, count = (part[own[self.word]] for part in self)
        places = place_of[word].astype(np.int64)
        if not as_lists:
            words[places + topic] = count
            return
        ranks = np.arange(len(word)) - np.searchsorted(word, word)
        words[places + 1 + 2 * ranks], words[places + 2 + 2 * ranks] = topic, count
        np.add.at(words, places, 1)  # each list starts with its length
