"""Taking in files."""

import hashlib
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from fityard.data.dataset import Dataset
from fityard.data.table import Habit, Table
from fityard.features.columns import identifier_warning
from fityard.features.description import describe, preview
from fityard.formats.registry import read
from fityard.formats.source import Source
from fityard.formats.vocabulary import name_features, read_words
from fityard.machine import usable_cores
from fityard.schemas.base import Notice, now
from fityard.schemas.datasets import (
    MAX_UNPACKED_BYTES,
    ColumnType,
    DatasetInfo,
    Format,
    Preview,
    ReadOptions,
)
from fityard.store.keys import new_id
from fityard.store.store import Store


class Upload(NamedTuple):
    file: IO[bytes]
    options: ReadOptions
    vocabulary: "Upload | None" = None
    sha256: str | None = None  # if it was hashed as it came


class DatasetService:
    def __init__(self, store: Store, max_unpacked: int = MAX_UNPACKED_BYTES) -> None:
        self._store, self._max_unpacked = store, max_unpacked

    def ingest(self, upload: Upload) -> tuple[DatasetInfo, bool]:
        """Parse and store a file. Return its dataset, and whether that is new."""
        sha256, size = upload.sha256 or _digest(upload.file), upload.file.seek(0, os.SEEK_END)
        options = upload.options.model_dump_json(exclude_none=True)
        words = []
        if vocabulary := upload.vocabulary:
            words = read_words(Source(vocabulary.file, vocabulary.options))
        fingerprint = hashlib.sha256("\n".join([sha256 + options, *words]).encode()).hexdigest()
        # With these a client can tell that a file need not be sent.
        origin: dict[str, Any] = {
            "options": upload.options.model_dump(exclude_none=True),
            "vocabulary_sha256": _digest(vocabulary.file) if vocabulary else None,
        }
        self._store.datasets.renew(sha256)
        if known := self._store.datasets.find(fingerprint):
            if known.options is None:
                self._store.datasets.amend(known := known.model_copy(update=origin))
            return known, False
        self._store.room.require("another dataset")
        source = Source(upload.file, upload.options, max_unpacked=self._max_unpacked)
        with self._store.folder.staging() as staged:
            format_, dataset = read(source, staged, usable_cores())
            if words:
                dataset = name_features(dataset, format_, words, source, staged)
            if isinstance(dataset, Table):
                source.warnings += map(identifier_warning, dataset.identifiers)
            info = DatasetInfo(
                id=new_id("dataset"),
                name=upload.options.name,
                format=format_,
                sha256=sha256,
                bytes=size,
                rows=len(dataset),
                warnings=source.warnings,
                created_at=now(),
                **origin,
                **describe(dataset),
            )
            stored = self._store.datasets.add(info, fingerprint, staged)
        return stored, stored.id == info.id

    @contextmanager
    def borrowed(
        self,
        upload: Upload,
        expected: dict[str, ColumnType] | None,
        prefer: list[Format],
        habits: Collection[Habit],
    ) -> Iterator[tuple[Dataset, list[Notice]]]:
        """Parse a file for one request, and keep nothing of it. Yield it with its warnings."""
        source = Source(upload.file, upload.options, expected, prefer, habits, self._max_unpacked)
        with self._store.folder.staging() as staged:
            yield read(source, staged, usable_cores())[1], source.warnings

    def preview(self, name: str, limit: int) -> Preview:
        return preview(self._store.datasets.open(name), limit)


def _digest(file: IO[bytes]) -> str:
    file.seek(0)
    return str(hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]
