"""Settings, from FITYARD_* environment variables."""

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
    max_job_bytes: int | None = Field(None, gt=0)
    min_free_bytes: int = Field(64 * 2**20, ge=0)
    redis_max_bytes: int = Field(0, ge=0)
    redis_fsync: Literal["always", "everysec"] = "always"
    retention_days: float | None = Field(None, gt=0, le=36_500)
    tidy_seconds: float = Field(600.0, gt=0, le=86_400)
    lease_seconds: float = Field(10.0, ge=1, le=86_400)
    shutdown_seconds: float = Field(8.0, ge=0, le=86_400)
    token: SecretStr | None = None
    read_token: SecretStr | None = None
    allow_anonymous: bool = False
    allowed_hosts: str = ""
    cors_origins: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] | None = None
    spark_master: str | None = None
    spark_conf: dict[str, str] = {}
    # `serve` gives its children one id, so that /readyz waits for these workers and no others.
    serve_id: str | None = None

    @property
    def origins(self) -> list[str]:
        return [origin.rstrip("/") for origin in listed(self.cors_origins)]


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


def listed(text: str) -> list[str]:
    return text.replace(",", " ").split()
