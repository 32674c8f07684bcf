"""For each algorithm, what the conformance suite needs to know of it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tests.support.samples import classes, libsvm_text


@dataclass
class Case:
    file: tuple[str, str | bytes]
    # For each parameter a value other than its default, and any others that it needs.
    changes: dict[str, dict]
    endless: dict  # parameters under which a run outlasts any test
    rows: list | None = None
    # From the export and `rows`, with NumPy alone, to the route's answer.
    predict: Callable | None = None
    fields: dict = field(default_factory=dict)
    params: dict = field(default_factory=dict)
    beats_baseline: tuple[str, int] | None = None  # a metric, and the sign of "better"


def predict_linear_classes(export, rows):
    params = export["header"]["params"]
    X = np.array([[row.get(str(i), 0.0) for i in export["feature_ids"]] for row in rows])
    if params["normalize"]:
        X /= np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-300)
    scores = X @ export["coef"].T + export["intercept"]
    if params["degree"] == 2:
        j, i = np.tril_indices(X.shape[1])
        scores += (X[:, i] * X[:, j]) @ export["pair_coef"].T
    scores = np.c_[-scores, scores] if scores.shape[1] == 1 else scores
    return {"predictions": export["classes"][scores.argmax(axis=1)], "scores": scores}


def sparse_rows(X):
    return [{str(j + 1): row[j] for j in np.flatnonzero(row)} for row in X]


CASES = {
    "ipm_pa": Case(
        file=("classes.svm", libsvm_text(*classes(count=3))),
        changes={
            "C": {"C": 0.01},
            "epochs": {"epochs": 3},
            "variant": {"variant": "pa2"},
            "shards": {"shards": 3},
            "mixing": {"mixing": "uniform", "shards": 3},
            "average": {"average": False},
            "normalize": {"normalize": True},
            "shuffle": {"shuffle": False},
            "fit_intercept": {"fit_intercept": False},
            "degree": {"degree": 2},
        },
        endless={"epochs": 1_000_000},
        rows=[*sparse_rows(classes(rows=30, features=22, seed=1)[0]), {}],
        predict=predict_linear_classes,
        beats_baseline=("accuracy", 1),
    ),
}
