"""The version that every stored record and file carries."""

from typing import Literal

from fityard.errors import Conflict

Stored = Literal["store", "backup", "dataset", "job", "model", "alias", "snapshot"]
# Each new field is optional, so an older form reads as it is. A job of format 1 has no gate.
FORMATS: dict[Stored, int] = {
    "store": 1,
    "backup": 1,
    "dataset": 1,
    "job": 2,
    "model": 1,
    "alias": 1,
    "snapshot": 1,
}


def require_readable(version: int | str | bytes, what: Stored) -> None:
    if int(version) > FORMATS[what]:
        raise Conflict(
            "newer_format",
            f"This {what} is in format {int(version)}, and this fityard reads up to "
            f"{FORMATS[what]}. Upgrade fityard.",
        )
