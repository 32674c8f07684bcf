"""Settings, from FITYARD_* environment variables."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    SecretStr,
    TypeAdapter,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from fityard.addresses import Address
from fityard.errors import CannotStart
from fityard.schemas.datasets import MAX_UNPACKED_BYTES


def _token(text: str) -> str:
    """Strip a token. One from a file ends in a line break, which no header can carry."""
    if not text.strip():
        raise ValueError("It is blank. Give a token, or unset it")
    return text.strip()


def _redis_url(text: str) -> str:
    """Check the form of a Redis URL. The messages leave it out, since it may hold a password."""
    if not text.startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("Write it as in redis://:PASSWORD@HOST:6379, rediss://… or unix:///PATH")
    with suppress(ValueError):
        url = urlsplit(text)
        if url.port != 0 and (url.scheme == "unix" or "@" not in url.path + url.fragment):
            return text
    raise ValueError(
        "Its host or port cannot be read. Check them, and in a password write / as %2F, "
        "? as %3F and # as %23"
    )


def _store_url(text: str) -> str:
    if not re.fullmatch(r"s3://[a-z0-9][a-z0-9._-]*(/[\w=+@-][\w=+@.-]*)*/?", text, re.ASCII):
        raise ValueError(
            "Write it as in s3://bucket/prefix, and give the server in AWS_ENDPOINT_URL"
        )
    return text.rstrip("/")


def _prefixes(text: str) -> str:
    for prefix in listed(text):
        Address.parse(prefix)
    return text


def _notify_prefixes(text: str) -> str:
    if any(Address.parse(prefix).scheme == "s3" for prefix in listed(text)):
        raise ValueError("Give addresses that begin with https:// or http://")
    return text


def _notify_secret(secret: SecretStr) -> SecretStr:
    try:
        Webhook(secret.get_secret_value())
    except (ValueError, EmptyWebhookSecretError):
        raise ValueError("Give whsec_ and the output of `openssl rand -base64 32`") from None
    return secret


def _size(value: object) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(value))
    except ValidationError:
        raise ValueError("Give a size, as in 1000000, 500MB or 2GiB") from None


Size = Annotated[int, BeforeValidator(_size)]
Token = Annotated[SecretStr, BeforeValidator(_token)]
Level = Literal["debug", "info", "warning", "error"]


class Settings(BaseSettings):
    """Each field is read from FITYARD_ and its name in capitals. See docs/operations.md."""

    model_config = SettingsConfigDict(env_prefix="FITYARD_", env_ignore_empty=True)

    redis_url: Annotated[str, AfterValidator(_redis_url)] | None = None
    data_dir: Path = Field(default_factory=lambda: user_data_path("fityard"))
    store_url: Annotated[str, AfterValidator(_store_url)] | None = None
    cache_bytes: Size = Field(10 * 2**30, ge=0)
    store_timeout_seconds: float = Field(20.0, ge=1, le=3600)
    import_prefixes: Annotated[str, AfterValidator(_prefixes)] = ""
    notify_prefixes: Annotated[str, AfterValidator(_notify_prefixes)] = ""
    notify_secret: Annotated[Token, AfterValidator(_notify_secret)] | None = None
    max_upload_bytes: Size = Field(64 * 2**30, gt=0)
    max_unpacked_bytes: Size = Field(MAX_UNPACKED_BYTES, gt=0)
    max_queued_jobs: int = Field(10_000, gt=0)
    max_job_bytes: Size | None = Field(None, gt=0)
    min_free_bytes: Size = Field(64 * 2**20, ge=0)
    redis_max_bytes: Size = Field(0, ge=0)
    redis_fsync: Literal["always", "everysec"] = "always"
    retention_days: float | None = Field(None, gt=0, le=36_500)
    tidy_seconds: float = Field(600.0, gt=0, le=86_400)
    lease_seconds: float = Field(10.0, ge=1, le=86_400)
    shutdown_seconds: float = Field(8.0, ge=0, le=86_400)
    stall_seconds: float = Field(60.0, gt=0, le=86_400)
    token: Token | None = None
    read_token: Token | None = None
    allow_anonymous: bool = False
    allowed_hosts: str = ""
    cors_origins: str = ""
    log_level: Annotated[Level, BeforeValidator(str.lower)] = "info"
    log_format: Literal["json", "text"] | None = None
    spark_master: str | None = None
    spark_conf: dict[str, str] = {}
    # `serve` gives its children one id, so that /readyz waits for these workers and no others.
    serve_id: str | None = None

    @property
    def origins(self) -> list[str]:
        """The origins whose pages may call the service, as a browser writes them."""
        return [origin.rstrip("/") for origin in listed(self.cors_origins)]


def load_settings(needs_redis: bool) -> Settings:
    """Read the environment, or raise CannotStart with the variable at fault."""
    try:
        settings = Settings()
    except ValidationError as error:
        first = error.errors()[0]
        name, message = str(first["loc"][0]).upper(), first["msg"].removeprefix("Value error, ")
        raise CannotStart(f"FITYARD_{name}: {message}.") from None
    except SettingsError:
        raise CannotStart(
            'FITYARD_SPARK_CONF: Give a JSON object, as in {"spark.cores.max": "8"}.'
        ) from None
    if settings.read_token and not settings.token:
        raise CannotStart("FITYARD_READ_TOKEN needs FITYARD_TOKEN too, or nobody could write.")
    if needs_redis and settings.redis_url is None:
        raise CannotStart(
            "Set FITYARD_REDIS_URL, as in redis://localhost:6379, or use `fityard serve`."
        )
    return settings


def listed(text: str) -> list[str]:
    """Split a setting at its commas and spaces."""
    return text.replace(",", " ").split()
