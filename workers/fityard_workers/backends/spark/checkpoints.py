"""What the driver and the executors hand each other: arrays in groups, and checkpoints of them.

Each attempt at a segment reads one checkpoint and writes another into a new group, and each attempt
at a task writes under a name of its own. Spark's result says which of those count. So anything can
be repeated, and a speculative task, or one that outlives its segment, spoils nothing.
"""

from contextlib import AbstractContextManager
from typing import IO, NamedTuple, Protocol

from fityard.data.arrays import Array

DRIVER = "driver"  # the name under which the driver writes


class Workspace(Protocol):
    """The stored files of one fit. A task may be sent a copy, which reaches the same files.

    A key is a group, a slash and a name. Each key is written only once.
    """

    def new_group(self) -> str:
        """Make a group that goes when the fit ends. Only the driver may."""

    def discard(self, group: str) -> None:
        """Delete a group before that."""

    def save(self, key: str, array: Array) -> None:
        """Store an array."""

    def load(self, key: str) -> Array:
        """Return a stored array, mapped and read-only."""

    def writer(self, key: str) -> AbstractContextManager[IO[bytes]]:
        """Lend a file for raw bytes, which `ranges` can read."""

    def ranges(self, key: str, starts: Array, stops: Array) -> tuple[Array, Array]:
        """Return a buffer of bytes that holds these byte ranges, and where each starts in it."""

    def is_away(self) -> bool:
        """Tell whether the object store fails to answer just now."""


class Checkpoint(NamedTuple):
    """A fit's state after a step, in as many parts as the fit has shards."""

    group: str
    step: int
    writers: tuple[str, ...]  # by part

    def key(self, kind: str, part: int = 0) -> str:
        """Return the key of one array. What belongs to no shard is in part 0."""
        return part_key(self.group, self.writers[part], kind, part)


def part_key(group: str, writer: str, kind: str, part: int = 0) -> str:
    """Return the key under which `writer` stores one array of a checkpoint."""
    return f"{group}/{writer}-{kind}-{part}"


def task_name() -> str:
    """Return a name that only this attempt at this Spark task has."""
    from pyspark import TaskContext

    task = TaskContext.get()
    assert task is not None
    return f"task{task.taskAttemptId()}"
