"""The version that every stored record and file carries."""

from typing import Literal

from fityard.errors import Conflict

Stored = Literal["store", "backup", "dataset", "job", "model", "alias", "snapshot", "sweep", "key"]
# Each new field is optional, so an older form reads as it is. A job of format 1 has no gate, and
# one of format 2 no weights, rule of splitting, `init` or owner.
# A dataset of format 1 has no codes and one target, and such a model no profile of its columns.
FORMATS: dict[Stored, int] = {
    "store": 1,
    "backup": 1,
    "dataset": 2,
    "job": 3,
    "model": 2,
    "alias": 1,
    "snapshot": 1,
    "sweep": 1,
    "key": 1,
}


def require_readable(version: int | str | bytes, what: Stored) -> None:
    """Refuse a record or file that a newer release wrote in a format that this one lacks."""
    if int(version) > FORMATS[what]:
        raise Conflict(
            "newer_format",
            f"This {what} is in format {int(version)}, and this fityard reads up to "
            f"{FORMATS[what]}. Upgrade fityard.",
        )
