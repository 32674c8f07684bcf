"""The rows that a model is given, and its answers."""

import json
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fityard.schemas.base import Input, Metrics, Notice, one_message
from fityard.schemas.drift import Drift

Label = bool | int | float | str
MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
DRIFT = (
    "The columns that have shifted since training, the largest first. Null if that cannot be told: "
    "for too few rows, or a model without a profile of its columns."
)
MOST_EFFECTS = 1_000_000
EXPLAIN_REMEDY = f'Give a number of columns from 1 to {MOST_EFFECTS:,}, or "all"'
Explain = Annotated[
    Annotated[int, Field(ge=1, le=MOST_EFFECTS)] | Literal["all"] | None,
    one_message(EXPLAIN_REMEDY),
]


class PredictRequest(Input):
    """The rows to predict for: either `rows`, or the id of a stored `dataset`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": [{"3": 1, "11": 0.5}]}]})

    rows: list[Any] | None = Field(
        None,
        description="Objects by feature id, or lists in the order of the model's features.",
    )
    dataset: str | None = None


class Effect(BaseModel):
    """What one input column adds to a row's score."""

    column: str
    effect: float


class Predictions(BaseModel):
    """A model's answers. Only a classifier gives `classes`, `scores` and `probabilities`."""

    predictions: list[Label] | list[list[float]] = Field(
        description="One for each row, in order: a label, a number, or topic shares.",
        examples=[[1, -1]],
    )
    classes: list[Label] | None = Field(None, description="A classifier's labels, sorted.")
    scores: list[list[float]] | None = Field(
        None, description="Rows × classes. The highest wins, unless the model has a threshold."
    )
    probabilities: list[list[float]] | None = Field(
        None, description="Rows × classes, calibrated. A model of release 0.2 has none."
    )
    explanations: list[list[Effect]] | None = Field(
        None, description="With `explain`: each row's effects, the largest in size first."
    )
    base: float | list[float] | None = Field(
        None,
        description="With all of a row's effects, it adds up to the score. It is a list by row "
        "where the model's rows need not share it.",
    )
    kept: dict[str, list[Any]] | None = Field(
        None, description="The input columns that `keep` names, each with a value for every row."
    )
    warnings: list[Notice] = Field([], description="Where the rows are unlike those of training.")

    def column_names(self, kept: Iterable[str], effects: int | None = None) -> list[str]:
        """Name the columns of this answer as a table, which begins with the `kept` ones.

        One of those that has the name of a later column gets the prefix `kept_`. An explained
        row ends with so many `effects`, each beside its column's name, and with its base.
        """
        first = self.predictions[0] if self.predictions else None
        names = ["prediction"]
        if isinstance(first, list):
            names = [f"prediction_{k}" for k in range(len(first))]
        labels = [json.dumps(c) if isinstance(c, bool) else c for c in self.classes or []]
        for kind, values in ("score", self.scores), ("probability", self.probabilities):
            if values is not None:
                names += [f"{kind}_{label}" for label in labels]
        if effects is not None:
            names += [f"{part}_{k + 1}" for k in range(effects) for part in ("column", "effect")]
            names.append("base")
        kept, own = list(kept), set(names)
        for position, name in enumerate(kept):
            if name in own:
                while name in own or name in kept:
                    name = f"kept_{name}"
                kept[position] = name
        return [*kept, *names]

    def to_pandas(self) -> Any:
        """Return a DataFrame with the columns that the CSV answer has. This needs pandas."""
        try:
            import pandas  # type: ignore[import-untyped]
        except ImportError as error:
            raise ImportError("to_pandas() needs pandas. Run `pip install pandas`.") from error

        kept = self.kept or {}
        columns: list[Any] = list(kept.values())
        if self.predictions and isinstance(self.predictions[0], list):
            columns += zip(*self.predictions, strict=True)
        else:
            columns.append(self.predictions)
        for values in (self.scores, self.probabilities):
            if values is not None:
                columns += ([row[k] for row in values] for k in range(len(self.classes or [])))
        effects = None
        if (rows := self.explanations) is not None:
            effects = max(map(len, rows), default=0)
            for k in range(effects):
                columns.append([row[k].column if k < len(row) else None for row in rows])
                columns.append([row[k].effect if k < len(row) else None for row in rows])
            columns.append(self.base if isinstance(self.base, list) else [self.base] * len(rows))
        return pandas.DataFrame(dict(zip(self.column_names(kept, effects), columns, strict=True)))


class EvaluateRequest(PredictRequest):
    """The labelled rows to score: either `rows`, or the id of a stored `dataset`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": [{"3": 1, "label": -1}]}]})

    rows: list[Any] | None = Field(
        None,
        description="As for predict, with the target's column, or `label` beside feature ids. "
        "In a list, the targets and then the weight follow the features.",
    )


class Evaluation(BaseModel):
    """How a model scores on labelled rows."""

    rows: int = Field(description="How many were scored. Those without a target are not.")
    metrics: Metrics = Field(
        description="`val_*` as a job has them. `baseline_*` is the trivial predictor of the "
        "training rows, which a model of release 0.2 has not stored.",
        examples=[{"val_accuracy": 0.85, "baseline_accuracy": 0.764}],
    )
    drift: list[Drift] | None = Field(None, description=DRIFT)
    warnings: list[Notice] = []
