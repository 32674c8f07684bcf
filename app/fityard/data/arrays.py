"""A folder of named arrays as .npy files: written piece by piece, read through memory maps."""

import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import TracebackType
from typing import Any, ClassVar, Self

import numpy as np
from numpy.lib.format import dtype_to_descr, write_array_header_1_0
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
SPOOL_BYTES = 1 << 22
SCRATCH_BYTES = 1 << 24
PIECE_ROWS = 1 << 18
# Called with a number of bytes before they are written. It raises OSError if they must not be.
RoomCheck = Callable[[int], None]


def _unchecked(size: int) -> None:
    pass


def frozen(array: Array) -> Array:
    """Return a contiguous, read-only view, as a mapped array is.

    numba compiles a kernel once for read-only arrays and again for writable ones. This spares that.
    """
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


class ArrayWriter:
    """Writes one .npy file of shape (length, *row_shape), whose length is not known at first.

    Use it in a `with` block, at whose end the header gets the length. It uses plain writes, which
    report a full disk where a writable map would crash the process.
    """

    def __init__(
        self, path: Path, dtype: DTypeLike, row_shape: tuple[int, ...], require_room: RoomCheck
    ) -> None:
        self.dtype = np.dtype(dtype)
        self.length = 0
        self._row_shape, self._require_room = row_shape, require_room
        self._file = path.open("wb")
        self._write_header()

    def append(self, piece: Array) -> None:
        """Add the rows of `piece`, which is (rows, *row_shape), cast to the file's type."""
        self._require_room(piece.size * self.dtype.itemsize)
        self._file.write(np.ascontiguousarray(piece, self.dtype).reshape(-1).view(np.uint8).data)
        self.length += len(piece)

    def _write_header(self) -> None:
        # NumPy pads the header so that the first axis can grow in place.
        shape = (self.length, *self._row_shape)
        header = {"descr": dtype_to_descr(self.dtype), "fortran_order": False, "shape": shape}
        write_array_header_1_0(self._file, header)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._file:
            self._file.seek(0)
            self._write_header()


class Spool:
    """Collects a flat array: in memory while it is small, and then in a file without a name."""

    require_room: ClassVar[RoomCheck] = _unchecked  # of the process's folder for temporary files

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self.length = 0

    def __enter__(self) -> Self:
        self._file = tempfile.SpooledTemporaryFile(SPOOL_BYTES)
        return self

    def __exit__(self, *failure: object) -> None:
        self._file.close()

    def append(self, piece: Array) -> None:
        """Add the values of a flat `piece`, cast to the spool's type."""
        if (self.length + len(piece)) * self.dtype.itemsize > SPOOL_BYTES:
            Spool.require_room(len(piece) * self.dtype.itemsize)
        self._file.write(np.ascontiguousarray(piece, self.dtype).view(np.uint8).data)
        self.length += len(piece)

    def array(self) -> Array:
        """Return what was appended. A map outlives the spool, and frees the file when it goes."""
        self._file.seek(0)
        if self.length * self.dtype.itemsize <= SPOOL_BYTES:
            return np.frombuffer(self._file.read(), self.dtype)
        return np.asarray(np.memmap(self._file, self.dtype, "r"))


def scratch_array(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros to write to. A large array is a mapped file without a name.

    The system can then write its pages out when memory is short, so use this for whatever grows
    with the rows of a dataset.
    """
    size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
    if size <= SCRATCH_BYTES:
        return np.zeros(shape, dtype)
    Spool.require_room(size)
    with tempfile.TemporaryFile() as file:
        # Writing the zeros reports a full disk now. A map of a hole would crash the process later.
        zeros = bytes(SPOOL_BYTES)
        for written in range(0, size, len(zeros)):
            file.write(zeros[: size - written])
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))


def spilled(array: Array) -> Array:
    """Return a small array as it is, and a large one as a scratch array."""
    if array.nbytes <= SCRATCH_BYTES:
        return array
    copy = scratch_array(array.shape, array.dtype)
    copy[:] = array
    return copy


def row_spans(rows: int, size: int = PIECE_ROWS) -> Iterator[slice]:
    """Cut 0..rows into slices, so that no temporary array need be as long as a dataset."""
    return (slice(first, min(first + size, rows)) for first in range(0, rows, size))


def positions_of(chosen: Array) -> Array:
    """Return the ascending positions where the (rows,) booleans are true, as a scratch array."""
    positions = scratch_array(int(np.count_nonzero(chosen)), np.int64)
    done = 0
    for span in row_spans(len(chosen)):
        found = np.flatnonzero(chosen[span]) + span.start
        positions[done : done + len(found)] = found
        done += len(found)
    return positions


def taken(values: Array, positions: Array) -> Array:
    """Return `values[positions]` as a scratch array."""
    result = scratch_array((len(positions), *values.shape[1:]), values.dtype)
    for span in row_spans(len(positions)):
        result[span] = values[positions[span]]
    return result


def relative_weights(weight: Array, rows: Array) -> Array:
    """Return the (all rows,) `weight` as shares of the largest among `rows`, and 0 elsewhere.

    The weights' unit then overflows no sum. No share is so small that float32 would lose its row.
    """
    relative = scratch_array(len(weight), np.float64)
    largest = max(weight[rows[span]].max() for span in row_spans(len(rows)))
    for span in row_spans(len(rows)):
        relative[rows[span]] = np.maximum(weight[rows[span]] / largest, 1e-30)
    return relative


def rows_within(rows: Array, span: slice) -> Array:
    """Return those of the ascending `rows` that lie in `span`, as a view."""
    first, stop = np.searchsorted(rows, [span.start, span.stop])
    return rows[first:stop]


class ArrayFolder:
    """A local folder in which the array `name` is the file `name.npy`.

    `require_room` is called before each write, with its size in bytes.
    """

    def __init__(self, path: Path, require_room: RoomCheck = _unchecked) -> None:
        self.path, self.require_room = path, require_room

    def _file(self, name: str) -> Path:
        return self.path / f"{name}.npy"

    def __contains__(self, name: str) -> bool:
        return self._file(name).exists()

    def writer(self, name: str, dtype: DTypeLike, row_shape: tuple[int, ...] = ()) -> ArrayWriter:
        """Start an array that is written a piece at a time, in place of any of that name."""
        return ArrayWriter(self._file(name), dtype, row_shape, self.require_room)

    def save(self, name: str, array: Array) -> None:
        """Write a whole array, in place of any of that name."""
        with self.writer(name, array.dtype, array.shape[1:]) as writer:
            writer.append(array)

    def load(self, name: str) -> Array:
        """Return an array as a read-only memory map."""
        return np.asarray(np.load(str(self._file(name)), mmap_mode="r", allow_pickle=False))

    def get(self, name: str) -> Array | None:
        """Return an array as `load` does, or None if there is none of that name."""
        return self.load(name) if name in self else None

    def remove(self, name: str) -> None:
        """Delete an array if it exists. Maps of it stay readable."""
        self._file(name).unlink(missing_ok=True)
