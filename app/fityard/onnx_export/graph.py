"""Writing an ONNX graph one operator at a time."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NewType

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from fityard import __version__
from fityard.data.arrays import Array
from fityard.errors import BadInput, size_text
from fityard.machine import usable_memory

Tensor = NewType("Tensor", str)  # the name of a value in the graph
Operand = Tensor | Array | float | list[int]  # any but a Tensor becomes a constant

ML = "ai.onnx.ml"
OPSETS, IR_VERSION = {"": 20, ML: 3}, 9  # onnxruntime reads these from release 1.17 on
ROWS = "rows"
MOST_BYTES = 2_000_000_000  # Protocol Buffers stop at 2 GiB
COPIES = 4  # of a constant, that are in memory while the graph is written
SHARED_BYTES = 1 << 13  # constants up to this size are stored once, however often they are used


def refusal(reason: str) -> BadInput:
    """Return the error for a model that has no graph. `reason` ends with the remedy."""
    return BadInput("cannot_export", f"This model cannot be exported as ONNX. {reason}")


class Graph:
    """A graph in the making. Python's floats become doubles in it, and its ints int64."""

    def __init__(self, taken: Collection[str]) -> None:
        """No inner value gets one of the names `taken`, which the inputs will have."""
        self._model = ModelProto(
            ir_version=IR_VERSION,
            opset_import=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            producer_name="fityard",
            producer_version=__version__,
        )
        self._graph = self._model.graph
        self._taken = set(taken)
        self._shared: dict[tuple[Any, ...], Tensor] = {}
        self._names = self._bytes = 0
        self._memory = usable_memory()

    def input(self, name: str, dtype: Any, width: int, description: str) -> Tensor:
        """Declare an input of the shape (rows, width)."""
        self._graph.input.append(_declared(name, dtype, [ROWS, width], description))
        return Tensor(name)

    def output(self, name: str, value: Tensor, dtype: Any, shape: Sequence[int] = ()) -> None:
        """Give `value` out under `name`. `shape` is that of one row."""
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(_declared(name, dtype, [ROWS, *shape]))

    def op(self, operator: str, *operands: Operand, **attributes: Any) -> Tensor:
        """Add an operator with one result."""
        return self.results(1, operator, *operands, **attributes)[0]

    def results(
        self, count: int, operator: str, *operands: Operand, **attributes: Any
    ) -> list[Tensor]:
        """Add an operator with `count` results."""
        inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
        outputs = [self._new_name(operator) for _ in range(count)]
        node = helper.make_node(operator, inputs, outputs, **attributes)
        self._spend(node.ByteSize())
        self._graph.node.append(node)
        return outputs

    def constant(self, value: Array | float | list[int]) -> Tensor:
        """Store a constant, with numbers widened to 64 bits."""
        array = np.asarray(value)
        dtype = {"f": np.float64, "i": np.int64, "u": np.int64, "b": np.bool_}.get(array.dtype.kind)
        if dtype is None or array.nbytes > SHARED_BYTES:
            return self._stored(array, dtype or object)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._shared:
            self._shared[key] = self._stored(array, dtype)
        return self._shared[key]

    def cast(self, value: Tensor, dtype: Any) -> Tensor:
        """Convert to another of NumPy's types."""
        return self.op("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def column(self, matrix: Tensor, position: int) -> Tensor:
        """Return one column of (rows, columns), as (rows, 1)."""
        return self.op("Gather", matrix, [position], axis=1)

    def side_by_side(self, parts: Sequence[Tensor]) -> Tensor:
        """Join the columns of several (rows, any)."""
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=1)

    def lookup(self, table: Array | Tensor, index: Tensor) -> Tensor:
        """Return the row of `table`, (entries, width), for each of the (rows, 1) `index`."""
        return self.op("Gather", table, self.op("Squeeze", index, [1]))

    def total(self, parts: Sequence[Tensor]) -> Tensor:
        """Add tensors one after another, so that a runtime need not hold all of them at once."""
        result = parts[0]
        for part in parts[1:]:
            result = self.op("Add", result, part)
        return result

    def require_room(self, numbers: int) -> None:
        """Refuse to go on if so many more numbers would not fit. Ask before computing them."""
        size = self._bytes + 8 * numbers
        if size > MOST_BYTES:
            limit = f"an ONNX file holds at most {size_text(MOST_BYTES)}"
        elif COPIES * size > self._memory:
            limit = f"writing it takes more than the {size_text(self._memory)} of memory here"
        else:
            return
        raise refusal(
            f"Its graph would have at least {size_text(size)}, and {limit}. Export it as npz, or "
            "train a smaller one: with fewer features, classes or units, or with degree 1."
        )

    def to_bytes(self, name: str, description: str, metadata: Mapping[str, str]) -> bytes:
        """Return the finished file."""
        self._spend(sum(len(value.encode()) for value in metadata.values()))
        self._graph.name = name
        self._model.doc_string = self._graph.doc_string = description
        helper.set_model_props(self._model, dict(metadata))
        content: bytes = self._model.SerializeToString(deterministic=True)
        return content

    def _stored(self, array: Array, dtype: Any) -> Tensor:
        self.require_room(array.size)
        name = self._new_name("constant")
        tensor = numpy_helper.from_array(array.astype(dtype, copy=False), name)
        self._spend(tensor.ByteSize() if dtype is object else 8 * array.size)
        self._graph.initializer.append(tensor)
        return name

    def _spend(self, size: int) -> None:
        self._bytes += size
        self.require_room(0)

    def _new_name(self, stem: str) -> Tensor:
        while True:
            self._names += 1
            if (name := f"{stem}_{self._names}") not in self._taken:
                return Tensor(name)


def _declared(name: str, dtype: Any, shape: Sequence[str | int], description: str = "") -> Any:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape, description)
