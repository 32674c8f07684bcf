"""Jobs: what is asked for, and what became of it."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fityard.schemas.access import ADMIN, Owner
from fityard.schemas.aliases import NAME, AliasName
from fityard.schemas.base import Input, Metrics, Notice, Problem, one_message
from fityard.schemas.drift import Drift
from fityard.schemas.encodings import ColumnEncoding
from fityard.schemas.gates import Gate, Rules
from fityard.schemas.models import Label
from fityard.schemas.predictions import DRIFT, Explain
from fityard.schemas.splits import SplitRule, TrainingRows, Validation, rule_of
from fityard.schemas.trials import Trial
from fityard.schemas.webhooks import Delivery, Notify

Backend = Literal["cpu", "cuda", "spark"]
Kind = Literal["train", "predict"]
State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
StopReason = Literal[
    "converged", "completed", "early_stopped", "iteration_limit", "time_limit", "pruned"
]
FINAL_STATES = frozenset({"succeeded", "failed", "cancelled"})

ClassWeight = Annotated[
    Literal["balanced"] | dict[str, Annotated[float, Field(gt=0, le=1e100)]] | None,
    one_message('Give "balanced", or an object with a weight above 0 for each label'),
]
Threshold = Annotated[
    Annotated[float, Field(gt=0, lt=1)] | Literal["best_f1"] | None,
    one_message('Give a probability between 0 and 1, or "best_f1"'),
]
Positive = Annotated[Label | None, one_message("Give the label of one class")]
LabelKey = Annotated[str, Field(min_length=1, max_length=100, pattern="^[^:]+$")]
LabelValue = Annotated[str, Field(max_length=500)]
OutputFormat = Literal["csv", "parquet"]
HIGHEST_PRIORITY = 1_000_000
Priority = Annotated[
    int,
    Field(
        ge=-HIGHEST_PRIORITY,
        le=HIGHEST_PRIORITY,
        description="Among one owner's jobs, a higher one starts first.",
    ),
]
QueueReason = Literal["worker", "max_running", "backend"]


class EarlyStopping(Input):
    """When to stop training because a metric no longer improves."""

    metric: str | None = Field(None, description="By default val_loss, or val_perplexity for lda.")
    patience: int = Field(3, ge=1, description="Stop after this many values without a new best.")
    min_delta: float = Field(0.0, ge=0, description="A new best must be better by more than this.")


class JobRequest(Input):
    """A model to train: the algorithm, its data and its parameters."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"algorithm": "ipm_pa", "dataset": "ds_4f1c9a7be02d58c3", "params": {"C": 0.1}}
            ]
        }
    )

    algorithm: str = Field(description="One of those at /algorithms.")
    dataset: str | None = Field(None, description="Leave it out when a part `file` is sent.")
    target: str | Annotated[list[str], Field(min_length=1)] | None = Field(
        None, description="The column to predict, in a table. For mlp it may be a list."
    )
    features: list[str] | None = Field(
        None, min_length=1, description="The columns to use, in a table; by default all others."
    )
    exclude: list[str] | None = Field(None, description="Columns that are not to be features.")
    encode: dict[str, ColumnEncoding] | None = Field(
        None, description="By column: the parts of a date, or the n-grams and TF-IDF of a text."
    )
    weight: str | None = Field(None, description="A column. A row of weight 2 counts as two rows.")
    class_weight: ClassWeight = Field(
        None, description="Makes classes count more in training. The metrics stay unweighted."
    )
    positive: Positive = Field(
        None, description="The class that F1, precision and recall are about."
    )
    threshold: Threshold = Field(
        None, description="The probability of the positive class from which it is predicted."
    )
    params: dict[str, Any] = Field({}, description="The algorithm's; see /algorithms.")
    backend: Literal["auto", Backend] = "auto"
    threads: int | None = Field(None, ge=1, le=4096, description="A cap. It changes no model.")
    seed: int = Field(0, ge=0, lt=2**63)
    validation: Validation = Field(
        None,
        description="A share of the rows, a dataset id, a rule, or 0 for none. "
        "By default 0.2, and then at most 100,000 rows.",
    )
    refit: bool = Field(False, description="After scoring the held-out rows, train on all rows.")
    init: str | None = Field(
        None, pattern=NAME, description="An alias or a model, whose weights training starts from."
    )
    early_stopping: EarlyStopping | None = Field(
        None, description="The job then ends with its best model, not its last."
    )
    time_limit: float | None = Field(
        None, gt=0, description="Seconds of training, after which the model so far is kept."
    )
    snapshot_every: float | None = Field(
        None,
        gt=0,
        description="Seconds between snapshots, from which a crash goes on; by default 30.",
    )
    resume: str | None = Field(
        None, description="A job to go on from. What this request leaves out is taken from it."
    )
    queue_timeout: float | None = Field(
        None,
        gt=0,
        le=1e9,
        description="Fail with `no_worker` unless a worker starts the job within these seconds. "
        "By default it waits behind busy workers for ever, and a day for a missing back end.",
    )
    priority: Priority = 0
    notify: Notify = None
    name: str | None = Field(None, max_length=200)
    labels: dict[LabelKey, LabelValue] = Field({}, max_length=32)
    gate: Rules | None = Field(None, description="For each metric, the bounds that it must keep.")
    promote: AliasName | None = Field(
        None, description="An alias to move to the model if the job passes."
    )


class PredictJobRequest(Input):
    """A dataset whose rows a worker is to predict for."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dataset": "ds_4f1c9a7be02d58c3", "keep": ["customer"]}]}
    )

    dataset: str | None = Field(None, description="Leave it out when a part `file` is sent.")
    keep: list[str] | None = Field(None, description="Columns to copy beside the predictions.")
    explain: Explain = Field(None, description="How many of each row's largest effects to add.")
    queue_timeout: float | None = Field(
        None, gt=0, le=1e9, description="Fail unless a worker starts the job within these seconds."
    )
    priority: Priority = 0
    notify: Notify = None
    name: str | None = Field(None, max_length=200)
    labels: dict[LabelKey, LabelValue] = Field({}, max_length=32)


class Output(BaseModel):
    """The rows that a predict job has written."""

    rows: int
    columns: list[str]
    bytes: dict[OutputFormat, int] = Field(description="The size of each format's file.")


class Progress(BaseModel):
    """How many steps of training, or rows, are done, and an estimate of the time that is left."""

    done: int
    total: int
    unit: str = Field(examples=["epoch"])
    eta_seconds: float | None


class Job(BaseModel):
    """A request with its defaults filled in, and its state, metrics and model so far.

    A job of the kind `predict` has its `model` from the start, and none of the fields of training.
    """

    id: str = Field(examples=["job_9d02c4e17ab35f68"])
    kind: Kind = Field("train", description="What the job does.")
    name: str | None
    owner: Owner = ADMIN
    labels: dict[str, str]
    algorithm: str = Field(examples=["ipm_pa"])
    dataset: str
    target: str | list[str] | None
    features: list[str] | None
    exclude: list[str] | None = None
    encode: dict[str, ColumnEncoding] | None = None
    weight: str | None = None
    class_weight: Literal["balanced"] | dict[str, float] | None = None
    positive: Label | None = Field(None, description="A default shows once the job has succeeded.")
    threshold: float | Literal["best_f1"] | None = None
    params: dict[str, Any] = Field(description="With defaults filled in. It can be posted back.")
    seed: int
    threads: int | None
    validation: float | str | SplitRule | None = Field(
        description="As posted; null is the default."
    )
    refit: bool = False
    init: str | None = Field(None, description="As posted.")
    init_model: str | None = Field(None, description="The model that `init` named at submission.")
    early_stopping: EarlyStopping | None = None
    time_limit: float | None = None
    snapshot_every: float | None = None
    resume: str | None = None
    queue_timeout: float | None
    priority: int = 0
    notify: str | None = None
    state: State = "queued"
    passed: bool | None = Field(None, description="What `require=pass` asks. Null until it ends.")
    queue_position: int | None = Field(
        None, description="While it is queued: 1 if it is the next of its back end to start."
    )
    queue_reason: QueueReason | None = Field(
        None,
        description="While it is queued, what it waits for: a free `worker`, the end of a job of "
        "a key that is at its `max_running`, or a worker that has its `backend`.",
    )
    waiting_for: str | None = Field(
        None, description="Set while a free worker would not be enough to start it."
    )
    backend: Backend
    attempt: int = Field(0, description="How many times a worker has started it.")
    progress: Progress | None = None
    metrics: Metrics = Field({}, examples=[{"val_accuracy": 0.85, "baseline_accuracy": 0.764}])
    stop_reason: StopReason | None = None
    warnings: list[Notice] = []
    error: Notice | None = None
    gate: Gate | None = None
    promote: str | None = None
    promoted: bool = Field(False, description="Whether this job moved the alias `promote`.")
    model: str | None = Field(None, examples=["mdl_51be7730c8d2a94f"])
    sweep: str | None = Field(None, description="The sweep whose trial or final job it is.")
    trial: Trial | None = Field(None, description="Set for a trial. One that loses has no model.")
    keep: list[str] | None = Field(None, description="The columns that a predict job copies.")
    explain: int | Literal["all"] | None = None
    output: Output | None = Field(None, description="Set once a predict job has succeeded.")
    drift: list[Drift] | None = Field(None, description=DRIFT)
    delivery: Delivery | None = Field(None, description="Set once a job with `notify` has ended.")
    timings: dict[str, float] = Field(
        {}, description="Seconds: queued, load, train or predict, evaluate, save."
    )
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def finished(self) -> bool:
        """Whether the job has succeeded, failed or been cancelled."""
        return self.state in FINAL_STATES

    @property
    def needed_model(self) -> str | None:
        """The model that it starts from or predicts with, which must outlast it."""
        return self.model if self.kind == "predict" else self.init_model

    @property
    def trains_again(self) -> bool:
        """Whether its model comes from one more fit on all rows, after those that are scored."""
        return self.refit or rule_of(self.validation).folds is not None

    def objection(self) -> Notice | None:
        """Return why the job has not passed, or None if it has.

        To pass, it must succeed and meet its gate. Without a gate, it must not stop at a limit.
        """
        if not self.finished:
            waiting = f", and waits for {self.waiting_for}" if self.waiting_for else ""
            code, detail = "not_finished", f"is still {self.state}{waiting}. Wait longer."
        elif self.state != "succeeded":
            cause = f"failed: {self.error.detail}" if self.error else "was cancelled."
            code, detail = "job_failed", cause
        elif self.gate and not self.gate.passed:
            failures = " ".join(check.detail for check in self.gate.checks if not check.passed)
            code, detail = "gate_failed", f"failed its gate. {failures}"
        elif not self.gate and self.stop_reason in ("time_limit", "iteration_limit"):
            remedy = "Raise the limit, or give a `gate` to judge the model so far."
            code, detail = "stopped_short", f"stopped at its {self.stop_reason}. {remedy}"
        else:
            return None
        return Notice(code=code, detail=f"{self.id} {detail}")


class Rejection(Problem):
    """The error with which `require=pass` answers for a job that has not passed, and that job."""

    job: Job | None = None


class Cancelled(BaseModel):
    """The jobs and the sweeps that one request has cancelled, by their ids."""

    cancelled: int = Field(description="How many jobs.")
    jobs: list[str]
    sweeps: list[str]


class Deletion(BaseModel):
    """In the feed of changes, a job that is gone."""

    id: str
    deleted: Literal[True]


class HistoryEntry(BaseModel):
    """One step of training, with each metric that it reported. `elapsed` is in seconds."""

    model_config = ConfigDict(
        extra="allow",
        json_schema_extra={"examples": [{"step": 3, "elapsed": 0.4, "loss": 0.09}]},
    )

    step: int
    elapsed: float


class PredictOutcome(BaseModel):
    """What a predict job that succeeded adds to its record."""

    output: Output
    drift: list[Drift] | None
    warnings: list[Notice]
    timings: dict[str, float]


class Outcome(BaseModel):
    """What a run that succeeded adds to its job."""

    progress: Progress
    metrics: Metrics
    stop_reason: StopReason
    warnings: list[Notice]
    timings: dict[str, float]
    summary: str = "{}"  # of the model, as JSON
    reached: dict[int, float] = {}  # by a trial, at each rung
    gate: Gate | None = None
    held_out_rows: int | None = None  # the rest is as in the model's record
    positive: Label | None = None
    threshold: float | None = None
    trained_until: float | None = None
    earlier_training: list[TrainingRows] = []
