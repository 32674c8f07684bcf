"""The CUDA back end, through CuPy."""

import ctypes
import gc
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fityard_workers.backends.device import Device

PROBE = 'extern "C" __global__ void probe(double* out) { out[threadIdx.x] = threadIdx.x + 1.0; }'
PRODUCT_SIZES, LONG_ENOUGH_SECONDS = (512, 1024, 2048, 4096), 0.005


def has_driver() -> bool:
    """Tell whether NVIDIA's driver library can be loaded."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _cupy() -> Any:
    import cupy.cublas  # which `import cupy` leaves out

    return cupy


def obstacle() -> str | None:
    """Return why the GPU cannot be used, or None if it can.

    CuPy imports even without a driver or its libraries, so this runs a little work on each.
    """
    if not has_driver():
        return "there is no NVIDIA driver"
    try:
        xp = _cupy()
    except ModuleNotFoundError:
        return "CuPy is not installed; install fityard's extra `cuda` or `cuda12`"
    except OSError as error:
        return f"CuPy cannot load: {error}. Is CUPY_CACHE_DIR, or the home folder, writable?"
    except Exception as error:
        return f"CuPy cannot load: {type(error).__name__}: {error}"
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


def card_name(device: Device) -> str:
    """Return the name of the card in use, which is the first that this process may see."""
    return str(device.xp.cuda.runtime.getDeviceProperties(0)["name"].decode())


def gflops(device: Device, dtype: str) -> float:
    """Time a matrix product in `dtype`, and return its billions of operations a second."""
    xp = device.xp
    stream = xp.cuda.get_current_stream()
    for size in PRODUCT_SIZES:
        matrix, out = xp.ones((size, size), dtype=dtype), xp.empty((size, size), dtype=dtype)
        times = []
        for _ in range(3):  # the first may load the kernel
            stream.synchronize()
            started = time.perf_counter()
            xp.matmul(matrix, matrix, out=out)
            stream.synchronize()
            times.append(time.perf_counter() - started)
        if min(times) >= LONG_ENOUGH_SECONDS:
            break
    return round(2 * size**3 / min(times) / 1e9, 1)


def free_memory() -> None:
    """Give back the card's memory, and the pinned memory, that no array is using."""
    xp = _cupy()
    gc.collect()  # a solver and its generator refer to each other
    xp.fft.config.clear_plan_cache()  # each plan keeps a work area
    xp.get_default_memory_pool().free_all_blocks()
    xp.get_default_pinned_memory_pool().free_all_blocks()


@contextmanager
def gpu() -> Iterator[Device]:
    """Lend the GPU for one job, and then give its memory back to other programs."""
    try:
        yield Device(_cupy())
    except BaseException as error:
        # The tracebacks hold the solver's frames, and those hold its arrays.
        cause: BaseException | None = error
        while cause is not None:
            traceback.clear_frames(cause.__traceback__)
            cause = cause.__context__
        raise
    finally:
        free_memory()
