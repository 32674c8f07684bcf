"""The project's errors, and helpers for wording them.

Any layer may raise one. Its class gives the HTTP status, and one handler in the API turns it into a
problem+json reply.
"""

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
    """The request has no valid token."""

    status = 401


class Forbidden(FityardError):
    """The caller's key may not do this."""

    status = 403


class Gone(FityardError):
    """What the request refers to is no longer kept."""

    status = 410


class NotFound(FityardError):
    """There is no dataset, job, model, alias or key of this name."""

    status = 404

    def __init__(self, kind: str, name: str) -> None:
        plural = "aliases" if kind == "alias" else f"{kind}s"
        super().__init__(
            f"{kind}_not_found",
            f"There is no {kind} {quoted(name)}. GET /{plural} lists those that exist.",
        )


class Conflict(FityardError):
    """The request is valid, but the present state of a record forbids it."""

    status = 409


class TooLarge(FityardError):
    """An input, or the work that it asks for, is over a limit."""

    status = 413


class BadInput(FityardError):
    """A file or a field is wrong, and the same request would fail again."""

    status = 422


class BadRow(BadInput):
    """A fault in one row, which counts from 0. Its number from 1 goes between the two texts."""

    def __init__(self, code: str, before: str, row: int, after: str) -> None:
        super().__init__(code, f"{before} {row + 1}{after}")
        self.before, self.row, self.after = before, row, after


class QueueFull(FityardError):
    """As many jobs are queued as the settings allow."""

    status = 429


class Unavailable(FityardError):
    """The service cannot answer now, and the request may be repeated."""

    status = 503


class Overloaded(Unavailable):
    """The process is short of descriptors, so the answer also closes its connection."""


class StoreAway(Unavailable):
    """The object store is slow or away. Work that needs it waits, and does not fail."""


class StoreRefuses(StoreAway):
    """The object store answers, but has no such bucket or refuses the credentials."""


class TimedOut(FityardError):
    """The client stopped sending its request."""

    status = 408


class NoRoom(FityardError):
    """The disk or Redis has no room for more."""

    status = 507


def quoted(text: str, limit: int = 60) -> str:
    """Quote a user's text for a message, shortened and with control characters escaped."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def size_text(size: float) -> str:
    """Write a number of bytes for a message, in MiB or GiB."""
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
