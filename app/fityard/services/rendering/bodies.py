"""A whole answer, written before any of it is sent, so that a fault in the last row is an error.

A large one waits in temporary files, and takes no memory.
"""

import io
from collections.abc import Iterator
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Any, Literal

from fityard.data.arrays import RoomCheck
from fityard.formats.parallel import map_ahead
from fityard.schemas.base import Notice
from fityard.services.rendering.csv_lines import csv_text
from fityard.services.rendering.json_document import write_json
from fityard.services.rendering.parquet_file import ParquetFile
from fityard.services.rendering.spelling import SPELLING_THREADS
from fityard.services.slabs import Answer

AnswerFormat = Literal["json", "csv", "parquet"]
PIECE_BYTES = 1 << 20


class _Part(io.RawIOBase):
    """A stretch of the body: in memory while it is small, and then in a file without a name."""

    def __init__(self, require_room: RoomCheck) -> None:
        self.file = SpooledTemporaryFile(PIECE_BYTES)  # noqa: SIM115
        self.size = 0
        self._require_room = require_room

    def writable(self) -> bool:
        return True

    def write(self, piece: Any) -> int:
        self.size += len(piece)
        if self.size > PIECE_BYTES:
            self._require_room(len(piece))
        return self.file.write(piece)


class Body:
    """An answer in one format. Take its `pieces` once, which frees its files.

    JSON holds the warnings itself. For the other formats they are in `warnings`.
    """

    def __init__(
        self, answer: Answer, format: AnswerFormat, require_room: RoomCheck = lambda size: None
    ) -> None:
        self._parts: list[_Part] = []
        self._require_room = require_room
        try:
            self._write(answer, format)
            self.warnings: list[Notice] = [] if format == "json" else answer.warnings()
        except BaseException:
            self._close()
            raise
        self.size = sum(part.size for part in self._parts)

    def _new_part(self) -> Any:
        self._parts.append(_Part(self._require_room))
        return self._parts[-1]

    def _write(self, answer: Answer, format: AnswerFormat) -> None:
        if format == "json":
            write_json(answer, self._new_part)
        elif format == "csv":
            part = self._new_part()
            spell = partial(csv_text, kept=answer.kept)
            for text in map_ahead(spell, answer.slabs, SPELLING_THREADS):
                part.write(text)
        else:
            with ParquetFile(self._new_part(), answer.kept) as file:
                for rows in answer.slabs:
                    file.add(rows)

    def pieces(self) -> Iterator[bytes]:
        """Yield the bytes, up to PIECE_BYTES at a time."""
        try:
            for part in self._parts:
                part.file.seek(0)
                while piece := part.file.read(PIECE_BYTES):
                    yield piece
        finally:
            self._close()

    def _close(self) -> None:
        for part in self._parts:
            part.file.close()
