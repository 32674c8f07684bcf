"""`auto` beside FLAML with the same time and cores, and beside `gam`, our best single default."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from flaml import AutoML

from benchmarks.harness import Row, duration, service
from benchmarks.real_tables import Problem, frames, parsed
from benchmarks.timing import Run, timed
from fityard import Client
from fityard.machine import usable_cores
from fityard.schemas.jobs import Job

SECONDS, QUICK_SECONDS = 30, 3


def _tested(client: Client, job: Job, problem: Problem, test: pd.DataFrame) -> float:
    answer = client.predict(job, test.to_csv(index=False).encode(), name="test.csv")
    answers = answer.probabilities if problem.has_classes else answer.predictions
    return problem.scores(np.array(answers))[0]


def _flaml(problem: Problem, seconds: int) -> Run:
    """It optimises the metric that `auto` does. The result is its test score."""
    (frame, y), split = problem.frame, problem.split
    metric = {"gaussian": "r2", "binomial": "roc_auc", "multinomial": "log_loss"}[problem.family]
    task = "classification" if problem.has_classes else "regression"
    model = AutoML(task=task, metric=metric, time_budget=seconds, n_jobs=usable_cores(), verbose=0)
    took, _ = timed(model.fit, frame.iloc[split.train], y[split.train])
    predict = model.predict_proba if problem.has_classes else model.predict
    return Run(took, problem.scores(predict(frame.iloc[split.held_out]))[0])


def _mean_rows(metric: str, scores: list[tuple[float, float, float]]) -> Iterator[Row]:
    ours, *others = np.mean(scores, axis=0)
    for peer, theirs in zip(("FLAML", "`gam`"), others, strict=True):
        values = f"{ours:.4f}", f"{peer} {theirs:.4f}", f"{ours - theirs:+.4f}"
        yield Row(f"mean {metric}", *values, "as high", bool(ours >= theirs))


def run(quick: bool) -> Iterator[Row]:
    seconds = QUICK_SECONDS if quick else SECONDS
    scores: dict[str, list[tuple[float, float, float]]] = {"AUC": [], "R²": []}
    with service("--workers", "2") as serve, Client(serve.url) as client:
        for name, frame, target in frames(quick):
            problem = Problem(name, parsed(frame.to_csv(index=False)), target)
            train, test = frame.iloc[problem.split.train], frame.iloc[problem.split.held_out]
            dataset = client.upload(train.to_csv(index=False).encode(), name=f"{name}.csv")
            fields: dict[str, Any] = {"target": target, "validation": 0}
            default = client.train("gam", dataset, params={"family": problem.family}, **fields)
            fields["params"] = {"task": problem.selection.task}
            took, sweep = timed(
                client.tune, "auto", dataset, time_limit=seconds, quiet=True, **fields
            )
            ours, single = (_tested(client, job, problem, test) for job in (sweep.final, default))
            theirs, metric = _flaml(problem, seconds), "AUC" if problem.has_classes else "R²"
            scores[metric].append((ours, theirs.result, single))
            times = duration(took), f"FLAML {duration(theirs.seconds)}"
            chosen = f"`{sweep.final.algorithm}`, of {sweep.trials.ended} trials"
            quality = f"{metric} {ours:.3f}; FLAML {theirs.result:.3f}; `gam` {single:.3f}"
            yield Row(name, *times, chosen, "", None, quality)
    for metric, own in scores.items():
        yield from _mean_rows(metric, own)
