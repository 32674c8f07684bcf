"""Parquet files, read a batch of rows at a time so that memory stays flat."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from fityard.data.arrays import ArrayFolder
from fityard.data.table import Table
from fityard.errors import BadInput, quoted
from fityard.formats.source import Source
from fityard.formats.tables import typed
from fityard.formats.tables.cells import Cells, require_width, store_table

MAGIC = b"PAR1\x15"  # with the start of the first page's header
PIECE_CELLS, MOST_ROWS = 1 << 18, 1 << 14


def read(source: Source, folder: ArrayFolder, threads: int) -> Table:
    """Store a Parquet file as a table. Structs are flattened, and lists are left out."""
    from pyarrow import parquet  # a tenth of a second, which start-up should not pay

    source.unit = "Row"
    with source.seekable() as file:
        with source.reading("Parquet"):
            reader = parquet.ParquetFile(
                file,
                buffer_size=1 << 20,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",  # as nanoseconds, the year 9999 would wrap
                page_checksum_verification=True,
            )
            require_width(reader.metadata.num_columns, source)
            groups = map(reader.metadata.row_group, range(reader.num_row_groups))
            unpacked = sum(group.total_byte_size for group in groups)
            source.check_unpacked_size(
                max(unpacked, 8 * reader.metadata.num_rows * reader.metadata.num_columns)
            )
            schema = typed.flattened(reader.schema_arrow.empty_table()).schema
        kept = [k for k, field in enumerate(schema) if typed.is_usable(field.type)]
        typed.warn_of_lists((f.name for f in schema if not typed.is_usable(f.type)), source)
        if not kept:
            raise source.no_rows()

        def tables() -> Iterator[pa.Table]:
            rows = min(max(PIECE_CELLS // len(schema), 64), MOST_ROWS)
            for batch in reader.iter_batches(rows, use_threads=False):
                yield typed.flattened(pa.Table.from_batches([batch])).select(kept)

        def as_written(positions: list[int]) -> Iterator[list[pa.ChunkedArray]]:
            with source.reading("Parquet"):
                for table in tables():
                    yield list(map(_plain, table.select(positions).columns))

        def pieces(numeric: list[bool], _: str) -> Iterator[pa.Table]:
            size = 0
            with source.reading("Parquet"):
                for table in tables():
                    names = table.column_names
                    columns = map(partial(_converted, source), names, table.columns, numeric)
                    piece = pa.table(list(columns), names)
                    size += piece.nbytes
                    source.check_unpacked_size(size)
                    yield piece

        names = [schema[k].name.strip() for k in kept]
        booleans = [field.name.strip() for field in schema if pa.types.is_boolean(field.type)]
        cells = Cells(
            names,
            pieces,
            lambda row: row + 1,
            source.options.decimal,
            typed=True,
            booleans=booleans,
            as_written=as_written,
        )
        return store_table(cells, source, folder, threads)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column in its own type, or in the nearest that JSON and CSV can spell."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_duration(kind) or pa.types.is_float16(kind) or "binary" in str(kind):
        return typed.as_string_or_float(column, numeric=True)
    return column.cast(pa.string()) if "string" in str(kind) else column


def _converted(
    source: Source, name: str, column: pa.ChunkedArray, numeric: bool
) -> pa.ChunkedArray:
    try:
        column = typed.as_string_or_float(column, numeric)
        column.validate(full=True)  # a writer may store any bytes as a string
    except pa.ArrowInvalid:
        if "binary" not in str(column.type) and "string" not in str(column.type):
            raise
        raise BadInput(
            "malformed_file",
            f"In {source.title}, the column {quoted(name)} holds bytes that are not UTF-8 text. "
            "Leave it out, or save it as text.",
        ) from None
    return column
