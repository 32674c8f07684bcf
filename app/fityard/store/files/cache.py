"""The local copies of an object store's artifacts, which several processes may share.

Each entry is a folder, which appears whole by a rename and never changes. Whoever uses it holds a
shared lock on it, and to drop it takes an exclusive one. A killed process lets go of its locks.
"""

import fcntl
import os
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from filelock import FileLock

from fityard.data.arrays import ArrayFolder
from fityard.store.files.local import sync

Staging = Callable[[], AbstractContextManager[ArrayFolder]]
FETCH_LOCKS = 256


class _Entry(NamedTuple):
    used_at: float
    size: int
    path: Path


class Cache:
    """Keeps at most `limit` bytes in `root`, beyond which it holds only entries that are in use."""

    def __init__(self, root: Path, limit: int, staging: Staging) -> None:
        self._entries, self._locks = root / "entries", root / "locks"
        self._limit, self._staging = limit, staging
        self._is_over = False
        for folder in (self._entries, self._locks):
            folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def holding(self, key: str, fetch: Callable[[ArrayFolder], None]) -> Iterator[Path]:
        """Lend the folder of a key. If there is none, `fetch` first fills an empty one."""
        path = self._path(key)
        with ExitStack() as held:
            held.callback(self._trim_if_over)
            while not _pin(path, held):
                # One process fetches, and the others wait for it. Keys share a few lock files,
                # since those can never be removed safely.
                turn = FileLock(self._locks / str(zlib.crc32(key.encode()) % FETCH_LOCKS))
                with turn, self._staging() as staged:
                    if not path.exists():
                        fetch(staged)
                        _pin(staged.path, held)
                        self.adopt(key, staged.path)
            yield path

    def adopt(self, key: str, folder: Path) -> None:
        """Take a folder of the scratch space as a key's entry."""
        sync(*folder.iterdir(), folder)  # or a power cut could leave it with files cut short
        self.drop(key)
        _mark_used(folder)
        with suppress(OSError):  # an earlier copy is in use, and is as good
            folder.rename(self._path(key))
        self.make_room(0)

    def make_room(self, size: int) -> None:
        """Drop the entries that were used longest ago, until `size` more bytes would fit."""
        entries = sorted(self._listed())
        excess = sum(entry.size for entry in entries) + size - self._limit
        for entry in entries:
            if excess > 0 and self._drop(entry.path):
                excess -= entry.size
        self._is_over = excess > 0

    def keys(self) -> list[str]:
        return [unquote(path.name) for path in self._entries.iterdir()]

    def drop(self, key: str) -> None:
        """Remove a key's entry, unless it is in use."""
        self._drop(self._path(key))

    def _trim_if_over(self) -> None:
        if self._is_over:
            self.make_room(0)

    def _path(self, key: str) -> Path:
        return self._entries / quote(key, safe="")

    def _listed(self) -> Iterator[_Entry]:
        for path in self._entries.iterdir():
            with suppress(FileNotFoundError):  # another process has dropped it just now
                size = sum(file.stat().st_size for file in path.iterdir())
                yield _Entry(path.stat().st_mtime, size, path)

    def _drop(self, path: Path) -> bool:
        """Tell whether the entry is gone."""
        try:
            with ExitStack() as held:
                if _lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB, held):
                    with self._staging() as bin_:  # it goes at once, and is deleted at leisure
                        path.rename(bin_.path / "dropped")
        except BlockingIOError:
            return False
        return True


def _lock(path: Path, mode: int, held: ExitStack) -> bool:
    """Lock a folder until `held` closes, and tell whether it is still the one at `path`."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        held.callback(os.close, descriptor)
        fcntl.flock(descriptor, mode)
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def _pin(path: Path, held: ExitStack) -> bool:
    """Keep an entry until `held` closes, and mark it as used. False means that there is none."""
    if is_there := _lock(path, fcntl.LOCK_SH, held):
        _mark_used(path)
    return is_there


def _mark_used(path: Path) -> None:
    now = time.time_ns()  # the file system's own clock ticks only every few milliseconds
    os.utime(path, ns=(now, now))
