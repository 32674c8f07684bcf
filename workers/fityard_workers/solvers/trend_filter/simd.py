"""Small arrays that the compiler keeps in registers, for recurrences of a fixed depth."""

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
    return (0,) * (order + 1)


@intrinsic
def _stack_zeros(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = context.get_value_type(types.float64)
        start = cgutils.alloca_once(builder, double, size=DEEPEST**2)
        for position in range(DEEPEST**2):
            builder.store(double(0.0), cgutils.gep(builder, start, position))
        return start

    return types.CPointer(types.float64)(), generate


_zeros: Any = _stack_zeros


@inline
def vector() -> Any:
    return carray(_zeros(), DEEPEST)


@inline
def square() -> Any:
    return carray(_zeros(), (DEEPEST, DEEPEST))
