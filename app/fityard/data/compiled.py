"""How kernels are compiled: cached on disk, without the GIL, and with IEEE division."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
_njit: Any = numba.njit


def _compiler(**options: Any) -> Callable[[Function], Function]:
    decorator: Callable[[Function], Function] = _njit(nogil=True, error_model="numpy", **options)
    return decorator


kernel = _compiler(cache=True)
# Cannot allocate. In return, handing an array to a helper costs no atomic reference count.
lean_kernel = _compiler(cache=True, _nrt=False)
inline = _compiler(inline="always")
