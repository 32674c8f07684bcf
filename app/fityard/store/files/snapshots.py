"""Snapshots of runs: an npz for each attempt at a job, without pickle.

An attempt writes only its own file, so one that was taken for dead spoils nothing. The snapshot
that a job resumes from is its attempt 0.
"""

import json
import zipfile
from contextlib import suppress
from typing import IO, Any

import numpy as np

from fityard.data.arrays import Array
from fityard.errors import Conflict, NoRoom
from fityard.schemas.versions import FORMATS, require_readable
from fityard.store.files.artifacts import SNAPSHOTS
from fityard.store.files.folder import DataFolder

ARRAY = "$array"  # in the header's JSON, {ARRAY: name} stands for the array of that name


class Snapshots:
    """Saves and finds the states from which runs go on. A state is JSON values and arrays."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._artifacts = folder.artifacts

    def save(self, job: str, attempt: int, state: dict[str, Any]) -> None:
        """Replace the attempt's snapshot, at once or not at all. A full disk raises NoRoom."""
        arrays: dict[str, Array] = {}

        def set_aside(array: Array) -> dict[str, str]:
            name = f"a{len(arrays)}"
            arrays[name] = array
            return {ARRAY: name}

        header = json.dumps(
            {"format": FORMATS["snapshot"], "job": job, "state": state}, default=set_aside
        )
        try:
            self._folder.require_room(sum(array.nbytes for array in arrays.values()))
            # Losing a snapshot costs only the steps since the last, which is not worth a sync.
            with self._artifacts.writer(_key(job, attempt), durable=False) as file:
                np.savez(file, allow_pickle=False, header=np.array(header.encode()), **arrays)
        except OSError as error:
            detail = (
                f"A snapshot could not be written: {error.strerror}. Make room in the data folder."
            )
            raise NoRoom("no_room", detail) from error

    def latest(self, job: str, attempt: int) -> tuple[str | None, dict[str, Any] | None]:
        """Return the newest state from before `attempt`, and the job that saved it."""
        for earlier in reversed(range(attempt)):
            key = _key(job, earlier)
            with suppress(FileNotFoundError), self._artifacts.reader(key) as file:
                return _read(file, key.rpartition("/")[2])
        return None, None

    def inherit(self, job: str, parent: str, parent_attempt: int) -> bool:
        """Copy the last snapshot of `parent` to `job`, and tell whether there was one.

        The parent may then be deleted while the job waits.
        """
        for attempt in range(parent_attempt, 0, -1):
            if self._artifacts.exists(_key(parent, attempt)):
                self._artifacts.copy(_key(parent, attempt), _key(job, 0))
                return True
        return False

    def remove(self, job: str, attempts: int, keep_newest: bool = False) -> None:
        """Delete a job's snapshots up to that attempt, or all but the newest that it saved."""
        for attempt in range(attempts, -1, -1):
            key = _key(job, attempt)
            if keep_newest and attempt > 0 and self._artifacts.exists(key):
                keep_newest = False
            else:
                self._artifacts.delete(key)


def _key(job: str, attempt: int) -> str:
    return f"{SNAPSHOTS}/{job}.{attempt}.npz"


def _read(source: IO[bytes], name: str) -> tuple[str, dict[str, Any]]:
    try:
        with np.load(source, allow_pickle=False) as file:
            text = file["header"].item()
            require_readable(json.loads(text)["format"], "snapshot")
            header = json.loads(text, object_hook=lambda o: file[o[ARRAY]] if ARRAY in o else o)
    except (zipfile.BadZipFile, ValueError, EOFError, KeyError) as error:
        raise Conflict(
            "snapshot_damaged",
            f"The snapshot {name} cannot be read: {error}. Run the job from the start.",
        ) from error
    return header["job"], header["state"]
