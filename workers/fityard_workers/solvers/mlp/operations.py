"""The few operations of a step that differ between the CPU and the GPU."""

import math
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.cuda_kernels import instantiations, load_kernel
from fityard_workers.backends.device import Device, DeviceArray
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.mlp import kernels, lazy, losses
from fityard_workers.solvers.mlp.sparse_batches import SparseBatch

SOURCE = Path(__file__).with_name("kernels.cu").read_text()
KERNELS = (
    *instantiations("update", "update_rows", "catch_up", "sparse_product", "sparse_gradient"),
    *instantiations("relu_forward", "relu_backward", "bias_gradient"),
    *instantiations("squared_error", "cross_entropy"),
)
BLOCK, MAX_BLOCKS, WARP = 256, 4096, 32
PRODUCTS_A_TASK, LINES_A_TASK, UPDATES_A_TASK = 1 << 24, 128, 1 << 18
TINY = 1e-30


class Constants(NamedTuple):
    """The numbers that one step of an optimiser takes."""

    rate: float
    decay: float
    first: float  # the share of each moment that a step keeps
    second: float
    epsilon: float


class LazyLayer(NamedTuple):
    """The first layer and its optimiser's state, as `lazy.catch_up` describes them."""

    rule: int
    w: DeviceArray
    first: DeviceArray
    second: DeviceArray
    updated: DeviceArray
    table: DeviceArray


class HostOperations:
    """The operations on the CPU.

    The caller must hold BLAS to one thread, because its way of sharing out a product changes the
    rounding.
    """

    xp = np

    def __init__(self, threads: Threads) -> None:
        self._threads = threads

    def product(self, a: Array, b: Array, out: Array) -> None:
        """Write a @ b to `out`.

        A large product is cut into tasks by its shape alone, so any number of threads agree.
        """
        most = min(a.size * b.shape[1] // PRODUCTS_A_TASK, max(out.shape) // LINES_A_TASK)
        if most < 2:
            np.matmul(a, b, out=out)
            return
        tasks = 2 ** (most.bit_length() - 1)  # the largest power of two up to `most`
        cuts = pairwise(max(out.shape) * task // tasks for task in range(tasks + 1))
        spans = [slice(*cut) for cut in cuts]
        if len(out) >= out.shape[1]:
            self._threads.map(lambda s: np.matmul(a[s], b, out=out[s]), spans)
        else:
            self._threads.map(lambda s: np.matmul(a, b[:, s], out=out[:, s]), spans)

    def sparse_product(self, X: SparseBatch, w: Array, out: Array) -> None:
        """Add the sparse part of X times w to `out`, (rows, units)."""
        kernels.sparse_product(X.indptr, X.indices, X.values, w, out)

    def sparse_gradient(self, X: SparseBatch, delta: Array, out: Array) -> None:
        """Add the sparse part of X, transposed, times `delta` to `out`, (touched, units)."""
        kernels.sparse_gradient(X.indptr, X.slots, X.values, delta, out)

    def relu_forward(self, z: Array, bias: Array) -> None:
        kernels.relu_forward(z, bias)

    def relu_backward(self, delta: Array, active: Array, total: Array) -> None:
        kernels.relu_backward(delta, active, total)

    def bias_gradient(self, delta: Array, total: Array) -> None:
        delta.sum(axis=0, out=total)

    def loss_totals(self, rows: int, parts: int) -> Array:
        """Return zeros for `loss` to add to. Their sum over axis 0 is the loss, (parts,)."""
        return np.zeros((1, parts))

    def loss(self, z: Array, bias: Array, y: Array, weight: float, totals: Array) -> None:
        """Add the loss of the outputs z + bias to `totals`, and turn z into its gradient × weight.

        y is (rows,) class numbers or (rows, targets) values.
        """
        z += bias
        loss = losses.cross_entropy if y.ndim == 1 else losses.squared_error
        totals += loss(z, y, weight)

    def update(self, name: str, arrays: list[Array], constants: Constants, decayed: int) -> None:
        """Do one step of the optimiser `name`.

        `arrays` holds the parameters, their gradient and the two moments. Only the first `decayed`
        parameters decay.
        """
        rule = getattr(kernels, name)
        k = np.array([*constants, 1, TINY], arrays[0].dtype)
        spans = self._threads.spans(decayed, UPDATES_A_TASK)
        self._threads.map(lambda s: rule(*(array[s[0] : s[1]] for array in arrays), k), spans)
        k[1] = 0  # biases do not decay
        rule(*(array[decayed:] for array in arrays), k)

    def catch_up(self, layer: LazyLayer, rows: Array, step: int, rate: float, decay: float) -> None:
        """Take the steps that `rows` have skipped, up to and including `step`."""
        rule, w, first, second, updated, table = layer
        k = np.array([rate, decay, 1, TINY], w.dtype)

        def run(span: slice) -> None:
            lazy.catch_up(rule, w, first, second, rows[span], updated, table, step, k)

        self._share_rows(run, len(rows), w.shape[1])

    def update_rows(
        self, layer: LazyLayer, rows: Array, gradient: Array, step: int, constants: Constants
    ) -> None:
        """Do step number `step` on `rows`, whose gradients are the first lines of `gradient`."""
        rule, w, first, second, updated, _ = layer
        k = np.array([*constants, 1, TINY], w.dtype)

        def run(span: slice) -> None:
            lazy.update_rows(rule, w, gradient[span], first, second, rows[span], updated, step, k)

        self._share_rows(run, len(rows), w.shape[1])

    def _share_rows(self, run: Callable[[slice], None], rows: int, units: int) -> None:
        least = math.ceil(UPDATES_A_TASK / units)
        if rows < 2 * least:
            run(slice(0, rows))
        else:
            self._threads.map(run, [slice(*span) for span in self._threads.spans(rows, least)])


class CudaOperations:
    """The methods of `HostOperations`, on a GPU."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp

    def _launch(self, name: str, dtype: np.dtype[Any], items: int, *arguments: Any) -> None:
        kernel = load_kernel(self.xp, SOURCE, KERNELS, name, dtype)
        blocks = min(MAX_BLOCKS, math.ceil(max(items, 1) / BLOCK))  # a batch may touch no row
        kernel((blocks,), (BLOCK,), arguments)

    def product(self, a: DeviceArray, b: DeviceArray, out: DeviceArray) -> None:
        self.xp.matmul(a, b, out=out)

    def sparse_product(self, X: SparseBatch, w: DeviceArray, out: DeviceArray) -> None:
        arrays, shape = (X.indptr, X.indices, X.values, w, out), map(np.int64, out.shape)
        self._launch("sparse_product", out.dtype, out.size, *arrays, *shape)

    def sparse_gradient(self, X: SparseBatch, delta: DeviceArray, out: DeviceArray) -> None:
        arrays, shape = (X.indptr, X.slots, X.values, delta, out), map(np.int64, delta.shape)
        self._launch("sparse_gradient", out.dtype, delta.size, *arrays, *shape)

    def relu_forward(self, z: DeviceArray, bias: DeviceArray) -> None:
        self._launch("relu_forward", z.dtype, z.size, z, bias, *map(np.int64, z.shape))

    def relu_backward(self, delta: DeviceArray, active: DeviceArray, total: DeviceArray) -> None:
        self._sum_columns("relu_backward", delta, active, total)

    def bias_gradient(self, delta: DeviceArray, total: DeviceArray) -> None:
        self._sum_columns("bias_gradient", delta, total)

    def _sum_columns(self, name: str, delta: DeviceArray, *others: DeviceArray) -> None:
        items = BLOCK * math.ceil(delta.shape[1] / WARP)
        self._launch(name, delta.dtype, items, delta, *others, *map(np.int64, delta.shape))

    def loss_totals(self, rows: int, parts: int) -> DeviceArray:
        return self.xp.zeros((rows, parts))

    def loss(
        self, z: DeviceArray, bias: DeviceArray, y: DeviceArray, weight: float, totals: DeviceArray
    ) -> None:
        given, shape = (z, bias, y, totals, z.dtype.type(weight)), map(np.int64, z.shape)
        if y.ndim == 1:
            least = z.dtype.type(losses.LEAST_LOGIT)
            self._launch("cross_entropy", z.dtype, len(z) * WARP, *given, least, *shape)
        else:
            self._launch("squared_error", z.dtype, z.size, *given, *shape)

    def update(
        self, name: str, arrays: list[DeviceArray], constants: Constants, decayed: int
    ) -> None:
        dtype, size = arrays[0].dtype, len(arrays[0])
        scalars = (*map(dtype.type, constants), np.int64(decayed), np.int64(size))
        self._launch("update", dtype, size, np.int32(lazy.RULES[name]), *arrays, *scalars)

    def catch_up(
        self, layer: LazyLayer, rows: DeviceArray, step: int, rate: float, decay: float
    ) -> None:
        rule, w, first, second, updated, table = layer
        arrays = w, first, second, rows, updated, table
        reals = map(w.dtype.type, (rate, decay))
        counts = map(np.int64, (step, len(table) - 1, len(rows), w.shape[1]))
        items = len(rows) * w.shape[1]
        self._launch("catch_up", w.dtype, items, np.int32(rule), *arrays, *reals, *counts)

    def update_rows(
        self,
        layer: LazyLayer,
        rows: DeviceArray,
        gradient: DeviceArray,
        step: int,
        constants: Constants,
    ) -> None:
        rule, w, first, second, updated, _ = layer
        arrays = w, gradient, first, second, rows, updated
        reals, counts = map(w.dtype.type, constants), map(np.int64, (step, len(rows), w.shape[1]))
        items = len(rows) * w.shape[1]
        self._launch("update_rows", w.dtype, items, np.int32(rule), *arrays, *reals, *counts)


Operations = HostOperations | CudaOperations


def operations_on(device: Device, threads: Threads) -> Operations:
    return HostOperations(threads) if device.is_host else CudaOperations(device.xp)
