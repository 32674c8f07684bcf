"""A model's file in use without a service: `fityard.load("model.npz").predict(data)`.

Arguments are read by the client's code and rows are answered by the service's, so the answers and
the refusals are those of the routes. Nothing is stored, and nothing is contacted.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import IO, Any

from pydantic_core import from_json

from fityard.client.arguments import dataset_id, query_options
from fityard.client.errors import ServiceError
from fityard.client.files import outgoing
from fityard.client.predicting import (
    CsvPredictions,
    Data,
    Keep,
    ParquetPredictions,
    names_to_keep,
    rows_as_json,
)
from fityard.errors import BadInput, FityardError, quoted, suggestion
from fityard.explanations.inputs import inputs_of
from fityard.schemas.base import Input, Notice, checked
from fityard.schemas.datasets import ReadOptions
from fityard.schemas.models import DescribedModel
from fityard.schemas.predictions import Evaluation, Explain, Predictions
from fityard.services.export_reader import CheckedExport, read_export
from fityard.services.predictor import Predictor, Rows
from fityard.services.rendering.bodies import AnswerFormat
from fityard.services.scoring import trained_on_warning
from fityard.services.uploads import Upload


class _Extras(Input):
    keep: list[str] | None
    explain: Explain


def load(source: str | PathLike[str] | bytes | IO[bytes]) -> "LoadedModel":
    """Open an npz export, given as a path, as bytes or as an open file.

    It is checked as an import is. A file that fails, like any refused data later, raises
    `fityard.ServiceError` with the `code` that the service would give.
    """
    with _as_the_client_raises(), outgoing(source) as file:
        export = read_export(file.opened())
        export.info.bytes = file.size
        return LoadedModel(export)


class LoadedModel:
    """A model with the methods that `fityard.Client` has for one, less their argument `model`.

    `info` is its record, with its `metrics`, `inputs` and `summary`. Threads may share it.
    """

    def __init__(self, export: CheckedExport) -> None:
        self._predictor = Predictor(export.trained)
        inputs = inputs_of(export.trained)
        self.info = DescribedModel(**dict(export.info), summary=export.summary, inputs=inputs)

    def __repr__(self) -> str:
        return f"<fityard {self.info.algorithm} model {self.info.id}>"

    def predict(
        self, data: Data, *, keep: Keep = None, explain: Explain = None, **options: Any
    ) -> Predictions:
        """Predict for a list of rows, one row as a dict, a path, a DataFrame or a matrix.

        `options` say how to read a file. `keep` copies input columns into the answer, and
        `explain` adds each row's largest effects: so many, or "all".
        """
        content, _ = self._answer(data, "json", keep, explain, options)
        return Predictions.model_validate_json(content)

    def predict_csv(
        self, data: Data, *, keep: Keep = None, explain: Explain = None, **options: Any
    ) -> CsvPredictions:
        """Predict as `predict` does, and return CSV text with a header and a line for each row."""
        content, warnings = self._answer(data, "csv", keep, explain, options)
        text = CsvPredictions(content.decode())
        text.warnings = warnings
        return text

    def predict_parquet(
        self, data: Data, *, keep: Keep = None, explain: Explain = None, **options: Any
    ) -> ParquetPredictions:
        """Predict as `predict` does, and return a Parquet file with the columns of the CSV."""
        content, warnings = self._answer(data, "parquet", keep, explain, options)
        file = ParquetPredictions(content)
        file.warnings = warnings
        return file

    def evaluate(self, data: Data, **options: Any) -> Evaluation:
        """Score the model on labelled data, in any form that `predict` takes, or as (X, y)."""
        with _as_the_client_raises(), _rows_of(data, options) as rows:
            result = self._predictor.evaluate(rows, self.info)
            if isinstance(rows, Upload):
                digest = rows.digest()
                seen = [run for run in self.info.all_training if run.dataset_sha256 == digest]
                result.warnings += [trained_on_warning(run.dataset) for run in seen[:1]]
            return result

    def _answer(
        self,
        data: Data,
        format: AnswerFormat,
        keep: Keep,
        explain: Explain,
        options: dict[str, Any],
    ) -> tuple[bytes, list[Notice]]:
        with _as_the_client_raises(), _rows_of(data, options) as rows:
            extras = checked(_Extras, {"keep": names_to_keep(keep), "explain": explain})
            names = [name for name in extras.keep or () if name.strip()]
            body = self._predictor.predict(rows, format, names, extras.explain)
            return b"".join(body.pieces()), body.warnings


@contextmanager
def _rows_of(data: Data, options: dict[str, Any]) -> Iterator[Rows]:
    """Yield `data` as the service would receive it from the client."""
    if name := dataset_id(data):
        detail = f"{name} is stored in a service, and a model's file uses none. Give a file."
        raise BadInput("invalid_field", detail)
    options = {name: _in_a_query(value) for name, value in query_options(options).items()}
    if unknown := sorted(options.keys() - ReadOptions.model_fields.keys()):
        choices = suggestion(unknown[0], ReadOptions.model_fields)
        raise BadInput("unknown_field", f"Unknown option {quoted(unknown[0])}. {choices}")
    if (request := rows_as_json(data)) is not None:
        if options:
            detail = f"{min(options)}: It says how to read a file, and there is none. Leave it out."
            raise BadInput("invalid_field", detail)
        yield from_json(request)["rows"]
        return
    with outgoing(data) as file:
        named = {"name": file.as_part()[0][-255:]} | file.read_with(options)
        yield Upload(file.opened(), checked(ReadOptions, named))


def _in_a_query(value: object) -> str:
    """Options are read from text, so that `sheet=2` means what it does to the client."""
    return str(value).lower() if isinstance(value, bool) else str(value)


@contextmanager
def _as_the_client_raises() -> Iterator[None]:
    try:
        yield
    except FityardError as error:
        raise ServiceError(error.code, error.detail, error.status) from None
