"""What a caller can send, as a file: a path, a stream, or values in memory."""

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from fityard.client.values import write_values

PIECE_BYTES = 1 << 20
OnProgress = Callable[[int, int], None]  # bytes sent, and bytes in all


class Outgoing:
    """A file that can be sent again, and that says how far it has been read."""

    def __init__(
        self, file: IO[bytes], name: str | None, progress: OnProgress | None, format: str | None
    ) -> None:
        self.file_name = name
        self._file = file
        self._progress = progress
        self._format = format  # if we wrote the file ourselves
        self.size = file.seek(0, os.SEEK_END)
        self.seek, self.tell = file.seek, file.tell

    def read_with(self, options: dict[str, Any]) -> dict[str, Any]:
        """Add our own file's format to `options` that name it, lest that name decide."""
        return {"format": self._format} | options if self._format and "name" in options else options

    @cached_property
    def sha256(self) -> str:
        """Hash the whole file, to ask whether the service has it already."""
        self._file.seek(0)
        return str(hashlib.file_digest(self._file, "sha256").hexdigest())  # type: ignore[call-overload]

    def read(self, size: int = -1) -> bytes:
        """Read as a file does, and report the progress."""
        piece = self._file.read(size)
        if self._progress:
            self._progress(self._file.tell(), self.size)
        return piece

    def opened(self) -> IO[bytes]:
        """Return the file itself, at its start, to be read in this process."""
        self._file.seek(0)
        return self._file

    def as_body(self) -> dict[str, Any]:
        """Return httpx's arguments for sending the file, from its start, as a raw body."""
        self._file.seek(0)
        pieces = iter(lambda: self.read(PIECE_BYTES), b"")
        return {"content": pieces, "headers": {"Content-Length": str(self.size)}}

    def as_part(self) -> tuple[str, "Outgoing"]:
        """Return the file as httpx takes a part of a multipart body."""
        return self.file_name or "upload", self


@contextmanager
def outgoing(data: Any, progress: OnProgress | None = None) -> Iterator[Outgoing]:
    """Yield `data` as a file. A path is opened, and anything else goes to a temporary file."""
    with ExitStack() as files:
        name = None
        if isinstance(data, str | os.PathLike):
            # A name that is not UTF-8 is still a name.
            name = os.fsencode(Path(data).name).decode(errors="replace")
            data = files.enter_context(Path(data).expanduser().open("rb"))
            if data.seekable():
                yield Outgoing(data, name, progress, None)
                return
        file = files.enter_context(tempfile.TemporaryFile())
        format = None
        if isinstance(data, bytes):
            file.write(data)
        elif isinstance(data, io.TextIOBase):
            file.writelines(line.encode() for line in data)
        elif hasattr(data, "read"):
            shutil.copyfileobj(data, file)
        else:
            name, format = write_values(data, file)
        yield Outgoing(file, name, progress, format)
