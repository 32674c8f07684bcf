"""Small building blocks for kernels: a cache hint and counter-based random numbers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fityard.data.compiled import inline

U = np.uint64


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Ask the CPU to load `array.flat[index]` of an array in C order. It cannot fault."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        i32, pointer = ir.IntType(32), ir.PointerType()
        kind = ir.FunctionType(ir.VoidType(), [pointer, i32, i32, i32])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        address = builder.bitcast(builder.gep(data, [args[1]]), pointer)
        builder.call(function, [address, i32(0), i32(3), i32(1)])  # read, all levels, data

    return types.void(array, types.uint64), codegen


prefetch: Any = intrinsic(_prefetch)


@inline
def random_bits(key: U, counter: U) -> U:
    """Return output number `counter` of the SplitMix64 stream that starts at `key`."""
    bits = key + (counter + U(1)) * U(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> U(30))) * U(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> U(27))) * U(0x94D049BB133111EB)
    return bits ^ (bits >> U(31))
