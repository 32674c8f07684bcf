"""The sampler on threads: one crew has every shard."""

from collections.abc import Generator, Iterator
from typing import Protocol

from fityard.data.arrays import Array
from fityard.data.matrix import SparseRows
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lda.crew import Alone, Crew, is_measured, metrics_of, word_counts
from fityard_workers.solvers.lda.layout import Layout, Shard, shard_rows, zeroed_counts

Sweeps = Generator[dict[str, float], None, None]


class Sampler(Protocol):
    def sweeps(self, last: int) -> Sweeps:
        """Yield after each sweep up to number `last`, with its metrics if it was measured."""

    def word_counts(self) -> Array:
        """Words × topics."""

    def document_counts(self) -> Iterator[Array]:
        """Each shard's documents × topics, with padding."""


class ThreadSampler:
    def __init__(self, layout: Layout, X: SparseRows, rows: Array, threads: Threads) -> None:
        shards = threads.map(
            lambda own: Shard.of(layout, own[0], X, own[1]), shard_rows(layout, rows)
        )
        columns = dict(enumerate(map(zeroed_counts, layout.column_sizes.tolist())))
        self.crew = Crew(layout, shards, columns, zeroed_counts(layout.prior.width))
        self._threads, self._done = threads, 0
        self.crew.sweep(0, Alone(), threads)

    def sweeps(self, last: int) -> Sweeps:
        crew = self.crew
        while self._done < last:
            self._done += 1
            crew.sweep(self._done, Alone(), self._threads)
            if is_measured(self._done, last):
                yield metrics_of(crew.layout, crew.measure(Alone(), self._threads), crew.totals)
            else:
                yield {}

    def word_counts(self) -> Array:
        return word_counts(self.crew.layout, self.crew.columns.__getitem__)

    def document_counts(self) -> Iterator[Array]:
        return (
            shard.counts.reshape(-1, self.crew.layout.prior.width) for shard in self.crew.shards
        )
