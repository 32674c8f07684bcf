"""The decorators that compile a function with numba.

`kernel` is for a function that Python calls, and `inline` for a small helper of kernels. A kernel
is cached on disk and releases the GIL, so threads can run it side by side. Dividing by zero gives
an infinity or NaN, as in NumPy.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from fityard.data.kernel_cache import enable_cache

Function = TypeVar("Function", bound=Callable[..., Any])
_njit: Any = numba.njit


def _compiler(cached: bool, **options: Any) -> Callable[[Function], Function]:
    def decorator(function: Function) -> Function:
        compiled: Function = _njit(nogil=True, error_model="numpy", **options)(function)
        if cached:
            enable_cache(compiled)
        return compiled

    return decorator


kernel = _compiler(cached=True)
# A kernel that cannot allocate. In return, passing an array costs no atomic reference count.
lean_kernel = _compiler(cached=True, _nrt=False)
# A kernel whose sums may be reordered for SIMD. Their last bits then depend on the processor.
summing_kernel = _compiler(cached=True, fastmath={"reassoc", "contract"})
inline = _compiler(cached=False, inline="always")
