"""The CUDA source and its Python, checked on the host. And proof that each check can fail."""

import shutil

import numpy as np
import pytest
from scipy.sparse import random_array

pytest.importorskip("cupy")
if not shutil.which("g++"):
    pytest.skip("the stand-in needs g++", allow_module_level=True)

from fityard.errors import BadInput
from fityard_workers.backends import cuda
from fityard_workers.backends.cuda_kernels import load_kernel
from fityard_workers.backends.device import Device
from fityard_workers.solvers.admm import steps
from fityard_workers.solvers.lasso import admm
from fityard_workers.solvers.lasso.path import Request
from fityard_workers.solvers.linear import device_products
from tests.cuda.stand_in.compilers import ARCHITECTURES, compile_with_cupy, compile_with_nvrtc
from tests.cuda.stand_in.host_module import KernelError
from tests.cuda.stand_in.strict_cupy import StrictCupy
from tests.support.lasso_cases import plain, regression


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("compiler", [compile_with_nvrtc, compile_with_cupy])
def test_the_kernels_compile_to_gpu_code(compiler, architecture):
    for source, names in ((steps.SOURCE, steps.KERNELS), (cuda.PROBE, ["probe"])):
        cubin, mangled = compiler(source, names, architecture)
        assert cubin.startswith(b"\x7fELF")
        assert all(mangled[name].encode() in cubin for name in names)


def compare_with_numpy(reverse, dtype="float64", shape=(1100, 300)):
    random, xp = np.random.default_rng(0), StrictCupy(reverse)
    D = random_array(shape, density=min(1, 3 / shape[1]), format="csr", rng=random)
    weight = random.random(shape[0])

    def draw(*size):
        return random.uniform(0.1, 1, size).astype(dtype)

    x, target = draw(2, 3, shape[1]) - 0.5, draw(2, shape[1])
    host = steps.State(
        draw(2, 3, shape[0]), -draw(2, 3, shape[0]), draw(2, 3), draw(2, 3), draw(2, 3)
    )
    device = steps.State(*map(xp.asarray, vars(host).values()))
    ours, theirs = steps.CudaSteps(xp, D, weight, dtype), steps.HostSteps(D, weight, dtype)
    pairs = [
        (ours.pull_back(xp.asarray(target), device), theirs.pull_back(target, host)),
        (ours.shrink(xp.asarray(x), device, True), theirs.shrink(x, host, True)),
        (device.z, host.z),
        (device.u, host.u),
    ]
    tolerance = 100 * np.finfo(dtype).eps
    for got, expected in pairs:
        np.testing.assert_allclose(got.get(), expected, rtol=tolerance, atol=tolerance)
    np.testing.assert_array_equal(device.z.get() == 0, host.z == 0)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(1, 1), (33, 130), (1100, 300), (300, 2100)])
def test_the_kernels_equal_numpy_in_both_thread_orders(shape, dtype, reverse):
    compare_with_numpy(reverse, dtype, shape)


@pytest.mark.parametrize(
    ("old", "new", "reverse", "error"),
    [
        ("__syncthreads();  // written before read", "", False, AssertionError),
        ("__syncthreads();  // read before reused", "", True, AssertionError),
        ("j < p;", "j <= p;", False, KernelError),
        ("if (measure)", "if (measure && threadIdx.x < 100)", False, KernelError),
    ],
)
def test_a_fault_in_the_source_is_noticed(monkeypatch, old, new, reverse, error):
    assert steps.SOURCE.count(old) == 1
    faulty = steps.SOURCE.replace(old, new).replace(
        "k < starts[j + 1]", "j < p && k < starts[j + 1]"
    )
    monkeypatch.setattr(steps, "SOURCE", faulty)
    with pytest.raises(error):
        compare_with_numpy(reverse)


def shrink_kernel(xp):
    return load_kernel(xp, steps.SOURCE, steps.KERNELS, "shrink", "float32")


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda xp, a: a + np.ones(3), TypeError),
        (lambda xp, a: np.sum(a), TypeError),
        (lambda xp, a: a[np.arange(2)], TypeError),
        (lambda xp, a: xp.geomspace, AttributeError),
        (lambda xp, a: shrink_kernel(xp)((1,), (32,), (a,)), TypeError),
    ],
)
def test_the_stand_in_refuses_what_cupy_would_get_wrong(mistake, error):
    xp = StrictCupy()
    with pytest.raises(error):
        mistake(xp, xp.ones(3))


def test_the_host_is_read_once_a_round_and_rows_cross_in_slabs(monkeypatch):
    monkeypatch.setattr(device_products, "DEVICE_SLAB_BYTES", 4000)
    xp, data = StrictCupy(), regression(*plain(rows=1000), folds=3)
    rounds = len(list(admm.PathAdmm(Device(xp), data, Request(n_alphas=8, tol=1e-12))))
    assert rounds > 1
    assert xp.transfers == rounds + 2
    assert max(xp.largest_upload, xp.pinned[0].nbytes - 512) <= 4000 < data.X.nbytes


def test_a_problem_too_large_for_the_card_is_refused_with_the_sizes():
    small, data = Device(StrictCupy(memory=1 << 20)), regression(*plain(features=300))
    with pytest.raises(BadInput, match=r"300 features.* MiB on the GPU, which has 1 of 1 MiB"):
        admm.PathAdmm(small, data, Request())


@pytest.mark.parametrize(
    ("source", "works"), [(cuda.PROBE, True), (cuda.PROBE.replace("1.0", "0"), False)]
)
def test_cuda_is_offered_only_after_a_kernel_gave_the_right_answer(monkeypatch, source, works):
    monkeypatch.setattr(cuda, "has_driver", lambda: True)
    monkeypatch.setattr(cuda, "_cupy", StrictCupy)
    monkeypatch.setattr(cuda, "PROBE", source)
    assert (cuda.obstacle() is None) == works
