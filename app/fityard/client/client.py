"""`fityard.Client`: uploading data, training on it and predicting, from Python.

The examples run in order, as one session, against a real service in the tests.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from secrets import token_hex
from typing import Any, Literal, Self

from fityard.client.access import Access
from fityard.client.arguments import (
    Named,
    dataset_id,
    is_split_rule,
    json_body,
    path_of,
    query_options,
)
from fityard.client.connection import SLOW, Connection
from fityard.client.errors import NotPassed, Unreachable
from fityard.client.files import OnProgress, outgoing
from fityard.client.job_lists import JobLists
from fityard.client.predicting import CsvPredictions as CsvPredictions
from fityard.client.predicting import Data
from fityard.client.sweeping import Sweeping
from fityard.client.uploads import known_dataset, send
from fityard.client.waiting import LONG_POLL, has_ended, waits
from fityard.schemas.datasets import DatasetInfo, ReadOptions
from fityard.schemas.jobs import HistoryEntry, Job
from fityard.schemas.sweeps import AUTO

DEFAULT_URL = "http://127.0.0.1:8000"


class Client(Sweeping, JobLists, Access):
    """A fityard service, by default the one of FITYARD_URL and FITYARD_TOKEN.

    A request is repeated for `retry_for` seconds while the service is away or busy: by default 5,
    and 60 once it has answered. Refusals are raised as ServiceError.

    >>> client = Client()
    >>> area = list(range(20, 120))
    >>> flats = {"area": area, "rent": [100 + 10 * a for a in area]}
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, retry_for: float | None = None
    ) -> None:
        url = url or os.environ.get("FITYARD_URL") or DEFAULT_URL
        token = token or os.environ.get("FITYARD_TOKEN") or os.environ.get("FITYARD_READ_TOKEN")
        self._connection = Connection(url, token and token.strip(), retry_for)

    def close(self) -> None:
        """Close the connections, as the end of a `with` block does."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def upload(
        self,
        data: Data = None,
        *,
        url: str | None = None,
        vocabulary: Data = None,
        progress: OnProgress | None = None,
        **options: Any,
    ) -> DatasetInfo:
        r"""Return the dataset of `data`. Its bytes are sent only if the service lacks them.

        `data` is a path, an open file, bytes, a table, a column, X or (X, y). `options` say how to
        read it. `progress` is called with the bytes sent and the bytes in all. With `url` in
        place of `data`, the service fetches the file itself, if its operator allows that address.

        >>> shops = client.upload(b"zip;sales\n10115;2,5\n20095;3,25\n", name="shops.csv")
        >>> shops.rows, [(column.name, column.type) for column in shops.columns]
        (2, [('zip', 'number'), ('sales', 'number')])
        """
        if url is not None:
            if data is not None or vocabulary is not None:
                raise ValueError("With a URL to import from, give no file and no vocabulary.")
            query = query_options(options) | {"url": url}
            return self._fetch(DatasetInfo, "POST", "/datasets", params=query, timeout=SLOW)
        with ExitStack() as files:
            file = files.enter_context(outgoing(data, progress))
            options = file.read_with(query_options(options))
            words = None if vocabulary is None else files.enter_context(outgoing(vocabulary))
            known = known_dataset(self._connection, file, options, words)
            return known or send(self._connection, file, options, words)

    def reread(self, dataset: Named, *, reset: bool = False, **options: Any) -> DatasetInfo:
        """Return the dataset of the same file under other `options`, without sending it again.

        The options that `dataset` was given still apply, unless they are replaced or `reset`.

        >>> client.reread(shops, types={"zip": "code"}).columns[0].type
        'code'
        """
        path, query = path_of("datasets", dataset, "reread"), query_options(options)
        return self._fetch(DatasetInfo, "POST", path, params=query | {"reset": reset}, timeout=SLOW)

    def submit(
        self,
        algorithm: str,
        data: Data = None,
        *,
        validation: Data = None,
        options: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Job:
        """Queue a job, and return it without waiting.

        `fields` are those of POST /jobs, and `options` say how to read the files. `validation` is a
        share of the rows to hold out, a rule such as `{"folds": 5, "group": "shop"}`, or data.
        `encode` is by column, as in `{"when": {"parts": ["hour"]}, "note": {"tfidf": True}}`.

        >>> queued = client.submit("mlp", flats, target="rent", params={"epochs": 3})
        >>> queued.algorithm, queued.params["epochs"]
        ('mlp', 3)
        """
        body = self._job_request(algorithm, data, validation=validation, options=options, **fields)
        headers = {"Idempotency-Key": (idempotency_key or token_hex(16)).encode()}
        return self._fetch(Job, "POST", "/jobs", content=json_body(body), headers=headers)

    def _job_request(
        self,
        algorithm: str,
        data: Data,
        validation: Data = None,
        options: Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> dict[str, Any]:
        if misplaced := fields.keys() & ReadOptions.model_fields.keys() - {"name"}:
            raise TypeError(f"Pass {min(misplaced)} within `options`, which say how to read files.")
        options = dict(options or {})
        body = {"algorithm": algorithm} | {
            name: value.id if isinstance(value, Job | DatasetInfo) else value
            for name, value in fields.items()
        }
        if data is not None:
            body["dataset"] = dataset_id(data) or self.upload(data, **options).id
        if isinstance(validation, int | float) or is_split_rule(validation):
            body["validation"] = validation
        elif validation is not None:
            options |= {"name": None, "vocabulary": None}
            body["validation"] = dataset_id(validation) or self.upload(validation, **options).id
        return body

    def train(
        self, algorithm: str, data: Data = None, *, timeout: float | None = None, **fields: Any
    ) -> Job:
        """Submit a job and return it once it has passed. Otherwise raise NotPassed.

        The arguments are those of `submit`. At `timeout`, or on Ctrl-C, the job is cancelled. The
        algorithm "auto" takes those of `tune`, and gives the final job of its sweep.

        >>> job = client.train("lasso", flats, target="rent", gate={"val_r2": {"min": 0.9}})
        >>> job.state, round(job.metrics["val_r2"], 2)
        ('succeeded', 1.0)
        >>> try:
        ...     client.train("lasso", flats, target="rent", params={"alpha": 1e6},
        ...                  gate={"val_r2": {"min": 0.9}})
        ... except NotPassed as error:
        ...     print(error.code)
        gate_failed
        """
        if algorithm == AUTO:
            final = self.tune(algorithm, data, timeout=timeout, **fields).final
            assert final is not None
            return final
        return self._awaited(self.submit(algorithm, data, **fields), timeout)

    def _awaited(self, job: Job, timeout: float | None) -> Job:
        try:
            job = self.wait(job, timeout)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(self.abandon(job))
            raise
        return self.conclude(job)

    def conclude(self, job: Job) -> Job:
        """Return a job that has passed, or raise NotPassed. An unfinished one is cancelled."""
        if has_ended(job) and not job.finished:
            raise NotPassed("job_failed", f"{job.id} has ended as {job.state}.", job)
        if not job.finished:
            was = f"{job.state}, waiting for {job.waiting_for}" if job.waiting_for else job.state
            if (job := self.cancel(job)).state == "cancelled":
                detail = f"{job.id} was still {was} at the timeout, and is cancelled. Allow longer."
                raise NotPassed("not_finished", detail, job)
        if objection := job.objection():
            raise NotPassed(objection.code, objection.detail, job)
        return job

    def wait(self, job: Named, timeout: float | None = None) -> Job:
        """Return the job when it ends, however it ends, or as it is at `timeout`.

        >>> client.wait(queued).state
        'succeeded'
        """
        for seconds in waits(timeout, LONG_POLL, LONG_POLL):
            if has_ended(latest := self.job(job, seconds)):
                break
        return latest

    def watch(
        self, job: Named, timeout: float | None = None
    ) -> Iterator[tuple[Job, list[HistoryEntry]]]:
        """Yield the job with its new steps, about once a second, until it ends or `timeout`."""
        after = None
        for seconds in waits(timeout, 0.1, 1.0):
            latest = self.job(job, seconds)  # first, so that a finished job's history is whole
            steps = self.history(job, after)
            after = steps[-1].step if steps else after
            yield latest, steps
            if has_ended(latest):
                return

    def follow(self, job: Named, timeout: float | None = None) -> Iterator[HistoryEntry]:
        """Yield the metrics of each step, from the first, until the job ends or `timeout`.

        >>> [entry.step for entry in client.follow(queued)]
        [1, 2, 3]
        """
        for _, steps in self.watch(job, timeout):
            yield from steps

    def history(self, job: Named, after: int | None = None) -> list[HistoryEntry]:
        """Return the metrics of the steps so far, or of those past the step `after`."""
        return list(self._pages(HistoryEntry, path_of("jobs", job, "metrics"), after=after))

    def job(self, job: Named, wait: float = 0) -> Job:
        """Return a job as it is now, or when it ends if that is within `wait` seconds."""
        return self._fetch(Job, "GET", path_of("jobs", job), params={"wait": wait})

    def cancel(self, job: Named) -> Job:
        """Cancel a queued or running job. A finished one is returned as it is."""
        return self._fetch(Job, "POST", path_of("jobs", job, "cancel"))

    def abandon(self, job: Job) -> str:
        """Cancel for a caller who will not wait for the service, and say what became of the job."""
        try:
            with self._connection.hurried():
                return f"{job.id} is {self.cancel(job).state}."
        except (Unreachable, KeyboardInterrupt):
            return f"{job.id} is not cancelled, since the service does not answer."

    def predict_job(
        self, model: Named, data: Data, *, timeout: float | None = None, **arguments: Any
    ) -> Job:
        """Predict on a worker, and return the job once it has succeeded, or raise NotPassed.

        The arguments are those of `submit_predictions`, and `download_output` fetches the rows. At
        `timeout`, or on Ctrl-C, the job is cancelled.

        >>> batch = client.predict_job(job, {"flat": ["a", "b"], "area": [50, 80]}, keep="flat")
        >>> batch.output.rows, batch.output.columns
        (2, ['flat', 'prediction'])
        """
        return self._awaited(self.submit_predictions(model, data, **arguments), timeout)

    def export(self, model: Named, format: Literal["npz", "json", "dot", "onnx"] = "npz") -> bytes:
        """Return a model's arrays and feature encoding, as the bytes of a file.

        >>> import io, numpy
        >>> numpy.load(io.BytesIO(client.export(job)))["feature_names"].tolist()
        ['area']
        """
        path = path_of("models", model, "export")
        return self._connection.call("GET", path, params={"format": format}, timeout=SLOW).content
