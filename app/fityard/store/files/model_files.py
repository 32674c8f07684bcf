"""The archives of models that are too large for Redis: one artifact each."""

from collections.abc import Callable
from contextlib import suppress
from typing import IO

from fityard.errors import Conflict, NoRoom, size_text
from fityard.store.files.artifacts import MODELS
from fityard.store.files.folder import MUST_SHARE, DataFolder

PIECE_BYTES = 32 << 20


class _NoLongerWanted(Exception):
    """Leaves a writer's block, so that no half of an archive is stored."""


class ModelFiles:
    """Stores, opens and deletes the archives of models, by their ids."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._artifacts = folder.artifacts

    def write(self, name: str, content: bytes, still_wanted: Callable[[], bool]) -> None:
        """Store an archive, or raise NoRoom.

        `still_wanted` is called after each piece, so that a worker can renew its lease. If it
        returns False, nothing is stored.
        """
        try:
            self._folder.require_room(len(content))
            with suppress(_NoLongerWanted), self._artifacts.writer(_key(name)) as file:
                for start in range(0, len(content), PIECE_BYTES):
                    file.write(memoryview(content)[start : start + PIECE_BYTES])
                    file.flush()
                    if not still_wanted():
                        raise _NoLongerWanted
        except OSError as error:
            self.remove(name)
            raise NoRoom(
                "no_room",
                f"The model's {size_text(len(content))} could not be written: {error.strerror}. "
                "Make room in the data folder.",
            ) from error

    def open(self, name: str) -> IO[bytes]:
        """Open an archive for reading."""
        try:
            with self._artifacts.open(_key(name)) as path:
                return path.open("rb")
        except FileNotFoundError:
            raise Conflict(
                "model_file_missing",
                f"The file of {name} is missing. {MUST_SHARE} If it is lost, run the job again.",
            ) from None

    def remove(self, name: str) -> None:
        """Delete a model's archive, if it has one here."""
        self._artifacts.delete(_key(name))


def _key(name: str) -> str:
    return f"{MODELS}/{name}.npz"
