"""The answer to a prediction, as JSON or as CSV.

It is written whole before it is sent, so that a fault in the last row is still a 422. A large one
waits in a file, and takes no memory.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from typing import Any

from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from fityard.algorithms.outputs import listed
from fityard.api.csv_lines import header_line, row_lines
from fityard.data.arrays import RoomCheck
from fityard.schemas.base import Notice
from fityard.services.slabs import Answer

CSV = "text/csv"
WARNINGS_HEADER, HEADER_BYTES = "X-Fityard-Warnings", 2048
PIECE_BYTES = 1 << 20
BY_ROW = ("predictions", "scores", "probabilities")  # the fields that grow with the rows


def wants_csv(accept: str) -> bool:
    """Say whether an Accept header names CSV, and ranks it no lower than JSON."""
    ranks = {}
    for entry in accept.lower().split(","):
        media_type, *parameters = (part.strip() for part in entry.split(";"))
        rank = next((p[2:] for p in parameters if p.startswith("q=")), "1")
        ranks[media_type] = float(rank) if rank.replace(".", "", 1).isdecimal() else 0.0
    return ranks.get(CSV, 0) >= max(ranks.get("application/json", 0), 1e-9)


class _Part:
    """A stretch of the body: in memory while it is small, and then in a file without a name."""

    def __init__(self, files: ExitStack, require_room: RoomCheck) -> None:
        self.file = files.enter_context(SpooledTemporaryFile(PIECE_BYTES))  # noqa: SIM115
        self.size = 0
        self._require_room = require_room

    def write(self, piece: bytes) -> None:
        self.size += len(piece)
        if self.size > PIECE_BYTES:
            self._require_room(len(piece))
        self.file.write(piece)


def _response(parts: list[_Part], files: ExitStack, media_type: str) -> Response:
    """Send the parts one after another, and close `files` when the last has gone."""

    def pieces(held: ExitStack) -> Iterator[bytes]:
        with held:
            for part in parts:
                part.file.seek(0)
                while piece := part.file.read(PIECE_BYTES):
                    yield piece

    size = sum(part.size for part in parts)
    body = pieces(files.pop_all())
    if size <= PIECE_BYTES:
        return Response(b"".join(body), media_type=media_type)
    return StreamingResponse(body, headers={"Content-Length": str(size)}, media_type=media_type)


def _members(values: Any) -> bytes:
    """Return a list as JSON without its brackets."""
    return to_json(values, inf_nan_mode="null")[1:-1]


def as_json(answer: Answer, require_room: RoomCheck) -> Response:
    """Write a `Predictions` document, holding only one slab of rows in memory at a time."""
    with ExitStack() as files:
        parts = {name: _Part(files, require_room) for name in BY_ROW}
        for slab in map(listed, answer.slabs):
            for name, part in parts.items():
                if (values := getattr(slab, name)) is not None:
                    opening = b"{" if name == "predictions" else b","
                    part.write(b"," if part.size else b'%b"%b":[' % (opening, name.encode()))
                    part.write(_members(values))
        written = [part for part in parts.values() if part.size]
        for part in written:
            part.write(b"]")
        if slab.classes is not None:
            written[0].write(b',"classes":' + to_json(slab.classes))
        written[-1].write(b',"warnings":%b}' % to_json(answer.warnings()))
        return _response(written, files, "application/json")


def as_csv(answer: Answer, require_room: RoomCheck) -> Response:
    """Write a line for each row, with all that is predicted of it. Warnings go in a header."""
    with ExitStack() as files:
        lines = _Part(files, require_room)
        for position, slab in enumerate(answer.slabs):
            if position == 0:
                lines.write(header_line(slab))
            lines.write(row_lines(slab))
        warnings = answer.warnings()
        response = _response([lines], files, CSV)
    if warnings:
        response.headers[WARNINGS_HEADER] = _in_a_header(warnings)
    return response


def _in_a_header(warnings: list[Notice]) -> str:
    """Return JSON in ASCII, within the size that proxies allow for a header."""
    shown = [warning.model_dump() for warning in warnings]
    kept = len(shown)
    while len(text := json.dumps(shown)) > HEADER_BYTES:
        kept -= 1
        detail = f"{len(warnings) - kept} more warnings do not fit here. Ask for JSON to see them."
        shown = [*shown[:kept], {"code": "more_warnings", "detail": detail}]
    return text
