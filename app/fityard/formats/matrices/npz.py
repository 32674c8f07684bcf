"""NumPy's npz with the arrays X, y and weight, copied to the disk a piece at a time."""

import math
import zipfile
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from fityard.data.arrays import Array, ArrayFolder
from fityard.data.matrix import Matrix
from fityard.errors import BadInput, quoted
from fityard.formats.source import Source

MAGIC = b"PK\x03\x04"
PIECE_VALUES = 1 << 19
MAX_COLUMNS = 1 << 26
HOW = "Save it with numpy.savez(file, X=X, y=y)."


class NpyMember(NamedTuple):
    """An array in the archive: its header, and a stream that stands at its first value."""

    name: str
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    stream: IO[bytes]


def read(source: Source, folder: ArrayFolder, threads: int) -> Matrix:
    """Store an npz file as a dense matrix.

    X is (rows, columns). The optional y is (rows,) or (rows, targets), and weight is (rows,).
    """
    with source.seekable() as file:
        with source.reading("npz"):
            archive = zipfile.ZipFile(file)
            X, y, weight = (_open(archive, name) for name in ("X", "y", "weight"))
        if X is None:
            found = ", ".join(quoted(n.removesuffix(".npy")) for n in archive.namelist()[:10])
            raise _refusal(source, f"there is no array X, only {found or 'nothing'}. {HOW}")
        _check(source, X, y, weight)
        # The narrowest float that holds every value exactly.
        dtype = np.float32 if np.can_cast(X.dtype, np.float32) else np.float64
        doubles = sum(math.prod(array.shape) for array in (y, weight) if array is not None)
        source.check_unpacked_size(math.prod(X.shape) * np.dtype(dtype).itemsize + 8 * doubles)
        _copy(source, X, folder, "dense", dtype)
        if y is not None:
            _copy(source, _flat_if_single(y), folder, "labels", np.float64)
        if weight is not None:
            _copy(source, _flat_if_single(weight), folder, "weights", np.float64)
            _check_weights(source, folder.load("weights"))
    folder.save("feature_ids", np.arange(X.shape[1], dtype=np.uint64))
    return Matrix.load(folder)


def _refusal(source: Source, message: str) -> BadInput:
    return BadInput("malformed_file", f"In {source.title}, {message}")


def _open(archive: zipfile.ZipFile, name: str) -> NpyMember | None:
    if f"{name}.npy" not in archive.namelist():
        return None
    stream = archive.open(f"{name}.npy")
    first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    return NpyMember(name, *read_header(stream), stream)


def _check(source: Source, X: NpyMember, y: NpyMember | None, weight: NpyMember | None) -> None:
    """Refuse arrays of the wrong type or shape, before any value is read."""
    for array in filter(None, (X, y, weight)):
        if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
            raise _refusal(
                source,
                f"{array.name} has the type {array.dtype}. Save real numbers, "
                f"as in {array.name}.astype(float), or upload a CSV file.",
            )
    if len(X.shape) != 2 or not 0 <= X.shape[1] <= MAX_COLUMNS:
        raise _refusal(
            source, f"X has the shape {X.shape}. Give it rows × columns, at most {MAX_COLUMNS}."
        )
    if X.shape[0] <= 0:
        raise source.no_rows()
    if not X.shape[1] and y is None:
        raise _refusal(source, f"X has no columns and there is no y. {HOW}")
    rows = X.shape[0]
    if y is not None and not _has_rows(y, rows, MAX_COLUMNS):
        raise _refusal(
            source,
            f"y has the shape {y.shape}. Give one value for each of {rows} rows, "
            "or rows × targets.",
        )
    if weight is not None and not _has_rows(weight, rows, 1):
        raise _refusal(
            source, f"weight has the shape {weight.shape}. Give one value for each of {rows} rows."
        )


def _has_rows(array: NpyMember, rows: int, most_columns: int) -> bool:
    if len(array.shape) == 2:
        return array.shape[0] == rows and 1 <= array.shape[1] <= most_columns
    return array.shape == (rows,)


def _flat_if_single(array: NpyMember) -> NpyMember:
    """Take the shape (rows, 1) for (rows,)."""
    return array._replace(shape=array.shape[:1]) if array.shape[1:] == (1,) else array


def _check_weights(source: Source, weights: Array) -> None:
    if weights[row := weights.argmin()] < 0:
        raise _refusal(source, f"weight[{row}] is {weights[row]:g}. Give weights of 0 or more.")
    if not weights.any():
        raise _refusal(source, "every weight is 0. Give some row a weight above 0.")


def _copy(
    source: Source, array: NpyMember, folder: ArrayFolder, name: str, dtype: DTypeLike
) -> None:
    with folder.writer(name, dtype, array.shape[1:]) as writer:
        for piece in _rows(source, array, folder):
            writer.append(_finite(source, array.name, piece, writer.length))


def _values(source: Source, array: NpyMember, step: int) -> Iterator[Array]:
    """Yield the values in the order that they are stored, `step` at a time."""
    total = math.prod(array.shape)
    for start in range(0, total, step):
        count = min(step, total - start)
        with source.reading("npz"):
            piece = np.frombuffer(
                array.stream.read(count * array.dtype.itemsize), array.dtype, count
            )
        yield piece


def _rows(source: Source, array: NpyMember, folder: ArrayFolder) -> Iterator[Array]:
    """Yield runs of whole rows, in whichever order the array is stored."""
    if len(array.shape) == 1:
        yield from _values(source, array, PIECE_VALUES)
        return
    rows, width = array.shape
    if not width:
        yield np.empty(array.shape)
        return
    step = max(PIECE_VALUES // width, 1)
    if not array.fortran_order:
        yield from (piece.reshape(-1, width) for piece in _values(source, array, step * width))
        return
    with folder.writer("by_column", array.dtype) as writer:
        for piece in _values(source, array, PIECE_VALUES):
            writer.append(piece)
    mapped = folder.load("by_column").reshape(width, rows).T
    yield from (mapped[start : start + step] for start in range(0, rows, step))
    folder.remove("by_column")


def _finite(source: Source, name: str, piece: Array, first_row: int) -> Array:
    """Return `piece`, or refuse its first NaN or infinity with its place in the whole array."""
    if not np.isfinite(piece).all():
        place = np.argwhere(~np.isfinite(piece))[0]
        index = ", ".join(map(str, [first_row + place[0], *place[1:]]))
        raise _refusal(
            source,
            f"{name}[{index}] is {piece[tuple(place)]}. Give finite numbers, or upload a CSV "
            "file, where a cell may be empty.",
        )
    return piece
