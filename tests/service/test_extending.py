"""The example plug-in, and the examples that 0.2.0 documented, in a real service."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import least_squares

from tests.support.commands import fityard
from tests.support.processes import Serve
from tests.support.samples import arrays_of, npz, regression

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests" / "released" / "extending-0.2.0.md"
REGISTER = """
from fityard.algorithms.registry import ALGORITHMS
from fityard_workers.solvers.registry import SOLVERS

ALGORITHMS["descent"], SOLVERS["descent"] = Descent(), DescentSolver
"""


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_manual_shows_the_extension_that_is_tested():
    assert examples_in(RELEASED)[0] in examples_in(ROOT / "docs" / "extending.md")


def test_the_documented_extension_and_algorithm_train_and_resume(tmp_path, monkeypatch):
    blocks = examples_in(RELEASED)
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


@pytest.fixture
def huber(tmp_path, monkeypatch):
    """Install the example plug-in where the processes of this test will find it."""
    site = tmp_path / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--quiet", "--target", site]
    pip = [sys.executable, "-m", "pip", "install", *offline, ROOT / "examples" / "huber"]
    subprocess.run(pip, check=True)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    return site


def test_the_example_plug_in_passes_the_conformance_suite(huber, tmp_path):
    suite = ["tests/service/test_conformance.py", "-k", "huber or every_algorithm"]
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'suite'}", *suite]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout
    assert int(re.search(r"(\d+) passed", ran.stdout)[1]) > 15


def test_the_example_plug_in_agrees_with_scipy(huber, tmp_path):
    X, y = regression()
    y[::20] += 100
    np.savez(tmp_path / "rows.npz", X=X, y=y)
    model = tmp_path / "model.npz"
    fityard("train", "huber", tmp_path / "rows.npz", "--local", "--validation", 0, "-o", model)
    ours = arrays_of(model.read_bytes())
    oracle = least_squares(
        lambda w: X @ w[:-1] + w[-1] - y, np.zeros(X.shape[1] + 1), loss="huber", ftol=1e-14
    )
    np.testing.assert_allclose([*ours["coef"], ours["intercept"]], oracle.x, atol=1e-5)


def test_a_broken_plug_in_stops_the_start_and_is_named(huber, tmp_path):
    (huber / "fityard_huber" / "algorithm.py").write_text("import a_missing_library")
    said = fityard("serve", "--port", 0, status=2, data_dir=tmp_path / "data").stderr
    assert "a_missing_library" in said
    assert "fityard-huber" in said
