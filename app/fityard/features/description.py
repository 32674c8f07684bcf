"""What a user is told of a dataset: its counts, its columns and its first rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.dates import iso_text
from fityard.data.matrix import Matrix, SparseRows
from fityard.data.table import Table
from fityard.features.classes import MAX_CLASSES, as_written
from fityard.features.column_summaries import describe_columns
from fityard.features.counts import total_count
from fityard.formats.tables.levels import Levels
from fityard.schemas.datasets import DatasetInfo, LabelCount, Labels, Preview, PreviewRow

PREVIEW_VALUES = 200


def describe(dataset: Dataset, levels: Mapping[str, Levels] | None = None) -> dict[str, Any]:
    """Return the fields of a DatasetInfo that depend on the kind.

    The `levels` that a reader has counted spare a pass over those columns.
    """
    if isinstance(dataset, Table):
        columns = describe_columns(dataset, levels or {})
        return {"kind": "table", "features": len(columns), "columns": columns}
    ids, rows = dataset.feature_ids, dataset.rows
    tokens, not_counts = total_count(dataset)
    return {
        "kind": "matrix",
        "features": len(ids),
        "max_feature_id": int(ids[-1]) if len(ids) else None,
        "nonzeros": len(rows.indices) if isinstance(rows, SparseRows) else None,
        "tokens": tokens,
        "not_counts": not_counts,
        "vocabulary": dataset.words is not None,
        "labels": _labels(dataset),
    }


def has_several_targets(dataset: DatasetInfo) -> bool:
    """Tell whether the dataset is a matrix whose y is rows × targets."""
    return dataset.labels is not None and dataset.labels.counts == []


def _labels(matrix: Matrix) -> Labels | None:
    if matrix.labels is None:
        return None
    if matrix.labels.ndim == 2:  # with several targets, a row has no one label to count
        return Labels(distinct=len(np.unique(matrix.labels)), counts=[])
    labels, sizes = np.unique(matrix.labels, return_counts=True)
    if len(labels) > MAX_CLASSES:
        return Labels(distinct=len(labels), counts=None)
    pairs = zip(as_written(labels).tolist(), sizes.tolist(), strict=True)
    return Labels(distinct=len(labels), counts=[LabelCount(label=a, rows=n) for a, n in pairs])


def preview(dataset: Dataset, limit: int, skip_columns: int = 0) -> Preview:
    """Return the first `limit` rows as they were read, with up to PREVIEW_VALUES values each."""
    if isinstance(dataset, Table):
        names = list(dataset.types)[skip_columns:][:PREVIEW_VALUES]
        cells = dataset.cells.select(names).slice(0, limit)
        dates = [name for name in cells.column_names if dataset.types[name] == "date"]
        written = (
            row | {name: iso_text(row[name]) for name in dates if row[name] is not None}
            for row in cells.to_pylist()
        )
        return Preview(rows=[PreviewRow(label=None, values=row) for row in written])
    return Preview(rows=_matrix_rows(dataset, min(limit, len(dataset))))


def _matrix_rows(matrix: Matrix, count: int) -> list[PreviewRow]:
    """Return the first rows. Several targets lead a row's values, as `y[0]`, `y[1]` and so on."""
    labels = [None] * count
    targets = np.empty((count, 0))
    if matrix.labels is not None and matrix.labels.ndim == 2:
        targets = matrix.labels[:count, :PREVIEW_VALUES]
    elif matrix.labels is not None:
        labels = as_written(matrix.labels[:count]).tolist()
    rows = []
    for row, label in enumerate(labels):
        ids, values = _entries(matrix, row)
        shown = {f"y[{column}]": value for column, value in enumerate(targets[row].tolist())}
        # By way of text, or float32's 0.1 would show as 0.10000000149.
        shown.update(zip(map(str, ids), values.astype(str).astype(float), strict=True))
        rows.append(PreviewRow(label=label, values=shown))
    return rows


def _entries(matrix: Matrix, row: int) -> tuple[Array, Array]:
    if not isinstance(matrix.rows, SparseRows):
        return matrix.feature_ids[:PREVIEW_VALUES], matrix.rows[row, :PREVIEW_VALUES]
    indptr, indices, values = matrix.rows.arrays
    span = slice(indptr[row], min(indptr[row + 1], indptr[row] + PREVIEW_VALUES))
    ids = matrix.feature_ids[indices[span]]
    return ids, np.ones(len(ids)) if values is None else values[span]
