"""Receiving a large reply into a file, without holding it in memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import IO, Any

import httpx

from fityard.client.connection import Connection
from fityard.client.errors import Unreachable
from fityard.client.files import OnProgress

Target = str | os.PathLike[str] | IO[bytes]


class _Download:
    """Writes a reply to a file. If the connection breaks, the next try asks only for the rest."""

    def __init__(self, file: IO[bytes], progress: OnProgress | None) -> None:
        self._file, self._progress = file, progress
        self._received = 0
        self._etag = ""

    def arguments(self) -> dict[str, Any]:
        # A proxy that compressed the reply would count a range in other bytes.
        headers = {"Accept-Encoding": "identity"}
        if self._received:
            headers |= {"Range": f"bytes={self._received}-", "If-Range": self._etag}
        return {"headers": headers}

    def receive(self, reply: httpx.Response) -> None:
        etag = reply.headers.get("etag", "")
        if self._received and etag != self._etag:
            raise Unreachable("download_changed", "The file changed on its way. Download it again.")
        self._etag = etag
        position = self._received if reply.status_code == 206 else 0  # a proxy may send it all
        size = position + int(reply.headers.get("content-length", 0))
        for piece in reply.iter_bytes():
            self._file.write(piece[max(self._received - position, 0) :])
            position += len(piece)
            self._received = max(self._received, position)
            if self._progress:
                self._progress(self._received, max(size, self._received))


def download(
    connection: Connection,
    path: str,
    query: dict[str, Any],
    target: Target,
    progress: OnProgress | None = None,
) -> None:
    """Write the reply of a GET to an open file, or to a path, which appears once it is whole."""
    with _opened(target) as file:
        state = _Download(file, progress)
        connection.call("GET", path, state.arguments, state.receive, params=query)


@contextmanager
def _opened(target: Target) -> Iterator[IO[bytes]]:
    if not isinstance(target, str | os.PathLike):
        yield target
        return
    path = Path(target).expanduser()
    if path.exists() and not path.is_file():  # such as /dev/null or a pipe, which must stay
        with path.open("wb") as file:
            yield file
        return
    whole = path.resolve()
    partial = whole.with_name(f".{token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(whole)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
