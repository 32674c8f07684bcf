"""How kernels are compiled: cached on disk, without the GIL, and with IEEE division."""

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
# Cannot allocate. In return, handing an array to a helper costs no atomic reference count.
lean_kernel = _compiler(cached=True, _nrt=False)
inline = _compiler(cached=False, inline="always")
