"""Files that commands write."""

import sys
from pathlib import Path
from typing import Literal, get_args

from fityard.cli.display import note
from fityard.cli.remote import BAD_CALL, fail

ExportFormat = Literal["npz", "json", "dot", "onnx"]
TableFormat = Literal["csv", "json", "parquet"]
TABLE_FORMATS: dict[str, TableFormat] = {".json": "json", ".parquet": "parquet", ".pq": "parquet"}
STDOUT = Path("-")


def export_format(output: Path) -> ExportFormat:
    """Return the format that a file's extension names, or else npz."""
    formats: tuple[ExportFormat, ...] = get_args(ExportFormat)
    return next((name for name in formats if output.suffix.lower() == f".{name}"), "npz")


def table_format(output: Path) -> TableFormat:
    """Return the format of predictions that a file's extension names, or else CSV."""
    return TABLE_FORMATS.get(output.suffix.lower(), "csv")


def save(content: bytes, output: Path) -> None:
    """Write to the file `output`, or to stdout if it is `-`."""
    if output == STDOUT:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    try:
        output.write_bytes(content)
    except OSError as error:
        fail(f"Cannot write {output}: {error.strerror}. Name another file.", BAD_CALL)
    note(f"wrote {output}")
