"""A job of the kind `predict`, from a dataset to the stored files of its output.

The rows pass through a slab at a time, so memory does not grow with them. Predicting is quick and
gives the same rows each time, so an attempt saves no snapshot: the next one starts over.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from fityard.data.arrays import ArrayFolder
from fityard.errors import StoreAway
from fityard.evaluation.drift import drift_warnings
from fityard.formats.parallel import map_ahead
from fityard.schemas.jobs import Output, OutputFormat, PredictOutcome, Progress
from fityard.services.predictor import Predictor
from fityard.services.rendering.csv_lines import csv_text
from fityard.services.rendering.parquet_file import ParquetFile
from fityard.services.slabs import Answer, AnsweredRows
from fityard.store.files.dataset_files import DatasetFiles
from fityard.store.files.folder import DataFolder
from fityard.store.files.model_files import ModelFiles
from fityard.store.files.outputs import OutputFiles, file_name
from fityard_workers.backends.blas import blas_threads
from fityard_workers.engine.baseline_model import read_model
from fityard_workers.engine.failures import cause_of
from fityard_workers.engine.messages import (
    Assignment,
    Failed,
    Predicted,
    Report,
    Stopped,
    StopRequest,
)
from fityard_workers.training.solver import Cancelled

FORMATS: tuple[OutputFormat, ...] = ("csv", "parquet")
MOST_WRITERS = 4  # threads that spell rows as CSV; more would wait for the model
REPORT_SECONDS = 0.25


class PredictionJob:
    """Predicts for every row of a dataset, and writes the rows as CSV and as Parquet."""

    def __init__(
        self,
        assignment: Assignment,
        folder: DataFolder,
        send: Callable[[Report], None],
        stop: StopRequest,
    ) -> None:
        self._assignment, self._job = assignment, assignment.job
        self._folder, self._send, self._stop = folder, send, stop
        self._timings: dict[str, float] = {}
        self._mark = time.perf_counter()

    def run(self) -> Predicted | Failed | Stopped:
        """Return how the job ended. No exception leaves, since the engine must take the next."""
        try:
            with blas_threads(self._assignment.threads):
                return Predicted(self._predict())
        except (Cancelled, StoreAway):  # a wait for the store ends only when we are to stop
            return Stopped()
        except Exception as error:
            return Failed(cause_of(error, self._job.id), [])

    def _lap(self, phase: str) -> None:
        """Count the time since the last call as `phase`."""
        before, self._mark = self._mark, time.perf_counter()
        self._timings[phase] = round(self._mark - before, 6)

    def _predict(self) -> PredictOutcome:
        job, files = self._job, DatasetFiles(self._folder)
        assert self._assignment.model is not None
        predictor = Predictor(read_model(self._assignment.model, ModelFiles(self._folder)))
        dataset, as_written = files.open(job.dataset), files.open_kept(job.dataset)
        answer = predictor.answer(dataset, job.keep or (), job.explain, as_written)
        self._lap("load")
        with self._folder.staging() as staged:
            paths = {format: staged.path / file_name(format) for format in FORMATS}
            with self._folder.syncing(staged):
                columns = self._write(answer, len(dataset), paths, staged)
                self._lap("predict")
                drift = predictor.drift(dataset)
                warnings = answer.warnings() + drift_warnings(drift)
                self._lap("evaluate")
            sizes = {format: path.stat().st_size for format, path in paths.items()}
            OutputFiles(self._folder).put(job, staged)
        self._lap("save")
        output = Output(rows=len(dataset), columns=columns, bytes=sizes)
        return PredictOutcome(output=output, warnings=warnings, drift=drift, timings=self._timings)

    def _write(
        self, answer: Answer, count: int, paths: dict[OutputFormat, Path], staged: ArrayFolder
    ) -> list[str]:
        """Write all `count` rows to both files, and return the names of their columns."""

        def with_text(rows: AnsweredRows) -> tuple[AnsweredRows, bytes]:
            return rows, csv_text(rows, answer.kept)

        threads = min(self._assignment.threads, MOST_WRITERS)
        with (
            paths["csv"].open("wb") as csv,
            paths["parquet"].open("wb") as file,
            ParquetFile(file, answer.kept) as parquet,
        ):
            for rows, text in map_ahead(with_text, self._watched(answer.slabs, count), threads):
                staged.require_room(2 * len(text))  # Parquet seldom takes more than CSV
                csv.write(text)
                parquet.add(rows)
        return rows.column_names(answer.kept)

    def _watched(self, slabs: Iterator[AnsweredRows], total: int) -> Iterator[AnsweredRows]:
        """Pass the slabs on, report the progress now and then, and stop when asked to."""
        started = due = time.monotonic()
        for rows in slabs:
            if self._stop.message is not None:
                raise Cancelled
            done, present = rows.span.stop, time.monotonic()
            if present >= due and done < total:
                due = present + REPORT_SECONDS
                eta = round((present - started) * (total - done) / done, 3)
                progress = Progress(done=done, total=total, unit="row", eta_seconds=eta)
                self._send(Report(progress, {}, []))
            yield rows
