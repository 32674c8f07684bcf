"""Loading the kernels before the first job, and giving back the memory that compiling them took."""

import os
import sys
from typing import Any

import numpy as np
import pyarrow as pa
from numba.core.event import install_recorder

from fityard.algorithms.ipm_pa import RESIDENT_CELLS
from fityard.algorithms.registry import ALGORITHMS
from fityard.data.gram_sizes import LEAST_LEVELS
from fityard.data.table import ColumnType, Table
from fityard.evaluation.splits import split_rows
from fityard.features.selection import Selection
from fityard.schemas.base import Task
from fityard_workers.engine.fit import fit, resources_for
from fityard_workers.solvers.registry import WARM_UPS

RESTARTED = "ENGINE_HAS_RESTARTED"  # so that it happens once, even if no cache can be written
NUMBERS = 30
SHORT_PATH = {"n_alphas": 3, "alpha_min_ratio": 0.1, "cv": 2}
SMALL_NETWORK = {"epochs": 1, "hidden": [2], "batch_size": 4096, "learning_rate": 0.01}
TABLE_FITS: list[tuple[str, Task, dict[str, Any]]] = [
    ("lasso", "regression", SHORT_PATH),
    ("lasso", "classification", SHORT_PATH | {"family": "binomial"}),
    ("ipm_pa", "classification", {"epochs": 1, "shards": 2, "degree": 1}),
    ("mlp", "regression", SMALL_NETWORK | {"task": "regression"}),
]


def warm_up(memory_is_limited: bool) -> None:
    """Load the common kernels, or compile them.

    The compiler keeps about 200 MB, which a limit would count against every job. Under a limit, the
    kernels of large tables are therefore compiled now too, and the process then starts afresh and
    finds them all in the cache.
    """
    with install_recorder("numba:compile") as compiled:
        for one in WARM_UPS:
            one()
        if memory_is_limited:
            _fit_a_table()
    if memory_is_limited and compiled.buffer and RESTARTED not in os.environ:
        os.execve(sys.executable, sys.orig_argv, os.environ | {RESTARTED: "1"})


def _fit_a_table() -> None:
    """Train on a table that is just large enough to be treated as the largest are."""
    random, rows = np.random.default_rng(0), RESIDENT_CELLS // NUMBERS + 1
    cells = {f"x{j}": random.normal(size=rows) for j in range(NUMBERS)}
    cells |= {"y": np.sign(cells["x0"]), "level": (np.arange(rows) % LEAST_LEVELS).astype(str)}
    types: dict[str, ColumnType] = dict.fromkeys(cells, "number")
    table = Table(pa.table(cells), types | {"level": "category"})
    with resources_for("cpu", threads=1) as resources:
        for name, task, params in TABLE_FITS:
            algorithm, selection = ALGORITHMS[name], Selection(task, "y")
            split = split_rows(table, selection, None, seed=0)
            fit(algorithm, params, algorithm.examples(params, table, selection, split), resources)
