"""The examples of docs/extending.md, in a real service."""

import re
from pathlib import Path

import pytest

from tests.support.processes import Serve
from tests.support.samples import npz, regression

PAGE = Path(__file__).parents[2] / "docs" / "extending.md"
REGISTER = """
from fityard.algorithms.registry import ALGORITHMS
from fityard_workers.solvers.registry import SOLVERS

ALGORITHMS["descent"], SOLVERS["descent"] = Descent(), DescentSolver
"""


def test_the_documented_extension_and_algorithm_train_and_resume(tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    (tmp_path / "example.py").write_text("\n".join([*blocks, REGISTER]))
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if {'api', 'fityard_workers.engine.process'} & set(sys.orig_argv):\n import example"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    X, y = regression()
    with Serve(tmp_path) as serve:
        api, dataset = serve.api, serve.api.upload(npz(X=X, y=y))
        whole, first = (api.train("descent", dataset, params={"epochs": n}) for n in (400, 2))
        resumed = api.train("descent", dataset, params={"epochs": 400}, resume=first["id"])
        assert resumed["metrics"] == whole["metrics"]
        assert whole["metrics"]["val_mse"] < whole["metrics"]["baseline_mse"] / 5
        one, two = api.history(first)
        assert two["smoothed_loss"] == pytest.approx(0.9 * one["loss"] + 0.1 * two["loss"])
        assert api.summary(whole)["kind"] == "descent"
