"""What the Lasso asks of a card, counted by the stand-in, and what a job leaves on it."""

import ast
import builtins
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import eye_array

pytest.importorskip("cupy")
if not shutil.which("g++"):
    pytest.skip("the stand-in needs g++", allow_module_level=True)

from fityard_workers.backends import cuda
from fityard_workers.backends.device import Device
from fityard_workers.backends.probe import PROBES
from fityard_workers.backends.threads import Threads
from fityard_workers.engine import failures
from fityard_workers.engine.messages import Failed, Stopped
from fityard_workers.engine.train import TrainingJob
from fityard_workers.solvers.admm import steps
from fityard_workers.solvers.admm.batch import ROUND
from fityard_workers.solvers.lasso.admm import PathAdmm
from fityard_workers.solvers.lasso.path import Request
from fityard_workers.solvers.linear import device_products
from fityard_workers.training.solver import Cancelled
from tests.cuda.stand_in import streams
from tests.cuda.stand_in.strict_cupy import StrictCupy
from tests.support.lasso_cases import plain, regression


@pytest.fixture
def card(monkeypatch):
    xp = StrictCupy()
    monkeypatch.setattr(cuda, "has_driver", lambda: True)
    monkeypatch.setattr(cuda, "_cupy", lambda: xp)
    return xp


def products(xp, monkeypatch, threads=1, dtype="float64"):
    """Sum 1,000 rows of 30 columns in 3 folds and 10 slabs."""
    monkeypatch.setattr(device_products, "DEVICE_SLAB_BYTES", 100 * 32 * 8)
    monkeypatch.setattr(device_products, "PIECE_CELLS", 300)
    data = regression(*plain(rows=1000, features=30), folds=3, dtype=dtype)
    with Threads(threads) as pool:
        return device_products.device_products(Device(xp), data, data.origin(), pool).get()


@pytest.mark.parametrize(("dtype", "size"), [("float64", 8), ("float32", 4)])
def test_rows_cross_once_from_two_pinned_buffers_into_half_a_product(monkeypatch, dtype, size):
    xp = StrictCupy()
    parts = products(xp, monkeypatch, 3, dtype)
    assert (len(xp.pinned), xp.streamed_bytes) == (2, 1000 * 32 * size)
    assert xp.staged_bytes == xp.copied_bytes == 0
    assert xp.operations == 1000 * 32 * 33
    assert xp.launches == 7 + 10 * 3 * (1 if dtype == "float64" else 3)
    np.testing.assert_array_equal(parts, products(StrictCupy(), monkeypatch, 1, dtype))


@pytest.mark.parametrize(
    ("kind", "wait"), [(streams.Stream, "wait_event"), (streams.Event, "synchronize")]
)
def test_a_missing_wait_is_noticed(monkeypatch, kind, wait):
    monkeypatch.setattr(kind, wait, lambda *_: None)
    with pytest.raises(streams.Race):
        products(StrictCupy(), monkeypatch)


def test_the_copy_of_a_strided_operand_is_counted():
    xp = StrictCupy()
    batch = xp.ones((2, 5, 5))
    assert (batch @ batch).shape + (batch[0].T @ batch[0]).shape == (2, 5, 5, 5, 5)
    assert xp.copied_bytes == 0
    assert (batch[:, :4, :4] @ xp.ones((2, 4, 1))).shape == (2, 4, 1)
    assert xp.copied_bytes == 2 * 16 * 8


@pytest.mark.parametrize(
    ("rows", "dtype", "a_step"), [(300, "float64", 5), (300, "float32", 5), (50, "float64", 9)]
)
def test_a_round_copies_no_matrix(rows, dtype, a_step):
    xp, data = StrictCupy(), regression(*plain(rows, features=201), folds=2, dtype=dtype)
    method = PathAdmm(Device(xp), data, Request(alpha=0.01, tol=1e-15))
    xp.launches = xp.copied_bytes = 0
    method.step()
    assert xp.copied_bytes < 4 * min(rows, 201) ** 2  # less than one matrix in float32
    assert xp.launches <= ROUND * a_step + 80


def test_the_residuals_do_not_depend_on_the_order_of_the_blocks():
    rows = 6000
    x = np.random.default_rng(0).normal(size=(1, 1, rows))

    def measured(reverse):
        xp = StrictCupy(reverse)
        state = steps.State(*map(xp.asarray, [x / 3, x / 7, *np.full((3, 1, 1), 0.1)]))
        kernels = steps.CudaSteps(xp, eye_array(rows, format="csr"), np.ones(rows), "float64")
        return kernels.shrink(xp.asarray(x), state, True).get()

    np.testing.assert_array_equal(measured(False), measured(True))


def test_a_failure_leaves_nothing_on_the_card(card):
    def fail(device):
        method = PathAdmm(device, regression(*plain()), Request(alpha=0.1))
        method.cycle = method
        assert card.pinned
        raise RuntimeError

    with pytest.raises(RuntimeError), cuda.gpu() as device:
        fail(device)
    assert (card.kept_bytes, card.pinned) == (0, [])


def test_the_probe_times_both_precisions(card, monkeypatch):
    monkeypatch.setattr(cuda, "PRODUCT_SIZES", (100,))
    ticks = iter(range(100))
    monkeypatch.setattr(cuda, "time", SimpleNamespace(perf_counter=lambda: next(ticks) / 1e4))
    found = PROBES["cuda"]()
    assert (found.obstacle, found.gpu.name) == (None, "stand-in")
    assert found.gpu.gflops == {"float64": 20.0, "float32": 20.0}


def test_a_cupy_that_cannot_load_is_only_an_obstacle(monkeypatch):
    usual = builtins.__import__

    def unwritable_home(name, *arguments):
        if name.startswith("cupy"):
            raise PermissionError(13, "Permission denied", "/nowhere/.cupy")
        return usual(name, *arguments)

    monkeypatch.setattr(cuda, "has_driver", lambda: True)
    monkeypatch.setattr(builtins, "__import__", unwritable_home)
    assert "CUPY_CACHE_DIR" in PROBES["cuda"]().obstacle


def test_cupy_has_the_syrk_that_the_stand_in_copies():
    source = ast.parse(Path(sys.modules["cupy"].__file__).with_name("cublas.py").read_text())
    [syrk] = [node for node in source.body if getattr(node, "name", None) == "syrk"]
    assert ast.unparse(syrk.args) == "trans, a, out=None, alpha=1.0, beta=0.0, lower=False"


@pytest.mark.parametrize("ending", [Cancelled, RuntimeError])
def test_a_job_frees_the_card_after_its_solver_is_gone(card, monkeypatch, ending):
    def train(self, fits):
        with cuda.gpu() as device:
            fits.solver = PathAdmm(device, regression(*plain()), Request(alpha=0.1))
            raise ending

    class Fits:
        history = list

    monkeypatch.setattr(TrainingJob, "_new_fits", lambda _: Fits())
    monkeypatch.setattr(TrainingJob, "_train", train)
    monkeypatch.setattr(failures.log, "disabled", True)  # pytest would keep the traceback
    assignment = SimpleNamespace(job=SimpleNamespace(id="job", backend="cuda"))
    outcome = TrainingJob(assignment, None, None, None, None).run()
    assert isinstance(outcome, Stopped if ending is Cancelled else Failed)
    assert card.kept_bytes == 0
