"""Files that commands write."""

import sys
from pathlib import Path
from typing import Literal

from fityard.cli.display import note
from fityard.cli.remote import BAD_CALL, fail

ExportFormat = Literal["npz", "json", "dot"]
STDOUT = Path("-")


def export_format(output: Path) -> ExportFormat:
    suffix = output.suffix.lower()
    return "json" if suffix == ".json" else "dot" if suffix == ".dot" else "npz"


def save(content: bytes, output: Path) -> None:
    if output == STDOUT:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    try:
        output.write_bytes(content)
    except OSError as error:
        fail(f"Cannot write {output}: {error.strerror}. Name another file.", BAD_CALL)
    note(f"wrote {output}")
