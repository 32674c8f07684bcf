"""The version that every stored record and file carries."""

from fityard.errors import Conflict

FORMAT = 1


def require_readable(version: int | str | bytes, what: str) -> None:
    if int(version) > FORMAT:
        raise Conflict(
            "newer_format",
            f"This {what} is stored in format {int(version)}, and this fityard reads up to "
            f"{FORMAT}. Upgrade fityard.",
        )
