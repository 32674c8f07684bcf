"""How a job holds rows out, and the record of the rows that a model has trained on."""

from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from fityard.schemas.base import Input, one_message

Share = Annotated[float, Field(ge=0, lt=1)]


def _optional(description: str, **bounds: Any) -> Any:
    """Declare a field that a job shows only if it was posted."""
    return Field(description=description, exclude_if=lambda value: value is None, **bounds)


class SplitRule(Input):
    """How many rows to hold out, and a column that decides which. Without one, chance decides."""

    share: Annotated[float | None, _optional("Of the rows; by default 0.2.", gt=0, lt=1)] = None
    folds: Annotated[
        int | None, _optional("Score so many fits, and then train on all rows.", ge=2, le=100)
    ] = None
    group: Annotated[str | None, _optional("A column whose values stay on one side.")] = None
    time: Annotated[str | None, _optional("A column whose latest rows are held out.")] = None
    key: Annotated[
        str | None, _optional("A column whose hash decides, so a row keeps its side as data grows.")
    ] = None

    @model_validator(mode="after")
    def _is_one_split(self) -> Self:
        if self.share is not None and self.folds is not None:
            raise ValueError("Give `share` or `folds`, but not both")
        if sum(name is not None for name in (self.group, self.time, self.key)) > 1:
            raise ValueError("Give at most one of `group`, `time` and `key`")
        return self

    @property
    def role(self) -> str | None:
        """Which of `group`, `time` and `key` is given, if any."""
        return next((n for n in ("group", "time", "key") if getattr(self, n) is not None), None)


def _rule_with_its_own_errors(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    return SplitRule.model_validate(value) if isinstance(value, dict) else handler(value)


Validation = Annotated[
    Share | str | SplitRule | None,
    one_message("Give a share from 0 to below 1, a dataset id, or an object such as {'folds': 5}"),
    WrapValidator(_rule_with_its_own_errors),
]
Posted = float | str | SplitRule | None  # a job's `validation`


def rule_of(validation: object) -> SplitRule:
    """Return a job's `validation` if it is a rule, and otherwise an empty rule."""
    return validation if isinstance(validation, SplitRule) else SplitRule()


class TrainingRows(BaseModel):
    """What decided the rows of one training run. The same dataset gives the same rows again."""

    dataset: str
    dataset_sha256: str | None = None
    target: str | list[str] | None = None
    validation: float | str | SplitRule | None = None
    seed: int | None = Field(None, description="Null where these four were not recorded.")
    weight: str | None = None
    refit: bool = False
    trained_until: float | None = Field(
        None, description="The latest `time` among the rows; for dates, in days since 1970."
    )

    @property
    def took_all_rows(self) -> bool:
        """Whether the run trained on its whole dataset."""
        none_held_out = isinstance(self.validation, str) or self.validation == 0
        return self.refit or none_held_out or rule_of(self.validation).folds is not None
