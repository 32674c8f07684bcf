"""`gam` with its defaults beside gradient boosting: test scores, and the time to fit."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pyarrow as pa
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks.harness import Row, at_most, duration, speedup
from benchmarks.real_tables import Problem, problems
from benchmarks.timing import Run, take_turns, timed
from fityard.algorithms.registry import ALGORITHMS
from fityard.data.table import Table
from fityard.machine import usable_cores
from fityard_workers.engine.fit import fit, resources_for

REPEATS = 3
MOST_BEHIND = 0.06


class Result(NamedTuple):
    """One fit's time, and its scores on the test rows."""

    seconds: float
    score: float  # the AUC, or R²
    log_loss: float | None


def gam_run(problem: Problem) -> Run:
    """Time the way from the parsed table to the model, with the encoding."""
    gam = ALGORITHMS["gam"]
    params = gam.params(family=problem.family).model_dump()

    def train() -> Any:
        data = problem.examples()
        with resources_for("cpu", usable_cores()) as resources:
            return fit(gam, params, data, resources).model, data.train.X

    seconds, (model, X) = timed(train)
    outputs = model.predict_arrays(X)
    answers = outputs.probabilities if problem.has_classes else outputs.values
    return Run(seconds, answers[problem.split.held_out])


def peer_run(problem: Problem, kinds: tuple[type, type], **options: Any) -> Run:
    """Time a peer's `fit`. `kinds` are its regressor and its classifier."""
    (frame, y), split = problem.frame, problem.split
    model = kinds[problem.has_classes](**options)
    seconds, _ = timed(model.fit, frame.iloc[split.train], y[split.train])
    predict = model.predict_proba if problem.has_classes else model.predict
    return Run(seconds, predict(frame.iloc[split.held_out]))


_lightgbm = partial(
    peer_run,
    kinds=(lightgbm.LGBMRegressor, lightgbm.LGBMClassifier),
    n_jobs=usable_cores(),
    verbose=-1,
)


def _stopped_early(problem: Problem) -> Run:
    frame = problem.frame[0]
    levels = frame.select_dtypes("category")
    few = [name for name in levels if levels[name].nunique() <= 255]  # which is its limit
    kinds = HistGradientBoostingRegressor, HistGradientBoostingClassifier
    options = {"early_stopping": True, "max_iter": 1000, "random_state": 0}
    return peer_run(problem, kinds, categorical_features=few or None, **options)


def results_of(problem: Problem, repeats: int, *sides: Any) -> list[Result]:
    runs = take_turns(repeats, *(partial(side, problem) for side in sides))
    return [Result(run.seconds, *problem.scores(run.result)) for run in runs]


def mean_of(results: list[Result], field: str) -> float:
    return float(np.mean([getattr(result, field) for result in results]))


def _mean_row(what: str, field: str, ours: list[Result], peer: str, theirs: list[Result]) -> Row:
    own, other = mean_of(ours, field), mean_of(theirs, field)
    lower = field == "log_loss"
    values = f"{own:.4f}", f"{peer} {other:.4f}", f"{own - other:+.4f}"
    return Row(what, *values, "lower" if lower else "higher", (own < other) == lower)


def _on_real_tables(quick: bool) -> Iterator[Row]:
    results: dict[bool, list[list[Result]]] = {True: [], False: []}
    behind = {}
    for problem in problems(quick):
        ours, theirs = results_of(problem, REPEATS, gam_run, _lightgbm)
        results[problem.has_classes].append([ours, theirs, *results_of(problem, 1, _stopped_early)])
        behind[problem.name] = ours.score - theirs.score
        rows, columns = problem.frame[0].shape
        metric = "AUC" if problem.has_classes else "R²"
        quality = f"{metric} {ours.score:.3f} against {theirs.score:.3f}"
        times = duration(ours.seconds), f"LightGBM {duration(theirs.seconds)}"
        ratio = f"{ours.seconds / theirs.seconds:.2f}× its time"
        yield Row(f"{problem.name}, {rows:,} × {columns}", *times, ratio, "", None, quality)

    classes, numbers = (list(map(list, zip(*results[key], strict=True))) for key in (True, False))
    yield _mean_row("mean AUC", "score", classes[0], "LightGBM", classes[1])
    yield _mean_row("mean R²", "score", numbers[0], "LightGBM", numbers[1])
    worst = min(behind, key=behind.__getitem__)
    target, met = f"above −{MOST_BEHIND}", behind[worst] >= -MOST_BEHIND
    yield Row("furthest behind LightGBM", worst, "", f"{behind[worst]:+.3f}", target, met)
    yield _mean_row("mean log loss", "log_loss", classes[0], "boosting, stopped early", classes[2])
    ours, theirs = (mean_of(classes[k] + numbers[k], "seconds") for k in (0, 1))
    yield at_most("mean time", ours, "LightGBM", theirs, 1.5)


def generated(rows: int, classes: bool) -> Problem:
    """Make 18 correlated numbers and 6 categories, with two curves, a pair and noise in `y`."""
    random = np.random.default_rng(0)
    X = random.normal(size=(18, rows)) + random.normal(size=rows)
    codes = [random.integers(10 ** (1 + j % 3), size=rows) for j in range(6)]
    y = np.sin(X[0]) + np.abs(X[1]) + X[2] * X[3] / 2 + random.logistic(size=rows)
    y += sum(random.normal(0, 0.4, 1000)[own] for own in codes)
    names = pa.array([f"level{k}" for k in range(1000)])
    numbers = {f"x{j}": values for j, values in enumerate(X)}
    levels = {
        f"c{j}": pa.DictionaryArray.from_arrays(c.astype(np.int32), names)
        for j, c in enumerate(codes)
    }
    target = pa.array(np.where(y > 2.5, "yes", "no")).dictionary_encode() if classes else y
    types = dict.fromkeys(numbers, "number") | dict.fromkeys(levels, "category")
    types["y"] = "category" if classes else "number"
    return Problem("generated", Table(pa.table(numbers | levels | {"y": target}), types), "y")


def _on_many_rows(rows: int) -> Iterator[Row]:
    for classes, metric in (False, "R²"), (True, "AUC"):
        problem = generated(rows * 4 // 3, classes)
        ours, theirs = results_of(problem, 2, gam_run, _lightgbm)
        what = f"{rows:,} generated rows of {'classes' if classes else 'numbers'}"
        quality = f"{metric} {ours.score:.4f} against {theirs.score:.4f}"
        row = speedup(what, ours.seconds, "LightGBM", theirs.seconds, 3, quality)
        yield row._replace(met=row.met and ours.score >= theirs.score)


def run(quick: bool) -> Iterator[Row]:
    yield from _on_real_tables(quick)
    yield from _on_many_rows(100_000 if quick else 1_000_000)
