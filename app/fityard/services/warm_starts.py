"""Checks of `init` at submission: what a job takes from its model, and must not contradict."""

from dataclasses import replace
from typing import Any, Self

from fityard.algorithms.archive import Trained
from fityard.algorithms.base import Algorithm, Submission
from fityard.algorithms.registry import algorithm_named
from fityard.data.table import match_column
from fityard.errors import BadInput, NotFound, quoted
from fityard.features.columns import names_in, require_column, text_columns
from fityard.features.ids import IdEncoder
from fityard.features.origin import Origin
from fityard.features.roles import left_out_columns
from fityard.features.selection import Selection, columns_of, encoded_width, reads_as
from fityard.features.tables import TableEncoder
from fityard.features.texts import TextEncoder
from fityard.schemas.datasets import DatasetInfo, LabelCount
from fityard.schemas.encodings import ONLY_DAYS, ColumnEncoding
from fityard.schemas.jobs import Job, JobRequest
from fityard.schemas.models import ModelInfo
from fityard.store.store import Store


def require_warm_starts(algorithm: Algorithm[Any], request: JobRequest) -> None:
    """Refuse `init` for an algorithm that cannot follow it."""
    if request.init is not None and not algorithm.warm_starts:
        detail = f"init: {algorithm.name} cannot start from another model. Leave it out."
        raise BadInput("invalid_field", detail)


def _meaning(encoding: ColumnEncoding | None) -> tuple[set[str], int, bool]:
    """Return what is equal for two encodings that give the same features."""
    encoding = encoding or ColumnEncoding()
    return set(encoding.parts or ONLY_DAYS), encoding.ngrams or 1, bool(encoding.tfidf)


class WarmStart:
    """The model that a request names as `init`."""

    def __init__(self, name: str, info: ModelInfo, trained: Trained) -> None:
        self._name, self.info, self._trained = name, info, trained

    @classmethod
    def of(cls, store: Store, request: JobRequest, parent: Job | None) -> Self | None:
        """Open the model. A resumed job keeps its `parent`'s, even if the alias has moved since."""
        if request.init is None:
            return None
        resumed = parent.init_model if parent and parent.init == request.init else None
        try:
            info, _ = store.models.get(resumed or store.aliases.model_id(request.init))
            if info.algorithm != request.algorithm:
                raise BadInput(
                    "cannot_warm_start",
                    f"init: {request.init} is a model of {info.algorithm}. Name that algorithm, "
                    f"or a model of {request.algorithm}.",
                )
            with store.models.open(info.id) as file:
                return cls(request.init, info, Trained.read(file, whole=False))
        except NotFound as error:
            if resumed:
                raise BadInput(
                    "cannot_resume",
                    f"resume: {request.resume} started from {resumed}, which is deleted. Start a "
                    "new job, with that job's model as `init`.",
                ) from None
            detail = f"init: {error.detail} Train the first model without `init`."
            raise BadInput(error.code, detail) from None

    def _conflict(self, field: str, fact: str, remedy: str = "Leave the field out") -> BadInput:
        detail = f"{field}: {self._name}, from which this job starts, {fact}. {remedy}"
        return BadInput("cannot_warm_start", f"{detail}, or train without `init`.")

    def params(self, algorithm: Algorithm[Any], given: dict[str, Any]) -> dict[str, Any]:
        """Add to a request's parameters those that it takes from the model."""
        fields = algorithm.params.model_fields
        theirs = {
            name: self._trained.params[name]
            for name in sorted(algorithm.shape_params | algorithm.inherited_params)
            if name in self._trained.params
        }
        # A default such as null or auto only asks for a decision, and the model has made it.
        stated = {
            name: value
            for name, value in given.items()
            if not (name in theirs and value in (None, "auto") and value == fields[name].default)
        }
        parsed = algorithm.params.model_validate(given).model_dump()
        for name in sorted(algorithm.shape_params & stated.keys() & theirs.keys()):
            if parsed[name] != theirs[name]:
                raise self._conflict(f"params.{name}", f"has {theirs[name]!r}")
        return theirs | stated

    def with_positive(self, request: JobRequest) -> JobRequest:
        """Keep the model's positive class, or one night's counts could turn F1 to the other."""
        if request.positive is not None:
            return request
        return request.model_copy(update={"positive": self.info.positive})

    def with_columns(self, request: JobRequest, dataset: DatasetInfo) -> JobRequest:
        """Give a request the model's target, features and `encode`, in the dataset's spelling."""
        self._require_kind(dataset)
        encoder, columns = self._trained.encoder, columns_of(dataset)
        if dataset.kind == "matrix":
            return request
        owner, types = "init: The dataset", {name: column.type for name, column in columns.items()}
        if isinstance(encoder, IdEncoder):  # its vocabulary is sought in all texts
            features = [name for name, kind in types.items() if kind == "text"]
            if not features:
                raise self._conflict("dataset", "reads text, and no column has any", "Add some")
        elif isinstance(encoder, TextEncoder):
            features = text_columns(encoder.columns, types, owner)
        else:
            features = [require_column(n, columns, "missing_column", owner) for n in encoder.types]
            self._require_types(encoder, features, dataset)
            request = self._with_encode(request, encoder, features)
            if encoder.offset is not None:
                features.pop()
        if request.features is not None:
            owner = "features: The dataset"
            given = {require_column(n, columns, "unknown_feature", owner) for n in request.features}
            if other := sorted(given ^ set(features)):
                verb = "does not read" if other[0] in given else "also reads"
                raise self._conflict("features", f"{verb} {quoted(other[0])}")
        for name, field in left_out_columns(request).items():
            if name in features:
                raise self._conflict(field, f"has {quoted(name)} as a feature", "Name another")
        target = self._target(request, dataset)
        return request.model_copy(update={"features": features, "target": target})

    def _with_encode(
        self, request: JobRequest, encoder: TableEncoder, names: list[str]
    ) -> JobRequest:
        """Take the model's `encode`. `names` are what the dataset calls the model's columns."""
        encode = {}
        for (own, kind), name in zip(encoder.input_types.items(), names, strict=True):
            theirs, given = encoder.encode.get(own), (request.encode or {}).get(name)
            was_empty = kind != encoder.types[own]
            if given and not was_empty and _meaning(given) != _meaning(theirs):
                form = theirs.model_dump_json() if theirs else "its default encoding"
                raise self._conflict("encode", f"reads {quoted(name)} with {form}")
            if encoding := given or theirs:
                encode[name] = encoding
        return request.model_copy(update={"encode": encode or None})

    def _require_kind(self, dataset: DatasetInfo) -> None:
        """Only a topic model that knows its words can go from text to counts, or back."""
        encoder = self._trained.encoder
        kind = "matrix" if isinstance(encoder, IdEncoder) else "table"
        by_word = self._is_of_documents and not isinstance(encoder, TableEncoder) and encoder.words
        if dataset.kind != kind and not (by_word and (dataset.vocabulary or kind == "matrix")):
            fact = f"was trained on a {kind}, and this is a {dataset.kind}"
            raise self._conflict("dataset", fact, f"Give a {kind}")
        if isinstance(encoder, IdEncoder) and dataset.kind == "matrix" and dataset.nonzeros is None:
            width = encoder.dense_width or int(encoder.feature_ids.max(initial=0)) + 1
            if dataset.features != width and not (encoder.words and dataset.vocabulary):
                fact = f"reads {width} columns, and X has {dataset.features}"
                raise self._conflict("dataset", fact, "Give the same columns")

    @property
    def _is_of_documents(self) -> bool:
        return algorithm_named(self.info.algorithm).task_of(self.info.params) == "documents"

    def _require_types(self, encoder: TableEncoder, names: list[str], dataset: DatasetInfo) -> None:
        columns = columns_of(dataset)
        for kind, name in zip(encoder.input_types.values(), names, strict=True):
            if not reads_as(columns[name], kind):
                fact = f"has a {kind} in {quoted(name)}, where the dataset has a "
                raise self._conflict("dataset", fact + columns[name].type, "Correct the column")

    def _target(self, request: JobRequest, dataset: DatasetInfo) -> str | list[str] | None:
        if self.info.target is None:  # topics have none, and an old record may lack it
            return request.target
        columns, owner = columns_of(dataset), "target: The dataset"
        given = [
            require_column(n, columns, "unknown_target", owner) for n in names_in(request.target)
        ]
        theirs = names_in(self.info.target)
        found = [match_column(name, columns) for name in theirs]
        if given and given != found:
            raise self._conflict("target", f"predicts {self.info.target!r}")
        names = [require_column(n, columns, "missing_column", "init: The dataset") for n in theirs]
        return names[0] if len(names) == 1 else names

    def sized(self, submission: Submission) -> Submission:
        """Count in the model's features and classes, which stay even if the rows lack them.

        How many more the rows bring is known only once they are read.
        """
        _, dataset, _, selection = submission
        encoder = self._trained.encoder
        width = max(selection.width, encoder.width)
        if isinstance(encoder, TableEncoder):
            columns, names = columns_of(dataset), selection.features or ()
            widths = [own for name, own in encoder.widths.items() if name != encoder.offset]
            width = sum(
                max(theirs, encoded_width(columns[name], selection.encode.get(name)))
                for theirs, name in zip(widths, names, strict=True)
            )
        origin = Origin(encoder, self._trained.classes)
        selection = replace(selection, width=width, origin=origin)
        return submission._replace(
            dataset=self._with_classes(dataset, selection), selection=selection
        )

    def _with_classes(self, dataset: DatasetInfo, selection: Selection) -> DatasetInfo:
        """Return the dataset's record as if it also had the model's classes, with no rows."""
        classes, dataset = self._trained.classes.tolist(), dataset.model_copy()
        if not classes:
            return dataset
        if dataset.labels is not None and dataset.labels.counts is not None:
            counts = dict.fromkeys(classes, 0) | {c.label: c.rows for c in dataset.labels.counts}
            joined = [LabelCount(label=label, rows=counts[label]) for label in sorted(counts)]
            dataset.labels = dataset.labels.model_copy(update={"counts": joined})
        elif dataset.columns is not None:
            dataset.columns = [
                column.model_copy(update={"distinct": max(column.distinct, len(classes))})
                if column.name == selection.target and column.distinct is not None
                else column
                for column in dataset.columns
            ]
        return dataset
