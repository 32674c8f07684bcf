"""Moving a sweep on: it takes in the trials that ended, and queues more, or the winner.

Any process may do so at any time. New jobs are written in one transaction with the sweep's record,
so none is lost or doubled. Cancelling a job and dropping a model may safely happen twice.
"""

import logging
from contextlib import suppress

import redis

from fityard.algorithms.registry import ALGORITHMS
from fityard.errors import BadInput, Conflict, FityardError, NotFound
from fityard.schemas.base import Notice, now
from fityard.schemas.jobs import Job, State
from fityard.schemas.sweeps import AUTO, Sweep, TrialCounts
from fityard.schemas.trials import Trial
from fityard.services.jobs import JobService
from fityard.store.jobs.job_store import Draft
from fityard.store.redis.keys import new_id
from fityard.store.store import Store
from fityard.store.sweeps import SweepChange
from fityard.tuning.halving import rungs_for
from fityard.tuning.plan import TrialRecord
from fityard.tuning.ranking import Ranking
from fityard.tuning.sampling import next_point
from fityard.tuning.spaces import with_point

LOOK_AGAIN = 1.0  # seconds, while no trial has started, so that the sweep shows when one does
AUTO_TRIALS_A_LIMIT = 4  # one slow algorithm must not take all of the time
LEAST_SECONDS = 0.05
log = logging.getLogger(__name__)


class SweepDriver:
    """Advances sweeps by their ids."""

    def __init__(self, store: Store, jobs: JobService) -> None:
        self._store, self._jobs = store, jobs

    def advance(self, name: str, when_full: bool = False) -> Sweep:
        """Do all that is due, and return the sweep."""

        def decide(change: SweepChange) -> None:
            _Step(self._store, self._jobs, change).take()

        return self._store.sweeps.change(name, decide, when_full).sweep

    def try_to_advance(self, name: str) -> Sweep | None:
        """Do what `advance` does. If that fails, the sweep stays due for a later try."""
        try:
            return self.advance(name)
        except NotFound:
            self._store.sweeps.forget(name)
        except (redis.RedisError, FityardError) as error:
            log.debug("%s has to wait: %s", name, error)
        return None


class _Step:
    """One look at a sweep, within its transaction."""

    def __init__(self, store: Store, jobs: JobService, change: SweepChange) -> None:
        self._store, self._jobs, self._change = store, jobs, change
        self._sweep, self._plan = change.sweep, change.plan
        self._drafts: list[Draft] = []
        self._time = now().timestamp()
        limit = self._sweep.time_limit
        self._deadline = None if limit is None else self._sweep.created_at.timestamp() + limit

    def take(self) -> None:
        sweep, plan = self._sweep, self._plan
        if sweep.finished:
            self._change.commit()
            return
        for trial in plan.open_trials:
            self._look_at(trial)
        if sweep.final_job is None:
            self._search()
        else:
            self._look_at_final(sweep.final_job)
        ranking = Ranking(plan, sweep.metric)
        self._drop_models(ranking)
        leader = ranking.leader()
        sweep.best, sweep.leaderboard = leader.job if leader else None, ranking.leaderboard()
        endings = [trial.ending or "running" for trial in plan.trials]
        sweep.trials = TrialCounts(**{one: endings.count(one) for one in set(endings)})
        self._change.commit(self._drafts, self._due_at())

    def _due_at(self) -> float | None:
        sweep = self._sweep
        if sweep.finished or sweep.final_job:
            return None
        times = [self._deadline] if self._deadline and self._deadline > self._time else []
        if sweep.state == "queued" or sweep.waiting_for:
            times.append(self._time + LOOK_AGAIN)
        return min(times, default=None)

    @property
    def _is_late(self) -> bool:
        return self._deadline is not None and self._time >= self._deadline

    def _look_at(self, trial: TrialRecord) -> None:
        """Take in a trial's result, if it has one."""
        if (job := self._store.jobs.find(trial.job)) is None:  # a user was quick to delete it
            self._queue(trial)
            return
        self._sweep.waiting_for = job.waiting_for
        if job.attempt:
            self._sweep.state = "running"
        if job.finished:
            self._record(trial, job)

    def _record(self, trial: TrialRecord, job: Job) -> None:
        metric = self._sweep.metric
        trial.seconds = round(sum(v for name, v in job.timings.items() if name != "queued"), 3)
        trial.model, trial.reached = job.model, job.trial.reached if job.trial else {}
        if job.state == "cancelled":
            trial.ending = "cancelled"
        elif job.state == "failed" or job.metrics.get(metric) is None:
            detail = f"{metric} is undefined on its rows. Choose another metric, or add rows."
            self._fail(trial, job.error or Notice(code="undefined_metric", detail=detail))
        else:
            trial.ending = "pruned" if job.stop_reason == "pruned" else "done"
            trial.value = job.metrics[metric]
            shown = ALGORITHMS[job.algorithm].trial_metrics
            trial.metrics = {name: job.metrics.get(name) for name in shown if name != metric}
            if (commonest := job.metrics.get("baseline_accuracy")) is not None:
                self._plan.rarer_share = max(1 - commonest, 1e-6)

    def _fail(self, trial: TrialRecord, error: Notice) -> None:
        trial.ending = "failed"
        self._plan.first_error = self._plan.first_error or error
        if error.code == "no_worker":  # every other trial would wait as long
            self._plan.first_error, self._plan.stopping = error, "failed"

    def _cancel(self, trials: list[TrialRecord]) -> None:
        for trial in trials:
            self._drafts = [draft for draft in self._drafts if draft.job.id != trial.job]
            try:
                self._record(trial, self._store.jobs.cancel(trial.job))
            except NotFound:
                trial.ending = "cancelled"

    def _search(self) -> None:
        """Queue more trials. When there are to be none, queue the winner or end the sweep."""
        sweep, plan = self._sweep, self._plan
        has_result = any(trial.ending == "done" for trial in plan.trials)
        # Even a sweep that has waited out its time gives an answer, from the first trial to end.
        is_over = plan.stopping is not None or (self._is_late and has_result)
        if is_over:
            self._cancel(plan.open_trials)
        most = 1 if self._is_late else sweep.parallel
        while not is_over and len(plan.trials) < sweep.max_trials and len(plan.open_trials) < most:
            ranking = Ranking(plan, sweep.metric)
            if (arm := ranking.next_arm()) is None:
                break
            point = next_point(plan.arms[arm], plan.of_arm(arm), sweep.seed, ranking.sign)
            plan.trials.append(TrialRecord(job=new_id("job"), arm=arm, point=point))
            self._queue(plan.trials[-1])
        if plan.open_trials:
            return
        leader = Ranking(plan, sweep.metric).leader()
        if plan.stopping == "cancelled" or not (leader or plan.first_error):
            self._end("cancelled")
        elif leader is None or plan.stopping:
            assert plan.first_error is not None
            detail = f"No trial could be judged. The first failed so: {plan.first_error.detail}"
            self._end("failed", Notice(code=plan.first_error.code, detail=detail))
        else:
            sweep.final_job = new_id("job")
            self._warn()
            self._queue_final(leader)

    def _queue(self, trial: TrialRecord) -> None:
        """Draft a trial's job. A point that a job cannot take counts as a trial that failed."""
        sweep, plan, arm = self._sweep, self._plan, self._plan.arms[trial.arm]
        request = arm.request(with_point(arm.job.get("params", {}), trial.point))
        limits = [request.time_limit] if request.time_limit else []
        if self._deadline is not None and sweep.time_limit is not None:
            limits.append(max(self._deadline - self._time, LEAST_SECONDS))
            if sweep.algorithm == AUTO:
                limits.append(sweep.time_limit / AUTO_TRIALS_A_LIMIT)
        own = {
            "gate": None,
            "promote": None,
            "notify": None,
            "refit": False,
            "time_limit": min(limits, default=None),
        }
        try:
            draft = self._jobs.draft(request.model_copy(update=own), plan.caller)
        except BadInput as error:
            self._fail(trial, Notice(code=error.code, detail=error.detail))
            return
        job, ranking = draft.job, Ranking(plan, sweep.metric)
        best, length = ranking.best_of_arm.get(trial.arm), ALGORITHMS[arm.algorithm].length
        job.id, job.sweep = trial.job, sweep.id
        job.trial = Trial(
            number=plan.trials.index(trial),
            metric=sweep.metric,
            folds=plan.folds,
            to_beat=best.value if best else None,
        )
        if sweep.prune and length and arm.steps:
            rivals = plan.of_arm(trial.arm)
            job.trial.rungs = rungs_for(job.params[length], arm.steps, rivals, ranking.sign)
        self._drafts.append(draft)

    def _queue_final(self, winner: TrialRecord) -> None:
        arm = self._plan.arms[winner.arm]
        try:
            draft = self._jobs.draft(
                arm.request(with_point(arm.job.get("params", {}), winner.point)), self._plan.caller
            )
        except BadInput as error:
            self._end("failed", Notice(code=error.code, detail=error.detail))
            return
        assert self._sweep.final_job is not None
        draft.job.id, draft.job.sweep = self._sweep.final_job, self._sweep.id
        self._drafts.append(draft)

    def _look_at_final(self, name: str) -> None:
        job = self._store.jobs.find(name)
        if job is not None and self._plan.stopping:
            job = self._store.jobs.cancel(name)
        if job is None and self._plan.stopping:
            self._end("cancelled")
        elif job is None:
            winner = Ranking(self._plan, self._sweep.metric).leader()
            assert winner is not None
            self._queue_final(winner)
        elif job.finished:
            # The copy would not follow the job's own webhook.
            self._sweep.final = job.model_copy(update={"delivery": None})
            self._sweep.model = job.model
            self._end(job.state, job.error)

    def _warn(self) -> None:
        """Tell of failed trials, and of a winner that is not the first by its value."""
        plan, sweep = self._plan, self._sweep
        if failed := sum(trial.ending == "failed" for trial in plan.trials):
            assert plan.first_error is not None
            detail = f"{failed} of {len(plan.trials)} trials failed. The first: "
            sweep.warnings.append(
                Notice(code="failed_trials", detail=detail + plan.first_error.detail)
            )
        ranking = Ranking(plan, sweep.metric)
        top, leader = ranking.ranked[0], ranking.leader()
        if leader is not None and leader is not top:
            simpler, other = (plan.arms[trial.arm].algorithm for trial in (leader, top))
            detail = (
                f"{simpler} wins as the simpler model: its {sweep.metric} of {leader.value:.4g} is "
                f"within noise of {other}'s {top.value:.4g}."
            )
            sweep.warnings.append(Notice(code="simpler_model_chosen", detail=detail))

    def _end(self, state: State, error: Notice | None = None) -> None:
        sweep = self._sweep
        sweep.state, sweep.error, sweep.finished_at, sweep.waiting_for = state, error, now(), None

    def _drop_models(self, ranking: Ranking) -> None:
        """Keep the model of each arm's best trial while any may win, and then only the winner's."""
        kept = list(ranking.best_of_arm.values())
        if self._sweep.finished or self._sweep.final_job:
            kept = list(filter(None, [ranking.leader()]))
        for trial in self._plan.trials:
            if trial.model is None or trial in kept:
                continue
            with suppress(Conflict):  # a user has given it an alias, or starts a job from it
                with suppress(NotFound):
                    self._store.models.delete(trial.model)
                self._store.jobs.forget_model(trial.job)
            trial.model = None
