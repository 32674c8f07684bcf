"""Opening an npz from outside: without pickle, and without taking more memory than is allowed."""

import json
import math
import os
from typing import IO, Any
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from pydantic_core import from_json

from fityard.algorithms.checks.parts import damaged, require
from fityard.data.arrays import Array
from fityard.errors import BadInput, FityardError, TooLarge, quoted, size_text
from fityard.formats.source import FREE_BYTES, MAX_RATIO
from fityard.machine import usable_memory

MOST_ARRAYS = 1000
MOST_EMPTY_ROWS = 1 << 20  # an array without cells takes no bytes, whatever its shape
MEMORY_SHARE = 1 / 4  # a model is held as arrays, as a model and as the bytes to store
PLAIN_TYPES = {np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()}  # noqa: SIM905
SURROGATES, LAST_CHARACTER = (0xD800, 0xDFFF), 0x10FFFF


def unpack(file: IO[bytes], max_unpacked: int | None) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return an export's header and its other arrays."""
    try:
        archive = ZipFile(file)
    except Exception:  # zipfile has many errors for what is not a zip
        raise _no_export("It is not an npz file, or it is cut short.") from None
    with archive:
        members = archive.infolist()
        if "header.npy" not in archive.namelist():
            raise _no_export("It has no array `header`. If it is data, upload it as a dataset.")
        require(len(members) <= MOST_ARRAYS, "arrays", f"There are over {MOST_ARRAYS}.")
        size = sum(member.file_size for member in members)
        _require_room(size, file.seek(0, os.SEEK_END), max_unpacked)
        arrays = {}
        for member in members:
            name = member.filename.removesuffix(".npy")
            place = f"array {quoted(name)}"
            require(name != member.filename, place, "It is no .npy file.")
            require(name not in arrays, place, "It comes twice.")
            try:
                arrays[name] = _read_array(archive, member, place)
            except (FityardError, MemoryError):
                raise
            except Exception as error:  # of zipfile, of a decompressor, or of NumPy's parser
                raise damaged(place, f"It cannot be read: {quoted(str(error), 100)}.") from None
    return _header(arrays.pop("header")), arrays


def _no_export(fault: str) -> BadInput:
    remedy = "Give what `fityard export MODEL` saves, in the format npz."
    return BadInput("invalid_model", f"The file is no exported model. {fault} {remedy}")


def _require_room(size: int, packed: int, max_unpacked: int | None) -> None:
    fact = f"The model's file unpacks to {size_text(size)}"
    if max_unpacked is not None and size > max_unpacked:
        detail = f"{fact}, over the limit of {max_unpacked} bytes."
        raise TooLarge("too_large", f"{detail} Raise FITYARD_MAX_UNPACKED_BYTES.")
    if size > FREE_BYTES + MAX_RATIO * packed:
        detail = f"{fact}, over {MAX_RATIO} times its size."
        raise TooLarge("too_large", f"{detail} If that is meant, send it without compression.")
    if size > (allowed := usable_memory() * MEMORY_SHARE):
        detail = f"{fact}, and this machine's memory allows {size_text(allowed)}."
        raise TooLarge("too_large", f"{detail} Use a larger machine.")


def _read_array(archive: ZipFile, member: ZipInfo, place: str) -> Array:
    """Read one array, once its description has proved true. NumPy allocates whatever that says."""
    with archive.open(member) as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        describe = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = describe(file)
        require(not dtype.hasobject, place, "It is a pickle, and pickles are never loaded.")
        is_text = dtype.kind in "US" and dtype.isnative and dtype.itemsize > 0
        require(is_text or dtype in PLAIN_TYPES, place, "It holds neither plain numbers nor text.")
        size = math.prod(shape) * dtype.itemsize
        fits = size == member.file_size - file.tell() and min(shape, default=0) >= 0
        if size == 0:
            fits &= math.prod(filter(None, shape)) <= MOST_EMPTY_ROWS
        require(fits, place, f"Its shape {shape} does not fit its size.")
        file.seek(0)
        array: Array = npy.read_array(file, allow_pickle=False)
    if dtype.kind == "U":
        codes = array.ravel().view(np.uint32)
        illegal = (codes > LAST_CHARACTER) | ((codes >= SURROGATES[0]) & (codes <= SURROGATES[1]))
        require(not illegal.any(), place, "It is not Unicode text.")
    return array


def _header(array: Array) -> dict[str, Any]:
    require(array.shape == () and array.dtype.kind in "SU", "header", "It is not one string.")
    try:
        header = from_json(array.item(), allow_inf_nan=False)
        json.dumps(header, allow_nan=False)  # 1e999 is valid JSON, and yet infinite
    except ValueError as error:
        raise damaged("header", f"It is not valid JSON: {error}.") from None
    if not isinstance(header, dict):
        raise damaged("header", "It is no JSON object.")
    return header
