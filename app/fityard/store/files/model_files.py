"""The archives of models that are too large for Redis."""

from collections.abc import Callable
from pathlib import Path
from typing import IO

from fityard.data.arrays import flush
from fityard.errors import Conflict, NoRoom, size_text
from fityard.store.files.folder import DataFolder

PIECE_BYTES = 32 << 20


class ModelFiles:
    def __init__(self, folder: DataFolder) -> None:
        self._folder, self._require_room = folder.root / "models", folder.require_room
        self._folder.mkdir(exist_ok=True)

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.npz"

    def write(self, name: str, content: bytes, still_wanted: Callable[[], bool]) -> None:
        """No record names the file until it is whole, so it needs no other name meanwhile."""
        path = self._path(name)
        try:
            self._require_room(len(content))
            with path.open("wb") as file:
                for start in range(0, len(content), PIECE_BYTES):
                    file.write(memoryview(content)[start : start + PIECE_BYTES])
                    file.flush()
                    flush(path)  # piece by piece, so that the lease is renewed in between
                    if not still_wanted():
                        break
            flush(self._folder)
        except OSError as error:
            self.remove(name)
            raise NoRoom(
                "no_room",
                f"The model's {size_text(len(content))} could not be written: {error.strerror}. "
                "Make room in the data folder.",
            ) from error

    def open(self, name: str) -> IO[bytes]:
        try:
            return self._path(name).open("rb")
        except FileNotFoundError:
            raise Conflict(
                "model_file_missing",
                f"The file of {name} is not in the data folder. The API and every worker must "
                "share FITYARD_DATA_DIR. If the file is lost, run the job again.",
            ) from None

    def remove(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)
