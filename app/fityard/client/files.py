"""What a caller can send, as a file: a path, a DataFrame, or arrays."""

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

PIECE_BYTES = 1 << 20
OnProgress = Callable[[int, int], None]  # bytes sent, and bytes in all


class Outgoing:
    """A file that can be sent again, and that says how far it has been read."""

    def __init__(self, file: IO[bytes], name: str | None, progress: OnProgress | None) -> None:
        self.file_name, self._file, self._progress = name, file, progress
        self.size = file.seek(0, os.SEEK_END)
        self.seek, self.tell = file.seek, file.tell

    @cached_property
    def sha256(self) -> str:
        self._file.seek(0)
        return str(hashlib.file_digest(self._file, "sha256").hexdigest())  # type: ignore[call-overload]

    def read(self, size: int = -1) -> bytes:
        piece = self._file.read(size)
        if self._progress:
            self._progress(self._file.tell(), self.size)
        return piece

    def as_body(self) -> dict[str, Any]:
        self._file.seek(0)
        pieces = iter(lambda: self.read(PIECE_BYTES), b"")
        return {"content": pieces, "headers": {"Content-Length": str(self.size)}}

    def as_part(self) -> tuple[str, "Outgoing"]:
        return self.file_name or "upload", self


@contextmanager
def outgoing(data: Any, progress: OnProgress | None = None) -> Iterator[Outgoing]:
    with ExitStack() as files:
        name = None
        if isinstance(data, str | os.PathLike):
            # A name that is not UTF-8 is still a name.
            name = os.fsencode(Path(data).name).decode(errors="replace")
            data = files.enter_context(Path(data).expanduser().open("rb"))
            if data.seekable():
                yield Outgoing(data, name, progress)
                return
        file = files.enter_context(tempfile.TemporaryFile())
        yield Outgoing(file, _write(data, file) or name, progress)


def _write(data: Any, file: IO[bytes]) -> str | None:
    """Write `data`, and return a name that tells its format if that is ours to choose."""
    if isinstance(data, bytes):
        file.write(data)
    elif isinstance(data, io.TextIOBase):
        file.writelines(line.encode() for line in data)
    elif hasattr(data, "read"):
        shutil.copyfileobj(data, file)
    elif hasattr(data, "columns") or isinstance(data, dict):
        return _write_table(data, file)
    else:
        X, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
        if hasattr(X, "columns"):
            raise TypeError("Put y into the DataFrame as a column, and name that in `target`.")
        return _write_sparse(X, y, file) if hasattr(X, "tocsr") else _write_dense(X, y, file)
    return None


def _write_table(frame: Any, file: IO[bytes]) -> str:
    import pyarrow as pa
    import pyarrow.parquet as pq

    is_pandas = hasattr(frame, "iloc")
    pq.write_table(
        pa.Table.from_pandas(frame, preserve_index=False) if is_pandas else pa.table(frame), file
    )
    return "frame.parquet"


def _write_dense(X: Any, y: Any, file: IO[bytes]) -> str:
    import numpy as np

    arrays = {"X": X} if y is None else {"X": X, "y": y}
    np.savez(file, allow_pickle=False, **arrays)
    return "arrays.npz"


def _write_sparse(X: Any, y: Any, file: IO[bytes]) -> str:
    """As LIBSVM, with a column's position from 0 as its id, which is a dense X's rule too."""
    import numpy as np

    X = X.tocsr().astype(np.float64)
    X.sum_duplicates()
    labels = [""] * X.shape[0] if y is None else np.ravel(y).astype(np.float64).tolist()
    if len(labels) != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows and y has {len(labels)}. Give one label a row.")
    for label, start, stop in zip(labels, X.indptr[:-1], X.indptr[1:], strict=True):
        entries = map("{}:{!r}".format, X.indices[start:stop].tolist(), X.data[start:stop].tolist())
        line = f"{label} {' '.join(entries)}".strip()
        file.write(f"{line or '0:0'}\n".encode())  # a blank line would be no row
    return "arrays.svm"
