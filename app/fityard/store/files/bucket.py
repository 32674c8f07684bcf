"""The back end that keeps artifacts in an object store, with a cache on the local disk."""

import errno
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from fityard.data.arrays import ArrayFolder
from fityard.errors import StoreAway
from fityard.store.files.artifacts import ATTACHMENT, Artifact
from fityard.store.files.cache import Cache, Staging
from fityard.store.files.s3 import S3, StoredObject

log = logging.getLogger(__name__)


class BucketArtifacts:
    """`Artifacts` under one prefix of a bucket. The methods are described there."""

    def __init__(self, s3: S3, cache: Cache, staging: Staging) -> None:
        self._s3, self.cache, self._staging = s3, cache, staging

    def put(self, key: str, source: Path) -> None:
        """Upload `source`. A group also enters the cache, since its maker may soon open it."""
        if not source.is_dir():
            self._s3.upload({key: source})
            return
        files = sorted(source.iterdir(), key=lambda path: -path.stat().st_size)
        self._s3.upload({f"{key}/{path.name}": path for path in files})
        for path in files:
            if path.suffix == ATTACHMENT:
                path.unlink()
        self.cache.adopt(key, source)

    @contextmanager
    def writer(self, key: str, durable: bool = True) -> Iterator[IO[bytes]]:
        """Lend a local file, and upload it when it is whole."""
        with self._staging() as staged:
            with (staged.path / "object").open("wb") as file:
                yield file
            self.put(key, staged.path / "object")

    def copy(self, source: str, key: str) -> None:
        """Let the server copy the object."""
        if self._s3.find(source) is None:  # servers differ in how they refuse that
            raise _missing(source)
        self._s3.copy(source, key)

    @contextmanager
    def open(self, key: str) -> Iterator[Path]:
        """Lend the cache's copy, which is fetched first if need be."""
        with self.cache.holding(key, partial(self._fetch, key)) as folder:
            yield folder if _is_group(key) else folder / _name(key)

    def _fetch(self, key: str, staged: ArrayFolder) -> None:
        objects = self._objects(key)
        if not objects:
            raise _missing(key)
        if _is_group(key):
            objects = [one for one in objects if not one.key.endswith(ATTACHMENT)]
        size = sum(one.size for one in objects)
        self.cache.make_room(size)
        staged.require_room(size)
        self._s3.download({staged.path / _name(one.key): one for one in objects})

    def _objects(self, key: str, most: int | None = None) -> list[StoredObject]:
        if _is_group(key):
            return self._s3.under(key, most)
        return [found] if (found := self._s3.find(key)) else []

    def reader(self, key: str) -> IO[bytes]:
        """Download the object to a file without a name."""
        with self._staging() as staged:
            file = tempfile.TemporaryFile(dir=staged.path)  # noqa: SIM115 (the caller closes it)
        try:
            self._s3.stream(key, file)
        except BaseException:
            file.close()
            raise
        file.seek(0)
        return file

    def read(self, key: str, start: int, stop: int) -> bytes:
        """Ask the server for that range."""
        return self._s3.read(key, start, stop).tobytes()

    def exists(self, key: str) -> bool:
        """Ask the server, since the cache may hold what was deleted."""
        return bool(self._objects(key, most=1))

    def list(self, group: str) -> list[Artifact]:
        """A bucket has no folders, so a group counts as stored when its latest object was."""
        latest: dict[str, float] = {}
        for key, _, stored_at in self._s3.under(group):
            name = key.removeprefix(f"{group}/").partition("/")[0]
            latest[name] = max(latest.get(name, 0), stored_at)
        return sorted(Artifact(f"{group}/{name}", time) for name, time in latest.items())

    def delete(self, key: str) -> None:
        """Delete from the bucket and from this cache. Other caches drop it as they are tidied."""
        for cached in self.cache.keys():  # noqa: SIM118 (it is no dict)
            if cached == key or cached.startswith(f"{key}/"):
                self.cache.drop(cached)
        try:
            with suppress(FileNotFoundError):
                self._s3.delete([o.key for o in self._s3.under(key)] if _is_group(key) else [key])
        except StoreAway:
            log.info("%s cannot be deleted yet: the object store is away", key)

    def discard_unfinished(self, before: float) -> None:
        """Do nothing. The parts of an unfinished upload are for a lifecycle rule of the bucket."""


def _name(key: str) -> str:
    return key.rpartition("/")[2]


def _is_group(key: str) -> bool:
    return "." not in _name(key)


def _missing(key: str) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), key)
