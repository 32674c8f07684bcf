"""Checking a sweep at submission, and filling in its arms, its metric and its limits.

A point is checked by drafting its job, so a sweep is refused for whatever a job would be.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from fityard.algorithms.classification import count_classes
from fityard.algorithms.guessed_task import guess_warnings, looks_like_classes
from fityard.algorithms.registry import ALGORITHMS, algorithm_named
from fityard.errors import BadInput, quoted, suggestion
from fityard.evaluation.metrics import HELD_OUT, METRICS
from fityard.evaluation.splits import DEFAULT_SHARE, UNSUPERVISED
from fityard.features.selection import Selection
from fityard.schemas.base import Notice, Task
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job, JobRequest
from fityard.schemas.spaces import Range, Space
from fityard.schemas.splits import rule_of
from fityard.schemas.sweeps import AUTO, SweepRequest
from fityard.store.jobs.job_store import Draft
from fityard.tuning import auto
from fityard.tuning.plan import Arm, Point
from fityard.tuning.spaces import extremes_of, whole_numbers, with_point

Drafter = Callable[[JobRequest], Draft]
MOST_CORNERS, SHOWN_FAULTS = 64, 5
COLUMN_FIELDS = {"target", "features", "exclude", "encode", "weight", "validation"}
SIGNAL_METRICS = ["val_r2", "val_mse", "val_rmse", "val_mae"]  # of points that are left as gaps


class Planner:
    """Finds the `arms` of a request, each with the draft of its first trial, or refuses it."""

    def __init__(self, request: SweepRequest, dataset: DatasetInfo, draft: Drafter) -> None:
        self._request, self._dataset, self._draft = request, dataset, draft
        self.warnings: list[Notice] = []
        self.arms: list[Arm] = []
        self.drafts: list[Draft] = []
        job = request.job
        if job.resume is not None:
            raise BadInput(
                "invalid_field", "job.resume: A sweep trains afresh. Use `init` instead."
            )
        if job.algorithm == AUTO:
            self._add_suitable()
        else:
            self._add(job.model_dump(exclude_unset=True, mode="json"), request.space)
        self.metric = request.metric or self._default_metric()
        self._keep_those_with_the_metric()

    @property
    def task(self) -> Task:
        return _task_of(self.drafts[0].job)

    def _add_suitable(self) -> None:
        """Add an arm for each algorithm that can learn the target and follow the job's fields."""
        job, dataset = self._request.job, self._dataset
        self._require_open_choice()
        task: Task = "classification" if looks_like_classes(job, dataset) else "regression"
        if "task" in job.params:
            task = job.params["task"]
        else:
            choices = "job.params.task", "regression", "classification"
            self.warnings += guess_warnings(job, dataset, *choices)
        fields, errors = job.model_dump(exclude_unset=True, mode="json"), {}
        classes = 0
        # All get the calendar parts that gam would take. Their own drafts tell of any fault.
        with suppress(BadInput):
            plain = {"algorithm": "gam", "dataset": dataset.id, "params": {"family": "auto"}}
            columns = job.model_dump(include=COLUMN_FIELDS, exclude_unset=True, mode="json")
            drafted = self._draft(JobRequest.model_validate(plain | columns)).job
            fields |= drafted.model_dump(include={"encode"}, exclude_none=True, mode="json")
            if task == "classification":
                classes = count_classes(dataset, None, drafted.target)
        for name, params in auto.candidates(task, classes).items():
            try:
                self._add(fields | {"algorithm": name, "params": params}, None)
            except BadInput as error:
                errors[name] = error
        if not self.arms:
            raise errors.get("gam") or next(iter(errors.values()))
        self.warnings += [_left_out(name, fault.detail) for name, fault in errors.items()]

    def _require_open_choice(self) -> None:
        job = self._request.job
        for field, given in (("space", self._request.space), ("job.init", job.init)):
            if given is not None:
                detail = f"{field}: It belongs to one algorithm. Name that, or leave it out."
                raise BadInput("invalid_field", detail)
        if job.params not in ({}, {"task": "regression"}, {"task": "classification"}):
            raise BadInput(
                "invalid_field",
                "job.params: auto takes only `task`, which is regression or classification. "
                "Name an algorithm to give others.",
            )

    def _add(self, fields: dict[str, Any], given: Space | None) -> None:
        """Add the arm of one algorithm, with the `given` space or else with its own."""
        algorithm = algorithm_named(fields["algorithm"])
        if hasattr(algorithm, "prepare"):
            detail = f"job.algorithm: {algorithm.name} splits its rows itself, and cannot be tuned."
            raise BadInput("invalid_field", detail)
        fields = fields | _without_folds(self._request.job, algorithm.task)
        arm = Arm(job=fields, space={}, whole_numbers=[], defaults_first=False, steps=None)
        if given is None:
            first = self._draft_at(arm, {})
            arm.space = self._own_space(arm, first.job)
        else:
            arm.space = {name: _without_repeats(own) for name, own in given.items()}
        arm.whole_numbers = whole_numbers(algorithm.params, arm.space)
        if given is not None:
            first = self._checked_space(arm)
        solvers = [first.job.params.get("solver"), *extremes_of(arm.space.get("solver", []), False)]
        if algorithm.task == "signal" and (first.job.backend == "cuda" or "admm" in solvers):
            detail = "job: Trials leave gaps, which ADMM cannot fit. Use solver auto on cpu."
            raise BadInput("invalid_field", detail)
        if algorithm.length is not None:
            arm.steps = first.job.params[algorithm.length]
        arm.defaults_first = given is None and algorithm.task not in UNSUPERVISED
        if first.job.init_model:  # the alias may move while the sweep runs
            arm.job["init"] = first.job.init_model
        self.arms.append(arm)
        self.drafts.append(first)

    def _draft_at(self, arm: Arm, point: Point) -> Draft:
        return self._draft(arm.request(with_point(arm.job.get("params", {}), point)))

    def _own_space(self, arm: Arm, first: Job) -> Space:
        """Return the algorithm's space, without what the job fixes or the data cannot take."""
        algorithm, space = ALGORITHMS[arm.algorithm], {}
        selection = Selection.of(first, _task_of(first))
        for name, own in algorithm.space_for(self._dataset, selection).items():
            if name.partition(".")[0] in arm.job.get("params", {}):
                continue
            is_whole = bool(whole_numbers(algorithm.params, {name: own}))
            values = extremes_of(own, is_whole)
            valid = [value for value in values if not self._fault(arm, {name: value}, first)]
            if len(valid) > 1:
                space[name] = own if isinstance(own, Range) else valid
        if not space and self._request.job.algorithm != AUTO:
            detail = f"space: {algorithm.name} has nothing of its own left to search. Give one."
            raise BadInput("invalid_field", detail)
        return space

    def _fault(self, arm: Arm, point: Point, first: Job | None = None) -> BadInput | None:
        """Return why a point's job would be refused, or is not comparable with the `first`."""
        try:
            job = self._draft_at(arm, point).job
        except BadInput as error:
            return error
        if first is not None and _task_of(job) != _task_of(first):
            detail = f"It makes a {_task_of(job)}, and others a {_task_of(first)}. Keep to one."
            return BadInput("invalid_field", detail)
        return None

    def _checked_space(self, arm: Arm) -> Draft:
        """Refuse a user's space with all its faults at once, or draft its first point."""
        algorithm, fixed = ALGORITHMS[arm.algorithm], arm.job.get("params", {})
        for name in arm.space:
            outer, _, inner = name.partition(".")
            held = fixed.get(outer)
            has_room = inner and isinstance(held, dict | None) and inner not in (held or {})
            if (outer in fixed and not has_room) or (inner and outer in arm.space):
                detail = f"space.{name}: It is given twice, in `space` or `job.params`. Keep one."
                raise BadInput("invalid_field", detail)
            if algorithm.task == "documents" and outer in (algorithm.example_params or ()):
                detail = f"space.{name}: Trials would be scored on different words. Fix it instead."
                raise BadInput("invalid_field", detail)
        points = list(_telling_points(arm))
        sound = next((point for point in points if not self._fault(arm, point)), None)
        first = None if sound is None else self._draft_at(arm, sound)
        faults: dict[str, tuple[BadInput, Point]] = {}
        for point in points:
            if error := self._fault(arm, point, first.job if first else None):
                faults.setdefault(error.detail, (error, point))
        if first is not None and not faults:
            return first
        shown = list(faults.values())[:SHOWN_FAULTS]
        raise BadInput(shown[0][0].code, " ".join(_placed(arm, *fault) for fault in shown))

    def _default_metric(self) -> str:
        first = self.drafts[0].job
        preferred = ["val_deviance", "val_r2", "val_log_loss", "val_accuracy", "val_perplexity"]
        if self.task == "classification" and count_classes(self._dataset, None, first.target) == 2:
            preferred.insert(0, "val_auc")
        known = _metrics_of(first)
        if (metric := next((name for name in [*preferred, *known] if name in known), None)) is None:
            raise BadInput("unknown_metric", f"metric: {first.algorithm} reports none to judge by.")
        return metric

    def _keep_those_with_the_metric(self) -> None:
        known = [_metrics_of(draft.job) for draft in self.drafts]
        if self._request.job.algorithm == AUTO:  # each algorithm has a loss of its own
            known = [
                [n for n in own if n.startswith(HELD_OUT) and n != "val_loss"] for own in known
            ]
        kept = [self.metric in own for own in known]
        if not any(kept):
            hint = suggestion(self.metric, known[0])
            detail = f"metric: Trials cannot be judged by {quoted(self.metric)}. {hint}"
            raise BadInput("unknown_metric", detail)
        for arm in itertools.compress(self.arms, [not keep for keep in kept]):
            self.warnings.append(_left_out(arm.algorithm, f"It reports no {self.metric}."))
        self.arms = list(itertools.compress(self.arms, kept))
        self.drafts = list(itertools.compress(self.drafts, kept))


def _task_of(job: Job) -> Task:
    return ALGORITHMS[job.algorithm].task_of(job.params)


def _metrics_of(job: Job) -> list[str]:
    """Name the metrics of a job's trials whose better direction is known."""
    if _task_of(job) == "signal":
        return SIGNAL_METRICS
    names = ALGORITHMS[job.algorithm].metrics(job.params)
    return [n for n in names if n.startswith(HELD_OUT) or n in METRICS]


def _left_out(algorithm: str, reason: str) -> Notice:
    return Notice(code="algorithm_left_out", detail=f"auto leaves out {algorithm}: {reason}")


def _without_folds(job: JobRequest, task: Task) -> dict[str, Any]:
    """The folds are the trials'. The final job holds out the default share by the same column."""
    rule = rule_of(job.validation)
    if rule.folds is None or task == "signal":
        return {}
    others = rule.model_dump(exclude={"folds"})
    return {"validation": others or (DEFAULT_SHARE if task in UNSUPERVISED else None)}


def _without_repeats(dimension: list[Any] | Range) -> list[Any] | Range:
    if isinstance(dimension, Range):
        return dimension
    return [value for k, value in enumerate(dimension) if dimension.index(value) == k]


def _telling_points(arm: Arm) -> Iterator[Point]:
    """Yield all corners of a small space, or else each value beside the others' first and last."""
    ends = {name: extremes_of(own, name in arm.whole_numbers) for name, own in arm.space.items()}
    corners = list(itertools.islice(itertools.product(*ends.values()), MOST_CORNERS + 1))
    if len(corners) <= MOST_CORNERS:
        yield from (dict(zip(ends, corner, strict=True)) for corner in corners)
        return
    first = {name: values[0] for name, values in ends.items()}
    yield {name: values[-1] for name, values in ends.items()}
    for name, values in ends.items():
        yield from (first | {name: value} for value in values)


def _placed(arm: Arm, error: BadInput, point: Point) -> str:
    """Say where a point's fault lies: in the space, or in the job whatever the point."""
    detail = error.detail
    for name in arm.space:
        detail = detail.replace(f"params.{name}", f"space.{name}")
    if error.code in ("too_large_to_train", "too_many_features") or detail.startswith("It makes"):
        return f"space: At {quoted(str(point), 200)}: {detail}"
    return detail
