"""Sweeps: beside Optuna in one process, with and without pruning, and what a trial costs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from xopen import xopen

from benchmarks.harness import Row, at_most, service, speedup, upload, within
from benchmarks.service import census_file
from benchmarks.timing import Run, take_turns, timed
from tests.support.processes import Api
from tests.support.samples import classes, libsvm_text
from tests.support.sweeps import run_sweep

TRIALS, REPEATS = 40, 3
SPACE = {"C": {"low": 1e-4, "high": 10, "log": True}, "variant": ["pa1", "pa2"]}
AUC_NOISE = 0.002  # the standard error of an AUC on a9a's held-out rows is about twice that


def _ours(api: Api, algorithm: str, dataset: dict[str, Any], job: Any = None, **fields: Any) -> Run:
    """Time a sweep from its request to its final job. The result is the sweep."""
    return timed(run_sweep, api, algorithm, dataset, job, **fields)


def _optuna(train: tuple[Any, Any], test: tuple[Any, Any]) -> float:
    """Search the same space by the same split, on two threads. Return the winner's test AUC."""
    inner, judging, inner_y, judging_y = train_test_split(*train, test_size=0.2, random_state=0)

    def model(C: float, variant: str) -> SGDClassifier:
        return SGDClassifier(learning_rate=variant, eta0=C, penalty=None, max_iter=10, tol=None)

    def objective(trial: optuna.Trial) -> float:
        C = trial.suggest_float("C", **SPACE["C"])
        fitted = model(C, trial.suggest_categorical("variant", SPACE["variant"])).fit(
            inner, inner_y
        )
        return roc_auc_score(judging_y, fitted.decision_function(judging))

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=TRIALS, n_jobs=2)
    return roc_auc_score(test[1], model(**study.best_params).fit(*train).decision_function(test[0]))


def _lines(path: Path) -> list[str]:
    with xopen(path) as file:
        return list(file)


def _beside_optuna(api: Api, path: Path) -> Row:
    X, y = load_svmlight_file(path, dtype=np.float32)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    lines, first = _lines(path), len(y) * 4 // 5
    train, test = (api.upload("".join(part)) for part in (lines[:first], lines[first:]))
    job = {"validation": test["id"]}
    ours, theirs = take_turns(
        REPEATS,
        partial(_ours, api, "ipm_pa", train, job, space=SPACE, trials=TRIALS),
        partial(timed, _optuna, (X[:first], y[:first]), (X[first:], y[first:])),
    )
    auc = ours.result["final"]["metrics"]["val_auc"]
    quality = f"test AUC {auc:.4f} against {theirs.result:.4f}"
    what = f"{TRIALS} trials of `ipm_pa` on a9a"
    row = speedup(what, ours.seconds, "Optuna and SGD", theirs.seconds, 3, quality)
    return row._replace(met=row.met and auc >= theirs.result - AUC_NOISE)


def _pruning(api: Api, dataset: dict[str, Any], params: dict[str, int], quick: bool) -> Row:
    trials, job = 10 if quick else TRIALS, {"params": params}
    api.train("mlp", dataset, params={"epochs": 1})
    sides = (
        partial(_ours, api, "mlp", dataset, job, trials=trials, prune=p) for p in (True, False)
    )
    pruned, whole = take_turns(1, *sides)
    own, other = (run.result["final"]["metrics"]["val_auc"] for run in (pruned, whole))
    quality = f"AUC {own:.4f} against {other:.4f}; {pruned.result['trials']['pruned']} pruned"
    length = f"{params['epochs']} epochs" if params else "stopping early"
    what = f"{trials} trials of `mlp`, {length}, pruned"
    row = at_most(what, pruned.seconds, "unpruned", whole.seconds, 0.5, quality)
    return row._replace(met=row.met and own >= other - AUC_NOISE)


def _cost_of_a_trial(api: Api) -> Row:
    """One trial at a time, on so few rows that training takes next to nothing, and counts too."""
    dataset, job = api.upload(libsvm_text(*classes(rows=50))), {"params": {"epochs": 1}}
    side = partial(_ours, api, "ipm_pa", dataset, job, space=SPACE, trials=100, parallel=1)
    (run,) = take_turns(REPEATS, side)
    return within("a tiny trial, one at a time", run.seconds / 100, 0.03)


def run(quick: bool) -> Iterator[Row]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with service("--workers", "2") as serve:
        yield _beside_optuna(serve.api, census_file())
        yield _cost_of_a_trial(serve.api)
        for params in ({}, {"epochs": 20}):
            yield _pruning(serve.api, upload(serve, census_file()), params, quick)
