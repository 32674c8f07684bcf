"""An uploaded file, unpacked and cut into blocks of whole lines."""

import codecs
import io
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO, Any

from xopen import xopen

from fityard.errors import BadInput, quoted
from fityard.schemas.base import Notice
from fityard.schemas.datasets import Format, ReadOptions

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 26


class _Pass(io.RawIOBase):
    """Reads a file from a position of its own, so that passes over one upload may overlap."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._position = descriptor, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, os.fstat(self._descriptor).st_size)[whence]
        if position < 0:
            raise OSError("the file is too short")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count


class Source:
    def __init__(
        self,
        file: IO[bytes],
        options: ReadOptions,
        categories: Collection[str] = (),
        prefer: Collection[Format] = (),
    ) -> None:
        self._file = file
        self.options = options
        self.format: Format | None = None  # once it is decided
        self.categories = categories  # columns that a model knows as such, if they are there
        self.prefer = prefer  # what a model would read, where two formats fit
        self.title = quoted(options.name) if options.name else "the file"
        self.warnings: list[Notice] = []

    def malformed(self, line: int, message: str) -> BadInput:
        return BadInput("malformed_file", f"Line {line} of {self.title}: {message}")

    def not_text(self) -> BadInput:
        encoding = self.options.encoding or "UTF-8"
        return BadInput(
            "bad_encoding",
            f"The bytes of {self.title} are not {encoding} text. "
            "Save it as UTF-8, or set the option `encoding`, as in encoding=utf-16.",
        )

    def no_rows(self) -> BadInput:
        return BadInput("empty_file", f"There are no rows in {self.title}. Upload one with data.")

    @contextmanager
    def unpacked(self) -> Iterator[IO[Any]]:
        self._file.flush()
        with (
            io.BufferedReader(_Pass(self._file.fileno())) as raw,
            xopen(raw, "rb", threads=0) as stream,
        ):
            yield stream

    def pieces(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """Yield the text as UTF-8 without a byte order mark, cut anywhere."""
        encoding = self.options.encoding
        try:
            with self.unpacked() as stream:
                pieces: Iterator[bytes] = iter(lambda: stream.read(size), b"")
                if encoding is not None:
                    pieces = map(str.encode, codecs.iterdecode(pieces, encoding))
                yield next(pieces, b"").removeprefix(codecs.BOM_UTF8)
                yield from pieces
        except UnicodeError:
            raise self.not_text() from None
        except Exception as error:  # each decompressor has error classes of its own
            raise BadInput(
                "damaged_archive",
                f"Cannot unpack {self.title}: {error}. "
                "It is cut short or damaged; pack and upload it again.",
            ) from error

    def blocks(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """Yield blocks that each end with a line feed. A lone CR also ends a line."""
        pending: list[bytes | memoryview] = []
        for piece in self.pieces(size):
            if cut := piece.rfind(b"\n") + 1:
                yield b"".join([*pending, memoryview(piece)[:cut]])
                pending = []
            elif cut := piece.rfind(b"\r", 0, -1) + 1:
                yield b"".join([*pending, memoryview(piece)[:cut], b"\n"])
                pending = []
            pending.append(piece[cut:])
            if sum(map(len, pending)) > MAX_LINE_BYTES:
                raise BadInput(
                    "line_too_long",
                    f"A line of {self.title} is over {MAX_LINE_BYTES >> 20} MiB long. "
                    "Check that it is a text file with one row a line.",
                )
        if any(pending):
            yield b"".join([*pending, b"\n"])

    def first_lines(self, count: int = 200) -> list[bytes]:
        """Return the first lines that are neither blank nor a # comment."""
        lines: list[bytes] = []
        for block in self.blocks(1 << 16):
            lines += [line for line in block.splitlines() if line.strip()[:1] not in (b"", b"#")]
            if len(lines) >= count or sum(map(len, lines)) > BLOCK_BYTES:
                break
        return lines[:count]
