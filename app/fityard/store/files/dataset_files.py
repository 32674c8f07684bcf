"""The files of datasets: one group of artifacts each.

A group holds the dataset's arrays, a manifest with its kind and format, and, if they were kept,
the uploaded files from which it can be read again.
"""

import json
import os
import shutil
import weakref
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal

from fityard.data.arrays import ArrayFolder
from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix
from fityard.data.table import Table
from fityard.errors import Conflict
from fityard.schemas.versions import FORMATS, require_readable
from fityard.store.files.artifacts import ATTACHMENT, DATASETS
from fityard.store.files.folder import MUST_SHARE, DataFolder
from fityard.store.files.local import remove

if TYPE_CHECKING:
    from fityard.formats.tables.kept import KeptCells

MANIFEST = "manifest.json"
Part = Literal["source", "vocabulary"]  # the uploaded file, and the one that names its features
Uploads = Mapping[Part, IO[bytes]]


def dataset_key(name: str) -> str:
    """Return the key of the group that holds a dataset's files."""
    return f"{DATASETS}/{name}"


def _upload_key(name: str, part: Part) -> str:
    return f"{dataset_key(name)}/{part}{ATTACHMENT}"


class DatasetFiles:
    """Stores, maps and deletes the files of datasets, by their ids."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._artifacts = folder.artifacts

    def syncing(self, staged: ArrayFolder, uploads: Uploads) -> AbstractContextManager[None]:
        """Sync the files that `put` will store while they are being made, so that it waits less."""
        received = [path for file in uploads.values() if (path := self._path_of(file))]
        return self._folder.syncing(staged, received)

    def put(self, name: str, kind: str, staged: ArrayFolder, uploads: Uploads) -> None:
        """Store the arrays that a reader wrote to `staged`, and each upload."""
        for part, file in uploads.items():
            self._stage_upload(part, file, staged)
        self._folder.require_room()
        manifest = {"format": FORMATS["dataset"], "kind": kind}
        (staged.path / MANIFEST).write_text(json.dumps(manifest))
        for leftover in filter(Path.is_dir, staged.path.iterdir()):
            remove(leftover)
        self._artifacts.put(dataset_key(name), staged.path)

    def open(self, name: str) -> Dataset:
        """Return a dataset whose arrays are mapped from its files, which stay while it lives."""
        try:
            with ExitStack() as held:
                path = held.enter_context(self._artifacts.open(dataset_key(name)))
                manifest = json.loads((path / MANIFEST).read_text())
                require_readable(manifest["format"], "dataset")
                kind = Table if manifest["kind"] == "table" else Matrix
                dataset = kind.load(ArrayFolder(path))
                weakref.finalize(dataset, held.pop_all().close)
                return dataset
        except FileNotFoundError:
            raise Conflict(
                "dataset_files_missing",
                f"The files of {name} are missing. {MUST_SHARE} If the files are lost, delete "
                "and upload it again.",
            ) from None

    def open_kept(self, name: str) -> "KeptCells | None":
        """Map the columns that were kept as written, if the file was read for a predict job."""
        from fityard.formats.tables.kept import load_kept  # a worker's parent does without Arrow

        with self._artifacts.open(dataset_key(name)) as path:
            return load_kept(path)

    def exist(self, name: str) -> bool:
        """Tell whether any files of a dataset are stored here."""
        return self._artifacts.exists(dataset_key(name))

    def has_manifest(self, name: str) -> bool:
        """Tell whether the file without which a dataset cannot be opened is there."""
        return self._artifacts.exists(f"{dataset_key(name)}/{MANIFEST}")

    def open_upload(self, name: str, part: Part) -> IO[bytes] | None:
        """Open a file that the dataset was read from, or return None if it was not kept."""
        try:
            return self._artifacts.reader(_upload_key(name, part))
        except FileNotFoundError:
            return None

    def add_missing_uploads(self, name: str, uploads: Uploads) -> None:
        """Add the uploaded files to a dataset from a release that did not keep them."""
        if not self.has_manifest(name):
            return  # its files are lost, and uploads alone would not mend that
        for part, file in uploads.items():
            key = _upload_key(name, part)
            if not self._artifacts.exists(key):
                with self._folder.staging() as staged:
                    self._artifacts.put(key, self._stage_upload(part, file, staged))

    def remove(self, name: str) -> None:
        """Delete a dataset's files."""
        self._artifacts.delete(dataset_key(name))

    def _path_of(self, file: IO[bytes]) -> Path | None:
        """Return where an upload lies, if it came as one of the folder's `incoming` files."""
        name = getattr(file, "name", None)
        if isinstance(name, str) and Path(name).is_relative_to(self._folder.scratch):
            return Path(name)
        return None

    def _stage_upload(self, part: Part, file: IO[bytes], staged: ArrayFolder) -> Path:
        path = staged.path / f"{part}{ATTACHMENT}"
        file.flush()
        if received := self._path_of(file):
            with suppress(OSError):  # not every file system has links
                os.link(received, path)
                return path
        staged.require_room(file.seek(0, os.SEEK_END))
        file.seek(0)
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy, 1 << 20)
        return path
