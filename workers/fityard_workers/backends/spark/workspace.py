"""A fit's `checkpoints.Workspace`, kept in `Artifacts`.

With a bucket, the driver and the executors share no folder. Each task then has a temporary data
folder, and takes its credentials from its own AWS_* variables.
"""

import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache, cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from fityard.data.arrays import Array
from fityard.errors import StoreAway
from fityard.store.files.artifacts import ATTACHMENT, WORK, Artifacts
from fityard.store.files.folder import Bucket, DataFolder
from fityard.store.files.local import LocalArtifacts

TASK_PATIENCE = 120.0  # seconds of an outage, after which a task fails and the driver waits instead
RANGES_AT_ONCE, RANGES_KEPT = 16, 1024


class StoredWorkspace:
    """The methods are described in `Workspace`. A copy in a task has no `folder`."""

    def __init__(
        self, root: Path, bucket: Bucket | None, job: str, folder: DataFolder | None = None
    ) -> None:
        self._root, self._bucket, self._job, self._folder = root, bucket, job, folder
        self.groups: set[str] = set()
        self._maps: dict[str, Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._root, self._bucket, self._job)

    @cached_property
    def _artifacts(self) -> Artifacts:
        if self._folder is not None:
            return self._folder.artifacts
        if self._bucket is None:
            return LocalArtifacts(self._root)
        from pyspark import SparkFiles

        # It goes with this object, or else when Spark clears the executor's folder.
        self._temporary = TemporaryDirectory(dir=SparkFiles.getRootDirectory())
        first_failure = cache(time.monotonic)

        def keep_waiting() -> bool:
            return first_failure() + TASK_PATIENCE > time.monotonic()

        return DataFolder(Path(self._temporary.name), 0, self._bucket, keep_waiting).artifacts

    def new_group(self) -> str:
        assert self._folder is not None
        group = f"{WORK}/{self._job}-{secrets.token_hex(6)}"
        with self._folder.staging() as empty:
            self._artifacts.put(group, empty.path)  # it gets the mode of `work`, for the executors
        self.groups.add(group)
        return group

    def discard(self, group: str) -> None:
        self._artifacts.delete(group)
        self.groups.discard(group)

    def writer(self, key: str) -> AbstractContextManager[IO[bytes]]:
        return self._artifacts.writer(key + ATTACHMENT, durable=False)

    def save(self, key: str, array: Array) -> None:
        array = np.ascontiguousarray(array)
        if self._folder is not None:
            self._folder.require_room(array.nbytes)
        with self.writer(key) as file:
            npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
            file.write(array.reshape(-1).view(np.uint8).data)

    def load(self, key: str) -> Array:
        with self._artifacts.reader(key + ATTACHMENT) as file:
            npy.read_magic(file)
            shape, _, dtype = npy.read_array_header_1_0(file)
            if 0 in shape:  # nothing can be mapped
                return np.empty(shape, dtype)
            return np.asarray(np.memmap(file, dtype, "r", file.tell(), shape))

    @cached_property
    def _read(self) -> Callable[[str, int, int], bytes]:
        return lru_cache(RANGES_KEPT)(self._artifacts.read)

    def ranges(self, key: str, starts: Array, stops: Array) -> tuple[Array, Array]:
        key += ATTACHMENT
        if self._bucket is None:  # a map reads only what is touched, and copies nothing
            if key not in self._maps:
                with self._artifacts.reader(key) as file:
                    self._maps[key] = np.asarray(np.memmap(file, np.uint8, "r"))
            return self._maps[key], starts
        with ThreadPoolExecutor(RANGES_AT_ONCE) as pool:
            pieces = pool.map(self._read, [key] * len(starts), starts.tolist(), stops.tolist())
            sizes = stops - starts
            return np.frombuffer(b"".join(pieces), np.uint8), np.cumsum(sizes) - sizes

    def is_away(self) -> bool:
        if self._bucket is None:
            return False
        from fityard.store.files.s3 import S3

        try:
            S3(self._bucket.url, self._bucket.timeout).under(WORK, most=1)
        except StoreAway:
            return True
        return False


@contextmanager
def workspace_of(folder: DataFolder, job: str) -> Iterator[StoredWorkspace]:
    """Lend the driver a workspace for a fit of `job`, and delete its files afterwards."""
    workspace = StoredWorkspace(folder.root, folder.bucket, job, folder)
    try:
        yield workspace
    finally:
        for group in list(workspace.groups):
            workspace.discard(group)
