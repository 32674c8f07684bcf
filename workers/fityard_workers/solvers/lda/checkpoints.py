"""The sampler's state on Spark: how it is written to a checkpoint, and loaded from one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fityard.data.arrays import Array
from fityard.data.matrix import SparseRows
from fityard_workers.backends.spark.checkpoints import Checkpoint, Workspace, part_key
from fityard_workers.backends.spark.rows import StoredRows
from fityard_workers.solvers.lda import priors
from fityard_workers.solvers.lda.kernels import Prior
from fityard_workers.solvers.lda.layout import Layout, Shard, zeroed_counts
from fityard_workers.solvers.lda.sweep import ShardGroup


@dataclass(frozen=True)
class CheckpointStore:
    """The training documents of one fit, and its checkpoints."""

    workspace: Workspace
    corpus: StoredRows
    layout: Layout

    def load_shard(self, number: int, start: Checkpoint | None) -> Shard:
        """Fetch one shard's documents. If `start` is None, its tokens have no topics yet."""
        layout = self.layout
        indptr, indices, values, _ = self.corpus.take(np.arange(*layout.cuts[number : number + 2]))
        X = SparseRows(indptr, indices, values, layout.prior.words)
        shard = Shard.of(layout, number, X, np.arange(len(X)))
        if start is not None:
            shard.set_topics(self.workspace.load(start.key("topics", number)), layout.prior.width)
        return shard

    def load_group(self, shards: range, start: Checkpoint | None) -> ShardGroup:
        """Load some shards, and the word columns that have the same numbers."""
        own = [self.load_shard(number, start) for number in shards]
        columns = {number: self.column(start, number) for number in shards}
        totals = self.layout.first_totals()
        if start is not None:
            totals[:] = self.totals(start)
        return ShardGroup(self.layout, own, columns, totals, self.prior(start))

    def column(self, checkpoint: Checkpoint | None, number: int) -> Array:
        """Return a writable copy of one column's word counts, or its first ones for None."""
        if checkpoint is None:
            return self.layout.first_column(number)
        counts = zeroed_counts(int(self.layout.column_sizes[number]))
        counts[:] = self.workspace.load(checkpoint.key("words", number))
        return counts

    def totals(self, checkpoint: Checkpoint) -> Array:
        """Return the number of tokens in each topic, of shape (width,)."""
        return np.array(self.workspace.load(checkpoint.key("totals")))

    def prior(self, checkpoint: Checkpoint | None) -> Prior:
        """Return the priors of a checkpoint. Only those that are learnt are kept in it."""
        if checkpoint is None or not self.layout.learns_priors:
            return self.layout.prior
        return priors.unpacked(self.layout.prior, self.workspace.load(checkpoint.key("priors")))

    def put_prior(self, prior: Prior, key: str) -> None:
        """Write a checkpoint's priors, if they are learnt."""
        if self.layout.learns_priors:
            self.workspace.save(key, priors.packed(prior))

    def documents(self, checkpoint: Checkpoint, number: int) -> Array:
        """Return the counts of shard `number`, of shape (documents, width)."""
        try:
            counts = self.workspace.load(checkpoint.key("documents", number))
        except FileNotFoundError:  # a checkpoint that was restored from a snapshot has none
            counts = self.load_shard(number, checkpoint).counts
        return counts.reshape(-1, self.layout.prior.width)

    def put(self, shards: ShardGroup, group: str, writer: str) -> None:
        """Write one task's parts of the checkpoint in `group`, but for the priors."""
        for shard in shards.shards:
            arrays = {
                "topics": shard.tokens.topic,
                "documents": shard.counts,
                "words": shards.columns[shard.number],
            }
            if shard.number == 0:
                arrays["totals"] = shards.totals
            for kind, array in arrays.items():
                self.workspace.save(part_key(group, writer, kind, shard.number), array)

    def state(self, checkpoint: Checkpoint) -> dict[str, Any]:
        """Return a checkpoint in the form of `Sampler.state`, as mapped arrays."""
        parts = range(self.layout.parts)
        mapped = {
            kind: [self.workspace.load(checkpoint.key(kind, number)) for number in parts]
            for kind in ("topics", "words")
        }
        state = {"sweep": checkpoint.step, "totals": self.totals(checkpoint), **mapped}
        if self.layout.learns_priors:
            state["priors"] = priors.packed(self.prior(checkpoint))
        return state

    def put_state(self, state: dict[str, Any], checkpoint: Checkpoint) -> None:
        """Write a snapshot from `Sampler.state` as `checkpoint`."""
        self.workspace.save(checkpoint.key("totals"), state["totals"])
        if self.layout.learns_priors:
            self.workspace.save(checkpoint.key("priors"), state["priors"])
        for kind in ("topics", "words"):
            for number, array in enumerate(state[kind]):
                self.workspace.save(checkpoint.key(kind, number), array)
