"""One sweep over all tokens, which threads and Spark do alike.

A group holds some consecutive shards, and as many columns of word counts. On diagonal d, shard s
samples column (s + d) mod P from its own copy of the topic totals. The changes to those totals are
then added up, as integers, and one column moves on to the group before. On threads there is one
group, and on Spark there is one for each task.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lda import kernels, priors, scores
from fityard_workers.solvers.lda.kernels import Prior
from fityard_workers.solvers.lda.layout import Layout, Shard, zeroed_counts

MEASURE_EVERY = 20


class Communicator(Protocol):
    """How a group reaches the others."""

    def all_reduce(self, own: Array) -> Array:
        """Return the sum of every group's array."""

    def rotate(self, leaving: Array, arriving: int) -> Array:
        """Give a column's counts to the group before, and return those of column `arriving`."""


class SingleGroup:
    """The `Communicator` of a group that holds every shard."""

    def all_reduce(self, own: Array) -> Array:
        return own

    def rotate(self, leaving: Array, arriving: int) -> Array:
        return leaving


def is_measured(sweep: int, last: int) -> bool:
    """Tell whether a sweep reports metrics, which cost another pass over the tokens."""
    return sweep in (1, 2, 5, 10, last) or sweep % MEASURE_EVERY == 0


@dataclass
class ShardGroup:
    """The shards of one process, the columns that it holds now, and the topic totals."""

    layout: Layout
    shards: list[Shard]
    columns: dict[int, Array]  # word counts, by the column's number
    totals: Array  # (width,): the tokens of each topic in the whole corpus
    prior: Prior  # the same in every group

    def sample(self, sweep: int, diagonal: int, threads: Threads) -> Array:
        """Sample this group's blocks of a diagonal, and return the change in `totals`.

        Sweep 0 gives the tokens their first topics: at random, or in a warm start by the counts.
        """
        prior, seed = self.prior, self.layout.seed
        run: Callable[..., None]
        if sweep == 0:
            run = (
                kernels.assign_by_counts
                if len(self.layout.earlier.tokens)
                else kernels.assign_at_random
            )
        elif prior.lists:
            run = kernels.sample_lists
        else:
            run = kernels.sample_dense

        def block(shard: Shard) -> Array:
            column = (shard.number + diagonal) % self.layout.parts
            totals = zeroed_counts(prior.width)
            totals[:] = self.totals
            key = np.uint64(kernels.block_key(seed, sweep, shard.number, column))
            run(prior, shard.block(column), shard.counts, self.columns[column], totals, key)
            return np.asarray(totals - self.totals)

        return np.asarray(np.sum(threads.map(block, self.shards), axis=0, dtype=np.int32))

    def moving_columns(self, diagonal: int) -> tuple[int, int]:
        """Return the columns that leave and that arrive after a diagonal."""
        first, parts = self.shards[0].number + diagonal, self.layout.parts
        return first % parts, (first + len(self.shards)) % parts

    def _rotate(self, diagonal: int, peers: Communicator) -> None:
        leaving, arriving = self.moving_columns(diagonal)
        self.columns[arriving] = peers.rotate(self.columns.pop(leaving), arriving)

    def sweep(self, number: int, peers: Communicator, threads: Threads) -> None:
        """Do sweep `number`. Afterwards every column is back where it started."""
        for diagonal in range(self.layout.parts):
            self.totals += peers.all_reduce(self.sample(number, diagonal, threads))
            self._rotate(diagonal, peers)
        if self.layout.learns_after(number):
            seen = priors.Histograms(*map(peers.all_reduce, self.histograms(threads)))
            self.prior = priors.learnt(self.prior, seen, self.totals)

    def _own_word_counts(self, shard: Shard) -> Array:
        """Return, in one flat array, the n_wk of the column that has the shard's number."""
        words = self.columns[shard.number]
        if not self.prior.lists:
            return words
        places = self.layout.place_of[self.layout.column_of == shard.number]
        return scores.listed_counts(words, places)[2]

    def histograms(self, threads: Threads) -> priors.Histograms:
        """Tally this group's counts between two sweeps, for learning the priors."""

        def own(shard: Shard) -> priors.Histograms:
            documents, longest = shard.counts.reshape(-1, self.prior.width), self.layout.longest
            lengths = documents.sum(axis=1, dtype=np.int32).reshape(-1, 1)
            words = self._own_word_counts(shard).reshape(-1, 1)
            return priors.Histograms(
                priors.histograms(documents, self.prior.topics, longest),
                priors.histograms(lengths, 1, longest),
                priors.histograms(words, 1, priors.LARGEST_COUNT),
            )

        return priors.summed(threads.map(own, self.shards))

    def measure(self, peers: Communicator, threads: Threads) -> Array:
        """Return (shards, 2): each shard's part of the log probability and of log p(w, z).

        The parts are kept apart so that they are added in one order, however the shards are
        grouped.
        """
        prior, parts = self.prior, self.layout.parts
        sums = np.zeros((parts, 2))

        def own(shard: Shard) -> None:
            documents, alpha = shard.counts.reshape(-1, prior.width), prior.alpha[: prior.topics]
            lengths, mass = documents.sum(axis=1, dtype=np.int32), math.fsum(alpha)
            if (alpha == alpha[0]).all():
                joint = scores.log_rising(shard.counts, alpha[0])
            else:
                columns = (documents[:, k].copy() for k in range(prior.topics))
                joint = math.fsum(map(scores.log_rising, columns, alpha))
            joint -= scores.log_rising(lengths, mass)
            joint += scores.log_rising(self._own_word_counts(shard), prior.eta)
            sums[shard.number] = -np.sum(lengths * np.log(lengths + mass)), joint

        def block(shard: Shard) -> None:
            column = (shard.number + diagonal) % parts
            counts = shard.counts, self.columns[column], self.totals
            sums[shard.number, 0] += scores.log_probability(prior, shard.block(column), *counts)

        threads.map(own, self.shards)
        for diagonal in range(parts):
            threads.map(block, self.shards)
            self._rotate(diagonal, peers)
        return peers.all_reduce(sums)


def metrics_of(layout: Layout, prior: Prior, sums: Array, totals: Array) -> dict[str, float]:
    """Turn the `sums` of `ShardGroup.measure` into the perplexity and the log likelihood."""
    tokens, joint = sums.sum(axis=0)
    earlier = layout.earlier
    joint -= scores.log_rising(totals, prior.words * prior.eta)
    # The tokens of an earlier model are given, so their own likelihood is taken out.
    joint -= scores.log_rising(earlier.tokens, prior.eta)
    joint += scores.log_rising(earlier.totals(prior.width), prior.words * prior.eta)
    return {"perplexity": float(np.exp(-tokens / layout.tokens)), "log_likelihood": float(joint)}


def word_counts(layout: Layout, columns: Callable[[int], Array]) -> Array:
    """Gather the columns, which `columns` gives by number, into a table (words, topics)."""
    prior = layout.prior
    table = np.zeros((prior.words, prior.topics), np.int32)
    for column in range(layout.parts):
        own = np.flatnonzero(layout.column_of == column)
        if prior.lists:
            positions, topics, counts = scores.listed_counts(columns(column), layout.place_of[own])
            table[own[positions], topics] = counts
        else:
            table[own] = columns(column).reshape(-1, prior.width)[:, : prior.topics]
    return table
