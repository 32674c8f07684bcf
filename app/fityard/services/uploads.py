"""A file that a client sent, and the room and the limits within which it is read."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from fityard.data.arrays import ArrayFolder
from fityard.formats.source import Source
from fityard.schemas.datasets import MAX_UNPACKED_BYTES, ReadOptions


class Upload(NamedTuple):
    """A file that a client sent, with the options for reading it."""

    file: IO[bytes]
    options: ReadOptions
    vocabulary: "Upload | None" = None
    sha256: str | None = None  # if it was hashed as it came

    def digest(self) -> str:
        """Return the SHA-256 of the file, as a dataset's record has it."""
        if self.sha256:
            return self.sha256
        self.file.seek(0)
        return str(hashlib.file_digest(self.file, "sha256").hexdigest())  # type: ignore[call-overload]


@contextmanager
def _temporary_folder() -> Iterator[ArrayFolder]:
    with tempfile.TemporaryDirectory(prefix="fityard-", ignore_cleanup_errors=True) as path:
        yield ArrayFolder(Path(path))


class Workspace(NamedTuple):
    """Where files are parsed to, and how large they may unpack. The default needs no service."""

    staging: Callable[[], AbstractContextManager[ArrayFolder]] = _temporary_folder
    max_unpacked: int = MAX_UNPACKED_BYTES

    def source(self, upload: Upload, folder: ArrayFolder, **for_a_model: Any) -> Source:
        """Return the upload as readers see it, when they are to write into `folder`."""
        return Source(
            upload.file,
            upload.options,
            max_unpacked=self.max_unpacked,
            require_disk=folder.require_room,
            **for_a_model,
        )
