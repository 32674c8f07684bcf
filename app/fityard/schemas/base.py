"""What all documents share: strict input, pages, warnings and errors."""

from datetime import UTC, datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from fityard.errors import BadInput, quoted, suggestion

Item = TypeVar("Item")
Checked = TypeVar("Checked", bound=BaseModel)
Metrics = dict[str, int | float | None]
# What a fit learns. A signal is one column in its order, and documents have no target.
Task = Literal["classification", "regression", "signal", "documents"]


class Input(BaseModel):
    """A document from a user. Nothing is coerced, and nothing unknown is passed over."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, data: Any) -> Any:
        for name in data if isinstance(data, dict) else ():
            if name not in cls.model_fields:
                message = f"Unknown field {quoted(name)}. {suggestion(name, cls.model_fields)}"
                raise PydanticCustomError("unknown_field", "{message}", {"message": message})
        return data


class Page(BaseModel, Generic[Item]):
    """One page of a list."""

    items: list[Item]
    next: str | None = Field(description="Pass it as `after` for the next page; null at the end.")


class Notice(BaseModel):
    """A warning, or the reason that a job failed."""

    code: str
    detail: str


class Problem(BaseModel):
    """An error, as RFC 9457 describes it."""

    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Content"])
    status: int = Field(examples=[422])
    code: str = Field(description="Stable, for programs.", examples=["malformed_file"])
    detail: str = Field(
        description="The cause, the place and the remedy.",
        examples=["Line 3 of 'a9a': the value in '7:x' is not a number. Write it as in 7:0.5."],
    )


def now() -> datetime:
    """Return the present time in UTC, as records hold it."""
    return datetime.now(UTC)


def invalid(errors: list[ErrorDetails], place: tuple[str, ...] = ()) -> BadInput:
    """Turn pydantic's errors into one message that says where each is."""

    def sentence(error: ErrorDetails) -> str:
        where = ".".join(str(part) for part in (*place, *error["loc"]))
        message = error["msg"].removeprefix("Value error, ").rstrip(".")
        if isinstance(error.get("input"), str | int | float) and error["type"] != "value_error":
            given = error["input"]
            message += f" (given: {quoted(given) if isinstance(given, str) else given})"
        return f"{where}: {message}." if where else f"{message}."

    code = "unknown_field" if errors[0]["type"] == "unknown_field" else "invalid_field"
    return BadInput(code, " ".join(map(sentence, errors[:5])))


def one_message(message: str) -> WrapValidator:
    """Return a validator for a union that fails with `message`, and not once for each member."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(message) from None

    return WrapValidator(validate)


def checked(kind: type[Checked], data: object, *place: str) -> Checked:
    """Validate `data` as a `kind`, or raise BadInput. `place` is its path within the request."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise invalid(error.errors(), place) from None
