"""A job of the kind `train`, from its datasets to its model's bytes."""

import json
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from fityard.algorithms.archive import Trained
from fityard.algorithms.base import Algorithm
from fityard.algorithms.decision import Decision
from fityard.algorithms.registry import ALGORITHMS
from fityard.data.dataset import Dataset
from fityard.errors import BadInput, StoreAway
from fityard.evaluation.leaks import leak_warnings
from fityard.evaluation.profiling import profile_of
from fityard.evaluation.splits import Splits
from fityard.evaluation.weak_models import no_better_than_baseline, overfitted
from fityard.explanations.importance import importance_of, ranked
from fityard.features.classes import UNKNOWN
from fityard.features.examples import TrainingSet
from fityard.features.labelled import TrainingTarget
from fityard.features.origin import Origin
from fityard.features.selection import Selection
from fityard.features.tokens import fitting_with
from fityard.schemas.base import Notice
from fityard.schemas.jobs import Outcome
from fityard.schemas.splits import rule_of
from fityard.store.files.dataset_files import DatasetFiles
from fityard.store.files.folder import DataFolder
from fityard.store.files.model_files import ModelFiles
from fityard.store.files.snapshots import Snapshots
from fityard_workers.backends.cuda import free_memory
from fityard_workers.backends.spark import Spark
from fityard_workers.backends.spark.workspace import workspace_of
from fityard_workers.engine import verdict
from fityard_workers.engine.baseline_model import read_model
from fityard_workers.engine.comparison import Comparison
from fityard_workers.engine.failures import cause_of
from fityard_workers.engine.fit import Fitted, Resources, resources_for
from fityard_workers.engine.job_fits import JobFits
from fityard_workers.engine.messages import (
    Assignment,
    Failed,
    Report,
    Stopped,
    StopRequest,
    Succeeded,
)
from fityard_workers.engine.seen_rows import inherited_training
from fityard_workers.engine.verdict import Scored
from fityard_workers.solvers.registry import SOLVERS
from fityard_workers.training.extensions import progress_of
from fityard_workers.training.solver import Cancelled, Cluster

SHORTFALLS = {
    "iteration_limit": "The fit did not reach `tol`; its metrics show how near it came. "
    "Raise max_iter, or tol.",
    "time_limit": "The time limit ended training early. The model is the one reached by then.",
}
ANY_NUMBER = 1 << 30


class TrainingJob:
    """Fits and scores each split, trains again on all rows if that is asked for, and judges."""

    def __init__(
        self,
        assignment: Assignment,
        folder: DataFolder,
        spark: Spark,
        send: Callable[[Report], None],
        stop: StopRequest,
    ) -> None:
        self._assignment, self._job = assignment, assignment.job
        self._folder, self._spark, self._send, self._stop = folder, spark, send, stop
        self._timings = {"load": 0.0, "train": 0.0, "evaluate": 0.0, "save": 0.0}
        self._mark = time.perf_counter()

    def run(self) -> Succeeded | Failed | Stopped:
        """Return how the job ended. No exception leaves, since the engine must take the next."""
        outcome = self._outcome()
        if self._job.backend == "cuda":
            # Only now has the last reference to a solver gone, and with it those to its arrays.
            with suppress(Exception):  # a broken card has already failed the job
                free_memory()
        return outcome

    def _outcome(self) -> Succeeded | Failed | Stopped:
        fits = None
        try:
            fits = self._new_fits()
            return self._train(fits)
        except (Cancelled, StoreAway):  # a wait for the store ends only when we are to stop
            return Stopped()
        except Exception as error:
            return Failed(cause_of(error, self._job.id), fits.history() if fits else [])

    def _new_fits(self) -> JobFits:
        snapshots = Snapshots(self._folder)
        return JobFits(self._assignment, self._algorithm, snapshots, self._send, self._stop)

    @cached_property
    def _algorithm(self) -> Algorithm[Any]:
        name = self._job.algorithm
        if name not in ALGORITHMS or name not in SOLVERS:
            detail = (
                f"This worker lacks the algorithm {name}. Install its plug-in for every worker."
            )
            raise BadInput("unknown_algorithm", detail)
        return ALGORITHMS[name]

    def _lap(self, phase: str) -> None:
        """Count the time since the last call as `phase`."""
        before, self._mark = self._mark, time.perf_counter()
        self._timings[phase] += self._mark - before

    def _open(self, name: str) -> Dataset:
        return DatasetFiles(self._folder).open(name)

    @cached_property
    def _dataset(self) -> Dataset:
        return self._open(self._job.dataset)

    @cached_property
    def _validation(self) -> Dataset | None:
        name = self._job.validation
        return self._open(name) if isinstance(name, str) else None

    @cached_property
    def _init(self) -> Trained | None:
        stored = self._assignment.init
        return None if stored is None else read_model(stored, ModelFiles(self._folder))

    @cached_property
    def _selection(self) -> Selection:
        algorithm, params = self._algorithm, self._job.params
        selection = Selection.of(self._job, algorithm.task_of(params))
        if (init := self._init) is None:
            return selection
        origin = Origin(init.encoder, init.classes, algorithm.most_features(params))
        return replace(selection, origin=origin)

    @cached_property
    def _splits(self) -> Splits:
        return self._new_splits()

    def _new_splits(self) -> Splits:
        job = self._job
        held_out = self._validation if isinstance(job.validation, str) else job.validation
        return Splits(self._dataset, self._selection, held_out, job.seed)

    @property
    def _source(self) -> Dataset:
        """The dataset that has the held-out rows."""
        return self._dataset if self._validation is None else self._validation

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison(self._assignment, self._selection, self._source, self._folder)

    def _cluster(self) -> Cluster | None:
        if self._job.backend != "spark":
            return None
        workspace = partial(workspace_of, self._folder, self._job.id)
        return Cluster(self._spark, workspace, self._job.threads or ANY_NUMBER)

    def _resources(self, fits: JobFits) -> AbstractContextManager[Resources]:
        job, algorithm = self._job, self._algorithm
        named = algorithm.inputs(algorithm.params.model_validate(job.params))
        return resources_for(
            job.backend,
            self._assignment.threads,
            cluster=self._cluster(),
            inputs={name: self._open(name) for name in named.values()},
            cancelled=fits.cancelled,
        )

    def _train(self, fits: JobFits) -> Succeeded:
        with self._resources(fits) as resources:
            if not self._job.trains_again:
                data, fitted = self._fit(fits, 0, resources)
                return self._conclude(fits, data, fitted, [self._scored(fits, data, fitted)])
            for fold in range(len(fits.scored), len(self._splits)):
                self._score_fold(fits, fold, resources)
            return self._conclude(fits, *self._fit(fits, None, resources), fits.scored)

    def _score_fold(self, fits: JobFits, fold: int, resources: Resources) -> None:
        """Fit a model that is only scored. It and its encoded rows are freed on return."""
        data, fitted = self._fit(fits, fold, resources)
        scored = self._scored(fits, data, fitted)
        if fold == len(self._splits) - 1:
            scored.summary = verdict.held_out_parts(fitted.model.summary(data).model_dump_json())
        self._lap("evaluate")
        fits.keep(fitted, scored)
        self._lap("save")

    def _fit(
        self, fits: JobFits, fold: int | None, resources: Resources
    ) -> tuple[TrainingSet, Fitted]:
        """Encode and fit one split, or all rows for None. Each has an encoder of its own."""
        with fitting_with(fits.tokenizer):
            data = self._examples(fold)
        self._lap("load")
        fitted = fits.run(data, resources, self._init.model if self._init else None)
        self._lap("train")
        for phase, seconds in fitted.run.aside.items():
            self._timings["train"] -= seconds
            self._timings[phase] += seconds
        return data, fitted

    def _examples(self, fold: int | None) -> TrainingSet:
        job = self._job
        if prepare := getattr(self._algorithm, "prepare", None):  # a plug-in written for 0.2
            data: TrainingSet = prepare(job, self._dataset, self._validation)
            return data
        split = self._splits.whole() if fold is None else self._splits[fold]
        return self._algorithm.examples(job.params, self._dataset, self._selection, split)

    def _scored(self, fits: JobFits, data: TrainingSet, fitted: Fitted) -> Scored:
        """Compare a fit with the gate's baselines, and gather what it warns of."""
        held, metrics, rule = data.held_out, fitted.metrics, rule_of(self._job.validation)
        warnings = [*data.warnings, *fitted.warnings, *self._comparison.init_warnings(data)]
        if held:
            warnings += overfitted(fits.steps, metrics, fitted.run.solver.unit, len(held.rows))
        if len(fits.scored) + 1 == (rule.folds or 1):  # the last fold speaks for all
            split = self._dataset, self._source, self._selection, rule, data
            warnings += leak_warnings(*split, metrics, fitted.model.evaluate)
        return Scored(
            metrics=fitted.metrics,
            stop_reason=fitted.stop_reason,
            steps=fitted.run.step,
            warnings=warnings,
            compared=self._comparison.compare(fitted.model, fitted.metrics, data),
            unknown_labels=bool(held and len(data.classes) and (held.targets == UNKNOWN).any()),
            held_out_rows=len(held.rows) if held else 0,
            importance=importance_of(fitted.model, data),
        )

    def _conclude(
        self, fits: JobFits, data: TrainingSet, fitted: Fitted, scored: list[Scored]
    ) -> Succeeded:
        """`fitted` has the job's model. Unless the job trains again, it is also the scored fit."""
        job, model, metrics = self._job, fitted.model, fitted.metrics
        importance = ranked([fit.importance for fit in scored])
        summary = verdict.with_importance(model.summary(data), importance)
        warnings = verdict.joined_warnings([*data.warnings, *fitted.warnings], scored)
        if job.trains_again:
            held_out, undefined = verdict.held_out_metrics(scored)
            metrics = held_out | metrics
            warnings += undefined
            summary = json.dumps(json.loads(summary) | scored[-1].summary)
        warnings += fits.warnings
        warnings += no_better_than_baseline(metrics)
        if gate := job.gate:
            gate, of_gate = verdict.judge(gate, metrics, scored)
            warnings += of_gate
        self._lap("evaluate")

        target = TrainingTarget.of(self._dataset, self._selection, data)
        trained = Trained(job.algorithm, job.params, data.encoder, model, target=target)
        profile = profile_of(self._dataset, data, first=[one.column for one in importance or ()])
        content = replace(trained, profile=profile).to_npz()
        self._lap("save")
        stop_reason = verdict.stop_reason_of(fitted.stop_reason, scored)
        if stop_reason in SHORTFALLS:
            warnings.append(Notice(code=stop_reason, detail=SHORTFALLS[stop_reason]))
        if (rule := job.early_stopping) and "best_step" not in metrics:
            detail = f"{rule.metric} was never defined, so the model is the last. Watch another."
            warnings.append(Notice(code="no_best_step", detail=detail))
        times, init = data.dependence.times, self._assignment.init
        decision = Decision.restore(model.arrays()) if len(data.classes) else Decision()
        outcome = Outcome(
            progress=fits.progress(progress_of(fitted.run)),
            metrics=metrics,
            stop_reason=stop_reason,
            warnings=warnings,
            timings=self._timings,
            summary=summary,
            gate=gate,
            held_out_rows=sum(fit.held_out_rows for fit in scored),
            positive=None if decision.positive is None else data.label(decision.positive),
            threshold=decision.threshold,
            trained_until=None if times is None else float(times[data.train.rows].max()),
            earlier_training=inherited_training(init.info) if init else [],
        )
        resumable = self._algorithm.length is not None and not job.trains_again
        return Succeeded(outcome, fits.history(), content, model.grows_with_rows, resumable)
