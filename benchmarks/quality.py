"""`gam` with its defaults beside gradient boosting and an EBM: test scores, and the time to fit."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pyarrow as pa
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks.harness import Row, at_most, duration, speedup
from benchmarks.real_tables import Problem, problems
from benchmarks.timing import Run, take_turns, timed
from fityard.algorithms.registry import ALGORITHMS
from fityard.data.table import Table
from fityard.machine import usable_cores
from fityard_workers.engine.fit import fit, resources_for

REPEATS = 3
MOST_EBM_ROWS = 2000  # it takes minutes on each larger table
MOST_BEHIND = 0.06


class Result(NamedTuple):
    """One fit's time, and its scores on the test rows."""

    seconds: float
    score: float  # the AUC, or R²
    log_loss: float | None


def _ours(problem: Problem) -> Run:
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


def _theirs(problem: Problem, kinds: tuple[type, type], **options: Any) -> Run:
    """Time a peer's `fit`. `kinds` are its regressor and its classifier."""
    (frame, y), split = problem.frame, problem.split
    model = kinds[problem.has_classes](**options)
    seconds, _ = timed(model.fit, frame.iloc[split.train], y[split.train])
    predict = model.predict_proba if problem.has_classes else model.predict
    return Run(seconds, predict(frame.iloc[split.held_out]))


_lightgbm = partial(
    _theirs,
    kinds=(lightgbm.LGBMRegressor, lightgbm.LGBMClassifier),
    n_jobs=usable_cores(),
    verbose=-1,
)
_ebm = partial(
    _theirs, kinds=(ExplainableBoostingRegressor, ExplainableBoostingClassifier), n_jobs=-1
)


def _stopped_early(problem: Problem) -> Run:
    frame = problem.frame[0]
    levels = frame.select_dtypes("category")
    few = [name for name in levels if levels[name].nunique() <= 255]  # which is its limit
    kinds = HistGradientBoostingRegressor, HistGradientBoostingClassifier
    options = {"early_stopping": True, "max_iter": 1000, "random_state": 0}
    return _theirs(problem, kinds, categorical_features=few or None, **options)


def _results(problem: Problem, repeats: int, *sides: Any) -> list[Result]:
    runs = take_turns(repeats, *(partial(side, problem) for side in sides))
    return [Result(run.seconds, *problem.scores(run.result)) for run in runs]


def _mean(results: list[Result], field: str) -> float:
    return float(np.mean([getattr(result, field) for result in results]))


def _mean_row(what: str, field: str, ours: list[Result], peer: str, theirs: list[Result]) -> Row:
    own, other = _mean(ours, field), _mean(theirs, field)
    lower = field == "log_loss"
    values = f"{own:.4f}", f"{peer} {other:.4f}", f"{own - other:+.4f}"
    return Row(what, *values, "lower" if lower else "higher", (own < other) == lower)


def _on_real_tables(quick: bool) -> Iterator[Row]:
    results: dict[bool, list[list[Result]]] = {True: [], False: []}
    small, behind = [], {}
    for problem in problems(quick):
        ours, theirs = _results(problem, REPEATS, _ours, _lightgbm)
        results[problem.has_classes].append([ours, theirs, *_results(problem, 1, _stopped_early)])
        behind[problem.name] = ours.score - theirs.score
        rows, columns = problem.frame[0].shape
        metric = "AUC" if problem.has_classes else "R²"
        quality = f"{metric} {ours.score:.3f} against {theirs.score:.3f}"
        times = duration(ours.seconds), f"LightGBM {duration(theirs.seconds)}"
        ratio = f"{ours.seconds / theirs.seconds:.2f}× its time"
        yield Row(f"{problem.name}, {rows:,} × {columns}", *times, ratio, "", None, quality)
        if rows <= MOST_EBM_ROWS:
            small.append(problem)

    classes, numbers = (list(map(list, zip(*results[key], strict=True))) for key in (True, False))
    yield _mean_row("mean AUC", "score", classes[0], "LightGBM", classes[1])
    yield _mean_row("mean R²", "score", numbers[0], "LightGBM", numbers[1])
    worst = min(behind, key=behind.__getitem__)
    target, met = f"above −{MOST_BEHIND}", behind[worst] >= -MOST_BEHIND
    yield Row("furthest behind LightGBM", worst, "", f"{behind[worst]:+.3f}", target, met)
    yield _mean_row("mean log loss", "log_loss", classes[0], "boosting, stopped early", classes[2])
    ours, theirs = (_mean(classes[k] + numbers[k], "seconds") for k in (0, 1))
    yield at_most("mean time", ours, "LightGBM", theirs, 1.5)
    yield _beside_ebm(small)


def _beside_ebm(small: list[Problem]) -> Row:
    _results(small[0], 1, _ours, _ebm)  # this starts its processes
    ours, theirs = map(list, zip(*(_results(one, 1, _ours, _ebm) for one in small), strict=True))
    what = f"mean time on the {len(small)} tables of up to {MOST_EBM_ROWS:,} rows"
    quality = f"AUC or R² {_mean(ours, 'score'):.4f} against {_mean(theirs, 'score'):.4f}"
    return speedup(what, _mean(ours, "seconds"), "EBM", _mean(theirs, "seconds"), 10, quality)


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
        ours, theirs = _results(problem, 2, _ours, _lightgbm)
        what = f"{rows:,} generated rows of {'classes' if classes else 'numbers'}"
        quality = f"{metric} {ours.score:.4f} against {theirs.score:.4f}"
        row = speedup(what, ours.seconds, "LightGBM", theirs.seconds, 3, quality)
        yield row._replace(met=row.met and ours.score >= theirs.score)


def run(quick: bool) -> Iterator[Row]:
    yield from _on_real_tables(quick)
    yield from _on_many_rows(100_000 if quick else 1_000_000)
