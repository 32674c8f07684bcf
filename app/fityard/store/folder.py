"""The data folder, which the API and the workers share."""

import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fityard.data.arrays import ArrayFolder, flush
from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix
from fityard.data.table import Table
from fityard.errors import Conflict
from fityard.schemas.versions import FORMATS, require_readable

MANIFEST = "manifest.json"
ABANDONED_AFTER = 24 * 3600


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.scratch = self.root / "scratch"
        self._datasets = self.root / "datasets"
        for folder in (self.scratch, self._datasets):
            folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def staging(self) -> Iterator[ArrayFolder]:
        """Lend an empty folder, and remove it afterwards unless it was kept."""
        path = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            yield ArrayFolder(path)
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def keep_dataset(self, staged: ArrayFolder, name: str, kind: str) -> None:
        """Put a dataset in place, whole and on the disk, before any record names it."""
        (staged.path / MANIFEST).write_text(
            json.dumps({"format": FORMATS["dataset"], "kind": kind})
        )
        flush(*staged.path.iterdir(), staged.path)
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

    def remove_dataset(self, name: str) -> None:
        shutil.rmtree(self._datasets / name, ignore_errors=True)

    def clear_scratch(self) -> None:
        """Remove what killed processes left, sparing uploads that others may be reading."""
        for path in self.scratch.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - ABANDONED_AFTER:
                    shutil.rmtree(path, ignore_errors=True)
