"""The data folder: a process's scratch space, and its way to the stored files.

Whatever is being made, such as the arrays of an upload, is written to `scratch/` first. It becomes
a stored file only when it is put into `artifacts`.
"""

import errno
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import IO

from fityard.data.arrays import ArrayFolder, Spool
from fityard.errors import CannotStart
from fityard.store.files.artifacts import Artifacts
from fityard.store.files.local import LocalArtifacts, remove, sync

NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
SYNC_SECONDS = 0.1
ABANDONED_AFTER = 60  # seconds, for a staging folder whose lock nobody holds
UNCLAIMED_AFTER = 3600  # for anything else in scratch/, which a library may have put there


class DataFolder:
    """The folder `root`, made if need be, on whose disk `reserve` bytes are to stay free."""

    def __init__(self, root: Path, reserve: int = 0) -> None:
        self.root = root.expanduser().resolve()
        self.scratch = self.root / "scratch"
        self._reserve = reserve
        local = LocalArtifacts(self.root)
        try:
            self.scratch.mkdir(parents=True, exist_ok=True)
            local.create()
        except OSError as error:
            detail = f"Cannot use {self.root}: {error.strerror}. Pass another --data-dir."
            raise CannotStart(detail) from None
        self.artifacts: Artifacts = local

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
