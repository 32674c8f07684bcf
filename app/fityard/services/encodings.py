"""Checks of `encode` at submission, and the encoding of the dates that it leaves out."""

from collections.abc import Sequence
from typing import Any

from fityard.algorithms.base import Algorithm
from fityard.errors import BadInput, quoted
from fityard.features.columns import require_column
from fityard.features.selection import Selection, columns_of, feature_columns
from fityard.schemas.base import Notice
from fityard.schemas.datasets import Column, DatasetInfo
from fityard.schemas.encodings import ONLY_DAYS, ColumnEncoding
from fityard.schemas.jobs import Job, JobRequest

NEEDED_TYPES = {"parts": "date", "ngrams": "text", "tfidf": "text"}
SHOWN_COLUMNS = 5


def with_exact_encode(request: JobRequest, dataset: DatasetInfo) -> JobRequest:
    """Spell the columns of `encode` as the dataset does, and refuse what their types cannot do."""
    if request.encode and dataset.kind == "matrix":
        raise BadInput(
            "invalid_field",
            "encode: The dataset is a matrix, which has no named columns. Leave the field out, "
            "or upload a table.",
        )
    columns = columns_of(dataset)
    exact: dict[str, ColumnEncoding] = {}
    for given, encoding in (request.encode or {}).items():
        name = require_column(given, columns, "unknown_column", "encode: The dataset")
        if name in exact:
            raise BadInput("invalid_field", f"encode: {quoted(name)} is named twice. Take one out.")
        _require_type(columns[name], encoding)
        exact[name] = encoding
    stated = {name: encoding for name, encoding in exact.items() if encoding.model_dump()}
    return request.model_copy(update={"encode": stated or None})


def _require_type(column: Column, encoding: ColumnEncoding) -> None:
    for option in encoding.model_dump():
        if column.type != (needed := NEEDED_TYPES[option]):
            raise BadInput(
                "invalid_field",
                f"encode: `{option}` is for a {needed}, and the column {quoted(column.name)} is of "
                f"type {column.type}. Take it out, or upload with the option `types` set to "
                f"{quoted(f'{column.name}:{needed}')}.",
            )


def completed_encode(
    algorithm: Algorithm[Any], request: JobRequest, dataset: DatasetInfo, selection: Selection
) -> dict[str, ColumnEncoding] | None:
    """Refuse columns that are no features, and give the other dates the algorithm's own parts."""
    encode = dict(request.encode or {})
    if encode and selection.task in ("documents", "signal"):
        raise BadInput(
            "invalid_field",
            f"encode: {algorithm.name} cannot encode {quoted(next(iter(encode)))} in another way, "
            "since it reads plain counts or a signal. Leave the field out.",
        )
    if not encode and algorithm.date_parts == ONLY_DAYS:
        return None
    features = feature_columns(dataset, selection)
    if others := sorted(encode.keys() - {column.name for column in features}):
        raise BadInput(
            "invalid_field",
            f"encode: The column {quoted(others[0])} is no feature of this job. Take it out, or "
            "check `target`, `features` and `exclude`.",
        )
    if algorithm.date_parts != ONLY_DAYS and request.init is None:
        for name in _plain_dates(features, encode):
            encode[name] = ColumnEncoding(parts=list(algorithm.date_parts))
    return encode or None


def date_warnings(job: Job, dataset: DatasetInfo, selection: Selection) -> list[Notice]:
    """Tell of the dates that are only a count of days because nobody chose their parts."""
    if selection.task == "documents" or all(c.type != "date" for c in dataset.columns or ()):
        return []
    names = _plain_dates(feature_columns(dataset, selection), job.encode or {})
    if not names:
        return []
    where = " in a job without `init` or `resume`" if job.init or job.resume else ""
    detail = (
        "A date is used only as its days since 1970, which hides daily, weekly and yearly "
        f"patterns: {', '.join(map(quoted, names[:SHOWN_COLUMNS]))}. Give it `parts` in `encode`"
        f"{where}: any of days, month, weekday, hour and day_of_year."
    )
    return [Notice(code="date_as_days", detail=detail)]


def _plain_dates(features: Sequence[Column], encode: dict[str, ColumnEncoding]) -> list[str]:
    return [c.name for c in features if c.type == "date" and c.name not in encode]
