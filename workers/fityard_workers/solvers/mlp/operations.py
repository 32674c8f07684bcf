"""The few operations of a step that differ between the CPU and the GPU."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.cuda_kernels import instantiations, load_kernel
from fityard_workers.backends.device import Device, DeviceArray
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.mlp import kernels

SOURCE = Path(__file__).with_name("kernels.cu").read_text()
KERNELS = instantiations("adam", "adadelta", "sgd", "sparse_product", "sparse_gradient")
BLOCK, MAX_BLOCKS = 256, 4096
PRODUCTS_A_TASK, LINES_A_TASK, UPDATES_A_TASK = 1 << 24, 128, 1 << 18
TINY = 1e-30


@dataclass(frozen=True)
class SparseBatch:
    """Compressed sparse rows on a device: int64 positions, int32 columns, and values."""

    indptr: DeviceArray
    indices: DeviceArray
    values: DeviceArray

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, span: slice) -> Self:
        return replace(self, indptr=self.indptr[span.start : span.stop + 1])


class Constants(NamedTuple):
    """The numbers that one step of an optimiser takes."""

    rate: float
    decay: float
    first: float  # the share of each moment that a step keeps
    second: float
    epsilon: float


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

    def sparse(self, name: str, X: SparseBatch, dense: Array, out: Array) -> None:
        """Overwrite `out` by the kernel `sparse_product` or `sparse_gradient`."""
        out.fill(0)
        getattr(kernels, name)(X.indptr, X.indices, X.values, dense, out)

    def relu_forward(self, z: Array, bias: Array) -> None:
        kernels.relu_forward(z, bias)

    def relu_backward(self, delta: Array, active: Array, total: Array) -> None:
        kernels.relu_backward(delta, active, total)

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


class CudaOperations:
    """The methods of `HostOperations`, on a GPU."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp

    def _launch(self, name: str, dtype: np.dtype[Any], items: int, *arguments: Any) -> None:
        kernel = load_kernel(self.xp, SOURCE, KERNELS, name, dtype)
        blocks = min(MAX_BLOCKS, math.ceil(items / BLOCK))
        kernel((blocks,), (BLOCK,), arguments)

    def product(self, a: DeviceArray, b: DeviceArray, out: DeviceArray) -> None:
        self.xp.matmul(a, b, out=out)

    def sparse(self, name: str, X: SparseBatch, dense: DeviceArray, out: DeviceArray) -> None:
        out.fill(0)
        arrays, shape = (X.indptr, X.indices, X.values, dense, out), (len(X), out.shape[1])
        self._launch(name, out.dtype, shape[0] * shape[1], *arrays, *map(np.int64, shape))

    def relu_forward(self, z: DeviceArray, bias: DeviceArray) -> None:
        z += bias
        self.xp.maximum(z, 0, out=z)

    def relu_backward(self, delta: DeviceArray, active: DeviceArray, total: DeviceArray) -> None:
        delta *= active > 0
        delta.sum(axis=0, out=total)

    def update(
        self, name: str, arrays: list[DeviceArray], constants: Constants, decayed: int
    ) -> None:
        dtype, size = arrays[0].dtype, len(arrays[0])
        scalars = (*map(dtype.type, constants), np.int64(decayed), np.int64(size))
        self._launch(name, dtype, size, *arrays, *scalars)


Operations = HostOperations | CudaOperations


def operations_on(device: Device, threads: Threads) -> Operations:
    return HostOperations(threads) if device.is_host else CudaOperations(device.xp)
