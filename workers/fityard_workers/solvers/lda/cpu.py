"""What the solver needs of a sampler, and the sampler that runs on threads."""

from collections.abc import Iterator
from typing import Any, Protocol

from fityard.data.arrays import Array
from fityard.data.matrix import SparseRows
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lda import priors
from fityard_workers.solvers.lda.kernels import Prior
from fityard_workers.solvers.lda.layout import Layout, Shard, shard_rows
from fityard_workers.solvers.lda.sweep import (
    ShardGroup,
    SingleGroup,
    is_measured,
    metrics_of,
    word_counts,
)


class Sampler(Protocol):
    """A Gibbs sampler on any back end."""

    done: int  # sweeps

    @property
    def settled(self) -> bool:
        """Whether the counts after sweep `done` are at hand. Only then may they be asked for."""

    def settle_soon(self) -> None:
        """Make `settled` hold after one of the next sweeps."""

    def sweep(self, last: int) -> dict[str, float]:
        """Do the next sweep of `last`, and return its metrics if it is one that is measured."""

    def measure(self) -> dict[str, float]:
        """Return the perplexity and the log likelihood of the settled counts."""

    def prior(self) -> Prior:
        """Return the priors that go with the settled counts."""

    def word_counts(self) -> Array:
        """Return how often each word has each topic, of shape (words, topics)."""

    def document_counts(self) -> Iterator[Array]:
        """Yield each shard's counts, (documents, width), padded after the topics."""

    def state(self) -> dict[str, Any]:
        """Return the snapshot, which is the same on every back end.

        The word counts could be rebuilt from the tokens' topics. They are saved because the order
        within a word's list affects later draws.
        """

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from what `state` returned."""


class ThreadSampler:
    """A `Sampler` in which one group holds every shard."""

    settled = True

    def __init__(self, layout: Layout, X: SparseRows, rows: Array, threads: Threads) -> None:
        own_rows = shard_rows(layout, rows)
        shards = threads.map(lambda own: Shard.of(layout, own[0], X, own[1]), own_rows)
        columns = {number: layout.first_column(number) for number in range(layout.parts)}
        self.group = ShardGroup(layout, shards, columns, layout.first_totals(), layout.prior)
        self._threads = threads
        self.done = 0
        self.group.sweep(0, SingleGroup(), threads)

    def settle_soon(self) -> None:
        """Do nothing, since the counts are at hand after every sweep."""

    def sweep(self, last: int) -> dict[str, float]:
        self.done += 1
        self.group.sweep(self.done, SingleGroup(), self._threads)
        return self.measure() if is_measured(self.done, last) else {}

    def measure(self) -> dict[str, float]:
        group = self.group
        sums = group.measure(SingleGroup(), self._threads)
        return metrics_of(group.layout, group.prior, sums, group.totals)

    def prior(self) -> Prior:
        return self.group.prior

    def word_counts(self) -> Array:
        return word_counts(self.group.layout, self.group.columns.__getitem__)

    def document_counts(self) -> Iterator[Array]:
        width = self.group.layout.prior.width
        return (shard.counts.reshape(-1, width) for shard in self.group.shards)

    def state(self) -> dict[str, Any]:
        group = self.group
        state = {
            "sweep": self.done,
            "totals": group.totals,
            "topics": [shard.tokens.topic for shard in group.shards],
            "words": [group.columns[shard.number] for shard in group.shards],
        }
        if group.layout.learns_priors:
            state["priors"] = priors.packed(group.prior)
        return state

    def restore(self, state: dict[str, Any]) -> None:
        group = self.group
        self.done = state["sweep"]
        group.totals[:] = state["totals"]
        if group.layout.learns_priors:
            group.prior = priors.unpacked(group.prior, state["priors"])
        for shard, topics, words in zip(group.shards, state["topics"], state["words"], strict=True):
            shard.set_topics(topics, group.layout.prior.width)
            group.columns[shard.number][:] = words
