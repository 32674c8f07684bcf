"""The values that a sweep tries for each parameter: some choices, or a range."""

from typing import Annotated, Any, Self

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from fityard.schemas.base import Input

MOST_CHOICES = 1000


class Range(Input):
    """The numbers from `low` to `high`, which are whole if the parameter takes only those."""

    low: int | float
    high: int | float
    log: bool = Field(False, description="Give each order of magnitude the same share of trials.")
    step: Annotated[int | float, Field(gt=0)] | None = Field(
        None, exclude_if=lambda step: step is None, description="Only low, low + step, and so on."
    )

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"`low`, {self.low}, is above `high`, {self.high}. Swap them")
        if max(abs(self.low), abs(self.high)) > 1e300:
            raise ValueError("Keep `low` and `high` within ±1e300")
        if self.log and self.low <= 0:
            raise ValueError("With `log`, `low` must be above 0")
        if self.log and self.step is not None:
            raise ValueError("Give `log` or `step`, but not both")
        return self


def _with_its_own_errors(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, dict | Range):
        return Range.model_validate(value)
    if not isinstance(value, list) or not 0 < len(value) <= MOST_CHOICES:
        raise ValueError(
            f'Give a list of 1 to {MOST_CHOICES} choices, or a range such as {{"low": 0.01, '
            '"high": 10, "log": true}'
        )
    return handler(value)


Dimension = Annotated[list[Any] | Range, WrapValidator(_with_its_own_errors)]
Space = dict[str, Dimension]  # by parameter. A dot nests, as in lr_decay.factor


def log_range(low: float, high: float) -> Range:
    """Return a range whose orders of magnitude count alike."""
    return Range(low=low, high=high, log=True)
