"""The data folder, which the API and the workers share."""

import errno
import fcntl
import json
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fityard.data.arrays import ArrayFolder, Spool, flush
from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix
from fityard.data.table import Table
from fityard.errors import CannotStart, Conflict
from fityard.schemas.versions import FORMATS, require_readable
from fityard.store.marker import MARKER, require_known_format

NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
MANIFEST = "manifest.json"
ABANDONED_AFTER = 60  # seconds, for a staging folder whose lock nobody holds
UNCLAIMED_AFTER = 3600  # for anything else in scratch/, which a library may have put there
log = logging.getLogger(__name__)


def remove(path: Path) -> None:
    """Delete a file or folder. What cannot go now is left for a later tidying."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
        return
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        log.warning("%s cannot be deleted yet: %s", path, error.strerror)


def files_in(folder: Path) -> list[Path]:
    """List a dataset's files. NFS keeps a deleted file as `.nfs…` for as long as it is open."""
    return [path for path in folder.iterdir() if not path.name.startswith(".") and path.is_file()]


class DataFolder:
    def __init__(self, root: Path, reserve: int = 0) -> None:
        self.root, self._reserve = root.expanduser().resolve(), reserve
        require_known_format(self.root)
        self.scratch = self.root / "scratch"
        self._datasets = self.root / "datasets"
        try:
            for folder in (self.scratch, self._datasets):
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            detail = f"Cannot use {self.root}: {error.strerror}. Pass another --data-dir."
            raise CannotStart(detail) from None

    def identity(self) -> str | None:
        marker = self.root / MARKER
        return json.loads(marker.read_text())["id"] if marker.exists() else None

    def mark(self, identity: str) -> None:
        with self.staging() as staged:
            fresh = staged.path / MARKER
            fresh.write_text(json.dumps({"format": FORMATS["store"], "id": identity}))
            flush(fresh)
            fresh.replace(self.root / MARKER)

    def require_room(self, size: int = 0) -> None:
        """Keep a reserve, because Redis may log to this disk, and stops when it cannot."""
        if shutil.disk_usage(self.root).free - size < self._reserve:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def take_temporary_files(self) -> None:
        """Have this process's temporary files here, since /tmp is often small, or memory."""
        tempfile.tempdir = str(self.scratch)
        Spool.require_room = self.require_room

    @contextmanager
    def staging(self) -> Iterator[ArrayFolder]:
        """Lend an empty folder, and remove it afterwards unless it was kept."""
        path = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            with _lock_of(path).open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)  # a killed process lets go of it
                yield ArrayFolder(path, self.require_room)
        finally:
            remove(path)
            remove(_lock_of(path))

    def keep_dataset(self, staged: ArrayFolder, name: str, kind: str) -> None:
        """Put a dataset in place, whole and on the disk, before any record names it."""
        self.require_room()
        (staged.path / MANIFEST).write_text(
            json.dumps({"format": FORMATS["dataset"], "kind": kind})
        )
        for leftover in filter(Path.is_dir, staged.path.iterdir()):
            remove(leftover)
        flush(*files_in(staged.path), staged.path)
        staged.path.chmod(self._datasets.stat().st_mode)
        staged.path.rename(self._datasets / name)
        flush(self._datasets)

    def open_dataset(self, name: str) -> Dataset:
        path = self._datasets / name
        try:
            manifest = json.loads((path / MANIFEST).read_text())
            require_readable(manifest["format"], "dataset")
            return (Table if manifest["kind"] == "table" else Matrix).load(ArrayFolder(path))
        except FileNotFoundError:
            raise Conflict(
                "dataset_files_missing",
                f"The files of {name} are not in the data folder. The API and every worker must "
                "share FITYARD_DATA_DIR. If the files are lost, delete and upload it again.",
            ) from None

    def dataset_file(self, name: str, file: str) -> Path | None:
        path = self._datasets / name / file
        return path if path.exists() else None

    def remove_dataset(self, name: str) -> None:
        shutil.rmtree(self._datasets / name, ignore_errors=True)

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
