"""The two halves of a step that involve D: compiled for the host, and as those of kernels.cu.

Every batched array has the shape (folds, penalties, …).
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fityard.data.arrays import Array
from fityard.data.compiled import kernel
from fityard_workers.backends.cuda_kernels import instantiations, load_kernel
from fityard_workers.backends.device import Device, DeviceArray

U = np.uint64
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
    """The two halves of a step on the CPU."""

    def __init__(self, D: csr_array, weight: Array, dtype: str) -> None:
        self._D, self._transposed = _arrays(D, dtype), _arrays(D.T.tocsr(), dtype)
        self._weight = weight.astype(dtype)

    def pull_back(self, target: Array, state: State) -> Array:
        """Return target + ρ D'(z - u), (folds, penalties, columns)."""
        return _pull_back(*self._transposed, target, state.rho, state.z, state.u)

    def shrink(self, x: Array, state: State, measure: bool) -> Array | None:
        """Update z and u for the new `x`, which is (folds, penalties, columns).

        With `measure`, return (folds, penalties, 4): the squared lengths of Dx - z, of the change
        in z, of z and of u.
        """
        given = *self._D, self._weight, state.l1, state.l2, state.rho, np.ascontiguousarray(x)
        state.z, state.u, sums = _shrink(*given, state.z, state.u)
        return sums if measure else None

    def repeat(
        self, count: int, target: Array, state: State, basis: Array, scale: Array
    ) -> tuple[Array, Array]:
        """Do `count` whole steps of a single problem, with the factors of its `Eigenbasis`.

        Return the last x, and what `shrink` measures. For one problem, a call from Python costs
        more than a step, and would keep other threads waiting.
        """
        fixed = self._D, self._transposed, self._weight, state.l1, state.l2, state.rho, target
        factors = np.ascontiguousarray(basis[0]), scale[0, 0]
        x, state.z, state.u, sums = _repeat(*fixed, *factors, state.z, state.u, count)
        return x, sums


def _arrays(matrix: csr_array, dtype: str) -> tuple[Array, Array, Array]:
    return matrix.indptr.astype(U), matrix.indices.astype(np.uint32), matrix.data.astype(dtype)


@kernel
def _pull_back(
    indptr: Array, indices: Array, values: Array, target: Array, rho: Array, z: Array, u: Array
) -> Array:
    """The first three arrays are the rows of D'."""
    rhs = np.empty((*rho.shape, target.shape[1]), z.dtype)
    for at in np.ndindex(rho.shape):
        own, own_z, own_u = rhs[at], z[at], u[at]
        for j in range(len(own)):
            pulled = 0.0
            for k in range(indptr[j], indptr[j + 1]):
                pulled += values[k] * (own_z[indices[k]] - own_u[indices[k]])
            own[j] = target[at[0], j] + rho[at] * pulled
    return rhs


@kernel
def _shrink(
    indptr: Array,
    indices: Array,
    values: Array,
    weight: Array,
    l1: Array,
    l2: Array,
    rho: Array,
    x: Array,
    z: Array,
    u: Array,
) -> tuple[Array, Array, Array]:
    """Return the new z and u, and the four squared lengths. The first three arrays are D's rows."""
    new_z, new_u, sums = np.empty_like(z), np.empty_like(u), np.zeros((*rho.shape, 4), z.dtype)
    for at in np.ndindex(rho.shape):
        own_x, old_z, old_u, own_z, own_u = x[at], z[at], u[at], new_z[at], new_u[at]
        threshold, ridge = l1[at] / rho[at], l2[at] / rho[at]
        apart = moved = z_squares = u_squares = 0.0
        for i in range(len(weight)):
            dx = 0.0
            for k in range(indptr[i], indptr[i + 1]):
                dx += values[k] * own_x[indices[k]]
            v = RELAXATION * dx + (1 - RELAXATION) * old_z[i] + old_u[i]
            bound = threshold * weight[i]
            shrunk = v - min(max(v, -bound), bound)
            if ridge:
                shrunk /= 1 + ridge * weight[i] ** 2
            own_z[i], own_u[i] = shrunk, v - shrunk
            apart, moved = apart + (dx - shrunk) ** 2, moved + (shrunk - old_z[i]) ** 2
            z_squares, u_squares = z_squares + shrunk**2, u_squares + (v - shrunk) ** 2
        sums[at] = apart, moved, z_squares, u_squares
    return new_z, new_u, sums


@kernel
def _repeat(
    D: tuple[Array, Array, Array],
    transposed: tuple[Array, Array, Array],
    weight: Array,
    l1: Array,
    l2: Array,
    rho: Array,
    target: Array,
    basis: Array,
    scale: Array,
    z: Array,
    u: Array,
    count: int,
) -> tuple[Array, Array, Array, Array]:
    for _ in range(count):
        x = _pull_back(*transposed, target, rho, z, u)
        x[0, 0] = basis @ ((x[0, 0] @ basis) * scale)
        z, u, sums = _shrink(*D, weight, l1, l2, rho, x, z, u)
    return x, z, u, sums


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
        grid, block = launch_shape(state.rho.size, int(self._sizes[0]))
        sums = xp.empty((*state.rho.shape, grid[1], 4), dtype=self._dtype)
        given = (*self._D, self._weight, state.l1, state.l2, state.rho, xp.ascontiguousarray(x))
        scalars = (np.dtype(self._dtype).type(RELAXATION), np.int32(measure), *self._sizes)
        self._shrink(grid, block, (*given, state.z, state.u, sums, *scalars))
        return sums.sum(axis=2) if measure else None


def steps_on(device: Device, D: csr_array, weight: Array, dtype: str) -> HostSteps | CudaSteps:
    """Return the steps for `device`. D is (rows, columns), and `weight` is (rows,)."""
    return HostSteps(D, weight, dtype) if device.is_host else CudaSteps(device.xp, D, weight, dtype)
