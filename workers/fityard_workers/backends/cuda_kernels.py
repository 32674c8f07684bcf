"""Compiling and loading the kernels of a solver's `kernels.cu`.

Each kernel is a C++ template over its floating-point type. CuPy compiles a file once a process,
with every kernel in both precisions.
"""

from functools import cache
from typing import Any

import numpy as np

C_TYPES = {"float32": "float", "float64": "double"}


def instantiations(*names: str) -> tuple[str, ...]:
    """Name each template in both precisions, as in `adam<float>` and `adam<double>`."""
    return tuple(f"{name}<{c_type}>" for name in names for c_type in C_TYPES.values())


@cache
def load_kernel(xp: Any, source: str, kernels: tuple[str, ...], name: str, dtype: Any) -> Any:
    """Return the kernel `name` for `dtype`, to be called as `kernel(grid, block, arguments)`.

    `xp` is CuPy, and `kernels` holds all the `instantiations` of `source`. CuPy passes arguments
    as unchecked bytes, so each must have its exact C type, and each array must be in C order.
    """
    c_type = C_TYPES[np.dtype(dtype).name]
    return _compile(xp, source, kernels).get_function(f"{name}<{c_type}>")


@cache
def _compile(xp: Any, source: str, kernels: tuple[str, ...]) -> Any:
    return xp.RawModule(code=source, name_expressions=list(kernels))
