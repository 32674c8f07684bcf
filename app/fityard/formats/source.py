"""An uploaded file as every reader sees it: decompressed, decoded and cut into blocks of lines.

A reader may pass over the file as often as it needs. Each pass streams it from the start, and
enforces the limits on unpacked size and disk space.
"""

import codecs
import errno
import io
import os
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

from xopen import xopen

from fityard.data.arrays import RoomCheck
from fityard.data.table import LocaleHint, missing_markers
from fityard.errors import BadInput, FityardError, TooLarge, quoted
from fityard.formats.tables.levels import Levels
from fityard.schemas.base import Notice
from fityard.schemas.datasets import MAX_UNPACKED_BYTES, ColumnType, Format, ReadOptions

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 26
# A file may unpack to FREE_BYTES plus MAX_RATIO times its size. More suggests a zip bomb.
FREE_BYTES, MAX_RATIO = 1 << 28, 500
# These say that the machine is in trouble, and nothing of the file.
MACHINE_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ESTALE, errno.EMFILE}
BYTE_ORDER_MARKS = {  # UTF-32 first, since its mark begins with that of UTF-16
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


class _Cursor(io.RawIOBase):
    """Reads a file from a position of its own, so that passes over one upload may overlap."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._position = descriptor, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset
        if whence == os.SEEK_CUR:
            position += self._position
        elif whence == os.SEEK_END:
            position += os.fstat(self._descriptor).st_size
        if position < 0:
            raise OSError("the file is too short")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count


class Source:
    """A file with the user's options, and the warnings and options that reading it has found.

    For a prediction, the model gives the `expected` types of its columns, the formats to `prefer`
    where several match, and the `locale_hints` of its training file. The columns that `keep` names
    are also stored as they are written.

    `require_disk(size)` raises OSError unless that many more bytes may be written. It is called for
    all unpacked bytes, and a reader that writes more than it reads calls it too.
    """

    def __init__(
        self,
        file: IO[bytes],
        options: ReadOptions,
        expected: Mapping[str, ColumnType] | None = None,
        prefer: Collection[Format] = (),
        locale_hints: Collection[LocaleHint] = (),
        max_unpacked: int = MAX_UNPACKED_BYTES,
        require_disk: RoomCheck = lambda size: None,
        keep: Sequence[str] = (),
    ) -> None:
        file.flush()
        self._file, self._max_unpacked = file, max_unpacked
        self.require_disk = require_disk
        self._size = os.fstat(file.fileno()).st_size
        self.options = options
        self.expected = expected
        self.prefer = prefer
        self.locale_hints = locale_hints
        self.keep = keep
        self.format: Format | None = None  # once it is decided
        self.title = quoted(options.name) if options.name else "the file"
        self.unit = "Line"  # what messages count; a format without lines sets "Row"
        self.warnings: list[Notice] = []
        # Of a table's columns of strings, unless they have too many or serve a prediction.
        self.levels: dict[str, Levels] = {}
        self.detected: dict[str, str | int | bool] = {}  # options, as the file decided them

    @property
    def predicting(self) -> bool:
        """Whether the rows are read for a prediction, in which even an empty row counts."""
        return self.expected is not None

    @property
    def missing(self) -> tuple[str, ...]:
        """The markers of a missing value. An empty cell is always one."""
        return missing_markers(self.options.missing)

    def warn(self, code: str, detail: str) -> None:
        """Add a warning once, however many passes over the file come upon its cause."""
        if (notice := Notice(code=code, detail=detail)) not in self.warnings:
            self.warnings.append(notice)

    def malformed(self, line: int, message: str) -> BadInput:
        """Return the error for a fault in the file's `line`, which counts from 1."""
        return BadInput("malformed_file", f"{self.unit} {line} of {self.title}: {message}")

    def check_unpacked_size(self, unpacked: int, packed: int | None = None) -> None:
        """Refuse a file that unpacks to too many bytes, or to too many times its size.

        `packed` is how much of the file gave the `unpacked` bytes, and by default all of it.
        """
        if unpacked > self._max_unpacked:
            cause = (
                f"over {self._max_unpacked} bytes. Split it, or raise FITYARD_MAX_UNPACKED_BYTES"
            )
        elif unpacked > FREE_BYTES + MAX_RATIO * (self._size if packed is None else packed):
            cause = f"over {MAX_RATIO} times its size. If that is meant, upload it as plain text"
        else:
            return
        raise TooLarge("too_large", f"Unpacked, {self.title} is {cause}.")

    def not_text(self) -> BadInput:
        """Return the error for bytes that do not decode, with an encoding to try."""
        encoding = self.options.encoding or "UTF-8"
        place = "" if self.options.encoding else self._place_of_bad_bytes()
        return BadInput(
            "bad_encoding",
            f"The bytes of {self.title} are not {encoding} text{place}. "
            f"Save it as UTF-8, or set the option `encoding`{self._encoding_hint()}.",
        )

    def _encoding_hint(self) -> str:
        for encoding, marks in BYTE_ORDER_MARKS.items():
            if self.head().startswith(marks) and encoding != self.options.encoding:
                return f": its byte order mark suggests encoding={encoding}"
        if codecs.lookup(self.options.encoding or "utf-8").name != "utf-8":
            return " to the one in which it was saved"
        return ", as in encoding=cp1252 for Western text from Windows"

    def _place_of_bad_bytes(self) -> str:
        line = 1
        for block in self.blocks():
            text = block.decode(errors="surrogateescape")
            if bad := re.search(r"[\0\udc80-\udcff]", text):
                above = len(re.findall(r"\r\n?|\n", text[: bad.start()]))
                return f", first in line {line + above}"
            line += len(block.splitlines())
        return ""

    def no_rows(self) -> BadInput:
        """Return the error for a file without data."""
        return BadInput("empty_file", f"There are no rows in {self.title}. Upload one with data.")

    @contextmanager
    def reading(self, kind: str) -> Iterator[None]:
        """Report whatever a library raises within the block as a damaged file of this `kind`.

        Each library has error classes of its own. Failures of the machine pass unchanged.
        """
        try:
            yield
        except (FityardError, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno in MACHINE_ERRORS:
                raise
            raise BadInput(
                "damaged_archive",
                f"Cannot read {self.title} as {kind}: {str(error)[:200].rstrip('.')}. "
                "It is cut short or damaged; save and upload it again.",
            ) from error

    def _raw(self) -> io.BufferedReader:
        return io.BufferedReader(_Cursor(self._file.fileno()))

    def _unpacked(self, size: int) -> Iterator[bytes]:
        """Yield the decompressed bytes from the start, `size` at a time."""
        done = 0
        with self.reading("an archive"), self._raw() as raw, xopen(raw, "rb", threads=0) as stream:
            while piece := stream.read(size):
                done += len(piece)
                self.check_unpacked_size(done, raw.tell())
                self.require_disk(len(piece))
                yield piece

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Yield the unpacked bytes as a seekable file, for a format that is read from its end."""
        with self._raw() as raw:
            with self.reading("an archive"):
                packed = xopen(raw, "rb", threads=0) is not raw
            if not packed:
                yield raw
                return
        with tempfile.TemporaryFile() as copy:
            copy.writelines(self._unpacked(BLOCK_BYTES))
            copy.seek(0)
            yield copy

    def pieces(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """Yield the text as UTF-8 without a byte order mark, cut anywhere."""
        pieces = self._unpacked(size)
        if self.options.encoding is not None:
            pieces = map(str.encode, codecs.iterdecode(pieces, self.options.encoding))
        try:
            yield next(pieces, b"").removeprefix(codecs.BOM_UTF8)
            yield from pieces
        except UnicodeError:
            raise self.not_text() from None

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

    def head(self) -> bytes:
        """Return the first unpacked bytes, by which a binary format is known."""
        return next(self._unpacked(8), b"")

    def first_lines(self, count: int = 200) -> list[bytes]:
        """Return the first lines that are neither blank nor a # comment."""
        lines: list[bytes] = []
        for block in islice(self.blocks(1 << 16), 1024):
            lines += [line for line in block.splitlines() if line.strip()[:1] not in (b"", b"#")]
            if len(lines) >= count or sum(map(len, lines)) > BLOCK_BYTES:
                break
        return lines[:count]
