"""Turning uploaded files into stored datasets."""

import hashlib
import json
import os
from contextlib import ExitStack, suppress
from typing import IO, Any

from fityard.data.dataset import Dataset
from fityard.data.table import Table
from fityard.errors import Conflict, StoreAway
from fityard.features.columns import identifier_warning
from fityard.features.description import describe, preview
from fityard.formats.matrices.vocabulary import name_features, read_words
from fityard.formats.registry import READERS, read, read_as
from fityard.formats.source import Source
from fityard.machine import usable_cores
from fityard.schemas.access import ADMIN
from fityard.schemas.base import now
from fityard.schemas.datasets import (
    MAX_UNPACKED_BYTES,
    DatasetInfo,
    Preview,
    ReadOptions,
)
from fityard.services.model_inputs import ModelFile
from fityard.services.uploads import Upload as Upload
from fityard.services.uploads import Workspace
from fityard.store.files.dataset_files import Part, Uploads
from fityard.store.redis.keys import new_id
from fityard.store.store import Store

MAX_KEPT_BYTES = 256 << 20  # a file up to this size is stored with its dataset, to be read again


class DatasetService:
    """Reads files into datasets. None may unpack to more than `max_unpacked` bytes."""

    def __init__(self, store: Store, max_unpacked: int = MAX_UNPACKED_BYTES) -> None:
        self._store = store
        self.workspace = Workspace(store.folder.staging, max_unpacked)

    def ingest(
        self, upload: Upload, owner: str = ADMIN, afresh: bool = False
    ) -> tuple[DatasetInfo, bool]:
        """Parse and store a file. Return its dataset, and whether that is new.

        Each owner gets a dataset of its own, which no other can delete. With `afresh`, a dataset
        that an earlier release made of the file is not taken for it.
        """
        sha256 = upload.digest()
        size = upload.file.seek(0, os.SEEK_END)
        options = upload.options.model_dump_json(exclude_none=True)
        words = []
        if vocabulary := upload.vocabulary:
            words = read_words(Source(vocabulary.file, vocabulary.options))
        fingerprint = _fingerprint("\n".join([sha256 + options, *words]), owner)
        # With these a client can tell that a file need not be sent.
        origin: dict[str, Any] = {
            "options": upload.options.model_dump(exclude_none=True),
            "vocabulary_sha256": vocabulary.digest() if vocabulary else None,
        }
        kept = _files_to_keep(upload, size)
        self._store.datasets.renew(sha256)
        known = self._store.datasets.find(fingerprint)
        if afresh and known and known.read_as is None:
            fingerprint = hashlib.sha256(fingerprint.encode()).hexdigest()
            known = self._store.datasets.find(fingerprint)
        if known:
            if known.options is None:
                known = known.model_copy(update=origin)
                self._store.datasets.amend(known)
            # The dataset is whole without them, so their failure is no reason to refuse the upload.
            with suppress(OSError, StoreAway):
                self._store.datasets.files.add_missing_uploads(known.id, kept)
            return known, False
        self._store.redis_memory.require_room("another dataset")
        with self._store.folder.staging() as staged:
            source = self.workspace.source(upload, staged)
            with self._store.datasets.files.syncing(staged, kept):
                format_, dataset = read(source, staged, usable_cores())
            if words:
                dataset = name_features(dataset, format_, words, source, staged)
            if isinstance(dataset, Table):
                source.warnings += map(identifier_warning, dataset.identifiers)
            info = _record(dataset, source, sha256, size, owner=owner, **origin)
            stored = self._store.datasets.add(info, fingerprint, staged, kept)
        return stored, stored.id == info.id

    def ingest_for_model(self, file: ModelFile, owner: str) -> DatasetInfo:
        """Store a file as a prediction reads it: in the model's types, and with its empty rows.

        The record has no `options`, so that no client takes it for a plain upload of that file.
        """
        upload, datasets = file.upload, self._store.datasets
        sha256, size = upload.digest(), upload.file.seek(0, os.SEEK_END)
        way = upload.options.model_dump_json(exclude_none=True) + json.dumps(file.reading)
        fingerprint = _fingerprint(f"{sha256} for a model {way}", owner)
        datasets.renew(sha256)
        if known := datasets.find(fingerprint):
            return known
        kept = _files_to_keep(upload, size)
        with self._store.folder.staging() as staged:
            with datasets.files.syncing(staged, kept):
                dataset, source = file.read(self.workspace, staged)
            if isinstance(dataset, Table):
                dataset.save_columns(staged)
            info = _record(dataset, source, sha256, size, owner=owner)
            return datasets.add(info, fingerprint, staged, kept)

    def reread(
        self, name: str, changes: ReadOptions, reset: bool, owner: str = ADMIN
    ) -> tuple[DatasetInfo, bool]:
        """Ingest a dataset's bytes again, with its name and vocabulary and with other options."""
        info = self._store.datasets.get(name)
        options = _changed(info, changes, reset)
        with ExitStack() as files:
            file = files.enter_context(self._kept(info, "source"))
            vocabulary = None
            if info.vocabulary_sha256:
                words = files.enter_context(self._kept(info, "vocabulary"))
                vocabulary = Upload(words, options.model_copy(update={"name": "vocabulary"}))
            return self.ingest(Upload(file, options, vocabulary, info.sha256), owner, afresh=True)

    def _kept(self, info: DatasetInfo, part: Part) -> IO[bytes]:
        if file := self._store.datasets.files.open_upload(info.id, part):
            return file
        self._store.datasets.open(info.id)  # this tells of a deletion, or of lost files
        cause = "an earlier release stored it"
        if info.bytes > MAX_KEPT_BYTES:
            cause = f"it is over {MAX_KEPT_BYTES >> 20} MiB"
        raise Conflict(
            "source_not_kept",
            f"The file of {info.id} was not kept, since {cause}. "
            "Upload it again, with the options that you want.",
        )

    def preview(self, name: str, limit: int, skip_columns: int = 0) -> Preview:
        """Return the first `limit` rows of a dataset."""
        return preview(self._store.datasets.open(name), limit, skip_columns)


def _fingerprint(reading: str, owner: str) -> str:
    """Hash what decides a dataset. The admin's are as earlier releases stored them."""
    return hashlib.sha256(
        (reading if owner == ADMIN else f"{owner} {reading}").encode()
    ).hexdigest()


def _record(dataset: Dataset, source: Source, sha256: str, size: int, **origin: Any) -> DatasetInfo:
    """Describe a new dataset, which has just been read from `source`."""
    assert source.format is not None
    return DatasetInfo(
        id=new_id("dataset"),
        name=source.options.name,
        format=source.format,
        read_as=read_as(source),
        sha256=sha256,
        bytes=size,
        rows=len(dataset),
        warnings=source.warnings,
        created_at=now(),
        **origin,
        **describe(dataset, source.levels),
    )


def _changed(info: DatasetInfo, changes: ReadOptions, reset: bool) -> ReadOptions:
    """Return a dataset's options with `changes`. Those of another format fall away."""
    format_ = changes.format or info.format
    lasting = () if reset else ("format", *READERS[format_].options)
    kept = {name: value for name, value in (info.options or {}).items() if name in lasting}
    given = changes.model_dump(exclude_none=True)
    return ReadOptions.model_validate({"name": info.name} | kept | given)


def _files_to_keep(upload: Upload, size: int) -> Uploads:
    """Return the uploaded files that are stored with their dataset, so that it can be reread."""
    if size > MAX_KEPT_BYTES:
        return {}
    if upload.vocabulary:
        return {"vocabulary": upload.vocabulary.file, "source": upload.file}
    return {"source": upload.file}
