"""What a run and its extensions see of a solver."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from fityard.algorithms.base import Model
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.jobs import StopReason

State = dict[str, Any]  # nested JSON values and NumPy arrays


class Observation(NamedTuple):
    """What one step reports: metrics of the training rows, and why it is the last, if it is."""

    metrics: Metrics
    stop_reason: StopReason | None = None


class Stepper(ABC):
    """Makes steps, and shows its model and state in between."""

    unit: str  # what a step is called
    total: int  # steps that are planned
    open_ended = False  # it runs until it converges, so `total` is only a limit
    scorable = True  # this step's model is worth scoring. The last one is scored in any case
    settled = True  # `model` and `state` are those of this step
    warnings: Sequence[Notice] = ()

    @abstractmethod
    def step(self) -> Observation:
        """Do one step. The last one says why it is the last."""

    @abstractmethod
    def model(self) -> Model:
        """Return the model so far. It may share memory with the solver, until the next step."""

    def settle_soon(self) -> None:  # noqa: B027 (most are settled at every step)
        """Arrange that one of the next steps is `settled`, since an extension needs the model."""

    def closing_metrics(self) -> Metrics:
        """Return what the last step would have reported too, had it known that it was the last."""
        return {}

    def state(self) -> State:
        """Return all that later steps depend on. It is asked for if `has_snapshots` is true."""
        return {}

    def can_restore(self, state: State) -> bool:
        """Tell whether it can go on from a snapshot's `state`. If not, the run starts afresh."""
        return True

    def restore(self, state: State) -> None:  # noqa: B027
        """Take up what `state` returned, before the first step."""

    def close(self) -> None:  # noqa: B027 (most hold nothing)
        """Release what the solver holds. It is called however the run ends."""
