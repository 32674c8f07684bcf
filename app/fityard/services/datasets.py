"""Taking in files."""

import hashlib
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from fityard.data.arrays import ArrayFolder, flush
from fityard.data.dataset import Dataset
from fityard.data.table import LocaleHint, Table
from fityard.errors import Conflict
from fityard.features.columns import identifier_warning
from fityard.features.description import describe, preview
from fityard.formats.matrices.vocabulary import name_features, read_words
from fityard.formats.registry import READERS, read, read_as
from fityard.formats.source import Source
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
from fityard.store.files.folder import MANIFEST
from fityard.store.redis.keys import new_id
from fityard.store.store import Store

MAX_KEPT_BYTES = 256 << 20  # a file up to this size is stored with its dataset, to be read again


class Upload(NamedTuple):
    file: IO[bytes]
    options: ReadOptions
    vocabulary: "Upload | None" = None
    sha256: str | None = None  # if it was hashed as it came


class DatasetService:
    def __init__(self, store: Store, max_unpacked: int = MAX_UNPACKED_BYTES) -> None:
        self._store, self._max_unpacked = store, max_unpacked

    def ingest(self, upload: Upload, afresh: bool = False) -> tuple[DatasetInfo, bool]:
        """Parse and store a file. Return its dataset, and whether that is new.

        With `afresh`, a dataset that an earlier release made of the file is not taken for it.
        """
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
        known = self._store.datasets.find(fingerprint)
        if afresh and known and known.read_as is None:
            fingerprint = hashlib.sha256(fingerprint.encode()).hexdigest()
            known = self._store.datasets.find(fingerprint)
        if known:
            if known.options is None:
                self._store.datasets.amend(known := known.model_copy(update=origin))
            if size <= MAX_KEPT_BYTES and not self._store.datasets.source_file(known.id):
                self._keep_late(known.id, upload)
            return known, False
        self._store.room.require("another dataset")
        source = self._source(upload)
        with self._store.folder.staging() as staged:
            format_, dataset = read(source, staged, usable_cores())
            if words:
                dataset = name_features(dataset, format_, words, source, staged)
            if isinstance(dataset, Table):
                source.warnings += map(identifier_warning, dataset.identifiers)
            if size <= MAX_KEPT_BYTES:
                _keep(upload, staged)
            info = DatasetInfo(
                id=new_id("dataset"),
                name=upload.options.name,
                format=format_,
                read_as=read_as(source),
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

    def _keep_late(self, name: str, upload: Upload) -> None:
        """Add the uploaded bytes to a dataset from a release that did not keep them."""
        manifest = self._store.folder.dataset_file(name, MANIFEST)
        if manifest is None:
            return
        # The dataset is whole without them, so a full disk is no reason to refuse the upload.
        with suppress(OSError), self._store.folder.staging() as staged:
            for path in _keep(upload, staged):
                flush(path)
                path.replace(manifest.with_name(path.name))

    def reread(self, name: str, changes: ReadOptions, reset: bool) -> tuple[DatasetInfo, bool]:
        """Ingest a dataset's bytes again, with its name and vocabulary and with other options."""
        info = self._store.datasets.get(name)
        options = _changed(info, changes, reset)
        with ExitStack() as files:
            file, vocabulary = files.enter_context(self._kept(info, "source")), None
            if info.vocabulary_sha256:
                words = files.enter_context(self._kept(info, "vocabulary"))
                vocabulary = Upload(words, options.model_copy(update={"name": "vocabulary"}))
            return self.ingest(Upload(file, options, vocabulary, info.sha256), afresh=True)

    def _kept(self, info: DatasetInfo, part: str) -> IO[bytes]:
        with suppress(FileNotFoundError):
            if path := self._store.datasets.source_file(info.id, part):
                return path.open("rb")
        self._store.datasets.open(info.id)  # this tells of a deletion, or of lost files
        cause = "an earlier release stored it"
        if info.bytes > MAX_KEPT_BYTES:
            cause = f"it is over {MAX_KEPT_BYTES >> 20} MiB"
        raise Conflict(
            "source_not_kept",
            f"The file of {info.id} was not kept, since {cause}. "
            "Upload it again, with the options that you want.",
        )

    def _source(
        self,
        upload: Upload,
        expected: dict[str, ColumnType] | None = None,
        prefer: Collection[Format] = (),
        locale_hints: Collection[LocaleHint] = (),
    ) -> Source:
        limits = self._max_unpacked, self._store.folder.require_room
        return Source(upload.file, upload.options, expected, prefer, locale_hints, *limits)

    @contextmanager
    def borrowed(
        self,
        upload: Upload,
        expected: dict[str, ColumnType] | None,
        prefer: list[Format],
        locale_hints: Collection[LocaleHint],
    ) -> Iterator[tuple[Dataset, list[Notice]]]:
        """Parse a file for one request, and keep nothing of it. Yield it with its warnings."""
        source = self._source(upload, expected, prefer, locale_hints)
        with self._store.folder.staging() as staged:
            yield read(source, staged, usable_cores())[1], source.warnings

    def preview(self, name: str, limit: int) -> Preview:
        return preview(self._store.datasets.open(name), limit)


def _changed(info: DatasetInfo, changes: ReadOptions, reset: bool) -> ReadOptions:
    """Return a dataset's options with `changes`. Those of another format fall away."""
    format_ = changes.format or info.format
    lasting = () if reset else ("format", *READERS[format_].options)
    kept = {name: value for name, value in (info.options or {}).items() if name in lasting}
    given = changes.model_dump(exclude_none=True)
    return ReadOptions.model_validate({"name": info.name} | kept | given)


def _keep(upload: Upload, staged: ArrayFolder) -> list[Path]:
    """Copy an upload's files. The source is last, since it stands for all of them being there."""
    paths = []
    for part, sent in ("vocabulary", upload.vocabulary), ("source", upload):
        if sent:
            staged.require_room(sent.file.seek(0, os.SEEK_END))
            sent.file.seek(0)
            paths.append(staged.path / f"{part}.bin")
            with paths[-1].open("wb") as copy:
                shutil.copyfileobj(sent.file, copy, 1 << 20)
    return paths


def _digest(file: IO[bytes]) -> str:
    file.seek(0)
    return str(hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]
