"""The data folder: a process's scratch space, and its way to the stored files.

Whatever is being made, such as the arrays of an upload, is written to `scratch/` first. It becomes
a stored file only when it is put into `artifacts`. Those lie in the folder too, or else in a
bucket, of which the folder then holds a cache.
"""

import errno
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import IO, TYPE_CHECKING, NamedTuple, Self

from fityard.data.arrays import ArrayFolder, Spool
from fityard.errors import CannotStart
from fityard.store.files.artifacts import DATASETS, Artifacts
from fityard.store.files.local import LocalArtifacts, remove, sync

if TYPE_CHECKING:
    from fityard.settings import Settings
    from fityard.store.files.cache import Cache

NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
MUST_SHARE = "The API and every worker must share FITYARD_STORE_URL, or else FITYARD_DATA_DIR."
SYNC_SECONDS = 0.1
ABANDONED_AFTER = 60  # seconds, for a staging folder whose lock nobody holds
UNCLAIMED_AFTER = 3600  # for anything else in scratch/, which a library may have put there


class Bucket(NamedTuple):
    """How to reach an object store. It holds no credentials, so it may be sent to an executor."""

    url: str
    cache_bytes: int
    timeout: float


class DataFolder:
    """The folder `root`, made if need be, on whose disk `reserve` bytes are to stay free.

    While a `bucket` is away, its use waits for as long as `keep_waiting` returns True.
    """

    def __init__(
        self,
        root: Path,
        reserve: int = 0,
        bucket: Bucket | None = None,
        keep_waiting: Callable[[], bool] = lambda: False,
    ) -> None:
        self.root = root.expanduser().resolve()
        self.scratch = self.root / "scratch"
        self._reserve, self.bucket = reserve, bucket
        self.cache: Cache | None = None
        try:
            self.scratch.mkdir(parents=True, exist_ok=True)
            self.artifacts = self._local() if bucket is None else self._remote(bucket, keep_waiting)
        except OSError as error:
            detail = f"Cannot use {self.root}: {error.strerror}. Pass another --data-dir."
            raise CannotStart(detail) from None

    @classmethod
    def of(cls, settings: "Settings", keep_waiting: Callable[[], bool] = lambda: False) -> Self:
        """Return the folder, and the bucket if any, that the settings name."""
        bucket = None
        if settings.store_url:
            bucket = Bucket(
                settings.store_url, settings.cache_bytes, settings.store_timeout_seconds
            )
        return cls(settings.data_dir, settings.min_free_bytes, bucket, keep_waiting)

    def _local(self) -> Artifacts:
        artifacts = LocalArtifacts(self.root)
        artifacts.create()
        return artifacts

    def _remote(self, bucket: Bucket, keep_waiting: Callable[[], bool]) -> Artifacts:
        from fityard.store.files.bucket import BucketArtifacts
        from fityard.store.files.cache import Cache
        from fityard.store.files.s3 import S3

        if LocalArtifacts(self.root).list(DATASETS):
            raise CannotStart(
                f"{self.root} holds datasets of its own, which FITYARD_STORE_URL would hide. Move "
                "them by `fityard backup` without it and `fityard restore` with it, into a new "
                "data folder."
            )
        self.cache = Cache(self.root / "cache", bucket.cache_bytes, self.staging)
        s3 = S3(bucket.url, bucket.timeout, keep_waiting)
        return BucketArtifacts(s3, self.cache, self.staging)

    @property
    def place(self) -> str:
        """Where the stored files lie, for a message."""
        return self.bucket.url if self.bucket else str(self.root)

    def require_room(self, size: int = 0) -> None:
        """Raise OSError unless `size` more bytes would leave the reserve free.

        Redis may keep its log on this disk, and it stops when it cannot write there.
        """
        if shutil.disk_usage(self.root).free - size < self._reserve:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def take_temporary_files(self) -> None:
        """Keep this process's temporary files here, since /tmp is often small or in memory."""
        tempfile.tempdir = str(self.scratch)
        Spool.require_room = self.require_room

    @contextmanager
    def staging(self) -> Iterator[ArrayFolder]:
        """Lend an empty folder, and remove it afterwards unless it was put into `artifacts`."""
        path = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            with _lock_of(path).open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)  # a killed process lets go of it
                yield ArrayFolder(path, self.require_room)
        finally:
            remove(path)
            remove(_lock_of(path))

    @contextmanager
    def syncing(self, staged: ArrayFolder, received: Sequence[Path] = ()) -> Iterator[None]:
        """Keep syncing the files in `staged` and those `received`, so that a put waits less."""
        done = Event()

        def keep_syncing() -> None:
            while not done.wait(SYNC_SECONDS):
                for path in [*received, *filter(Path.is_file, staged.path.iterdir())]:
                    with suppress(FileNotFoundError):  # a reader may start a file again
                        sync(path)

        with ThreadPoolExecutor(1) as thread:
            syncer = thread.submit(keep_syncing)
            try:
                yield
            finally:
                done.set()
            syncer.result()  # the system reports a failed write only once

    @contextmanager
    def incoming(self) -> Iterator[IO[bytes]]:
        """Lend an empty file for an upload. It has a name, so it can be kept without a copy."""
        with self.staging() as folder, (folder.path / "upload").open("w+b") as file:
            yield file

    def clear_scratch(self) -> None:
        """Remove what killed processes left, sparing uploads that others may be reading."""
        for path in self.scratch.iterdir():
            if path.name.startswith(".nfs"):  # it goes by itself, once it is closed
                continue
            with suppress(FileNotFoundError, BlockingIOError, PermissionError):
                age = time.time() - path.stat().st_mtime
                if not _lock_of(path).exists():
                    if age > UNCLAIMED_AFTER:
                        remove(path)
                elif age > ABANDONED_AFTER:
                    with _lock_of(path).open("a") as lock:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        remove(path)
                    remove(_lock_of(path))


def _lock_of(staged: Path) -> Path:
    return staged.with_suffix(".lock")
