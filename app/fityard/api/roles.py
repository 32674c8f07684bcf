"""Which routes each role may call. Whose things a `train` key may change is for the routes to say.

A route that is not listed here needs `train` if it changes something, and otherwise `read`.
"""

import re

from fityard.schemas.access import READER, Caller

WATCHED = re.compile(
    r"/(jobs(/[^/]+(/(events|metrics|plot\.svg))?)?|sweeps(/[^/]+)?|metrics|workers|algorithms"
    r"|session)/?"
)
USES_A_MODEL = re.compile(r"/models/[^/]+/(predict|evaluate)")  # posted, but they change nothing


def objection(caller: Caller, method: str, path: str) -> str | None:
    """Say why the caller's role may not make a request, or return None if it may."""
    if caller.role == "admin":
        return None
    who = "The read token" if caller.name == READER else f"The {caller.role} key {caller.name}"
    if path.startswith("/keys"):
        return f"{who} may not see or change keys. Ask an admin."
    reads = method in ("GET", "HEAD")
    if caller.role == "watch" and not (reads and WATCHED.fullmatch(path)):
        return f"{who} may only see jobs, sweeps, metrics and workers. Use another token."
    if caller.role == "read" and not (reads or (method == "POST" and USES_A_MODEL.fullmatch(path))):
        return f"{who} may only read, predict and evaluate. Use another token."
    return None
