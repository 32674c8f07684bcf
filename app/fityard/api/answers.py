"""The response to a prediction: JSON, CSV or Parquet, as the request's Accept header asks."""

import json

from fastapi import Response
from fastapi.responses import StreamingResponse

from fityard.schemas.base import Notice
from fityard.schemas.predictions import MEDIA_TYPES
from fityard.services.rendering.bodies import PIECE_BYTES, AnswerFormat, Body

WARNINGS_HEADER, HEADER_BYTES = "X-Fityard-Warnings", 2048


def wanted_format(accept: str) -> AnswerFormat:
    """Return CSV or Parquet if an Accept header ranks it no lower than JSON, and else JSON."""
    ranks = {}
    for entry in accept.lower().split(","):
        media_type, *parameters = (part.strip() for part in entry.split(";"))
        rank = next((p[2:] for p in parameters if p.startswith("q=")), "1")
        ranks[media_type] = float(rank) if rank.replace(".", "", 1).isdecimal() else 0.0
    csv, parquet = ranks.get(MEDIA_TYPES["csv"], 0), ranks.get(MEDIA_TYPES["parquet"], 0)
    if max(csv, parquet) < max(ranks.get(MEDIA_TYPES["json"], 0), 1e-9):
        return "json"
    return "csv" if csv >= parquet else "parquet"


def response_of(body: Body, format: AnswerFormat) -> Response:
    """Send a body. If it cannot hold its warnings, they go in a header."""
    headers = {WARNINGS_HEADER: _in_a_header(body.warnings)} if body.warnings else {}
    if body.size <= PIECE_BYTES:
        return Response(b"".join(body.pieces()), headers=headers, media_type=MEDIA_TYPES[format])
    headers["Content-Length"] = str(body.size)
    return StreamingResponse(body.pieces(), headers=headers, media_type=MEDIA_TYPES[format])


def _in_a_header(warnings: list[Notice]) -> str:
    """Return JSON in ASCII, within the size that proxies allow for a header."""
    shown = [warning.model_dump() for warning in warnings]
    kept = len(shown)
    while len(text := json.dumps(shown)) > HEADER_BYTES:
        kept -= 1
        detail = f"{len(warnings) - kept} more warnings do not fit here. Ask for JSON to see them."
        shown = [*shown[:kept], {"code": "more_warnings", "detail": detail}]
    return text
