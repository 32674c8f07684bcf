"""A job's target and features, checked at submission against what its datasets hold."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from fityard.errors import BadInput, quoted, suggestion
from fityard.features.columns import default_features, names_in, require_column, text_columns
from fityard.features.date_parts import LEVELS
from fityard.features.description import has_several_targets
from fityard.features.origin import Origin
from fityard.features.roles import left_out_columns, require_one_role
from fityard.features.tables import MAX_LEVELS, MAX_WORDS
from fityard.schemas.base import Task
from fityard.schemas.datasets import Column, ColumnType, DatasetInfo
from fityard.schemas.encodings import ColumnEncoding
from fityard.schemas.jobs import Job, JobRequest
from fityard.schemas.models import Label


@dataclass(frozen=True)
class Selection:
    """What a fit is to learn, and from which columns of a table. A matrix has no names."""

    task: Task
    target: str | list[str] | None = None  # a list has several
    features: list[str] | None = None  # None for the default: all others but the ids
    # How many features there are once encoded; with categories or text, an upper bound. `select`
    # estimates it for the checks at submission, and a fit does not need it.
    width: int = 0
    left_out: Sequence[str] = ()  # columns that are no default features
    # These are the job's fields of the same names.
    weight: str | None = None
    class_weight: str | dict[str, float] | None = None
    positive: Label | None = None
    threshold: float | str | None = None
    origin: Origin | None = None  # with `init`: the features and classes that the fit adds to
    encode: Mapping[str, ColumnEncoding] = field(default_factory=dict)  # as the job has it

    def with_roles(self, job: Job | JobRequest) -> Self:
        """Add what a job says of weights, classes, encodings and the columns to leave out."""
        return replace(
            self,
            left_out=tuple(left_out_columns(job)),
            weight=job.weight,
            class_weight=job.class_weight,
            positive=job.positive,
            threshold=job.threshold,
            encode=job.encode or {},
        )

    @classmethod
    def of(cls, job: Job, task: Task) -> Self:
        """Return the selection of a job that has been accepted."""
        return cls(task, None if task == "documents" else job.target, job.features).with_roles(job)


def select(
    request: JobRequest, dataset: DatasetInfo, validation: DatasetInfo | None, task: Task
) -> Selection:
    """Find the columns that a request names, and refuse those that cannot serve `task`.

    The request must have passed through `roles.with_exact_names`.
    """
    selection = _select(request, dataset, validation, task)
    require_one_role(request, names_in(selection.target), selection.features)
    return selection.with_roles(request)


def _select(
    request: JobRequest, dataset: DatasetInfo, validation: DatasetInfo | None, task: Task
) -> Selection:
    if validation is not None and validation.kind != dataset.kind:
        raise BadInput(
            "wrong_dataset_kind",
            f"validation: The dataset is a {dataset.kind}, but the validation dataset is a "
            f"{validation.kind}. Give both in the same form.",
        )
    if task == "documents":
        return _of_documents(request, dataset, validation)
    if dataset.kind == "matrix":
        return _of_matrix(request, dataset, validation, task)
    columns = columns_of(dataset)
    targets = _targets(names_in(request.target), columns, task)
    target = targets[0] if len(targets) == 1 else targets
    if task == "signal":
        if request.features is not None:
            raise BadInput(
                "invalid_field", "features: A signal is its target column alone. Leave it out."
            )
        return Selection(task, target)
    features = _features(request.features, columns, targets, left_out_columns(request))
    if validation is not None:
        _check_validation(columns_of(validation), [columns[n] for n in features], targets, task)
    encode = request.encode or {}
    width = sum(encoded_width(columns[name], encode.get(name)) for name in features)
    return Selection(task, target, features if request.features else None, width)


def columns_of(dataset: DatasetInfo) -> dict[str, Column]:
    """Return a table's columns by name. A matrix has none."""
    return {column.name: column for column in dataset.columns or []}


def feature_columns(dataset: DatasetInfo, selection: Selection) -> list[Column]:
    """Return the columns of a table that a fit learns from. A matrix and a signal have none.

    A date with `parts` stands there once for each, as a number or a category.
    """
    columns = columns_of(dataset)
    if not columns or selection.task == "signal":
        return []
    if selection.task == "documents":
        return [columns[name] for name in _texts(selection.features, columns, selection.left_out)]
    names = _features(selection.features, columns, names_in(selection.target), selection.left_out)
    return [part for name in names for part in _parts(columns[name], selection.encode.get(name))]


def _parts(column: Column, encoding: ColumnEncoding | None) -> list[Column]:
    """Describe each part of a date as a column. Any other column is its own only part."""
    if encoding is None or encoding.parts is None:
        return [column]
    return [
        column.model_copy(update={"type": "category", "distinct": len(LEVELS[part])})
        if part in LEVELS
        else column.model_copy(update={"type": "number"})
        for part in encoding.parts
    ]


def rows_with_target(dataset: DatasetInfo, selection: Selection) -> int:
    """Count the rows in which a single target has a value. In a matrix, all have one."""
    if selection.target is None:
        return dataset.rows
    return dataset.rows - columns_of(dataset)[str(selection.target)].missing


def not_counts(role: str, place: str) -> BadInput:
    """Return the error for a matrix that holds other values than counts, first at `place`."""
    return BadInput(
        "invalid_count",
        f"The {role} must hold counts of words, which are whole numbers from 0. {place} "
        "Give raw counts, not weights such as tf-idf.",
    )


def targets_differ(ours: int | str, theirs: int | str) -> BadInput:
    """Return the error for a validation matrix with another number of targets."""
    return BadInput(
        "targets_differ",
        f"validation: The number of targets is {ours} in the dataset, but {theirs} in the "
        "validation dataset. Give y the same columns in both.",
    )


def _of_documents(
    request: JobRequest, dataset: DatasetInfo, validation: DatasetInfo | None
) -> Selection:
    if request.target is not None:
        raise BadInput(
            "invalid_field",
            "target: Topics are found without one. Leave it out; `features` names text columns.",
        )
    if dataset.kind == "table":
        columns = columns_of(dataset)
        names = _texts(request.features, columns, left_out_columns(request))
        if validation is not None:
            theirs = {name: column.type for name, column in columns_of(validation).items()}
            text_columns(names, theirs, "validation: The validation dataset")
        width = sum(_most_words(columns[name]) for name in names)
        return Selection("documents", None, names if request.features else None, width)
    if request.features is not None:
        raise BadInput(
            "invalid_field",
            "features: The dataset is a matrix, which has no named columns. Leave the field out.",
        )
    for role, info in (("dataset", dataset), ("validation dataset", validation)):
        if info is not None and info.not_counts:
            raise not_counts(role, info.not_counts)
    if not dataset.features or dataset.tokens == 0:
        raise BadInput("no_words", "The documents hold no words. Add some with counts above 0.")
    _check_width(dataset, validation)
    return Selection("documents", width=dataset.features)


def _texts(
    listed: list[str] | None, columns: dict[str, Column], left_out: Collection[str]
) -> list[str]:
    if not listed:
        columns = {name: column for name, column in columns.items() if name not in left_out}
        if names := [column.name for column in columns.values() if column.type == "text"]:
            return names
        worded = [quoted(c.name) for c in columns.values() if c.type == "category"]
        raise BadInput(
            "no_text",
            "The dataset has no text column. "
            + (f"Name one in `features`, such as {', '.join(worded[:5])}. " if worded else "")
            + "For a file with one document a line, upload with the option format=text.",
        )
    names = _features(listed, columns, [], left_out)
    for name in names:
        if columns[name].type == "number":
            raise BadInput(
                "invalid_field", f"features: {quoted(name)} holds numbers, not text. Take it out."
            )
    return names


def _of_matrix(
    request: JobRequest, dataset: DatasetInfo, validation: DatasetInfo | None, task: Task
) -> Selection:
    for name in ("target", "features"):
        if getattr(request, name) is not None:
            raise BadInput(
                "invalid_field",
                f"{name}: The dataset is a matrix, which has no named columns, and its "
                "labels are the target. Leave the field out.",
            )
    for role, info in (("dataset", dataset), ("validation dataset", validation)):
        if info is not None and info.labels is None:
            remedy = "Add an array y." if info.format == "npz" else "Start each with one."
            raise BadInput("no_labels", f"The rows of the {role} have no labels. {remedy}")
    several = has_several_targets(dataset)
    if several and task != "regression":
        raise BadInput(
            "several_targets",
            "dataset: Its y has several columns, and only a regression takes several targets. "
            "For classes, save y with one label a row, as in y.argmax(axis=1).",
        )
    if validation is not None and has_several_targets(validation) != several:
        raise targets_differ(*(("several", 1) if several else (1, "several")))
    if task == "signal":
        return Selection(task)
    if not dataset.features:
        raise BadInput("no_features", "The dataset has labels but no features. Add some.")
    _check_width(dataset, validation)
    return Selection(task, width=dataset.features)


def _check_width(dataset: DatasetInfo, validation: DatasetInfo | None) -> None:
    dense = validation is not None and validation.nonzeros is None
    if validation is not None and dense and validation.max_feature_id != dataset.max_feature_id:
        raise BadInput(
            "wrong_width",
            f"validation: Its X has {validation.features} columns, but the dataset's feature ids "
            f"run to {dataset.max_feature_id}, counted from 0. Give both the same columns.",
        )


def _targets(listed: list[str], columns: dict[str, Column], task: Task) -> list[str]:
    if len(listed) > 1 and task != "regression":
        raise BadInput(
            "invalid_field", "target: Only a regression takes several targets. Name one column."
        )
    names = [_target(name, columns, task) for name in listed] or [_target(None, columns, task)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise BadInput("invalid_field", f"target: {quoted(name)} is listed twice. Take one out.")
    return names


def _target(name: str | None, columns: dict[str, Column], task: Task) -> str:
    if name is None:
        candidates = [column.name for column in columns.values() if not column.index]
        if task != "signal" or len(candidates) != 1:
            raise BadInput(
                "missing_target", f"target: Name the column to fit. {suggestion('', columns)}"
            )
        name = candidates[0]
    name = require_column(name, columns, "unknown_target", "target: The dataset")
    _check_target(name, columns, task, "dataset")
    return name


def _check_target(name: str, columns: dict[str, Column], task: Task, role: str) -> None:
    if columns[name].distinct == 0:
        raise BadInput(
            "no_labels",
            f"target: The column {quoted(name)} of the {role} is empty. Fill it, or name another.",
        )
    if columns[name].type == "date" or (
        task != "classification" and columns[name].type != "number"
    ):
        numbers = [column.name for column in columns.values() if column.type == "number"]
        raise BadInput(
            "target_not_numeric",
            f"target: The column {quoted(name)} of the {role} is of type "
            f"{columns[name].type}. Name a column of numbers, or for categories use a classifier. "
            f"{suggestion('', numbers)}",
        )


def _features(
    listed: list[str] | None,
    columns: dict[str, Column],
    targets: list[str],
    left_out: Collection[str],
) -> list[str]:
    if listed is None:
        identifiers = [column.name for column in columns.values() if column.index]
        names, _ = default_features(columns, identifiers, [*targets, *left_out])
        if not names:
            raise BadInput(
                "no_features",
                "The dataset has no numbers, categories or text beside "
                f"{', '.join(map(quoted, [*targets, *left_out][:10]))}. "
                "Add one, or check the options `delimiter` and `types`.",
            )
        return names
    names = [require_column(n, columns, "unknown_feature", "features: The dataset") for n in listed]
    for name, count in Counter(names).items():
        if name in targets or count > 1:
            fault = "is the target" if name in targets else "is listed twice"
            raise BadInput("invalid_field", f"features: {quoted(name)} {fault}. Take it out.")
    return names


def _check_validation(
    theirs: dict[str, Column], features: list[Column], targets: list[str], task: Task
) -> None:
    owner = "validation: The validation dataset"
    for target in targets:
        their_target = require_column(target, theirs, "missing_column", owner)
        _check_target(their_target, theirs, task, "validation dataset")
    for column in features:
        twin = theirs[require_column(column.name, theirs, "missing_column", owner)]
        if 0 in (column.distinct, twin.distinct):
            continue  # an empty column has no type of its own
        two_values = column.distinct in (1, 2) and twin.distinct in (1, 2)
        if two_values and (column.type, twin.type) == ("number", "category"):
            continue  # True and False may stand for 1 and 0; the encoder refuses other words
        if column.type in ("number", "date") and twin.type != column.type:
            raise BadInput(
                "not_a_number",
                f"{owner} has a {twin.type} in {quoted(twin.name)}, where the dataset has a "
                f"{column.type}. Correct it, or upload both with the same `types`.",
            )


def _most_words(column: Column, ngrams: int = 1) -> int:
    return min(max(column.characters or 0, 1) * ngrams, MAX_WORDS)


def reads_as(column: Column, kind: ColumnType) -> bool:
    """Tell whether a column may hold what a model's column of this type needs."""
    if kind not in ("number", "date") or column.type == kind or column.distinct == 0:
        return True
    return (kind, column.type) == ("number", "category") and column.distinct in (1, 2)  # as True


def encoded_width(column: Column, encoding: ColumnEncoding | None = None) -> int:
    """Return the most features that a column becomes."""
    if encoding and encoding.parts:
        return sum(map(encoded_width, _parts(column, encoding)))
    if column.type == "text":
        return _most_words(column, (encoding and encoding.ngrams) or 1)
    if column.type in ("number", "date") or (column.distinct == 2 and not column.missing):
        return 1
    return MAX_LEVELS + 1 if column.distinct is None else max(column.distinct, 1)
