"""The sampler on threads: one crew has every shard."""

from collections.abc import Iterator
from typing import Any, Protocol

from fityard.data.arrays import Array
from fityard.data.matrix import SparseRows
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lda.layout import Layout, Shard, shard_rows, zeroed_counts
from fityard_workers.solvers.lda.sweep import Alone, Crew, is_measured, metrics_of, word_counts


class Sampler(Protocol):
    done: int  # sweeps

    @property
    def settled(self) -> bool:
        """Whether the counts after sweep `done` are at hand. Only then may they be asked for."""

    def settle_soon(self) -> None: ...

    def sweep(self, last: int) -> dict[str, float]:
        """Do the next sweep of `last`, and return its metrics if it is one that is measured."""

    def measure(self) -> dict[str, float]: ...

    def word_counts(self) -> Array:
        """Words × topics."""

    def document_counts(self) -> Iterator[Array]:
        """Each shard's documents × topics, with padding."""

    def state(self) -> dict[str, Any]:
        """The same on every back end. The words' lists are in it, since their order counts."""

    def restore(self, state: dict[str, Any]) -> None: ...


class ThreadSampler:
    settled = True

    def __init__(self, layout: Layout, X: SparseRows, rows: Array, threads: Threads) -> None:
        own_rows = shard_rows(layout, rows)
        shards = threads.map(lambda own: Shard.of(layout, own[0], X, own[1]), own_rows)
        columns = dict(enumerate(map(zeroed_counts, layout.column_sizes.tolist())))
        self.crew = Crew(layout, shards, columns, zeroed_counts(layout.prior.width))
        self._threads, self.done = threads, 0
        self.crew.sweep(0, Alone(), threads)

    def settle_soon(self) -> None:
        """It always has."""

    def sweep(self, last: int) -> dict[str, float]:
        self.done += 1
        self.crew.sweep(self.done, Alone(), self._threads)
        return self.measure() if is_measured(self.done, last) else {}

    def measure(self) -> dict[str, float]:
        crew = self.crew
        return metrics_of(crew.layout, crew.measure(Alone(), self._threads), crew.totals)

    def word_counts(self) -> Array:
        return word_counts(self.crew.layout, self.crew.columns.__getitem__)

    def document_counts(self) -> Iterator[Array]:
        width = self.crew.layout.prior.width
        return (shard.counts.reshape(-1, width) for shard in self.crew.shards)

    def state(self) -> dict[str, Any]:
        crew = self.crew
        return {
            "sweep": self.done,
            "totals": crew.totals,
            "topics": [shard.tokens.topic for shard in crew.shards],
            "words": [crew.columns[shard.number] for shard in crew.shards],
        }

    def restore(self, state: dict[str, Any]) -> None:
        crew = self.crew
        self.done, crew.totals[:] = state["sweep"], state["totals"]
        for shard, topics, words in zip(crew.shards, state["topics"], state["words"], strict=True):
            shard.adopt(topics, crew.layout.prior.width)
            crew.columns[shard.number][:] = words
