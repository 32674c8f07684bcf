"""A list of jobs as CSV, for a spreadsheet: a line for each job, and a column for each field."""

from collections.abc import AsyncIterator, Iterable
from typing import Any

import pyarrow as pa
from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic_core import from_json, to_json

from fityard.api.fields import Path, value_at
from fityard.services.rendering.csv_lines import END, text_cells
from fityard.store.jobs.catalog import Answer
from fityard.store.jobs.feed import Feed

NEXT_HEADER, TOTAL_HEADER = "X-Fityard-Next", "X-Fityard-Total"
COLUMNS = "id name owner state passed algorithm dataset target model created_at finished_at"
BATCH = 200


def response(feed: Feed, answer: Answer, paths: list[Path] | None, cursor: str | None) -> Response:
    """Stream the jobs of an answer. Among `paths`, `metrics` stands for a column for each."""
    metrics = [("metrics", name) for name in sorted(answer.metrics)]
    columns: list[Path] = []
    for path in paths or [(name,) for name in (*COLUMNS.split(), "metrics")]:
        columns += metrics if path == ("metrics",) and metrics else [path]

    async def lines() -> AsyncIterator[str]:
        yield _lines([".".join(path) for path in columns], len(columns))
        for first in range(0, len(answer.names), BATCH):
            docs = await feed.documents("job", answer.names[first : first + BATCH])
            jobs = map(from_json, filter(None, docs))
            yield _lines((value_at(job, path) for job in jobs for path in columns), len(columns))

    headers = {TOTAL_HEADER: str(answer.total), "Vary": "Accept"}
    if cursor is not None:
        headers[NEXT_HEADER] = cursor
    return StreamingResponse(lines(), headers=headers, media_type="text/csv")


def _lines(values: Iterable[Any], width: int) -> str:
    """Write values as lines of `width` cells. Any but a text is JSON, and null is empty."""
    texts = [
        value if isinstance(value, str) else "" if value is None else to_json(value).decode()
        for value in values
    ]
    cells = text_cells(pa.array(texts, pa.string())).to_pylist()
    return "".join(",".join(cells[at : at + width]) + END for at in range(0, len(cells), width))
