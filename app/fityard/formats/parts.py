"""Joining a folder of CSV or Parquet parts, as Spark and warehouses write them, into one file."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from fityard.errors import BadInput, quoted
from fityard.formats.registry import format_of
from fityard.formats.source import Source
from fityard.schemas.datasets import ReadOptions

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}")
Opener = Callable[[str], AbstractContextManager[Source]]


def is_part(name: str) -> bool:
    """Tell a part's path within its folder from those of markers, such as _SUCCESS."""
    return not any(s.startswith(("_", ".")) and "=" not in s for s in name.split("/"))


def join_parts(names: Sequence[str], opened: Opener, file: IO[bytes]) -> ReadOptions:
    """Write the parts' rows to `file` in their order, and return the options that read it."""
    formats = {}
    for name in names:
        with opened(name) as source:
            formats[format_of(source)] = name
            options = source.options
    if set(formats) not in ({"csv"}, {"parquet"}):
        found = " and ".join(f"{quoted(name)} is {format_}" for format_, name in formats.items())
        raise _mismatch(f"A folder must hold only CSV or only Parquet, but {found}. Name one file")
    if "parquet" in formats:
        _join_parquet(names, opened, file)
        return options.model_copy(update={"format": "parquet"})
    _require_plain_csv(names, options)
    _join_csv(names, opened, file, has_header=options.header is not False)
    header = options.header if len(names) == 1 else options.header is not False
    return options.model_copy(update={"format": "csv", "encoding": None, "header": header})


def _mismatch(message: str) -> BadInput:
    return BadInput("parts_differ", f"url: {message}.")


def _partition_of(name: str) -> dict[str, str | None]:
    """Return the columns that a part's folders stand for, as in year=2024/part-0.parquet."""
    pairs = (folder.partition("=") for folder in name.split("/")[:-1])
    return {
        unquote(key): None if value == NO_VALUE else unquote(value)
        for key, equals, value in pairs
        if equals
    }


def _require_plain_csv(names: Sequence[str], options: ReadOptions) -> None:
    if partitioned := next(filter(_partition_of, names), None):
        raise _mismatch(
            f"The folders of {quoted(partitioned)} hold a column that its CSV lacks. Write "
            "Parquet instead, or name one of those folders"
        )
    if options.skip_rows or options.skip_footer or options.drop_lines:
        raise _mismatch("Lines cannot be left out of parts. Drop that option, or name one file")


def _join_csv(names: Sequence[str], opened: Opener, file: IO[bytes], has_header: bool) -> None:
    header, unpacked = None, 0
    for name in names:
        with opened(name) as source:
            for number, block in enumerate(source.blocks()):
                if number == 0 and has_header:
                    line = block.splitlines(keepends=True)[0]
                    if header is not None:
                        _require_same_header(header, line.rstrip(b"\r\n"), names[0], name)
                        block = block[len(line) :]
                    header = line.rstrip(b"\r\n")
                unpacked += file.write(block)
                source.check_unpacked_size(unpacked, packed=unpacked)


def _require_same_header(header: bytes, line: bytes, first: str, name: str) -> None:
    if line != header:
        raise _mismatch(
            f"{quoted(name)} begins with another line than {quoted(first)}. Give all parts the "
            "same header, or set header=false if they have none"
        )
    if line.startswith((b"#", b"sep=")) or line.count(b'"') % 2:
        raise _mismatch(f"The first line of {quoted(name)} is not its whole header. Make it so")


def _join_parquet(names: Sequence[str], opened: Opener, file: IO[bytes]) -> None:
    schema = _common_schema(names, opened)
    partitions = _partition_columns(names, schema)
    for column, values in partitions.items():
        schema = schema.append(pa.field(column, values.type))
    unpacked = 0
    with pq.ParquetWriter(file, schema) as writer:
        for number, name in enumerate(names):
            with opened(name) as source, source.reading("Parquet"):
                for batch in _batches(source):
                    unpacked += batch.nbytes
                    source.check_unpacked_size(unpacked, packed=unpacked)
                    source.require_disk(batch.nbytes)
                    for column, values in partitions.items():
                        batch = batch.append_column(column, pa.repeat(values[number], len(batch)))
                    writer.write_batch(batch.select(schema.names).cast(schema))


def _batches(source: Source) -> Iterator[Any]:
    with source.seekable() as file:
        yield from pq.ParquetFile(file).iter_batches()


def _common_schema(names: Sequence[str], opened: Opener) -> Any:
    """Parts may differ in the order of their columns, and as a narrow type does from a wider."""
    common = None
    for name in names:
        with opened(name) as source, source.reading("Parquet"), source.seekable() as file:
            schema = pq.read_schema(file)
        common = schema if common is None else common
        if odd := set(schema.names) ^ set(common.names):
            raise _mismatch(
                f"Of {quoted(names[0])} and {quoted(name)}, only one has the column "
                f"{quoted(min(odd))}. Write all parts with the same columns"
            )
        try:
            common = pa.unify_schemas([common, schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise _mismatch(
                f"{quoted(name)} has other types: {error}. Write all parts alike"
            ) from None
    return common


def _partition_columns(names: Sequence[str], schema: Any) -> dict[str, Any]:
    """Return each column that only the folders hold, as an array with a value for each part."""
    partitions = [_partition_of(name) for name in names]
    columns = {}
    for column in dict.fromkeys(
        key for one in partitions for key in one if key not in schema.names
    ):
        values = pa.array([one.get(column) for one in partitions], pa.string())
        is_whole = all(WHOLE_NUMBER.fullmatch(value) for value in values.drop_null().to_pylist())
        columns[column] = values.cast(pa.int64()) if is_whole else values
    return columns
