"""Settings, from FITYARD_* environment variables."""

import os
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from fityard.errors import CannotStart
from fityard.schemas.datasets import MAX_UNPACKED_BYTES


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FITYARD_", env_ignore_empty=True)

    redis_url: str | None = Field(None, pattern=r"^(rediss?|unix)://")
    data_dir: Path = Field(default_factory=lambda: user_data_path("fityard"))
    max_upload_bytes: int = Field(64 * 2**30, gt=0)
    max_unpacked_bytes: int = Field(MAX_UNPACKED_BYTES, gt=0)
    max_queued_jobs: int = Field(10_000, gt=0)
    lease_seconds: float = Field(10.0, ge=1)
    token: SecretStr | None = None
    read_token: SecretStr | None = None
    cors_origins: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] | None = None
    spark_master: str | None = None
    spark_conf: dict[str, str] = {}
    # `serve` gives its children one id, so that /readyz waits for these workers and no others.
    serve_id: str | None = None


def load_settings(needs_redis: bool) -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        first = error.errors()[0]
        raise CannotStart(f"FITYARD_{str(first['loc'][0]).upper()}: {first['msg']}.") from None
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


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
