"""Which format a file has, and its reader."""

import tempfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fityard.data.arrays import ArrayFolder
from fityard.data.matrix import Matrix
from fityard.errors import BadInput, quoted
from fityard.formats import libsvm
from fityard.formats.source import Source
from fityard.schemas.datasets import Format, ReadOptions

COMPRESSIONS = {".gz", ".bz2", ".xz", ".zst"}


class Reader(NamedTuple):
    extensions: tuple[str, ...]
    fits: Callable[[list[bytes]], bool]
    read: Callable[[Source, ArrayFolder, int], Matrix]


READERS: dict[Format, Reader] = {
    "libsvm": Reader((".libsvm", ".svm", ".svmlight"), libsvm.fits, libsvm.read),
}


def format_of(source: Source) -> Format:
    """The option decides, else the name's extension, else the first lines."""
    if source.options.format:
        return source.options.format
    name = PurePosixPath((source.options.name or "").lower())
    extension = (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix
    for candidate, reader in READERS.items():
        if extension in reader.extensions:
            return candidate
    lines = source.first_lines()
    if not lines:
        raise source.no_rows()
    for candidate, reader in READERS.items():
        if reader.fits(lines):
            return candidate
    try:
        first = lines[0].decode()
    except UnicodeDecodeError:
        raise source.not_text() from None
    raise BadInput(
        "unknown_format",
        f"Cannot tell the format of {source.title}, which starts with {quoted(first)}. "
        f"Set the option `format` to one of: {', '.join(READERS)}.",
    )


def warm_up() -> None:
    """Load the readers' kernels, or compile them, before the first upload waits for it."""
    for sample in (b"1 2:1 1:2\n", b"1 9876543210:1\n"):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as file:
            file.write(sample)
            libsvm.read(Source(file, ReadOptions()), ArrayFolder(Path(folder)), 1)
