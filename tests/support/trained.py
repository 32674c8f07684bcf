"""Models with their profiles, trained without the service."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fityard.algorithms.archive import Trained
from fityard.algorithms.registry import ALGORITHMS
from fityard.data.matrix import Matrix
from fityard.evaluation.profiling import profile_of
from fityard.evaluation.splits import split_rows
from fityard.features.encoders import encoded
from fityard.features.selection import Selection
from fityard_workers.engine.fit import fit, resources_for
from tests.support.tables import read

DEFAULTS = {
    "ipm_pa": {"shards": 1, "standardize": True},
    "lasso": {"family": "gaussian", "alpha": 0.002},
    "gam": {"family": "gaussian"},
    "mlp": {
        "task": "regression",
        "hidden": [12, 6],
        "epochs": 15,
        "batch_size": 32,
        "learning_rate": 0.01,
    },
}


def table_of(columns, **options):
    return read(pd.DataFrame(columns).to_csv(index=False), format="csv", **options)


def matrix_of(rows, y=None):
    width = rows.shape[1] if isinstance(rows, np.ndarray) else rows.width
    return Matrix(rows, np.arange(width, dtype=np.uint64), y)


def train(name, dataset, params=None, validation=0.25, target="y", **roles):
    """Return the model as it is read from its archive, and its training set."""
    algorithm = ALGORITHMS[name]
    params = algorithm.params(**DEFAULTS.get(name, {}) | (params or {})).model_dump()
    target = None if isinstance(dataset, Matrix) else target
    selection = Selection(algorithm.task_of(params), target, **roles)
    split = split_rows(dataset, selection, validation, seed=0)
    data = algorithm.examples(params, dataset, selection, split)
    with resources_for("cpu", threads=1) as resources:
        model = fit(algorithm, params, data, resources).model
    trained = Trained(name, params, data.encoder, model)
    return Trained.from_npz(replace(trained, profile=profile_of(dataset, data)).to_npz()), data


def rows_for(trained, dataset):
    return encoded(trained.encoder, dataset, trained.model.reads_blocks)


def customers(rows=400, seed=0):
    """Return columns of every type, and a score that rests on all but `noise`."""
    random = np.random.default_rng(seed)
    age, noise, income = random.normal(45, 12, rows), *random.normal(size=(2, rows))
    plan = random.choice(["basic", "plus", "pro"], rows, p=[0.6, 0.3, 0.1])
    member, days = random.random(rows) < 0.3, random.integers(0, 700, rows)
    words = random.choice(["late", "again", "happy", "with", "the", "service", "bill"], (rows, 6))
    score = (age - 45) / 8 + (plan == "pro") + 0.5 * member + income * (1 + member) / 2
    columns = {
        "age": np.where(random.random(rows) < 0.05, np.nan, age),
        "income": 1e6 + 100 * income,
        "plan": plan,
        "note": [" ".join(own) for own in words],
        "member": np.where(member, "yes", "no"),
        "joined": np.datetime64("2020-01-01") + days,
        "noise": noise,
    }
    return columns, score + 0.4 * (words == "late").sum(axis=1) + days / 700
