"""The CUDA back end, through CuPy."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fityard_workers.backends.device import Device

PROBE = 'extern "C" __global__ void probe(double* out) { out[threadIdx.x] = threadIdx.x + 1.0; }'


def has_driver() -> bool:
    """Tell whether NVIDIA's driver library can be loaded."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _cupy() -> Any:
    import cupy

    return cupy


def obstacle() -> str | None:
    """Return why the GPU cannot be used, or None if it can.

    CuPy imports even without a driver or its libraries, so this runs a little work on each.
    """
    if not has_driver():
        return "there is no NVIDIA driver"
    try:
        xp = _cupy()
    except ImportError:
        return "CuPy is not installed; install fityard's extra `cuda`"
    try:
        out = xp.zeros(2)
        kernel = xp.RawModule(code=PROBE, name_expressions=["probe"]).get_function("probe")
        kernel((1,), (2,), (out,))
        matrix = xp.diag(out)
        largest = float(xp.linalg.eigh(matrix @ matrix)[0][-1])  # cuBLAS and cuSOLVER
        xp.fft.rfft(out)  # cuFFT
    except Exception as error:
        return f"a test kernel failed with {type(error).__name__}: {error}"
    return None if abs(largest - 4) < 1e-9 else "a test kernel gave a wrong answer"


@contextmanager
def gpu() -> Iterator[Device]:
    """Lend the GPU for one job, and then give its memory back to other programs."""
    xp = _cupy()
    try:
        yield Device(xp)
    finally:
        xp.fft.config.clear_plan_cache()  # each plan keeps a work area
        xp.get_default_memory_pool().free_all_blocks()
