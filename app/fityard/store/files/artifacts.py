"""The interface to stored files, which any back end must offer.

A key such as `models/mdl_0123456789abcdef.npz` names an object. A key such as
`datasets/ds_0123456789abcdef` names a group: the objects whose keys continue it after a slash.
The last part of an object's key has a dot, and that of a group has none.

The interface asks for no more than an object store with a local cache can give:

- An object appears whole or not at all, and is never edited. Storing under a key that is taken
  puts a new object in place of the old one, and whoever has the old one open keeps its bytes.
  Only snapshots and `store.json` are replaced in that way, so they are never `open`ed, which
  may give a cached copy.
- A group need not appear or go at once. Its record in Redis says when it is whole.
- There is no lock and no rename, and no process waits for a key to appear.
"""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple, Protocol

# The groups at the top, which always exist.
DATASETS, MODELS, SNAPSHOTS, OUTPUTS = "datasets", "models", "snapshots", "outputs"
WORK = "work"  # what a running job shares with Spark's executors. Names begin with the job's id
TOP_GROUPS = DATASETS, MODELS, SNAPSHOTS, OUTPUTS, WORK
ATTACHMENT = ".bin"  # the suffix of objects that are seldom read, and not opened with their group


class Artifact(NamedTuple):
    """An object or a group, as a listing shows it."""

    key: str
    stored_at: float  # in seconds since the epoch

    @property
    def name(self) -> str:
        """The last part of the key."""
        return self.key.rpartition("/")[2]


class Artifacts(Protocol):
    """Puts, opens, lists and deletes stored files.

    A local disk's failure raises OSError, and an object store's raises StoreAway. To ask for the
    bytes of a key that nothing has raises FileNotFoundError.
    """

    def put(self, key: str, source: Path) -> None:
        """Store a local file as an object, or a folder of files as a new group, durably.

        `source` lies in the scratch space, and is used up, so that a back end may move it instead
        of copying it. An object can be added to a group only after that group was put.
        """

    def writer(self, key: str, durable: bool = True) -> AbstractContextManager[IO[bytes]]:
        """Lend a file whose bytes become the object when the block ends without an exception.

        A key has one writer at a time. Flushing the file hands over what was written so far,
        which keeps the wait at the end short. Unless the object is `durable`, a power cut may
        bring back what the key held before.
        """

    def copy(self, source: str, key: str) -> None:
        """Store the object `source` under a new key too, where it counts as stored just now."""

    def open(self, key: str) -> AbstractContextManager[Path]:
        """Lend a local path that holds an object or a group, to read or to map but not to write.

        No cache drops it before the block ends, and a map or an open file outlasts that too.
        """

    def reader(self, key: str) -> IO[bytes]:
        """Open a file with an object's present bytes, for one use. No cache keeps them."""

    def read(self, key: str, start: int, stop: int) -> bytes:
        """Return an object's bytes from `start` up to `stop`, without fetching the others."""

    def exists(self, key: str) -> bool:
        """Tell whether an object or a group has this key, without fetching it."""

    def list(self, group: str) -> list[Artifact]:
        """Return the objects and groups directly within `group`, in the order of their keys."""

    def delete(self, key: str) -> None:
        """Remove an object or a group, if it is there. What cannot go now stays listed."""

    def discard_unfinished(self, before: float) -> None:
        """Free what killed writers left, if they last wrote `before` that time."""
