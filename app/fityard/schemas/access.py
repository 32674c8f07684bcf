"""Who calls the service, and what each may do: keys, their roles, and sessions."""

import re
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from fityard.errors import Forbidden, quoted
from fityard.schemas.base import Input

Role = Literal["admin", "train", "read", "watch"]
ADMIN = "admin"  # the name of FITYARD_TOKEN, and of every caller of a service without a token
READER = "read"  # the name of FITYARD_READ_TOKEN
KEY_NAME = "^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$"
RESERVED = (ADMIN, READER, "write", "anonymous")  # records name the tokens' callers so
Owner = Annotated[str, Field(description="The name of the key that made it, or `admin`.")]


def _usable(name: str) -> str:
    if not re.fullmatch(KEY_NAME, name):
        raise ValueError(
            f"{quoted(name)} cannot name a key. Use up to 64 letters, digits and the signs ._@-, "
            "starting with a letter or digit"
        )
    if name.lower() in RESERVED or name.startswith("job_"):
        raise ValueError(f"{quoted(name)} is reserved for the service. Choose another name")
    return name


class Caller(BaseModel, frozen=True):
    """The key or the token on whose behalf something is done."""

    name: str
    role: Role

    def may_change(self, owner: str) -> bool:
        """Tell whether this caller may cancel, move or delete a thing of `owner`."""
        return self.role == "admin" or (self.role == "train" and owner == self.name)

    def require_own(self, thing: str, owner: str) -> None:
        """Refuse a change to `thing` unless this caller may make it."""
        if not self.may_change(owner):
            raise Forbidden(
                "not_owner",
                f"{thing} belongs to {owner}, and the key {self.name} may change only its own "
                f"things. Ask {owner} or an admin.",
            )


AS_ADMIN = Caller(name=ADMIN, role="admin")


class KeyRequest(Input):
    """A key to make."""

    name: Annotated[str, AfterValidator(_usable)] = Field(
        json_schema_extra={"pattern": KEY_NAME}, examples=["nightly"]
    )
    role: Role
    max_running: int | None = Field(
        None, ge=1, le=1_000_000, description="The most of its jobs that run at a time."
    )


class KeyInfo(BaseModel):
    """A key, without its token. `owner` has made it."""

    name: str
    role: Role
    max_running: int | None = None
    owner: Owner = ADMIN
    created_at: datetime


class NewKey(KeyInfo):
    """A key that was just made. The service keeps only a hash of its token."""

    token: str = Field(description="It is shown this once.")


class Session(BaseModel):
    """The caller's name and role."""

    name: str = ADMIN
    role: Literal[Role, "write"] = Field(
        description="POST /session calls that of FITYARD_TOKEN `write`, and GET `admin`."
    )
    anonymous: bool = Field(False, description="Whether the service has no token, and asks none.")
