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
from fityard.data.kernel_loading import load_or_compile_behind, yield_to_parent
from fityard.data.table import ColumnType, Table
from fityard.evaluation.splits import split_rows
from fityard.features.selection import Selection
from fityard.schemas.base import Task
from fityard.schemas.jobs import Job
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


def warm_up(memory_is_limited: bool) -> set[str]:
    """Load the common kernels, and return the algorithms whose own are yet to be compiled.

    The compiler keeps about 200 MB, which a limit would count against every job. Under a limit, all
    kernels are therefore compiled now, and the process then starts afresh and finds them cached.
    """
    if not memory_is_limited:
        return set() if load_or_compile_behind(_run_each, __name__) else set(WARM_UPS)
    with install_recorder("numba:compile") as compiled:
        _run_each()
        _fit_a_table()
    if compiled.buffer and RESTARTED not in os.environ:
        os.execve(sys.executable, sys.orig_argv, os.environ | {RESTARTED: "1"})
    return set()


def prepare_for(job: Job, cold: set[str]) -> None:
    """Compile a `cold` algorithm before a job whose time limit that would otherwise use up."""
    if job.time_limit is not None and job.algorithm in cold:
        WARM_UPS[job.algorithm]()
        cold.remove(job.algorithm)


def _run_each() -> None:
    for one in WARM_UPS.values():
        one()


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


if __name__ == "__main__":
    yield_to_parent()
    _run_each()
