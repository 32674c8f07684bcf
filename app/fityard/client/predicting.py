"""The part of `fityard.Client` that gives rows to a model.

Its examples go on from those of `client.py`.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from secrets import token_hex
from typing import Any

import httpx
from pydantic import TypeAdapter

from fityard.client.arguments import Named, dataset_id, given, json_body, path_of, query_options
from fityard.client.connection import SLOW
from fityard.client.downloads import Target, download
from fityard.client.files import OnProgress, outgoing
from fityard.client.records import Records
from fityard.client.uploads import known_dataset
from fityard.schemas.base import Notice
from fityard.schemas.jobs import Job, OutputFormat
from fityard.schemas.predictions import MEDIA_TYPES, Evaluation, Explain, Predictions

# A path, a dataset or its id, bytes, an open file, a table, a column, X, or (X, y).
Data = Any
Keep = str | Sequence[str] | None  # the names of columns, as a list or with commas


class CsvPredictions(str):
    """Predictions as CSV text, which also has the `warnings` that came with it."""

    warnings: list[Notice]


class ParquetPredictions(bytes):
    """Predictions as the bytes of a Parquet file, with the `warnings` that came with them."""

    warnings: list[Notice]


class Predicting(Records):
    """The methods of `Client` that predict and evaluate, and that wait for no job."""

    def predict(
        self,
        model: Named,
        data: Data,
        *,
        keep: Keep = None,
        explain: Explain = None,
        **options: Any,
    ) -> Predictions:
        """Predict for a list of rows, one row as a dict, or anything that can be uploaded.

        `model` is a model, an alias or a job, and `options` say how to read a file. None of the
        data is stored. `keep` copies input columns into the answer, and `explain` adds each row's
        largest effects: so many, or "all". The answer's `to_pandas()` gives it all as one table.

        >>> answer = client.predict(job, [{"area": 50}, {"area": 80}])
        >>> [round(rent) for rent in answer.predictions]
        [600, 900]
        >>> [warning.code for warning in client.predict(job, {"area": 50_000}).warnings]
        ['out_of_range']
        >>> answer = client.predict(job, {"flat": "007", "area": 50}, keep=["flat"], explain=1)
        >>> answer.kept, answer.explanations[0][0].column
        ({'flat': ['007']}, 'area')
        """
        reply = self._send_rows("predict", model, data, options, "json", keep, explain)
        return self._connection.parsed(Predictions, reply)

    def predict_csv(
        self,
        model: Named,
        data: Data,
        *,
        keep: Keep = None,
        explain: Explain = None,
        **options: Any,
    ) -> CsvPredictions:
        """Predict as `predict` does, and return CSV text with a header and a line for each row."""
        reply = self._send_rows("predict", model, data, options, "csv", keep, explain)
        text = CsvPredictions(reply.text)
        text.warnings = _warnings_of(reply)
        return text

    def predict_parquet(
        self,
        model: Named,
        data: Data,
        *,
        keep: Keep = None,
        explain: Explain = None,
        **options: Any,
    ) -> ParquetPredictions:
        """Predict as `predict` does, and return a Parquet file with the columns of the CSV."""
        reply = self._send_rows("predict", model, data, options, "parquet", keep, explain)
        if reply.headers.get("content-type") != MEDIA_TYPES["parquet"]:
            raise ValueError("This service does not answer in Parquet. Upgrade it, or take CSV.")
        content = ParquetPredictions(reply.content)
        content.warnings = _warnings_of(reply)
        return content

    def evaluate(self, model: Named, data: Data, **options: Any) -> Evaluation:
        """Score a model on labelled data, in any form that `predict` takes, or as (X, y).

        >>> scored = client.evaluate(job, {"area": [50, 80], "rent": [620, 880]})
        >>> scored.rows, round(scored.metrics["val_mae"])
        (2, 20)
        """
        reply = self._send_rows("evaluate", model, data, options, "json")
        return self._connection.parsed(Evaluation, reply)

    def _send_rows(
        self,
        route: str,
        model: Named,
        data: Data,
        options: dict[str, Any],
        format: str,
        keep: Keep = None,
        explain: Explain = None,
    ) -> httpx.Response:
        """Send `data` in the cheapest form: as JSON rows, as a dataset's id, or as a file."""
        options = query_options(options)
        extras = query_options({"keep": names_to_keep(keep), "explain": explain})

        def post(query: dict[str, Any], **body: Any) -> httpx.Response:
            path, headers = path_of("models", model, route), {"Accept": MEDIA_TYPES[format]}
            call = self._connection.call
            return call("POST", path, params=query | extras, headers=headers, timeout=SLOW, **body)

        if (rows := rows_as_json(data)) is not None:
            return post(options, content=rows)
        if name := dataset_id(data):
            return post(options, content=json_body({"dataset": name}))
        with outgoing(data) as file:
            options = file.read_with(options)
            # A stored dataset no longer has the spelling of its cells, which `keep` is to copy.
            known = None if "keep" in extras else known_dataset(self._connection, file, options)
            # A stored CSV file or sheet has lost its empty rows, each of which must get an answer.
            if known and known.format not in ("csv", "xlsx"):
                # A table that is sent is read with the model's column types; a stored one was not.
                info = self.model(model)
                if known.kind == "matrix" or known.id in (info.dataset, info.validation):
                    return post({}, content=json_body({"dataset": known.id}))
            return post(options, files={"file": file.as_part()})

    def submit_predictions(
        self,
        model: Named,
        data: Data,
        *,
        keep: Keep = None,
        options: Mapping[str, Any] | None = None,
        progress: OnProgress | None = None,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Job:
        """Queue a job that predicts for `data`, and return it without waiting.

        Unless `data` is a dataset, it is sent and stored, and `options` say how to read it.
        `fields` are the others of POST /models/{model}/predictions, such as `explain` and `name`.
        """
        path, query = path_of("models", model, "predictions"), query_options(options or {})
        body = given({"keep": names_to_keep(keep), **fields})
        headers = {"Idempotency-Key": (idempotency_key or token_hex(16)).encode()}
        request: dict[str, Any] = {"headers": headers, "timeout": SLOW}
        if name := dataset_id(data):
            content = json_body(body | {"dataset": name})
            return self._fetch(Job, "POST", path, params=query, content=content, **request)
        _require_rows(data)
        with outgoing(data, progress) as file:
            parts = {"job": (None, json_body(body)), "file": file.as_part()}
            query = file.read_with(query)
            return self._fetch(Job, "POST", path, params=query, files=parts, **request)

    def download_output(
        self,
        job: Named,
        to: Target,
        format: OutputFormat | None = None,
        progress: OnProgress | None = None,
    ) -> None:
        """Stream the rows of a predict job to a path, or to a file that is open for bytes.

        By default a path's extension gives the format, and otherwise it is CSV. A download that
        breaks off goes on from where it was.

        >>> client.download_output(batch, rows := io.BytesIO())
        >>> rows.getvalue().splitlines()[0]
        b'flat,prediction'
        """
        if format is None:
            suffix = Path(to).suffix.lower() if isinstance(to, str | os.PathLike) else ""
            if suffix == ".json":
                raise ValueError(f"{to}: A job's output is CSV or Parquet. Name such a file.")
            format = "parquet" if suffix in (".parquet", ".pq") else "csv"
        path = path_of("jobs", job, "output")
        download(self._connection, path, {"format": format}, to, progress)


def rows_as_json(data: Data) -> bytes | None:
    """Return the JSON request for a list of rows or for one row. Other data goes as a file."""
    if isinstance(data, dict) and all(
        isinstance(v, str | float | int | None) for v in data.values()
    ):
        data = [data]
    _require_rows(data)
    if not isinstance(data, list):
        return None
    return json_body({"rows": data}, "strings")  # the service takes "NaN" for a missing value


def names_to_keep(keep: Keep) -> list[str] | None:
    """Return the columns that the argument `keep` names, or None if it names none."""
    if keep is None or not len(keep):  # a DataFrame's `columns` have no truth value
        return None
    return keep.split(",") if isinstance(keep, str) else list(keep)


def _require_rows(data: Data) -> None:
    if getattr(data, "ndim", None) == 1 and data.dtype.kind in "biuf":
        raise TypeError("Is this a row or a column? Use reshape(1, -1) or reshape(-1, 1).")


def _warnings_of(reply: httpx.Response) -> list[Notice]:
    return TypeAdapter(list[Notice]).validate_json(reply.headers.get("X-Fityard-Warnings", "[]"))
