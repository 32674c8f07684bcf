"""The columns that weigh a job's rows or decide its split, and those that it excludes."""

from typing import Any

from fityard.errors import BadInput, quoted
from fityard.features.columns import names_in, require_column
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job, JobRequest
from fityard.schemas.splits import rule_of

MATRIX_WEIGHTS = "weight"  # the name of that array in an npz file


def left_out_columns(job: Job | JobRequest) -> dict[str, str]:
    """Return the columns that are no features, each with the field that says so."""
    rule = rule_of(job.validation)
    named = {"weight": job.weight, "validation.group": rule.group, "validation.key": rule.key}
    roles = {name: field for field, name in named.items() if name is not None}
    return dict.fromkeys(job.exclude or (), "exclude") | roles


def with_exact_names(
    request: JobRequest, dataset: DatasetInfo, validation: DatasetInfo | None
) -> JobRequest:
    """Spell these columns as the dataset does, and refuse those that cannot serve their role."""
    rule = rule_of(request.validation)
    if dataset.kind == "matrix":
        _check_matrix(request)
        return request
    types = {column.name: column.type for column in dataset.columns or ()}

    def found(field: str, name: str) -> str:
        return require_column(name, types, "unknown_column", f"{field}: The dataset")

    exact: dict[str, Any] = {}
    if request.exclude is not None:
        exact["exclude"] = [found("exclude", name) for name in request.exclude]
    if request.weight is not None:
        exact["weight"] = found("weight", request.weight)
        for role, info in (("dataset", dataset), ("validation dataset", validation)):
            if info is not None:
                _check_weights(exact["weight"], info, role)
    if rule.role is not None:
        name = found(f"validation.{rule.role}", getattr(rule, rule.role))
        if rule.role == "time" and types[name] not in ("date", "number"):
            raise BadInput(
                "invalid_field",
                f"validation.time: The column {quoted(name)} is of type {types[name]}, which has "
                "no order. Name a column of dates or numbers, or upload with the option `dates`.",
            )
        exact["validation"] = rule.model_copy(update={rule.role: name})
    return request.model_copy(update=exact)


def require_one_role(request: JobRequest, targets: list[str], features: list[str] | None) -> None:
    """Refuse a column that is left out, and yet is a target or a listed feature."""
    for name, field in left_out_columns(request).items():
        if name in targets or name in names_in(features):
            role = "the target" if name in targets else "listed in `features`"
            raise BadInput(
                "invalid_field",
                f"{field}: {quoted(name)} is also {role}, and this column cannot be learnt from. "
                "Take it out of one of the two.",
            )


def _check_matrix(request: JobRequest) -> None:
    role = rule_of(request.validation).role
    if role or request.exclude:
        raise BadInput(
            "invalid_field",
            f"{f'validation.{role}' if role else 'exclude'}: The dataset is a matrix, which has "
            "no named columns. Leave the field out, or upload a table.",
        )
    if request.weight not in (None, MATRIX_WEIGHTS):
        raise BadInput(
            "invalid_field",
            "weight: The dataset is a matrix, whose weights can only be the array `weight` of an "
            'npz file. Give "weight", or leave the field out.',
        )


def _check_weights(name: str, info: DatasetInfo, role: str) -> None:
    types = {column.name: column.type for column in info.columns or ()}
    name = require_column(name, types, "unknown_column", f"weight: The {role}")
    if types[name] != "number":
        raise BadInput(
            "invalid_weight",
            f"weight: The column {quoted(name)} of the {role} is of type {types[name]}. "
            "Name a column of numbers.",
        )
