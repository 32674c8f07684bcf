"""The table of formats: detecting which one a file has, and calling its reader."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fityard.data.arrays import ArrayFolder
from fityard.data.dataset import Dataset
from fityard.errors import BadInput, quoted
from fityard.formats.matrices import ldac, libsvm, npz, uci
from fityard.formats.source import Source
from fityard.formats.tables import arff, csv, jsonl, parquet, text, xlsx
from fityard.schemas.datasets import Format, ReadOptions

COMPRESSIONS = {".gz", ".bz2", ".xz", ".zst"}
TABLE_OPTIONS = ("decimal", "dates", "types", "missing")
HEADER_OPTIONS = ("header", "names", "skip_rows", "skip_footer", "drop_lines")
CSV_OPTIONS = ("encoding", "delimiter", *TABLE_OPTIONS, *HEADER_OPTIONS)


class Reader(NamedTuple):
    """What the registry knows of one format."""

    extensions: tuple[str, ...]
    sniff: Callable[[list[bytes]], bool] | None  # do these first lines look like the format?
    read: Callable[[Source, ArrayFolder, int], Dataset]  # the int is a number of threads
    options: tuple[str, ...]  # the fields of ReadOptions that apply


READERS: dict[Format, Reader] = {
    "libsvm": Reader((".libsvm", ".svm", ".svmlight"), libsvm.sniff, libsvm.read, ("encoding",)),
    "csv": Reader((".csv", ".tsv"), csv.sniff, csv.read, CSV_OPTIONS),
    "npz": Reader((".npz",), None, npz.read, ()),
    "parquet": Reader((".parquet", ".pq"), None, parquet.read, TABLE_OPTIONS),
    "xlsx": Reader((".xlsx", ".xlsm"), None, xlsx.read, ("sheet", *TABLE_OPTIONS, *HEADER_OPTIONS)),
    "jsonl": Reader((".jsonl", ".ndjson"), jsonl.sniff, jsonl.read, ("encoding", *TABLE_OPTIONS)),
    "text": Reader((".text",), text.sniff, text.read, ("encoding",)),
    "uci": Reader((".uci",), uci.sniff, uci.read, ("encoding",)),
    "ldac": Reader((".ldac", ".lda-c"), ldac.sniff, ldac.read, ("encoding",)),
    "arff": Reader((".arff",), None, arff.read, ("encoding", "types", "missing")),
}


def format_of(source: Source) -> Format:
    """Detect a file's format, or raise BadInput if none or several are possible.

    The option `format` decides, or else the name's extension, a signature, or the first lines.
    """
    if source.options.format:
        return source.options.format
    name = PurePosixPath((source.options.name or "").lower())
    extension = (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix
    for candidate, reader in READERS.items():
        if extension in reader.extensions:
            return candidate
    if source.head().startswith(parquet.MAGIC):
        return "parquet"
    if source.head().startswith(npz.MAGIC):
        return "xlsx" if xlsx.is_workbook(source) else "npz"
    lines = source.first_lines()
    if not lines:
        raise source.no_rows()
    if arff.has_signature(lines):
        return "arff"
    if csv.SEP_LINE.fullmatch(lines[0]):
        return "csv"
    candidates = _candidates(lines)
    if set(candidates) <= {"csv", "text"} and _given(source, CSV_OPTIONS) - {"encoding"}:
        return "csv"
    candidates = [candidate for candidate in candidates if candidate in source.prefer] or candidates
    if len(candidates) == 1:
        return candidates[0]
    try:
        first = lines[0].decode()
    except UnicodeDecodeError:
        raise source.not_text() from None
    raise BadInput(
        "ambiguous_format" if candidates else "unknown_format",
        f"Cannot tell the format of {source.title}, which starts with {quoted(first)}. "
        f"Set the option `format` to one of: {', '.join(candidates or READERS)}.",
    )


def _candidates(lines: list[bytes]) -> list[Format]:
    """Return the formats that a file with these first lines may have.

    A narrow format that clearly matches rules out a wider one that could also read the file.
    """
    candidates = [
        candidate for candidate, reader in READERS.items() if reader.sniff and reader.sniff(lines)
    ]
    if "csv" in candidates and ("uci" in candidates or not text.may_be_table(lines)):
        candidates.remove("csv")
    if "libsvm" in candidates and not ldac.may_be_libsvm(lines):
        candidates.remove("libsvm")
    if "libsvm" in candidates and "text" in candidates:  # a line of prose may start with 10:30
        candidates.remove("libsvm")
    return candidates


def _given(source: Source, options: Iterable[str]) -> set[str]:
    return {name for name in options if getattr(source.options, name) is not None}


def read(source: Source, folder: ArrayFolder, threads: int) -> tuple[Format, Dataset]:
    """Parse a file into the empty `folder`, and return its format and its dataset."""
    format_ = source.format = format_of(source)
    reader = READERS[format_]
    if not source.head():
        raise source.no_rows()
    if unused := _given(source, ReadOptions.model_fields) - {"name", "format", *reader.options}:
        raise BadInput(
            "invalid_field",
            f"The option `{min(unused)}` does not apply to {format_}, the format of "
            f"{source.title}. Leave it out, or set `format`.",
        )
    return format_, reader.read(source, folder, threads)


def read_as(source: Source) -> dict[str, str | int | bool]:
    """Return the options that would read `source` again as it has just been read."""
    assert source.format is not None
    known = {"encoding": "utf-8"} | source.detected | source.options.model_dump(exclude_none=True)
    options = {name: known[name] for name in READERS[source.format].options if name in known}
    return {"format": source.format} | options


def warm_up() -> None:
    """Load the readers' kernels, or compile them, before the first upload waits for it."""
    for sample in (b"1 2:1 1:2\n", b"0 9876543210:1\n", b"x,y\n1,a\n", b"1\n1\n1\n1 1 1\n"):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as file:
            file.write(sample)
            read(Source(file, ReadOptions()), ArrayFolder(Path(folder)), 1)
