"""mlp says so when it takes numbers for classes."""

import pytest

from fityard.algorithms.mlp import Mlp, Params
from fityard.features.description import describe
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import JobRequest
from tests.support.tables import npz, read

COUNTS = [0, 0, 1, 0, 3, 7] * 10


@pytest.mark.parametrize(
    ("y", "form", "task", "warns"),
    [
        (COUNTS, "csv", "auto", True),
        (COUNTS, "npz", "auto", True),
        (COUNTS, "csv", "classification", False),
        (COUNTS, "csv", "regression", False),
        ([0, 1] * 30, "csv", "auto", False),
        (["oak", "elm", "ash"] * 20, "csv", "auto", False),
        (range(60), "csv", "auto", False),
    ],
)
def test_only_a_guess_that_may_be_wrong_draws_a_warning(y, form, task, warns):
    if form == "csv":
        dataset = read("x,y\n" + "".join(f"{k % 7}.5,{label}\n" for k, label in enumerate(y)))
    else:
        dataset = read(npz(X=[[k] for k in range(60)], y=y))
    info = DatasetInfo.model_construct(rows=len(dataset), **describe(dataset))
    request = JobRequest(algorithm="mlp", target="y" if form == "csv" else None)

    warnings = Mlp().warnings(Params(task=task), request, info)

    assert [warning.code for warning in warnings] == (["task_guessed"] if warns else [])
    assert all("params.task" in warning.detail for warning in warnings)
