"""Snapshots of runs: an npz for each attempt at a job, without pickle.

An attempt writes only its own file, so one that was taken for dead spoils nothing. The snapshot
that a job resumes from is its attempt 0.
"""

import json
import os
import shutil
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from fityard.data.arrays import Array, flush
from fityard.errors import Conflict, NoRoom
from fityard.schemas.versions import FORMATS, require_readable
from fityard.store.files.folder import DataFolder

ARRAY = "$array"


class Snapshots:
    def __init__(self, folder: DataFolder) -> None:
        self._folder, self._require_room = folder.root / "snapshots", folder.require_room
        self._folder.mkdir(exist_ok=True)

    def _path(self, job: str, attempt: int) -> Path:
        return self._folder / f"{job}.{attempt}.npz"

    def save(self, job: str, attempt: int, state: dict[str, Any]) -> None:
        """Replace the attempt's snapshot, at once or not at all."""
        arrays: dict[str, Array] = {}

        def set_aside(array: Array) -> dict[str, str]:
            arrays[name := f"a{len(arrays)}"] = array
            return {ARRAY: name}

        header = json.dumps(
            {"format": FORMATS["snapshot"], "job": job, "state": state}, default=set_aside
        )
        path = self._path(job, attempt)
        partial = path.with_suffix(".partial")
        try:
            self._require_room(sum(array.nbytes for array in arrays.values()))
            with partial.open("wb") as file:
                np.savez(file, allow_pickle=False, header=np.array(header.encode()), **arrays)
            flush(partial)
            partial.replace(path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            detail = (
                f"A snapshot could not be written: {error.strerror}. Make room in the data folder."
            )
            raise NoRoom("no_room", detail) from error

    def latest(self, job: str, attempt: int) -> tuple[str | None, dict[str, Any] | None]:
        """Return the newest state from before `attempt`, and the job that saved it."""
        for earlier in reversed(range(attempt)):
            if (path := self._path(job, earlier)).exists():
                return _read(path)
        return None, None

    def inherit(self, job: str, parent: str, parent_attempt: int) -> bool:
        """Give a job its own hold on the end of another, which may then be deleted."""
        for attempt in range(parent_attempt, 0, -1):
            if (source := self._path(parent, attempt)).exists():
                try:
                    os.link(source, self._path(job, 0))
                except OSError:  # not every file system has links
                    shutil.copyfile(source, self._path(job, 0))
                self._path(job, 0).touch()  # an old file without a job would be swept
                flush(self._path(job, 0), self._folder)
                return True
        return False

    def remove(self, job: str, attempts: int, keep_newest: bool = False) -> None:
        for attempt in range(attempts, -1, -1):
            path = self._path(job, attempt)
            path.with_suffix(".partial").unlink(missing_ok=True)
            if keep_newest and attempt and path.exists():
                keep_newest = False
            else:
                path.unlink(missing_ok=True)


def _read(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        with np.load(path, allow_pickle=False) as file:
            text = file["header"].item()
            require_readable(json.loads(text)["format"], "snapshot")
            header = json.loads(text, object_hook=lambda o: file[o[ARRAY]] if ARRAY in o else o)
    except (zipfile.BadZipFile, ValueError, EOFError, KeyError) as error:
        raise Conflict(
            "snapshot_damaged",
            f"The snapshot {path.name} cannot be read: {error}. Run the job from the start.",
        ) from error
    return header["job"], header["state"]
