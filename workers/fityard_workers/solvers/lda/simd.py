"""SIMD steps over sixteen topics at a time, which LLVM does not find by itself.

Each is a numba intrinsic, written in LLVM instructions. A lane is one of a vector's sixteen
positions, and a group is sixteen consecutive entries of an array. There are no fast-math flags, so
the rounding is the same whatever the CPU's vector width.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
I32, I64 = ir.IntType(32), ir.IntType(64)
INTS, FLOATS = ir.VectorType(I32, LANES), ir.VectorType(ir.FloatType(), LANES)
ZEROS = FLOATS([0.0] * LANES)


class _Vectors:
    """Builds the instructions of one intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self._context, self.b, self._types, self._arguments = context, builder, signature, arguments

    def at(self, position: int, kind: Any, group: Any, start: Any = None) -> Any:
        """Address a group of the array that is argument `position`, counted from `start`."""
        array = self._context.make_array(self._types.args[position])
        data = array(self._context, self.b, self._arguments[position]).data
        data = data if start is None else self.b.gep(data, [start])
        return self.b.gep(self.b.bitcast(data, kind.as_pointer()), [group])

    def load(self, position: int, kind: Any, group: Any, start: Any = None) -> Any:
        return self.b.load(self.at(position, kind, group, start), align=4)

    def broadcast(self, value: Any) -> Any:
        """Return a vector with `value` in every lane."""
        empty = ir.VectorType(value.type, LANES)(None)
        first = self.b.insert_element(empty, value, I32(0))
        return self.b.shuffle_vector(first, empty, INTS([0] * LANES))

    def minus_one_at(self, lane: Any) -> Any:
        """Return a vector with -1 in `lane`, if that is below 16, and 0 elsewhere."""
        chosen = self.broadcast(self.b.trunc(lane, I32))
        return self.b.sext(self.b.icmp_signed("==", INTS(list(range(LANES))), chosen), INTS)

    def shifted(self, vector: Any, by: int) -> Any:
        """Move each entry up `by` lanes, and fill the lowest with zeros."""
        return self.b.shuffle_vector(ZEROS, vector, INTS([LANES + j - by for j in range(LANES)]))


def _move(typing_context: Any, counts: Any, start: Any, old: Any, new: Any) -> Any:
    """Move one count from counts[start + old] to counts[start + new].

    Whole vectors are stored, because a vector load stalls on a scalar store just before it.
    """

    def codegen(context: Any, b: Any, signature: Any, arguments: Any) -> None:
        v = _Vectors(context, b, signature, arguments)
        for topic, change in ((arguments[2], b.add), (arguments[3], b.sub)):
            place = v.at(0, INTS, b.udiv(topic, I64(LANES)), arguments[1])
            unit = v.minus_one_at(b.urem(topic, I64(LANES)))
            b.store(change(b.load(place, align=4), unit), place, align=4)

    return types.void(counts, types.uint64, types.uint64, types.uint64), codegen


def _pick_lane(
    typing_context: Any,
    docs: Any,
    words: Any,
    totals: Any,
    masses: Any,
    sums: Any,
    alpha: Any,
    scalars: Any,
) -> Any:
    """Choose a lane for one token, where lane j stands for the topics j, j + 16, j + 32, …

    `scalars` is (the document's start in `docs`, the word's in `words`, the token's topic, the
    number of groups, eta, a uniform random u). A topic weighs (n_dk + alpha_k)(n_wk + eta) /
    (n_k + mass), with the token's own count left out.

    `sums`, (width,), is given each lane's running sums. Returns the lane in which u times the total
    weight falls, and how far into that lane it falls.
    """

    def codegen(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        v = _Vectors(context, b, signature, arguments)
        doc, word, own, groups, *floats = cgutils.unpack_tuple(b, arguments[6])
        eta, u = map(v.broadcast, floats)
        running = cgutils.alloca_once_value(b, ZEROS)
        with cgutils.for_range(b, groups) as loop:
            group = loop.index
            without = v.minus_one_at(b.sub(own, b.mul(group, I64(LANES))))
            n_dk, n_wk, n_k = (
                b.sitofp(b.add(v.load(position, INTS, group, start), without), FLOATS)
                for position, start in enumerate((doc, word, None))
            )
            product = b.fmul(b.fadd(n_dk, v.load(5, FLOATS, group)), b.fadd(n_wk, eta))
            weight = b.fdiv(product, b.fadd(n_k, v.load(3, FLOATS, group)))
            b.store(b.fadd(b.load(running), weight), running)
            b.store(b.load(running), v.at(4, FLOATS, group), align=4)

        prefix = b.load(running)
        for by in (1, 2, 4, 8):
            prefix = b.fadd(prefix, v.shifted(prefix, by))
        target = b.fmul(u, b.shuffle_vector(prefix, ZEROS, INTS([LANES - 1] * LANES)))
        passed = b.bitcast(b.fcmp_ordered("<=", prefix, target), ir.IntType(LANES))
        lane = b.and_(b.zext(b.ctpop(passed), I64), I64(LANES - 1))
        rest = b.extract_element(b.fsub(target, v.shifted(prefix, 1)), lane)
        return context.make_tuple(b, signature.return_type, [lane, rest])

    result = types.Tuple([types.uint64, types.float32])
    return result(docs, words, totals, masses, sums, alpha, scalars), codegen


def _lane_sum(typing_context: Any, values: Any) -> Any:
    """Sum a float32 array whose length is a multiple of 16, in one fixed order."""

    def codegen(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        v = _Vectors(context, b, signature, arguments)
        size = context.make_array(signature.args[0])(context, b, arguments[0]).nitems
        running = cgutils.alloca_once_value(b, ZEROS)
        with cgutils.for_range(b, b.udiv(size, I64(LANES))) as loop:
            b.store(b.fadd(b.load(running), v.load(0, FLOATS, loop.index)), running)
        total = b.load(running)
        for by in (1, 2, 4, 8):
            total = b.fadd(total, v.shifted(total, by))
        return b.extract_element(total, I32(LANES - 1))

    return types.float32(values), codegen


move: Any = intrinsic(_move)
pick_lane: Any = intrinsic(_pick_lane)
lane_sum: Any = intrinsic(_lane_sum)
