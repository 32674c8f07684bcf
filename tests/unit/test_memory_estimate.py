"""The estimate by which a job is refused, beside the memory that its fit really takes."""

import tracemalloc

import numpy as np
import pytest

from fityard.algorithms.base import Submission
from fityard.algorithms.registry import ALGORITHMS
from fityard.data.table import Table
from fityard.errors import BadInput
from fityard.evaluation.splits import split_rows
from fityard.features.description import describe
from fityard.features.selection import select
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job, JobRequest
from fityard.schemas.service import WorkerInfo
from fityard.services.memory import require_fits
from fityard_workers.engine.fit import fit, resources_for
from tests.support.mixed_tables import mixed_frame, types_of

SHORT_PATH = {"n_alphas": 3, "alpha_min_ratio": 0.5}


def table_of(kinds, rows):
    y = np.random.default_rng(0).integers(50, size=rows).astype(float).tolist()
    return Table.of(mixed_frame(kinds, rows) | {"y": y}, types_of(kinds) | {"y": "number"})


def submitted(name, table, params, rows=None, **fields):
    """Return the algorithm, job and submission, for a table that claims to have `rows`."""
    algorithm = ALGORITHMS[name]
    dataset = DatasetInfo.model_construct(**describe(table) | {"rows": rows or len(table)})
    request = JobRequest(algorithm=name, dataset="ds_1", target="y", **fields)
    task = algorithm.task_for(algorithm.params(**params), request, dataset)
    submission = Submission(request, dataset, None, select(request, dataset, None, task))
    params = algorithm.complete(algorithm.params(**params), submission)
    job = Job.model_construct(
        params=params, backend="cpu", target="y", validation=request.validation
    )
    return algorithm, job, submission


@pytest.mark.parametrize(
    ("name", "kinds", "rows", "params"),
    [
        ("lasso", ["n", 400, 500], 4000, SHORT_PATH),
        ("lasso", ["n", 100, 200], 1000, SHORT_PATH),
        ("lasso", ["n"] * 600, 300, SHORT_PATH),
        ("lasso", ["n", 400], 1500, {"alpha": 1.0, "solver": "admm"}),
        ("generalized_lasso", ["n", 400], 1500, {"alpha": 1.0, "max_iter": 20}),
    ],
    ids=["counts", "grams", "columns", "admm", "generalized"],
)
def test_the_estimate_is_a_lower_bound_and_not_a_far_one(name, kinds, rows, params):
    assert_lower_bound(name, table_of(kinds, rows), params)


@pytest.mark.parametrize("family", ["poisson", "multinomial"])
def test_the_estimate_of_a_family_follows_its_rows_and_classes(family):
    columns = mixed_frame(["n", 3], 20_000) | {"y": (np.arange(20_000.0) ** 2 % 7).tolist()}
    table = Table.of(columns, types_of(["n", 3]) | {"y": "number"})
    assert_lower_bound("lasso", table, {"family": family, "n_alphas": 4, "cv": 2})


@pytest.mark.parametrize("fields", [{"weight": "day"}, {"validation": {"time": "day"}}])
@pytest.mark.parametrize("kinds", [[400, 500], [100, 200]], ids=["counts", "grams"])
def test_the_estimate_follows_weights_and_folds_in_time(kinds, fields):
    columns = mixed_frame(kinds, 2000) | {
        name: np.arange(1.0, 2001).tolist() for name in ("day", "y")
    }
    table = Table.of(columns, types_of(kinds) | {"day": "number", "y": "number"})
    assert_lower_bound("lasso", table, SHORT_PATH | {"cv": 2}, nearness=2, **fields)


def assert_lower_bound(name, table, params, nearness=4, **fields):
    algorithm, job, submission = submitted(name, table, params, **fields)
    split = split_rows(table, submission.selection, job.validation, seed=0)
    data = algorithm.examples(job.params, table, submission.selection, split)
    with resources_for("cpu", threads=1) as resources:
        fit(algorithm, job.params, data, resources)  # loads the kernels
        tracemalloc.start()
        fit(algorithm, job.params, data, resources)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak / nearness < algorithm.data_bytes(job, submission) <= peak


@pytest.mark.parametrize(
    ("name", "kinds", "rows", "fields", "remedy"),
    [
        ("ipm_pa", ["n"], 10**7, {"validation": 0.2}, "Hold out fewer"),
        ("lasso", [1000] * 5, 10**6, {}, "fewer features"),
        ("lasso", ["n"] * 6000, 20_000, {}, "fewer features or rows"),
    ],
    ids=["held-out scores", "counts of levels", "dense columns"],
)
def test_a_job_that_cannot_fit_is_refused_with_its_remedy(name, kinds, rows, fields, remedy):
    table = table_of(kinds, 3000 if len(kinds) < 10 else 3)
    workers = [WorkerInfo.model_construct(memory=512 << 20, backends=["cpu"])]
    require_fits(*submitted(name, table, {}, 3000, **fields), workers)
    with pytest.raises(BadInput, match=remedy):
        require_fits(*submitted(name, table, {}, rows, **fields), workers)


@pytest.mark.parametrize("name", ["ipm_pa", "lasso"])
def test_rows_that_only_stream_past_refuse_no_job(name):
    table = table_of(["n", 10, 1000, 1000], 3000)
    algorithm, job, submission = submitted(name, table, {}, rows=10**8)
    assert algorithm.data_bytes(job, submission) < 128 << 20
    workers = [WorkerInfo.model_construct(memory=512 << 20, backends=["cpu"])]
    require_fits(algorithm, job, submission, workers)
