"""SIMD steps over sixteen topics at a time, which LLVM does not find by itself.

Each is a numba intrinsic, written in LLVM instructions. A lane is one of a vector's sixteen
positions, and a group is sixteen consecutive entries of an array. There are no fast-math flags, so
the rounding is the same whatever the CPU's vector width.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
STRETCH = 4 * LANES  # the values that a search of running sums passes in one step
I32, I64 = ir.IntType(32), ir.IntType(64)
INTS, FLOATS = ir.VectorType(I32, LANES), ir.VectorType(ir.FloatType(), LANES)
PAIRS, TWO_GROUPS = ir.VectorType(I64, LANES), ir.VectorType(I32, 2 * LANES)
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

    def prefix_sums(self, vector: Any) -> Any:
        """Return in each lane the sum of the entries up to it."""
        for by in (1, 2, 4, 8):
            vector = self.b.fadd(vector, self.shifted(vector, by))
        return vector

    def last(self, vector: Any) -> Any:
        """Return a vector with the last entry of `vector` in every lane."""
        return self.b.shuffle_vector(vector, ZEROS, INTS([LANES - 1] * LANES))

    def bits(self, flags: Any) -> Any:
        """Return an integer whose bit j is the flag of lane j."""
        return self.b.zext(self.b.bitcast(flags, ir.IntType(LANES)), I64)

    def masked(self, name: str, source: Any, mask: Any, kind: Any) -> Any:
        """Read memory by LLVM's masked load or gather. Lanes outside `mask` are zero."""
        arguments = [source, I32(4), mask, kind(None)]
        signature = ir.FunctionType(kind, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.b.module, signature, f"llvm.masked.{name}")
        return self.b.call(function, arguments)

    def gather(self, position: int, places: Any, mask: Any) -> Any:
        """Return the entries at `places` of the float32 array that is argument `position`."""
        start = self.at(position, ir.FloatType(), I64(0))
        addresses = self.b.gep(start, [places], source_etype=ir.FloatType())
        addresses.type = ir.VectorType(start.type, LANES)  # llvmlite expects a single address
        return self.masked("gather.v16f32.v16p0", addresses, mask, FLOATS)

    @contextmanager
    def list_groups(self, position: int, first: Any, length: Any) -> Iterator[tuple[Any, ...]]:
        """Loop over a word's list sixteen entries at a time, without reading past its end.

        It gives the number of the group's first entry, which lanes hold an entry, the topics and
        the counts. The loop ends with the first group that is not full. LLVM would unroll a counted
        loop, whose branches then cost more than its one or two passes.
        """
        b = self.b
        counter = cgutils.alloca_once_value(b, I64(0))
        body, after = b.append_basic_block("group"), b.append_basic_block("after")
        b.branch(body)
        b.position_at_end(body)
        entry = b.load(counter)
        left = self.broadcast(b.trunc(b.sub(length, entry), I32))
        inside = b.icmp_signed("<", INTS(list(range(LANES))), left)
        address = self.at(position, PAIRS, I64(0), b.add(first, b.add(entry, entry)))
        pairs = b.bitcast(self.masked("load.v16i64.p0", address, inside, PAIRS), TWO_GROUPS)
        topics, counts = (
            b.shuffle_vector(pairs, pairs, INTS(list(range(part, 2 * LANES, 2)))) for part in (0, 1)
        )
        yield entry, inside, topics, counts
        b.store(b.add(entry, I64(LANES)), counter)
        b.cbranch(b.icmp_unsigned("==", self.bits(inside), I64(2**LANES - 1)), body, after)
        b.position_at_end(after)

    def note_entry(self, flags: Any, entry: Any, variable: Any) -> None:
        """If the flag of a lane is set, store `entry` plus that lane in `variable`."""
        b, bits = self.b, self.bits(flags)
        found = b.add(entry, b.cttz(bits, cgutils.false_bit))
        b.store(b.select(b.icmp_unsigned("!=", bits, I64(0)), found, b.load(variable)), variable)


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

        prefix = v.prefix_sums(b.load(running))
        target = b.fmul(u, v.last(prefix))
        lane = b.and_(b.ctpop(v.bits(b.fcmp_ordered("<=", prefix, target))), I64(LANES - 1))
        rest = b.extract_element(b.fsub(target, v.shifted(prefix, 1)), lane)
        return context.make_tuple(b, signature.return_type, [lane, rest])

    result = types.Tuple([types.uint64, types.float32])
    return result(docs, words, totals, masses, sums, alpha, scalars), codegen


def _lane_sum(typing_context: Any, values: Any, start: Any, size: Any) -> Any:
    """Sum `size` float32 values from `start` on, in one fixed order. `size` is a multiple of 16."""

    def codegen(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        v = _Vectors(context, b, signature, arguments)
        running = cgutils.alloca_once_value(b, ZEROS)
        with cgutils.for_range(b, b.udiv(arguments[2], I64(LANES))) as loop:
            b.store(b.fadd(b.load(running), v.load(0, FLOATS, loop.index, arguments[1])), running)
        return b.extract_element(v.prefix_sums(b.load(running)), I32(LANES - 1))

    return types.float32(values, types.uint64, types.uint64), codegen


def _weigh_list(typing_context: Any, words: Any, factor: Any, sums: Any, scalars: Any) -> Any:
    """Weigh the entries of a word's list, each by its count times its topic's `factor`.

    `scalars` is (the list's first entry in `words`, its length, the token's topic). That topic is
    given no weight. Lane j stands for the entries j, j + 16, j + 32, …

    `sums`, (width + 16,), is given each lane's running sums. Returns the total weight, and the
    number of the entry that has the token's topic.
    """

    def codegen(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        v = _Vectors(context, b, signature, arguments)
        first, length, topic = cgutils.unpack_tuple(b, arguments[3])
        running, own = (cgutils.alloca_once_value(b, zero) for zero in (ZEROS, I64(0)))
        with v.list_groups(0, first, length) as (entry, inside, topics, counts):
            is_own = b.and_(inside, b.icmp_signed("==", topics, v.broadcast(b.trunc(topic, I32))))
            others = b.sitofp(b.select(is_own, INTS(None), counts), FLOATS)
            b.store(b.fadd(b.load(running), b.fmul(others, v.gather(1, topics, inside))), running)
            b.store(b.load(running), v.at(2, FLOATS, I64(0), entry), align=4)
            v.note_entry(is_own, entry, own)
        total = b.extract_element(v.prefix_sums(b.load(running)), I32(LANES - 1))
        return context.make_tuple(b, signature.return_type, [total, b.load(own)])

    return types.Tuple([types.float32, types.uint64])(words, factor, sums, scalars), codegen


def _find_entry(typing_context: Any, words: Any, first: Any, length: Any, topic: Any) -> Any:
    """Return the number of the entry that has `topic` in a word's list, or else its `length`."""

    def codegen(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        v = _Vectors(context, b, signature, arguments)
        first, length, topic = arguments[1:]
        found = cgutils.alloca_once_value(b, length)
        with v.list_groups(0, first, length) as (entry, inside, topics, _):
            same = b.icmp_signed("==", topics, v.broadcast(b.trunc(topic, I32)))
            v.note_entry(b.and_(inside, same), entry, found)
        return b.load(found)

    return types.uint64(words, types.uint64, types.uint64, types.uint64), codegen


def _search_group(typing_context: Any, weights: Any, start: Any, target: Any) -> Any:
    """Find where the running sum of sixteen float32 `weights`, from `start` on, passes `target`.

    Returns that lane, or 16 if there is none, and what is left of `target` before it.
    """

    def codegen(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        v = _Vectors(context, b, signature, arguments)
        prefix = v.prefix_sums(v.load(0, FLOATS, I64(0), arguments[1]))
        lane = b.ctpop(v.bits(b.fcmp_ordered("<=", prefix, v.broadcast(arguments[2]))))
        is_first = b.icmp_unsigned("==", lane, I64(0))
        before = b.extract_element(prefix, b.and_(b.sub(lane, I64(1)), I64(LANES - 1)))
        rest = b.select(is_first, arguments[2], b.fsub(arguments[2], before))
        return context.make_tuple(b, signature.return_type, [lane, rest])

    result = types.Tuple([types.uint64, types.float32])
    return result(weights, types.uint64, types.float32), codegen


def _count_within(typing_context: Any, values: Any, start: Any, limit: Any) -> Any:
    """Count how many of the STRETCH float32 `values` from `start` on add up to at most `limit`."""

    def codegen(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        v = _Vectors(context, b, signature, arguments)
        rest, count = v.broadcast(arguments[2]), I64(0)
        for group in range(STRETCH // LANES):
            prefix = v.prefix_sums(v.load(0, FLOATS, I64(group), arguments[1]))
            count = b.add(count, b.ctpop(v.bits(b.fcmp_ordered("<=", prefix, rest))))
            rest = b.fsub(rest, v.last(prefix))
        return count

    return types.uint64(values, types.uint64, types.float32), codegen


move: Any = intrinsic(_move)
pick_lane: Any = intrinsic(_pick_lane)
lane_sum: Any = intrinsic(_lane_sum)
weigh_list: Any = intrinsic(_weigh_list)
find_entry: Any = intrinsic(_find_entry)
search_group: Any = intrinsic(_search_group)
count_within: Any = intrinsic(_count_within)
