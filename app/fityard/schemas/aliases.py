"""Aliases: names such as `prod`, each standing for one model."""

import re
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from fityard.errors import quoted
from fityard.schemas.access import ADMIN, Owner
from fityard.schemas.base import Input, Metrics, Notice

MODEL_PREFIX = "mdl_"
NAME = "^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
MoveKind = Literal["promote", "set", "rollback", "unknown"]


def _usable(name: str) -> str:
    if not re.fullmatch(NAME, name) or name.startswith(MODEL_PREFIX):
        raise ValueError(
            f"{quoted(name)} cannot be an alias. Use up to 100 letters, digits, dots, dashes and "
            f"underscores, starting with a letter or digit and not with {MODEL_PREFIX}"
        )
    return name


AliasName = Annotated[str, AfterValidator(_usable), Field(json_schema_extra={"pattern": NAME})]


class AliasRequest(Input):
    """The model that an alias is to name."""

    model: str = Field(description="A model's id, or another alias of it.")


class Alias(BaseModel):
    """A name that serves wherever a model's id does, and can be moved to another model."""

    name: str = Field(examples=["prod"])
    model: str = Field(examples=["mdl_51be7730c8d2a94f"])
    owner: Owner = ADMIN
    updated_at: datetime
    warnings: list[Notice] = Field([], description="What was doubtful when it was last set.")


class AliasMove(BaseModel):
    """One entry of an alias's history. It stays when its model is deleted."""

    number: int = Field(description="It counts the alias's moves from 1.")
    kind: MoveKind = Field(description="`unknown` for an alias from before histories were kept.")
    model: str = Field(examples=["mdl_51be7730c8d2a94f"])
    previous: str | None = Field(description="The model that the alias named before.")
    at: datetime
    by: str | None = Field(
        description="The job that promoted it. Otherwise the key's name, `write` for "
        "FITYARD_TOKEN, or `anonymous` on a service without tokens.",
        examples=["job_9d02c4e17ab35f68"],
    )
    owner: str = Field(ADMIN, description="The key that moved it, or whose job did; or `admin`.")
    metrics: Metrics = Field(description="The model's, as its job measured them.")
    warnings: list[Notice] = []
