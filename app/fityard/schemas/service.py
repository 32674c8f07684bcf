"""What the service says of itself: its algorithms, its workers and its health."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from fityard.schemas.jobs import Backend
from fityard.schemas.spaces import Space


class AlgorithmInfo(BaseModel):
    """An algorithm that a job may name, with the parameters that it takes."""

    name: str = Field(examples=["ipm_pa"])
    description: str
    task: str = Field(description="What it fits. `documents` takes no target.")
    backends: list[Backend]
    params: dict[str, Any] = Field(description="A JSON Schema.")
    space: Space = Field({}, description="What a sweep searches unless it is given a space.")
    headlines: list[str] = Field([], description="A list shows the first of these that a job has.")
    higher_is_better: dict[str, bool] = Field({}, description="By metric, without its `val_`.")
    length: str | None = Field(
        None, description="The parameter that counts its steps, if it can stop early and resume."
    )
    many_targets: bool = Field(False, description="Whether `target` may be a list.")


class GpuInfo(BaseModel):
    """A worker's card, as it was timed when the worker started."""

    name: str
    gflops: dict[str, float] = Field(
        description="Billions of operations a second in a matrix product, for float64 and float32."
    )


class WorkerInfo(BaseModel):
    """A running worker, and what it can compute on."""

    id: str
    backends: list[Backend]
    threads: int
    memory: int | None = Field(None, description="The bytes that a job may take.")
    gpu: GpuInfo | None = Field(None, description="Its card, if it offers cuda.")
    job: str | None = Field(None, description="The job that it is running.")
    started_at: datetime


class Health(BaseModel):
    """The answer of a service that is running."""

    status: Literal["ok"] = "ok"
    version: str
