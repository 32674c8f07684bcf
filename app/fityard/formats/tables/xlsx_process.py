"""Running `xlsx_sheet` as a child process, within limits of time and disk."""

import json
import logging
import signal
import subprocess
import sys
from pathlib import Path
from threading import Event, Timer
from typing import Any

from fityard.errors import FityardError, TooLarge
from fityard.formats.source import BLOCK_BYTES, Source

COMMAND = [sys.executable, "-P", "-m", "fityard.formats.tables.xlsx_sheet"]
TIME_LIMIT = 600  # seconds
OUT_OF_MEMORY = (-signal.SIGABRT, -signal.SIGKILL)  # the library's answer to it, and the kernel's
log = logging.getLogger(__name__)


def convert_sheet(book: Path, output: Path, source: Source) -> dict[str, Any]:
    """Write the wanted sheet to `output` as an Arrow stream, and return the child's answer.

    The cells pass through this process, which can check for room as it writes them.
    """
    options = source.options
    errors = output.with_suffix(".log")
    late = Event()
    request = {"path": str(book), "wanted": options.sheet or "", "decimal": options.decimal or "."}
    command = [*COMMAND, json.dumps(request | {"with_types": bool(source.keep)})]
    with (
        errors.open("wb") as stderr,
        output.open("wb") as file,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr) as child,
    ):

        def give_up() -> None:
            late.set()
            child.kill()

        assert child.stdout is not None
        timer = Timer(TIME_LIMIT, give_up)
        timer.start()
        try:
            answer = child.stdout.readline()
            while piece := child.stdout.read(BLOCK_BYTES):
                source.require_disk(len(piece))
                file.write(piece)
            child.wait()
        finally:
            timer.cancel()
            child.kill()
    if child.returncode == 0:
        return dict(json.loads(answer))
    if late.is_set():
        detail = f"Reading {source.title} took over {TIME_LIMIT} s. Save the sheet as CSV."
        raise TooLarge("too_large", detail)
    raise _failure(child.returncode, errors.read_text(errors="replace"), source)


def _failure(status: int, stderr: str, source: Source) -> FityardError:
    """Return the error for a child that has died. A damaged file would not have killed it."""
    if status in OUT_OF_MEMORY or "MemoryError" in stderr:
        return TooLarge(
            "too_large",
            f"A sheet of {source.title} does not fit in memory. Delete stray cells far below or "
            "beside the table, or save it as CSV.",
        )
    log.error("The workbook reader ended with status %d: %s", status, stderr[-2000:])
    return FityardError(
        "reader_failed",
        f"The process that reads workbooks ended with status {status}, which is no sign of a "
        f"fault in {source.title}. The service's log has the cause. Try again, or save it as CSV.",
    )
