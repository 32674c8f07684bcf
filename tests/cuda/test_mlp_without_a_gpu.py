"""The perceptron's CUDA source, and what it asks of a card, checked on the host."""

import shutil

import numpy as np
import pytest

pytest.importorskip("cupy")
if not shutil.which("g++"):
    pytest.skip("the stand-in needs g++", allow_module_level=True)

from fityard.data.matrix import as_sparse
from fityard.errors import BadInput
from fityard_workers.backends.device import HOST, Device
from fityard_workers.solvers.mlp import batches, operations
from tests.cuda.solvers.test_mlp_fitting import OPTIMIZERS, fitting_of, sample, trained
from tests.cuda.stand_in.compilers import ARCHITECTURES, compile_with_cupy, compile_with_nvrtc
from tests.cuda.stand_in.strict_cupy import StrictCupy


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("compiler", [compile_with_nvrtc, compile_with_cupy])
def test_the_kernels_compile_to_gpu_code(compiler, architecture):
    cubin, mangled = compiler(operations.SOURCE, operations.KERNELS, architecture)
    assert cubin.startswith(b"\x7fELF")
    assert all(mangled[name].encode() in cubin for name in operations.KERNELS)


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("reverse", [False, True])
def test_any_thread_order_and_a_small_grid_give_the_hosts_model(monkeypatch, reverse, name):
    monkeypatch.setattr(operations, "MAX_BLOCKS", 2)
    X, y = sample(classes=True)
    host, card = (
        trained(fitting_of(device, as_sparse(X), y, hidden=(40,), optimizer=name))
        for device in (HOST, Device(StrictCupy(reverse)))
    )
    np.testing.assert_allclose(card, host, atol=1e-5)  # float32, summed in another order


@pytest.mark.parametrize("form", [np.asarray, as_sparse])
@pytest.mark.parametrize("classes", [False, True])
def test_the_host_reads_once_an_epoch(classes, form):
    xp, (X, y) = StrictCupy(), sample(classes)
    fitting = fitting_of(Device(xp), form(X), y)
    for epoch in (1, 2, 3):
        fitting.epoch(0.01)
        fitting.layers()
        assert xp.transfers == epoch


def test_rows_may_outgrow_the_card_but_the_network_may_not(monkeypatch):
    monkeypatch.setattr(batches, "DEVICE_SLAB_CELLS", 4000)
    xp, (X, y) = StrictCupy(memory=100_000), sample(classes=False, rows=1500)
    trained(fitting_of(Device(xp), X, y), 1)
    assert xp.largest_upload <= 4000 * 4
    with pytest.raises(BadInput, match="MiB free"):
        fitting_of(Device(xp), X, y, hidden=(500,))


@pytest.mark.parametrize("classes", [False, True])
def test_a_batch_through_two_hidden_layers_takes_fifteen_launches(classes):
    def counts(batches):
        xp = StrictCupy()
        fitting = fitting_of(Device(xp), *sample(classes, rows=25 * batches))
        xp.launches = xp.copied_bytes = 0
        fitting.epoch(0.01)
        return np.array([xp.launches, xp.copied_bytes])

    # 8 products, 2 ReLUs, the loss, 3 gradients of biases, and the update.
    assert list(counts(3) - counts(2)) == [15, 0]
