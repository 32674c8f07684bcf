"""The back end that keeps artifacts in a folder, each at the path that its key spells.

An object is written under another name, synced, and renamed, so that it appears whole. The module
imports little, because commands read `store.json` through it before they load anything else.
"""

import errno
import io
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from fityard.store.files.artifacts import DATASETS, TOP_GROUPS, Artifact

PARTIAL = ".partial"  # the suffix of an object that is still being written
log = logging.getLogger(__name__)


class LocalArtifacts:
    """`Artifacts` in the folder `root`. The methods are described there."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def create(self) -> None:
        """Make the folders of the top groups, unless they are there."""
        for group in TOP_GROUPS:
            (self._root / group).mkdir(parents=True, exist_ok=True)

    def was_created(self) -> bool:
        """Tell whether a service has ever used this folder."""
        return self.exists(DATASETS)

    def put(self, key: str, source: Path) -> None:
        """Sync `source`, and rename it into place."""
        path = self._root / key
        if source.is_dir():
            sync(*_visible_in(source))
            source.chmod(path.parent.stat().st_mode)  # a temporary folder is its owner's alone
        sync(source)
        source.replace(path)
        sync(path.parent)

    @contextmanager
    def writer(self, key: str, durable: bool = True) -> Iterator[IO[bytes]]:
        """Lend a file beside the object's path, and rename it when it is whole."""
        path = self._root / key
        partial = path.with_suffix(PARTIAL)
        try:
            with _SyncingFile(io.FileIO(partial, "w")) as file:
                yield file
            partial.replace(path)
        except BaseException:
            remove(partial)
            raise
        if durable:
            sync(path.parent)

    def copy(self, source: str, key: str) -> None:
        """Make a hard link, which takes no room, and is safe because no object is edited."""
        path = self._root / key
        try:
            os.link(self._root / source, path)
        except OSError:  # not every file system has links
            shutil.copyfile(self._root / source, path)
        path.touch()
        sync(path, path.parent)

    @contextmanager
    def open(self, key: str) -> Iterator[Path]:
        """Lend the stored file or folder itself."""
        path = self._root / key
        if not path.exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
        yield path

    def reader(self, key: str) -> IO[bytes]:
        """Open the stored file itself."""
        return (self._root / key).open("rb")

    def read(self, key: str, start: int, stop: int) -> bytes:
        """Read a part of the stored file."""
        with self.reader(key) as file:
            file.seek(start)
            return file.read(stop - start)

    def exists(self, key: str) -> bool:
        """Tell whether the key's file or folder is there."""
        return (self._root / key).exists()

    def list(self, group: str) -> list[Artifact]:
        """List the group's folder, without the files that are still being written."""
        found = []
        with suppress(FileNotFoundError):
            for path in _visible_in(self._root / group):
                with suppress(FileNotFoundError):  # it was deleted just now
                    found.append(Artifact(f"{group}/{path.name}", path.stat().st_mtime))
        return sorted(found)

    def delete(self, key: str) -> None:
        """Remove the key's file or folder, and what a killed writer left of it."""
        path = self._root / key
        remove(path.with_suffix(PARTIAL))
        remove(path)

    def discard_unfinished(self, before: float) -> None:
        """Remove the partial files that were last written `before` that time."""
        for group in TOP_GROUPS:
            for path in (self._root / group).glob(f"*{PARTIAL}"):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime < before:
                        remove(path)


class _SyncingFile(io.BufferedWriter):
    """A file that reaches the disk whenever it is flushed or closed."""

    _unsynced = True

    def write(self, data: Any) -> int:
        self._unsynced = True
        return super().write(data)

    def flush(self) -> None:
        super().flush()
        if self._unsynced:  # a sync takes milliseconds even when there is nothing to write
            os.fsync(self.fileno())
            self._unsynced = False


def _visible_in(folder: Path) -> list[Path]:
    # NFS keeps a deleted file as `.nfs…` for as long as it is open.
    paths = (path for path in folder.iterdir() if not path.name.startswith("."))
    return [path for path in paths if path.suffix != PARTIAL]


def sync(*paths: Path) -> None:
    """Wait until these files or folders are on the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove(path: Path) -> None:
    """Delete a file or folder. What cannot go now is left for the janitor."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
        return
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        log.warning("%s cannot be deleted yet: %s", path, error.strerror)
