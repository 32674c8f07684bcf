"""The two halves of a step that involve D: in NumPy, and as the kernels of kernels.cu.

Every batched array has the shape (folds, penalties, …).
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fityard.data.arrays import Array
from fityard_workers.backends.cuda_kernels import instantiations, load_kernel
from fityard_workers.backends.device import Device, DeviceArray

RELAXATION = 1.6  # Boyd et al. (2011), section 3.4.3, suggest 1.5 to 1.8
SOURCE = Path(__file__).with_name("kernels.cu").read_text()
KERNELS = instantiations("pull_back", "shrink")
MAX_THREADS, MAX_BLOCKS, ITEMS_A_THREAD = 256, 4096, 4
WARP = 32


@dataclass
class State:
    """`z` and `u` are (folds, penalties, rows of D). The others are (folds, penalties)."""

    z: DeviceArray
    u: DeviceArray  # the dual variable, divided by rho
    rho: DeviceArray
    l1: DeviceArray
    l2: DeviceArray


class HostSteps:
    """The two halves of a step in NumPy."""

    def __init__(self, D: csr_array, weight: Array, dtype: str) -> None:
        self._D, self._transposed = D.astype(dtype), D.T.tocsr().astype(dtype)
        self._weight = weight.astype(dtype)

    @staticmethod
    def _apply(matrix: csr_array, batch: Array) -> Array:
        product: Array = (matrix @ batch.reshape(-1, batch.shape[-1]).T).T
        return product.reshape(*batch.shape[:-1], -1)

    def pull_back(self, target: Array, state: State) -> Array:
        """Return target + ρ D'(z - u), (folds, penalties, columns)."""
        pulled = self._apply(self._transposed, state.z - state.u)
        rhs: Array = target[:, None] + state.rho[..., None] * pulled
        return rhs

    def shrink(self, x: Array, state: State, measure: bool) -> Array | None:
        """Update z and u for the new `x`, which is (folds, penalties, columns).

        With `measure`, return (folds, penalties, 4): the squared lengths of Dx - z, of the change
        in z, of z and of u.
        """
        dx, old, weight = self._apply(self._D, x), state.z, self._weight
        v = RELAXATION * dx + (1 - RELAXATION) * old + state.u
        bound = (state.l1 / state.rho)[..., None] * weight
        state.z = v - np.minimum(np.maximum(v, -bound), bound)
        if state.l2.any():
            state.z /= 1 + (state.l2 / state.rho)[..., None] * weight**2
        state.u = v - state.z
        if not measure:
            return None
        parts = (dx - state.z, state.z - old, state.z, state.u)
        return np.stack([np.vecdot(part, part) for part in parts], axis=-1)


def launch_shape(problems: int, items: int) -> tuple[tuple[int, int], tuple[int]]:
    """Return the CUDA grid and block for `problems` problems of `items` entries each."""
    threads = min(MAX_THREADS, WARP * math.ceil(items / (WARP * ITEMS_A_THREAD)))
    blocks = min(MAX_BLOCKS, math.ceil(items / (threads * ITEMS_A_THREAD)))
    return (problems, blocks), (threads,)


class CudaSteps:
    """The methods of `HostSteps`, as one CUDA kernel each."""

    def __init__(self, xp: Any, D: csr_array, weight: Array, dtype: str) -> None:
        def upload(matrix: csr_array) -> tuple[DeviceArray, ...]:
            parts = (matrix.indptr, "int32"), (matrix.indices, "int32"), (matrix.data, dtype)
            return tuple(xp.asarray(part.astype(kind)) for part, kind in parts)

        self._xp, self._dtype, self._sizes = xp, dtype, tuple(map(np.int32, D.shape))
        self._D, self._transposed = upload(D), upload(D.T.tocsr())
        self._weight = xp.asarray(weight.astype(dtype))
        self._pull_back = load_kernel(xp, SOURCE, KERNELS, "pull_back", dtype)
        self._shrink = load_kernel(xp, SOURCE, KERNELS, "shrink", dtype)

    def pull_back(self, target: DeviceArray, state: State) -> DeviceArray:
        columns, sharing = int(self._sizes[1]), np.int32(state.rho.shape[1])
        rhs = self._xp.empty((*state.rho.shape, columns), dtype=self._dtype)
        arrays = (*self._transposed, target, state.rho, state.z, state.u, rhs)
        self._pull_back(*launch_shape(state.rho.size, columns), (*arrays, sharing, *self._sizes))
        return rhs

    def shrink(self, x: DeviceArray, state: State, measure: bool) -> DeviceArray | None:
        xp = self._xp
        allocate = xp.zeros if measure else xp.empty  # the kernel touches `sums` only to measure
        sums = allocate((*state.rho.shape, 4), dtype=self._dtype)
        given = (*self._D, self._weight, state.l1, state.l2, state.rho, xp.ascontiguousarray(x))
        scalars = (np.dtype(self._dtype).type(RELAXATION), np.int32(measure), *self._sizes)
        shape = launch_shape(state.rho.size, int(self._sizes[0]))
        self._shrink(*shape, (*given, state.z, state.u, sums, *scalars))
        return sums if measure else None


def steps_on(device: Device, D: csr_array, weight: Array, dtype: str) -> HostSteps | CudaSteps:
    """Return the steps for `device`. D is (rows, columns), and `weight` is (rows,)."""
    return HostSteps(D, weight, dtype) if device.is_host else CudaSteps(device.xp, D, weight, dtype)
