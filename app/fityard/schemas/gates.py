"""Gates: the bounds that a job's metrics must keep, and whether they did."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from fityard.schemas.aliases import NAME
from fityard.schemas.base import Input, one_message

Margin = Annotated[
    Annotated[float, Field(ge=0)]
    | Annotated[str, Field(pattern=r"^([0-9]{1,9}(\.[0-9]*)?|\.[0-9]+) ?%$")]
    | None,
    one_message('Give a number of 0 or more, or a percentage such as "2%"'),
]


class Rule(Input):
    """The bounds on one metric: fixed ones, or the score of another model. All must hold."""

    min: float | None = Field(None, description="The metric must be at least this.")
    max: float | None = Field(None, description="The metric must be at most this.")
    no_worse_than: str | None = Field(
        None,
        pattern=NAME,
        description="An alias or a model. It is scored on this job's held-out rows.",
    )
    by: Margin = Field(
        None, description="The margin: in the metric's units, or as in `2%` of that model's value."
    )
    if_missing: Literal["fail", "pass"] | None = Field(
        None, description="If that alias or model does not exist; by default fail."
    )

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.no_worse_than is None:
            if self.by is not None or self.if_missing is not None:
                raise ValueError("`by` and `if_missing` need `no_worse_than`")
            if self.min is None and self.max is None:
                raise ValueError("Give `min`, `max` or `no_worse_than`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`, so no model could pass. Swap them")
        return self

    def margin(self, baseline_value: float) -> float:
        """Return `by` in the metric's units."""
        if isinstance(self.by, str):
            return abs(baseline_value) * float(self.by.removesuffix("%")) / 100
        return self.by or 0.0


Rules = Annotated[dict[str, Rule], Field(min_length=1, max_length=32)]


class Check(BaseModel):
    """The result of comparing one metric with one bound."""

    metric: str = Field(examples=["val_accuracy"])
    rule: Literal["min", "max", "no_worse_than"]
    value: float | None = Field(description="Null if the metric is missing or not finite.")
    bound: float | None = Field(description="Null if there is no baseline to give one.")
    baseline: str | None = Field(None, description="The id of the model that was compared.")
    baseline_value: float | None = None
    rows: int | None = Field(None, description="How many were compared, if some were left out.")
    passed: bool
    detail: str = Field(examples=["val_accuracy is 0.8503, and must be at least 0.84."])


class Gate(BaseModel):
    """A job's quality gate. It has passed if all of its checks have."""

    passed: bool | None = Field(None, description="Null until the job ends.")
    checks: list[Check] = []
    rules: dict[str, Rule] = Field(description="As posted.")

    @property
    def baselines(self) -> set[str]:
        """The aliases and models that the rules compare with."""
        return {rule.no_worse_than for rule in self.rules.values() if rule.no_worse_than}
