"""These tests run on NumPy and on the stand-in, or with --gpu on a real GPU and nothing else."""

import shutil

import pytest

from fityard_workers.backends import cuda
from fityard_workers.backends.device import HOST, Device


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run on the GPU, and fail without one")


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        real = metafunc.config.getoption("--gpu", default=False)
        metafunc.parametrize("device", ["gpu"] if real else ["numpy", "stand-in"], indirect=True)


@pytest.fixture
def device(request):
    if request.param == "numpy":
        yield HOST
    elif request.param == "gpu":
        assert cuda.obstacle() is None
        with cuda.gpu() as gpu:
            yield gpu
    else:
        pytest.importorskip("cupy")
        if not shutil.which("g++"):
            pytest.skip("the stand-in needs g++")
        from tests.cuda.stand_in.strict_cupy import StrictCupy

        yield Device(StrictCupy())
