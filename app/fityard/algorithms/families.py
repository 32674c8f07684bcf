"""What the families of a generalized linear model ask of the data, and how they are scored."""

from dataclasses import replace

import numpy as np

from fityard.algorithms.base import Submission
from fityard.algorithms.classification import count_classes
from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.table import Table, match_column
from fityard.errors import BadInput, quoted
from fityard.evaluation import regression
from fityard.features.columns import default_features, names_in, require_column
from fityard.features.encoders import Encoder
from fityard.features.examples import Examples, Split, TrainingSet, examples
from fityard.features.selection import Selection, columns_of, feature_columns
from fityard.features.tables import TableEncoder
from fityard.schemas.base import Metrics, Notice

OF_CLASSES = ("binomial", "multinomial")


def invalid(field: str, message: str) -> BadInput:
    """Return the error for one of a job's parameters."""
    return BadInput("invalid_field", f"params.{field}: {message}")


def require_two_classes(count: int) -> None:
    """Refuse more classes than the binomial family has."""
    if count > 2:
        raise invalid("family", f"binomial takes two classes, not {count}. Use multinomial.")


def family_of(given: str, submission: Submission) -> tuple[str, int]:
    """Return the job's family, and how many scores a row has in it."""
    _, dataset, validation, selection = submission
    if selection.task != "classification":
        return "gaussian" if given == "auto" else given, 1
    if selection.origin is not None and not len(selection.origin.classes):
        raise invalid("family", "The model of `init` has no classes. Leave out one of the two.")
    classes = count_classes(dataset, validation, selection.target)
    if given == "binomial":
        require_two_classes(classes)
    if classes > 2 or given == "multinomial":
        return "multinomial", classes
    return "binomial", 1


def checked_offset(name: str, family: str, submission: Submission) -> str:
    """Refuse a column that cannot be the offset. Return its name as the dataset spells it."""
    _, dataset, validation, selection = submission
    if family == "multinomial":
        raise invalid("offset", "Added to every class's score, it has no effect. Leave it out.")
    if dataset.kind == "matrix":
        raise invalid("offset", "A matrix has no named columns. Leave it out, or upload a table.")
    # The training dataset comes last, so that its spelling is the one that stays.
    for role, info in (("validation dataset", validation), ("dataset", dataset)):
        if info is not None:
            columns = columns_of(info)
            name = require_column(name, columns, "invalid_field", f"params.offset: The {role}")
            if columns[name].type != "number" or columns[name].missing:
                fault = f"In the {role}, {quoted(name)} is not a number in every row."
                raise invalid("offset", f"{fault} Fill it in, or name another column.")
    if name == selection.target:
        raise invalid("offset", f"{quoted(name)} is also the target. Name another column.")
    if selection.origin is not None:
        theirs = getattr(selection.origin.encoder, "offset", None)
        if theirs is None or match_column(theirs, columns) != name:
            fault = f"The model of `init` has {'none' if theirs is None else quoted(theirs)}."
            raise invalid("offset", f"{fault} Leave out one of the two.")
    if name in names_in(selection.features):
        raise invalid("offset", f"{quoted(name)} is also listed in `features`. Take it out there.")
    if all(column.name == name for column in feature_columns(dataset, selection)):
        raise BadInput("no_features", "The dataset has no feature beside the offset. Add one.")
    return name


@np.errstate(over="ignore")
def mean_of(family: str, predictor: Array) -> Array:
    """Turn a regression's linear predictor into its predictions."""
    return np.exp(predictor) if family == "poisson" else predictor


def regression_metrics(family: str, predictor: Array, examples: Examples) -> Metrics:
    """Score a regression's (rows,) linear predictor. Counts get their deviance too."""
    metrics = regression.metrics(mean_of(family, predictor), examples.targets, examples.weights)
    if family == "poisson":
        metrics["deviance"] = regression.poisson_deviance(predictor, examples)
    return metrics


def regression_baseline(family: str, data: TrainingSet) -> Metrics:
    """Score the mean of the training rows by the same metrics."""
    assert data.held_out is not None
    metrics = regression.baseline(data)
    if family == "poisson":
        mean = np.average(data.train.targets, weights=data.train.weights)
        metrics["deviance"] = regression.poisson_deviance(np.log(mean), data.held_out)
    return metrics


def family_examples(
    family: str,
    offset: str | None,
    dataset: Dataset,
    selection: Selection,
    split: Split,
    encoder: Encoder | None,
    keep_gaps: bool = False,
) -> TrainingSet:
    """Encode a dataset in blocks, with the offset after the features, and check its targets."""
    warnings: list[Notice] = []
    if offset is not None and isinstance(dataset, Table):
        features = selection.features
        if features is None:
            others = [*names_in(selection.target), *selection.left_out, offset]
            features, warnings = default_features(dataset.types, dataset.identifiers, others)
        selection = replace(selection, features=[*(n for n in features if n != offset), offset])
    data = examples(dataset, selection, split, encoder, in_blocks=True, keep_gaps=keep_gaps)
    if offset is not None and isinstance(data.encoder, TableEncoder):
        marked = replace(data.encoder, offset=data.encoder.columns[-1].name)
        data = replace(data, encoder=marked, warnings=warnings + data.warnings)
    if family == "binomial":
        require_two_classes(len(data.classes))  # `init` may have brought others
    if family == "poisson":
        for rows in filter(None, (data.train, data.held_out)):
            regression.require_count_targets(rows)
        if not data.train.targets.any():
            detail = "target: Every count of the training rows is 0. Add rows with larger counts."
            raise BadInput("invalid_count", detail)
    return data
