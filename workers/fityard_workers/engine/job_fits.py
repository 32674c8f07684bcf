"""The fits of one job, with what a job adds to each: reports, snapshots, a cancel and a time limit.

A job with folds or a refit has several. Their steps are numbered in one run, and a snapshot holds
the results of those that have ended beside the state of the one that is running.
"""

from collections.abc import Callable
from typing import Any

from fityard.algorithms.base import Algorithm, Model
from fityard.errors import NoRoom
from fityard.evaluation.metrics import HELD_OUT
from fityard.features.examples import TrainingSet
from fityard.features.tokens import Tokenizer, tokens_of
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.jobs import Progress
from fityard.schemas.splits import rule_of
from fityard.store.files.snapshots import Snapshots
from fityard_workers.engine.fit import Fitted, Resources, Start, fit
from fityard_workers.engine.messages import Assignment, Report, StopRequest
from fityard_workers.engine.verdict import Scored
from fityard_workers.training import extensions
from fityard_workers.training.solver import Cancelled, State
from fityard_workers.training.stopping import TimeLimit, early_stopping
from fityard_workers.training.trainer import Extension
from fityard_workers.training.triggers import Trigger

SNAPSHOT_SECONDS = 30.0


class JobFits:
    """Runs a job's fits one after the other, and goes on where an earlier attempt was cut off."""

    def __init__(
        self,
        assignment: Assignment,
        algorithm: Algorithm[Any],
        snapshots: Snapshots,
        send: Callable[[Report], None],
        stop: StopRequest,
    ) -> None:
        self._job, self._algorithm = assignment.job, algorithm
        self._snapshots, self._send, self._stop = snapshots, send, stop
        self._count = self._count_fits()
        self._log = extensions.Log()
        self._start: Start | None = None
        self._earlier_seconds = 0.0
        self.tokenizer = tokens_of
        self.warnings: list[Notice] = []
        self.scored: list[Scored] = []  # the fits that have ended, if the job trains again
        self._restore({name: model.info.id for name, model in assignment.baselines.items()})

    def _count_fits(self) -> int:
        return (rule_of(self._job.validation).folds or 1) + 1 if self._job.trains_again else 1

    def _restore(self, baselines: dict[str, str]) -> None:
        """Take up the snapshot of an earlier attempt, or of the job that this one resumes."""
        owner, state = self._snapshots.latest(self._job.id, self._job.attempt)
        if state is None:
            return
        scored = [Scored.model_validate(one) for one in state.get("scored", ())]
        if scored and baselines != {name: c.model for name, c in scored[0].compared.items()}:
            return  # an alias has moved, and the models that ended are no longer there to compare
        self.scored, self._earlier_seconds = scored, state.get("earlier_seconds", 0.0)
        self.tokenizer = Tokenizer.of(state)  # its weights stand for the words of its own rules
        if "solver" in state:
            self._start = Start(state, same_run=owner == self._job.id)

    def cancelled(self) -> bool:
        """Tell whether to stop at once, since no snapshot is wanted or none can be taken."""
        stop = self._stop.message
        return stop is not None and not (stop.snapshot and self._algorithm.has_snapshots)

    def run(self, data: TrainingSet, resources: Resources, earlier: Model | None) -> Fitted:
        """Do the next fit. `earlier` is the job's `init`, from which every fit starts."""
        job, params, chosen = self._job, self._job.params, self._extensions()
        if rule := job.early_stopping:
            if data.held_out is None and self.scored and str(rule.metric).startswith(HELD_OUT):
                params = params | self._best_length()  # nothing is left to watch
            else:
                kind = self._algorithm.model
                chosen += early_stopping(rule, lambda arrays: kind.restore(arrays, job.params))
        start, self._start = self._start, None
        others = start, job.seed, earlier, self._scored_at()
        return fit(self._algorithm, params, data, resources, chosen, *others)

    def _scored_at(self) -> Trigger:
        return extensions.FOR_THE_HISTORY

    def keep(self, fitted: Fitted, scored: Scored) -> None:
        """Report a fit that has ended and save its result, before the next begins."""
        self._report(extensions.progress_of(fitted.run), self._log.latest, self._log.take())
        self.scored.append(scored)
        self._earlier_seconds += fitted.run.elapsed
        self._log = extensions.Log()
        self._save_between_fits()
        if self._stop.message is not None:
            raise Cancelled

    def _save_between_fits(self) -> None:
        self._snapshot({})

    @property
    def steps(self) -> list[Metrics]:
        """The whole history of the latest fit, under its own step numbers."""
        return self._log.entries

    def history(self) -> list[Metrics]:
        """Return the steps that have not been reported yet."""
        return self._numbered(self._log.take())

    def progress(self, own: Progress) -> Progress:
        """Turn the progress of the running fit into the job's, if the others take as long."""
        later, done = self._count - len(self.scored) - 1, self._earlier_steps + own.done
        eta = own.eta_seconds
        if eta is not None and later:
            elapsed = self._log.seconds
            eta = round(eta + later * (elapsed + eta), 3)
        total = self._earlier_steps + own.total * (1 + later)
        return Progress(done=done, total=total, unit=own.unit, eta_seconds=eta)

    @property
    def _earlier_steps(self) -> int:
        return sum(scored.steps for scored in self.scored)

    @property
    def _fold(self) -> Metrics:
        """What marks the metrics of a fit that is only scored. Those of the last fit have none."""
        number = len(self.scored) + 1
        return {"fold": number} if number < self._count else {}

    def _best_length(self) -> dict[str, int]:
        """Return the parameter that ends a fit at the step at which the scored ones were best."""
        assert self._algorithm.length is not None
        steps = [scored.metrics.get("best_step") or scored.steps for scored in self.scored]
        return {self._algorithm.length: round(sum(steps) / len(steps))}

    def _numbered(self, entries: list[Metrics]) -> list[Metrics]:
        if self._count == 1:
            return entries
        steps, seconds = self._earlier_steps, self._earlier_seconds
        return [
            entry
            | {"step": steps + (entry["step"] or 0)}
            | {"elapsed": round(seconds + (entry["elapsed"] or 0), 6)}
            | self._fold
            for entry in entries
        ]

    def _report(self, progress: Progress, latest: Metrics, entries: list[Metrics]) -> None:
        self._send(Report(self.progress(progress), latest | self._fold, self._numbered(entries)))

    def _extensions(self) -> list[Extension]:
        job = self._job
        chosen = [
            self._log,
            extensions.Cancellation(self.cancelled),
            extensions.ProgressReport(self._log, self._report),
        ]
        if self._algorithm.has_snapshots:
            seconds = job.snapshot_every or SNAPSHOT_SECONDS
            resumable = self._algorithm.length is not None and job.trial is None
            chosen.append(extensions.Snapshot(seconds, self._snapshot, self._leaving, resumable))
        if job.time_limit is not None:
            chosen.append(TimeLimit(job.time_limit / self._count))
        return chosen

    def _leaving(self) -> bool:
        """Tell whether the worker wants the job back, with a snapshot or without."""
        return self._stop.message is not None

    def _snapshot(self, state: State) -> None:
        """A full disk costs the snapshot, and not the job."""
        job = self._job
        state = state | {"tokens": {"ignore": self.tokenizer.ignore}}
        if self.scored:
            state["scored"] = [scored.model_dump() for scored in self.scored]
            state["earlier_seconds"] = self._earlier_seconds
        try:
            self._snapshots.save(job.id, job.attempt, state)
        except NoRoom as error:
            self.warnings = [Notice(code="snapshot_skipped", detail=error.detail)]
            if state.get("stop_reason"):  # `resume` must not take an earlier one for the end
                self._snapshots.remove(job.id, job.attempt)
