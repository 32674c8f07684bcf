"""For each algorithm, what the conformance suite needs to know of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import entry_points

import numpy as np

from tests.support.samples import classes, csv_text, libsvm_text, regression, themed_text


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
    resumed: dict = field(default_factory=dict)  # parameters that add to a run's state
    beats_baseline: tuple[str, int] | None = None  # a metric, and the sign of "better"


def decided(export, scores):
    logits = export["calibration_slope"] * scores + export["calibration_offsets"]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    return {"predictions": export["classes"][scores.argmax(axis=1)], "probabilities": probabilities}


def predict_linear_classes(export, rows):
    params = export["header"]["params"]
    columns = export["header"]["encoding"]["columns"]
    X = np.array([[(row[c["name"]] - c["shift"]) / c["scale"] for c in columns] for row in rows])
    if params["normalize"]:
        X /= np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-300)
    scores = X @ export["coef"].T + export["intercept"]
    if params["degree"] == 2:
        j, i = np.tril_indices(X.shape[1])
        scores += (X[:, i] * X[:, j]) @ export["pair_coef"].T
    scores = np.c_[-scores, scores] if scores.shape[1] == 1 else scores
    return decided(export, scores) | {"scores": scores}


def sparse_rows(X):
    return [{str(j + 1): row[j] for j in np.flatnonzero(row)} for row in X]


def predict_linear(export, rows):
    X = np.array([[row[name] for name in export["feature_names"]] for row in rows])
    params, values = export["header"]["params"], X @ export["coef"] + export["intercept"]
    if params.get("offset"):
        values += [row[params["offset"]] for row in rows]
    return {"predictions": np.exp(values) if params.get("family") == "poisson" else values}


NAMES = list("abcdefgh")
TABLE = {
    "file": ("table.csv", csv_text([*NAMES, "y"], np.c_[regression()])),
    "fields": {"target": "y"},
    "rows": [dict(zip(NAMES, row, strict=True)) for row in regression(9, seed=1)[0].tolist()],
    "beats_baseline": ("mse", -1),
}
POSITIVE = np.c_[regression()[0], regression()[1] + 50]  # targets that may be counts
LINEAR_CHANGES = {
    "fit_intercept": {"fit_intercept": False},
    "max_iter": {"max_iter": 1},
    "dtype": {"dtype": "float32"},
}
WALK = np.random.default_rng(0).normal(size=(300, 1)).cumsum(axis=0).round(3)


def predict_topics(export, rows):
    alpha = export.get("alpha", export["header"]["params"]["alpha"])
    words = export["vocabulary"].tolist()
    phi, shares = export["topic_word"], []
    for row in rows:
        counts, theta = (
            np.array([row.split().count(w) for w in words]),
            np.ones(len(phi)) / len(phi),
        )
        for _ in range(50):
            theta = theta * (phi @ (counts / (theta @ phi))) + alpha
            theta /= theta.sum()
        shares.append(theta)
    return {"predictions": shares}


def predict_layers(export, rows):
    signal = np.array([[row.get(str(i), 0.0) for i in export["feature_ids"]] for row in rows])
    for depth in range(len(export["header"]["params"]["hidden"]) + 1):
        signal = np.maximum(signal, 0) if depth else signal
        signal = signal @ export[f"weights_{depth}"] + export[f"bias_{depth}"]
    if "classes" not in export:
        return {"predictions": signal[:, 0]}
    scores = np.exp(signal) / np.exp(signal).sum(axis=1, keepdims=True)
    return decided(export, signal) | {"scores": scores}


def predict_additive(export, rows):
    """Follow docs/gam.md, for a table of numbers."""
    params, columns = export["header"]["params"], export["header"]["encoding"]["columns"]
    X = np.array([[row[column["name"]] for column in columns] for row in rows], float)
    hats = []
    for column, _, size, first, stop in export["axes"]:
        knots, x = export["points"][first:stop], X[:, column]
        position = np.where(np.isnan(x), size - 1, np.interp(x, knots, np.arange(size - 1)))
        hats.append(np.maximum(1 - np.abs(position[:, None] - np.arange(size)), 0))
    values = np.full(len(rows), export["intercept"][0]) + (X[:, -1] if params["offset"] else 0)
    for a, b, size, across, start in export["terms"]:
        heights = export["heights"][0, start : start + size * across].reshape(size, across)
        values += (hats[a] @ heights * (hats[b] if b >= 0 else 1)).sum(axis=1)
    return {"predictions": np.exp(values) if params["family"] == "poisson" else values}


def bent(X, y):
    return np.c_[X, y + 5 * X[:, 1] * X[:, 2] + 5 * np.abs(X[:, 3]) + 100]


CASES = {
    "gam": Case(
        **TABLE
        | {
            "file": ("table.csv", csv_text([*NAMES, "y"], bent(*regression(3000)))),
            "rows": [*TABLE["rows"], dict.fromkeys(NAMES, 9.0) | {"b": None}],
        },
        changes={
            "family": {"family": "poisson"},
            "knots": {"knots": 5},
            "pairs": {"pairs": 0},
            "alpha": {"alpha": 30.0},
            "offset": {"offset": "a"},
            "tol": {"tol": 1e-9},
            "max_iter": {"max_iter": 1, "tol": 1e-9},
        },
        endless={"knots": 400, "alpha": 1e-7, "tol": 1e-15, "max_iter": 10**9},
        predict=predict_additive,
    ),
    "mlp": Case(
        file=("classes.svm", libsvm_text(*classes(count=3))),
        params={"epochs": 4},
        changes={
            "hidden": {"hidden": []},
            "epochs": {"epochs": 3},
            "patience": {"patience": 1, "epochs": 60, "learning_rate": 0.05},
            "batch_size": {"batch_size": 50},
            "optimizer": {"optimizer": "sgd"},
            "learning_rate": {"learning_rate": 0.5, "optimizer": "adadelta"},
            "lr_decay": {"lr_decay": {"factor": 0.5, "every": 2}},
            "weight_decay": {"weight_decay": 0.01},
            "task": {"task": "regression"},
        },
        endless={"epochs": 1_000_000},
        rows=[*sparse_rows(classes(rows=30, features=22, seed=1)[0]), {}],
        predict=predict_layers,
        beats_baseline=("accuracy", 1),
    ),
    "lda": Case(
        file=("notes.text", themed_text()),
        params={"topics": 3, "sweeps": 30},
        fields={"validation": 0.2},
        changes={
            "topics": {"topics": 60},
            "sweeps": {"sweeps": 2},
            "alpha": {"alpha": 0.5},
            "optimize_priors": {"optimize_priors": True},
            "extra_stop_words": {"extra_stop_words": ["oak"]},
            "eta": {"eta": 0.2},
            "partitions": {"partitions": 3},
            "min_df": {"min_df": 40},
            "max_df": {"max_df": 0.25},
            "stop_words": {"stop_words": ["oak"]},
        },
        endless={"sweeps": 10**6},
        resumed={"topics": 60, "partitions": 3},
        rows=["oak elm elm", "", "zebra", "rain oak salt salt"],
        predict=predict_topics,
        beats_baseline=("perplexity", -1),
    ),
    "lasso": Case(
        **TABLE | {"file": ("table.csv", csv_text([*NAMES, "y"], POSITIVE))},
        changes=LINEAR_CHANGES
        | {
            "alpha": {"alpha": 0.1},
            "n_alphas": {"n_alphas": 7},
            "alpha_min_ratio": {"alpha_min_ratio": 0.1},
            "cv": {"cv": 0},
            "l1_ratio": {"l1_ratio": 0.5},
            "standardize": {"standardize": False},
            "solver": {"solver": "admm"},
            "tol": {"tol": 0.1},
            "family": {"family": "poisson"},
            "offset": {"offset": "a"},
            "rule": {"rule": "1se"},
        },
        endless={"n_alphas": 10_000, "cv": 90},
        predict=predict_linear,
    ),
    "generalized_lasso": Case(
        **TABLE,
        params={"alpha": 0.1},
        changes=LINEAR_CHANGES
        | {
            "alpha": {"alpha": 0.5},
            "n_alphas": {"alpha": None, "n_alphas": 3, "cv": 0},
            "alpha_min_ratio": {"alpha": None, "alpha_min_ratio": 0.1, "n_alphas": 3},
            "cv": {"alpha": None, "cv": 2, "n_alphas": 3},
            "sparsity": {"sparsity": 0.3},
            "penalty": {"penalty": {"order": 1}},
            "standardize": {"standardize": True},
            "tol": {"tol": 0.9, "penalty": {"order": 3}, "fit_intercept": False},
        },
        endless={"tol": 1e-15, "max_iter": 10**9, "penalty": {"order": 2}, "alpha": 1e-9},
        predict=predict_linear,
    ),
    "trend_filter": Case(
        file=("walk.csv", csv_text(["level"], WALK)),
        changes={
            "order": {"order": 1},
            "lam": {"lam": 30.0},
            "dtype": {"dtype": "float32", "solver": "admm", "lam": 30.0, "order": 1, "max_iter": 2},
            "solver": {"solver": "admm", "lam": 30.0, "order": 1, "max_iter": 2},
            "tol": {"tol": 0.99, "order": 1, "lam": 300.0, "solver": "admm"},
            "max_iter": {"max_iter": 1, "order": 1, "lam": 30.0},
        },
        endless={"solver": "admm", "order": 1, "lam": 30.0, "tol": 1e-300, "max_iter": 10**6},
    ),
    "ipm_pa": Case(
        file=(
            "classes.csv",
            csv_text([*(f"x{j}" for j in range(20)), "y"], np.c_[classes(count=3)]),
        ),
        fields={"target": "y"},
        changes={
            "standardize": {"standardize": False},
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
        resumed={"shards": 3, "degree": 2},
        rows=[
            {f"x{j}": x for j, x in enumerate(row)} for row in classes(30, 22, seed=1)[0].tolist()
        ],
        predict=predict_linear_classes,
        beats_baseline=("accuracy", 1),
    ),
}
# An installed plug-in brings its own case, as a dict of the fields of Case.
PLUG_INS = {entry.name: Case(**entry.load()) for entry in entry_points(group="fityard.conformance")}
CASES |= PLUG_INS
