"""What the driver and the executors hand each other, through a folder that they share.

Each attempt at a segment reads one checkpoint and writes another under a new name. So it can be
repeated, and a task that outlives its attempt spoils nothing.
"""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fityard.data.arrays import Array, ArrayFolder
from fityard.data.matrix import SparseRows
from fityard_workers.solvers.lda import priors
from fityard_workers.solvers.lda.kernels import Prior
from fityard_workers.solvers.lda.layout import Layout, Shard, shard_rows, zeroed_counts
from fityard_workers.solvers.lda.sweep import ShardGroup

PIECE = 1 << 20


class Report(NamedTuple):
    """What a segment tells the driver after each sweep."""

    sweep: int
    metrics: dict[str, float]
    ends_segment: bool  # such a sweep is always measured


class Checkpoint(NamedTuple):
    """The sampler's state after a sweep. The names of its files start with `name`."""

    name: str
    sweep: int


@dataclass(frozen=True)
class CheckpointStore:
    """The shared folder of one job: its corpus, checkpoints, reports and stop requests."""

    folder: ArrayFolder
    layout: Layout

    def put_corpus(self, X: SparseRows, rows: Array) -> None:
        """Copy the counts piece by piece. Only executors turn them into tokens."""
        for name, array in zip(("indptr", "indices", "values"), X.arrays, strict=True):
            if array is not None:
                with self.folder.writer(name, array.dtype) as writer:
                    for start in range(0, len(array), PIECE):
                        writer.append(array[start : start + PIECE])
        self.folder.save("rows", rows)

    def load_group(self, shards: range, start: Checkpoint | None) -> ShardGroup:
        """Load some shards, and the word columns that have the same numbers.

        If `start` is None the tokens have no topics yet, and are in no count.
        """
        folder, layout = self.folder, self.layout
        arrays = folder.load("indptr"), folder.load("indices"), folder.get("values")
        X = SparseRows(*arrays, layout.prior.words)
        rows = dict(shard_rows(layout, folder.load("rows")))
        own = [Shard.of(layout, number, X, rows[number]) for number in shards]
        columns = {number: self.column(start, number) for number in shards}
        group = ShardGroup(layout, own, columns, layout.first_totals(), self.prior(start))
        if start is not None:
            group.totals[:] = folder.load(f"{start.name}-totals")
            for shard in own:
                topics = folder.load(f"{start.name}-topics-{shard.number}")
                shard.set_topics(topics, layout.prior.width)
        return group

    def column(self, checkpoint: Checkpoint | None, number: int) -> Array:
        """Return a writable copy of one column's word counts, or its first ones for None."""
        if checkpoint is None:
            return self.layout.first_column(number)
        counts = zeroed_counts(int(self.layout.column_sizes[number]))
        counts[:] = self.folder.load(f"{checkpoint.name}-words-{number}")
        return counts

    def totals(self, checkpoint: Checkpoint) -> Array:
        """Return the number of tokens in each topic, of shape (width,)."""
        return np.array(self.folder.load(f"{checkpoint.name}-totals"))

    def prior(self, checkpoint: Checkpoint | None) -> Prior:
        """Return the priors of a checkpoint. Only those that are learnt are kept in it."""
        if checkpoint is None or not self.layout.learns_priors:
            return self.layout.prior
        return priors.unpacked(self.layout.prior, self.folder.load(f"{checkpoint.name}-priors"))

    def put_prior(self, prior: Prior, name: str) -> None:
        """Write the priors of the checkpoint `name`, if they are learnt."""
        if self.layout.learns_priors:
            self.folder.save(f"{name}-priors", priors.packed(prior))

    def documents(self, checkpoint: Checkpoint, number: int) -> Array:
        """Return the counts of shard `number`, of shape (documents, width)."""
        if (counts := self.folder.get(f"{checkpoint.name}-documents-{number}")) is None:
            # A checkpoint that was restored from a snapshot has none, so count them afresh.
            counts = self.load_group(range(number, number + 1), checkpoint).shards[0].counts
        return counts.reshape(-1, self.layout.prior.width)

    def put(self, group: ShardGroup, name: str) -> None:
        """Write one group's part of the checkpoint `name`."""
        for shard in group.shards:
            self.folder.save(f"{name}-topics-{shard.number}", shard.tokens.topic)
            self.folder.save(f"{name}-documents-{shard.number}", shard.counts)
            self.folder.save(f"{name}-words-{shard.number}", group.columns[shard.number])
        if group.shards[0].number == 0:
            self.folder.save(f"{name}-totals", group.totals)

    def state(self, checkpoint: Checkpoint) -> dict[str, Any]:
        """Return a checkpoint in the form of `Sampler.state`, as mapped arrays."""
        parts = range(self.layout.parts)
        mapped = {
            kind: [self.folder.load(f"{checkpoint.name}-{kind}-{number}") for number in parts]
            for kind in ("topics", "words")
        }
        state = {"sweep": checkpoint.sweep, "totals": self.totals(checkpoint), **mapped}
        if self.layout.learns_priors:
            state["priors"] = priors.packed(self.prior(checkpoint))
        return state

    def put_state(self, state: dict[str, Any], name: str) -> None:
        """Write a snapshot from `Sampler.state` as the checkpoint `name`."""
        self.folder.save(f"{name}-totals", state["totals"])
        if self.layout.learns_priors:
            self.folder.save(f"{name}-priors", state["priors"])
        for kind in ("topics", "words"):
            for number, array in enumerate(state[kind]):
                self.folder.save(f"{name}-{kind}-{number}", array)

    def ask_to_end(self, name: str) -> None:
        """Ask the segment `name` to end after the sweep that it is doing."""
        (self.folder.path / f"{name}-end").touch()

    def asked_to_end(self, name: str) -> bool:
        return (self.folder.path / f"{name}-end").exists()

    def discard(self, name: str) -> None:
        """Delete every file of the segment `name`."""
        for path in self.folder.path.glob(f"{name}-*"):
            path.unlink(missing_ok=True)

    def report(self, name: str, report: Report) -> None:
        """Append a report of the segment `name`.

        This fails once the job's folder is gone, which ends the tasks of a cancelled job.
        """
        with (self.folder.path / f"{name}-reports").open("a") as file:
            file.write(json.dumps(report) + "\n")

    def reports(self, name: str, skip: int) -> list[Report]:
        """Return the complete reports of the segment `name` after the first `skip`."""
        path = self.folder.path / f"{name}-reports"
        whole_lines = path.read_text().split("\n")[skip:-1] if path.exists() else []
        return [Report(*json.loads(line)) for line in whole_lines]
