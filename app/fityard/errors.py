"""The project's errors. One handler turns them into problem+json replies."""

from collections.abc import Iterable
from difflib import get_close_matches


class FityardError(Exception):
    """A failure with a stable code, and a detail that names cause, place and remedy."""

    status = 500

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class Unauthorized(FityardError):
    status = 401


class Gone(FityardError):
    status = 410


class NotFound(FityardError):
    status = 404

    def __init__(self, kind: str, name: str) -> None:
        plural = "aliases" if kind == "alias" else f"{kind}s"
        super().__init__(
            f"{kind}_not_found",
            f"There is no {kind} {quoted(name)}. GET /{plural} lists those that exist.",
        )


class Conflict(FityardError):
    status = 409


class TooLarge(FityardError):
    status = 413


class BadInput(FityardError):
    status = 422


class BadRow(BadInput):
    """A fault in one row, which counts from 0. Its number from 1 goes between the two texts."""

    def __init__(self, code: str, before: str, row: int, after: str) -> None:
        super().__init__(code, f"{before} {row + 1}{after}")
        self.before, self.row, self.after = before, row, after


class QueueFull(FityardError):
    status = 429


class Unavailable(FityardError):
    status = 503


class Overloaded(Unavailable):
    """The process is short of descriptors, so the answer also closes its connection."""


class TimedOut(FityardError):
    status = 408


class NoRoom(FityardError):
    status = 507


def quoted(text: str, limit: int = 60) -> str:
    """Quote a user's text for a message, shortened and with control characters escaped."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def size_text(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"


def suggestion(name: str, known: Iterable[str], limit: int = 30) -> str:
    """Name the nearest known name if one is near, and list what there is."""
    names = list(known)
    if not names:
        return "None is accepted here."
    folded = {candidate.casefold(): candidate for candidate in names}
    nearest = get_close_matches(name[:200].casefold(), folded, n=1, cutoff=0.5)
    listed = ", ".join(names[:limit]) + (", …" if len(names) > limit else "")
    guess = f"Did you mean {quoted(folded[nearest[0]])}? " if nearest else ""
    return f"{guess}The choices are: {listed}."


class CannotStart(Exception):
    """A command cannot begin. Its one line says why, and what to do."""
