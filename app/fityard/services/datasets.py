"""Taking in files."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

import numpy as np

from fityard.data.matrix import Matrix
from fityard.features.classes import MAX_CLASSES, as_written
from fityard.formats.registry import READERS, format_of
from fityard.formats.source import Source
from fityard.schemas.base import now
from fityard.schemas.datasets import (
    DatasetInfo,
    LabelCount,
    Labels,
    Preview,
    PreviewRow,
    ReadOptions,
)
from fityard.settings import usable_cores
from fityard.store.keys import new_id
from fityard.store.store import Store

PREVIEW_VALUES = 200


class Upload(NamedTuple):
    file: IO[bytes]
    options: ReadOptions


class DatasetService:
    def __init__(self, store: Store) -> None:
        self._store = store

    def ingest(self, upload: Upload) -> tuple[DatasetInfo, bool]:
        """Parse and store a file. Return its dataset, and whether that is new."""
        upload.file.seek(0)
        sha256 = hashlib.file_digest(upload.file, "sha256").hexdigest()  # type: ignore[call-overload]
        size = upload.file.tell()
        options = upload.options.model_dump_json(exclude_none=True)
        fingerprint = hashlib.sha256(f"{sha256}{options}".encode()).hexdigest()
        if known := self._store.datasets.find(fingerprint):
            return known, False
        source = Source(*upload)
        format_ = format_of(source)
        with self._store.folder.staging() as staged:
            matrix = READERS[format_].read(source, staged, usable_cores())
            info = DatasetInfo(
                id=new_id("dataset"),
                name=upload.options.name,
                kind="matrix",
                format=format_,
                sha256=sha256,
                bytes=size,
                rows=len(matrix),
                features=len(matrix.feature_ids),
                max_feature_id=int(matrix.feature_ids[-1]) if len(matrix.feature_ids) else None,
                nonzeros=len(matrix.rows.indices),
                labels=_describe_labels(matrix),
                created_at=now(),
            )
            stored = self._store.datasets.add(info, fingerprint, staged)
        return stored, stored.id == info.id

    @contextmanager
    def borrowed(self, upload: Upload) -> Iterator[Matrix]:
        """Parse a file for one request, and keep nothing of it."""
        source = Source(*upload)
        with self._store.folder.staging() as staged:
            yield READERS[format_of(source)].read(source, staged, usable_cores())

    def preview(self, name: str, limit: int) -> Preview:
        matrix = self._store.datasets.open(name)
        indptr, indices, values = matrix.rows.arrays
        count = min(limit, len(matrix))
        labels = (
            [None] * count if matrix.labels is None else as_written(matrix.labels[:count]).tolist()
        )
        rows = []
        for row, label in enumerate(labels):
            span = slice(indptr[row], min(indptr[row + 1], indptr[row] + PREVIEW_VALUES))
            ids = matrix.feature_ids[indices[span]]
            # By way of text, or float32's 0.1 would show as 0.10000000149.
            shown = np.ones(len(ids)) if values is None else values[span].astype(str).astype(float)
            rows.append(
                PreviewRow(label=label, values=dict(zip(map(str, ids), shown, strict=True)))
            )
        return Preview(rows=rows)


def _describe_labels(matrix: Matrix) -> Labels | None:
    if matrix.labels is None:
        return None
    labels, sizes = np.unique(matrix.labels, return_counts=True)
    if len(labels) > MAX_CLASSES:
        return Labels(distinct=len(labels), counts=None)
    pairs = zip(as_written(labels).tolist(), sizes.tolist(), strict=True)
    return Labels(distinct=len(labels), counts=[LabelCount(label=a, rows=n) for a, n in pairs])
