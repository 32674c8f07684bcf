"""Logging, the same in every process: JSON lines, or text on a terminal."""

import logging
import sys
from contextvars import ContextVar

from pythonjsonlogger.json import JsonFormatter

from fityard.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
owner: ContextVar[str | None] = ContextVar("owner", default=None)  # the request's caller


def _add_request(record: logging.LogRecord) -> bool:
    if current := request_id.get():
        record.request_id = current
    if name := owner.get():
        record.owner = name
    return True


def configure(role: str, settings: Settings) -> None:
    """Send this process's log to stderr, with its `role`, such as "api", on each line."""
    handler = logging.StreamHandler()
    handler.addFilter(_add_request)
    if (settings.log_format or ("text" if sys.stderr.isatty() else "json")) == "json":
        formatter: logging.Formatter = JsonFormatter(
            ["levelname", "message"],
            rename_fields={"levelname": "level", "exc_info": "traceback"},
            static_fields={"role": role},
            timestamp="time",
        )
    else:
        formatter = logging.Formatter(f"%(asctime)s {role}: %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    for package in ("fityard", "fityard_workers"):
        logging.getLogger(package).setLevel(settings.log_level.upper())
