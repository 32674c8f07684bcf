"""Accepting, cancelling and deleting sweeps."""

import json
import logging
from contextlib import suppress
from hashlib import sha256

from fityard.algorithms.registry import ALGORITHMS, algorithm_named
from fityard.errors import BadInput, Conflict, NotFound
from fityard.evaluation.splits import held_out_count, held_out_rows
from fityard.schemas.access import AS_ADMIN, Caller
from fityard.schemas.base import now
from fityard.schemas.jobs import Job
from fityard.schemas.splits import rule_of
from fityard.schemas.sweeps import AUTO, MOST_PARALLEL, Sweep, SweepRequest
from fityard.services.datasets import Upload
from fityard.services.jobs import JobService
from fityard.services.sweep_driver import SweepDriver
from fityard.services.sweep_plans import Planner
from fityard.store.jobs.idempotency import IdempotencyKey
from fityard.store.redis import keys
from fityard.store.store import Store
from fityard.store.sweeps import SweepChange, require_finished
from fityard.tuning.plan import Plan
from fityard.tuning.spaces import size_of

TRIALS, AUTO_TRIALS, AUTO_SECONDS = 40, 100, 60.0
FEW_POINTS = 100  # a space of so many is searched in full, unless `trials` is lower
# On few rows one split is too noisy to choose by, and fits are quick. So auto takes folds.
AUTO_FOLDS = {10_000: 5, 30_000: 3}
FEWEST_ROWS, FEWEST_ROWS_A_FOLD = 5, 10
log = logging.getLogger(__name__)


class SweepService:
    """Turns a request into a stored sweep, or refuses it with the field at fault."""

    def __init__(self, store: Store, jobs: JobService) -> None:
        self._store, self._jobs = store, jobs
        self.driver = SweepDriver(store, jobs)

    def submit(
        self,
        request: SweepRequest,
        file: Upload | None = None,
        validation_file: Upload | None = None,
        key: str | None = None,
        caller: Caller = AS_ADMIN,
    ) -> Sweep:
        """Check a request, store any files that came with it, and queue its first trials."""
        if request.job.algorithm != AUTO:
            algorithm_named(request.job.algorithm)  # so that a slip costs no parsing
        self._jobs.receivers.require_allowed(request.notify)
        self._jobs.require_allowed(request.job, caller, "job.")
        job = self._jobs.with_datasets(request.job, file, validation_file, caller.name)
        request = request.model_copy(update={"job": job})
        meaning = json.dumps(["sweep", request.model_dump(exclude_defaults=True)], sort_keys=True)
        digest = sha256(meaning.encode()).hexdigest()
        idempotency = key and IdempotencyKey(key, digest, caller.name)
        if idempotency and (earlier := self._store.sweeps.replay(idempotency)):
            return earlier
        self._jobs.require_room("another sweep", caller.name)
        sweep = self._store.sweeps.create(*self._planned(request, caller), idempotency or None)
        log.info("%s is accepted", sweep.id, extra={"action": "accept", "sweep_id": sweep.id})
        return self.driver.try_to_advance(sweep.id) or sweep

    def _planned(self, request: SweepRequest, caller: Caller) -> tuple[Sweep, Plan]:
        job, is_auto = request.job, request.job.algorithm == AUTO
        dataset = self._jobs.dataset("job.dataset", job.dataset or "")
        planner = Planner(request, dataset, self._jobs.draft)
        arms, first = planner.arms, planner.drafts[0].job
        trials = request.trials or (AUTO_TRIALS if is_auto else TRIALS)
        for arm in arms:
            arm.in_full = size_of(arm) + arm.defaults_first <= (request.trials or FEW_POINTS)
            if is_auto and size_of(arm) > TRIALS // 4:  # it will not get all the trials
                arm.in_full = False
        if not is_auto and arms[0].in_full:
            trials = int(size_of(arms[0])) + arms[0].defaults_first
        rows = dataset.rows - held_out_rows(planner.task, dataset.rows, first.validation)
        if rows < FEWEST_ROWS:
            detail = f"job.dataset: Only {rows} rows train, too few to judge trials. Add some."
            raise BadInput("too_few_rows", detail)
        folds = rule_of(job.validation).folds
        if is_auto and folds is None and rule_of(job.validation).role is None:
            folds = next((count for most, count in AUTO_FOLDS.items() if rows <= most), None)
            folds = folds if rows >= (folds or 0) * FEWEST_ROWS_A_FOLD else None
        holds = {info.id for draft in planner.drafts for info in draft.needs}
        plan = Plan(
            arms=arms,
            caller=caller,
            folds=folds,
            judged_rows=rows if folds else held_out_count(rows, None),
            holds=sorted(holds | {first.init_model} if first.init_model else holds),
        )
        prunes = request.space is not None or all(
            ALGORITHMS[arm.algorithm].prunes_own_space for arm in arms
        )
        sweep = Sweep(
            id=keys.new_id("sweep"),
            name=job.name,
            labels=job.labels,
            algorithm=job.algorithm,
            dataset=dataset.id,
            owner=caller.name,
            notify=request.notify,
            job=job.model_dump(exclude_unset=True, mode="json"),
            space=None if is_auto else arms[0].space,
            algorithms=[arm.algorithm for arm in arms],
            metric=planner.metric,
            max_trials=trials,
            time_limit=request.time_limit or (AUTO_SECONDS if is_auto else None),
            parallel=request.parallel or self._default_parallel(first),
            seed=request.seed,
            prune=prunes if request.prune is None else request.prune,
            waiting_for=first.waiting_for,
            warnings=planner.warnings,
            created_at=now(),
        )
        return sweep, plan

    def _default_parallel(self, first: Job) -> int:
        """One more than the workers, so that none waits while the next trial is chosen."""
        workers = sum(first.backend in worker.backends for worker in self._store.workers.alive())
        return min(max(workers, 1) + 1, MOST_PARALLEL)

    def cancel(self, name: str) -> Sweep:
        """Cancel a sweep and its jobs, unless it has finished. This works on a full Redis."""

        def stop(change: SweepChange) -> None:
            if not change.sweep.finished:
                change.plan.stopping = change.plan.stopping or "cancelled"
                change.commit(due_at=0)

        self._store.sweeps.change(name, stop, when_full=True)
        return self.driver.advance(name, when_full=True)

    def delete(self, name: str) -> None:
        """Delete a finished sweep with its trials. The final job and its model stay."""
        store = self._store
        require_finished(store.sweeps.get(name))
        for member in store.redis.zrange(keys.index("job", "sweep", name), 0, -1):
            job = store.jobs.find(member.decode())
            if job is None or job.trial is None:
                continue
            with suppress(Conflict, NotFound):  # a user has given its model an alias
                if job.model:
                    store.models.delete(job.model)
            with suppress(Conflict, NotFound):
                store.jobs.delete(job.id)
        store.sweeps.delete(name)
