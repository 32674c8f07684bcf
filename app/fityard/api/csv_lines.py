"""Predictions as the lines of a CSV file.

The csv module decides how they read. Arrow writes arrays to the same text, ten times as fast and
without the GIL.
"""

import csv
import io
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fityard.algorithms.outputs import Outputs, Slab
from fityard.data.arrays import Array
from fityard.schemas.models import Label

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")
END = "\r\n"
# Between these sizes, Arrow and Python both write a fraction without an exponent.
LEAST_PLAIN, MOST_PLAIN = 1e-4, 1e9


def header_line(slab: Slab) -> bytes:
    """Return the names of the columns: the prediction or its parts, and a classifier's scores."""
    if isinstance(slab, Outputs):
        slab = slab._replace(values=slab.values[:1]).listed()
    first = slab.predictions[0] if slab.predictions else None
    names = ["prediction"]
    if isinstance(first, list):
        names = [f"prediction_{k}" for k in range(len(first))]
    return _lines([names + [f"score_{_written(label)}" for label in slab.classes or []]]).encode()


def row_lines(slab: Slab) -> bytes:
    """Return a line for each row."""
    if isinstance(slab, Outputs):
        return _array_lines(slab)
    return _lines(
        [*_cells(prediction), *(slab.scores[row] if slab.scores else ())]
        for row, prediction in enumerate(slab.predictions)
    ).encode()


def _lines(rows: Iterable[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _written(label: Label) -> Label:
    return json.dumps(label) if isinstance(label, bool) else label


def _cells(prediction: Label | list[float]) -> list[Any]:
    """Return a prediction's cells, with an apostrophe before text that a spreadsheet would run."""
    if isinstance(prediction, list):
        return prediction
    if isinstance(prediction, str) and prediction.lstrip(" ").startswith(FORMULA_STARTS):
        return [f"'{prediction}"]
    return [_written(prediction)]


def _array_lines(slab: Outputs) -> bytes:
    if not (rows := len(slab.values)):
        return b""
    lines = _numbers(slab.values.ravel())
    if slab.values.ndim > 1:
        lines = _joined(lines, slab.values.shape[1], ",")
    if slab.classes is not None:
        # With many classes a slab has few rows, so only the labels that occur are written.
        chosen = slab.values.argmax(axis=1)
        starts = [""] * len(slab.classes)
        labels = slab.classes.tolist()
        for k in np.flatnonzero(np.bincount(chosen)).tolist():
            starts[k] = _lines([[*_cells(labels[k]), ""]]).removesuffix("," + END)
        lines = pc.binary_join_element_wise(pa.array(starts).take(chosen), lines, ",")
    return bytes(_joined(lines, rows, END)[0].as_buffer()) + END.encode()


def _numbers(values: Array) -> pa.Array:
    """Write a flat array as Python writes each of its numbers."""
    values = values.astype(np.float64, copy=False)
    texts = pa.array(values).cast(pa.string())
    size = np.abs(values)
    plain = (size >= LEAST_PLAIN) & (size < MOST_PLAIN) & (values != np.trunc(values))
    if plain.all():
        return texts
    return pc.replace_with_mask(texts, ~plain, pa.array(map(repr, values[~plain].tolist())))


def _joined(texts: pa.Array, count: int, separator: str) -> pa.Array:
    """Join each run of `count` texts."""
    bounds = np.arange(0, len(texts) + 1, count, dtype=np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(bounds, texts), separator)
