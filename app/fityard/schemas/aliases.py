"""Aliases: names such as `prod`, each standing for one model."""

import re
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from fityard.errors import quoted
from fityard.schemas.base import Input

MODEL_PREFIX = "mdl_"
NAME = "^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"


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
    updated_at: datetime
