"""Small arrays on a kernel's stack, for recurrences of a fixed depth.

The loops over them unroll, so the compiler can keep their entries in CPU registers.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.numpy_support import carray

from fityard.data.compiled import inline

# A tuple's length is part of its type, so a kernel is compiled for each and its loops unroll.
Depth = tuple[int, ...]
DEEPEST = 4


def depth_of(order: int) -> Depth:
    """Return a tuple whose length is the number of differences that `order` takes."""
    return (0,) * (order + 1)


@intrinsic
def _stack_zeros(typing_context: Any) -> Any:
    """Reserve DEEPEST² zeros on the stack of the calling kernel, and return their address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = context.get_value_type(types.float64)
        start = cgutils.alloca_once(builder, double, size=DEEPEST**2)
        for position in range(DEEPEST**2):
            builder.store(double(0.0), cgutils.gep(builder, start, position))
        return start

    return types.CPointer(types.float64)(), generate


_zeros: Any = _stack_zeros


@inline
def stack_vector() -> Any:
    """Return zeros of shape (DEEPEST,), which last until the calling kernel returns."""
    return carray(_zeros(), DEEPEST)


@inline
def stack_matrix() -> Any:
    """Return zeros of shape (DEEPEST, DEEPEST), likewise."""
    return carray(_zeros(), (DEEPEST, DEEPEST))
