"""A sweep, as every engine does it.

A group holds some consecutive shards, and as many columns of word counts. On diagonal d, shard s
samples column (s + d) mod P from its own copy of the topic totals. The changes to those are then
added up, as integers, and one column moves on to the group before. On threads one group has it all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lda import kernels, scores
from fityard_workers.solvers.lda.layout import Layout, Shard, zeroed_counts

MEASURE_EVERY = 20


class Communicator(Protocol):
    """How a group reaches the others."""

    def all_reduce(self, own: Array) -> Array:
        """Return the sum of every group's array."""

    def rotate(self, leaving: Array, arriving: int) -> Array:
        """Give a column's counts to the group before, and return those of column `arriving`."""


class SingleGroup:
    def all_reduce(self, own: Array) -> Array:
        return own

    def rotate(self, leaving: Array, arriving: int) -> Array:
        return leaving


def is_measured(sweep: int, last: int) -> bool:
    return sweep in (1, 2, 5, 10, last) or sweep % MEASURE_EVERY == 0


@dataclass
class ShardGroup:
    layout: Layout
    shards: list[Shard]
    columns: dict[int, Array]
    totals: Array

    def sample(self, sweep: int, diagonal: int, threads: Threads) -> Array:
        """Sample this group's blocks, and return the change to the totals. Sweep 0 is the start."""
        prior, seed = self.layout.prior, self.layout.seed
        run: Callable[..., None] = kernels.sample_lists if prior.lists else kernels.sample_dense
        run = run if sweep else kernels.scatter

        def block(shard: Shard) -> Array:
            column, totals = (
                (shard.number + diagonal) % self.layout.parts,
                zeroed_counts(prior.width),
            )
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
        for diagonal in range(self.layout.parts):
            self.totals += peers.all_reduce(self.sample(number, diagonal, threads))
            self._rotate(diagonal, peers)

    def measure(self, peers: Communicator, threads: Threads) -> Array:
        """Return each shard's part of the two scores. Kept apart, they add up alike anywhere."""
        prior, parts = self.layout.prior, self.layout.parts
        sums = np.zeros((parts, 2))

        def own(shard: Shard) -> None:
            lengths = shard.counts.reshape(-1, prior.width).sum(axis=1, dtype=np.int32)
            mass, words = prior.topics * prior.alpha, self.columns[shard.number]
            if prior.lists:
                places = self.layout.place_of[self.layout.column_of == shard.number]
                words = scores.listed_counts(words, places)[2]
            joint = scores.log_rising(shard.counts, prior.alpha) - scores.log_rising(lengths, mass)
            joint += scores.log_rising(words, prior.eta)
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


def metrics_of(layout: Layout, sums: Array, totals: Array) -> dict[str, float]:
    tokens, joint = sums.sum(axis=0)
    joint -= scores.log_rising(totals, layout.prior.words * layout.prior.eta)
    return {"perplexity": float(np.exp(-tokens / layout.tokens)), "log_likelihood": float(joint)}


def word_counts(layout: Layout, columns: Callable[[int], Array]) -> Array:
    """Gather the columns into one table of words × topics."""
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
