"""A strict stand-in for the `cupy` namespace, computing with NumPy and HostModule.

Pass `StrictCupy()` wherever the back end takes `cupy`. Device arrays refuse to mix with NumPy
arrays or to convert implicitly; a name exists only if the installed CuPy has it. It counts:

    transfers       device-to-host copies, each of which would stall a GPU
    launches        kernels and library calls; views and `empty` launch nothing
    staged_bytes    what `asarray` uploads, which CuPy first copies to pinned memory on one thread
    streamed_bytes  what is uploaded straight from pinned memory
    copied_bytes    copies and casts on the device, with those that a product makes of its operands
    operations      the multiplications and additions of matrix products

Stricter than CuPy on purpose: `np.sum(device)` and `device[numpy_indices]` are refused. Left out:
`cupyx`, `cupy.random`, CuPy's rounding, and transfers made inside CuPy
functions other than those in SHAPE_FROM_DATA.
"""

import contextlib
import functools
import inspect
import weakref
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import cupy
import numpy as np

from tests.cuda.stand_in.host_module import HostModule
from tests.cuda.stand_in.streams import Stream, Transfer, note_launch

# The host must read the data to learn the shape of the result.
SHAPE_FROM_DATA = {"argwhere", "bincount", "compress", "flatnonzero", "nonzero", "unique"}
UPLOADS = {"array", "asarray"}
COPIES = {"ascontiguousarray", "astype", "copy", "reshape"}
PRODUCTS = {"__matmul__", "matmul"}
BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"]
OTHER = ["lt", "le", "eq", "ne", "gt", "ge", "neg", "abs", "invert"]


class DeviceArray:
    __array_ufunc__ = None  # makes `host + device` land in our __radd__, which refuses it
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, data: Any, device: "StrictCupy") -> None:
        self._data = np.asarray(data)
        self._device = device
        device.arrays[id(self)] = self

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("implicit conversion to a NumPy array is not allowed; use .get()")

    def __array_function__(self, *args: Any) -> NoReturn:
        raise TypeError("a NumPy function was given a device array")

    def get(self) -> Any:
        self._device.transfers += 1
        return self._data.copy()

    def set(self, source: np.ndarray, stream: Stream) -> None:
        if (source.dtype, source.shape) != (self._data.dtype, self._data.shape):
            raise TypeError("`set` neither casts nor broadcasts")
        if not (source.flags.c_contiguous and self._data.flags.c_contiguous):
            raise TypeError("`set` would copy or refuse a strided array")
        stream.send(source, self._data)
        self._device.streamed_bytes += source.nbytes

    def item(self) -> Any:
        return self.get().item()

    def tolist(self) -> Any:
        return self.get().tolist()

    def __bool__(self) -> bool:
        return bool(self.get())

    def __int__(self) -> int:
        return int(self.get())

    def __float__(self) -> float:
        return float(self.get())

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        key = _unwrap(key if isinstance(key, tuple) else (key,))
        self._device.transfers += sum(isinstance(k, np.ndarray) and k.dtype == bool for k in key)
        if any(isinstance(k, np.ndarray) for k in key):
            note_launch(self._device, [self._data])
        return _wrap(self._data[key], self._device)

    def __setitem__(self, key: Any, value: Any) -> None:
        note_launch(self._device, [self._data, _unwrap(value)])
        self._data[_unwrap(key)] = _unwrap(value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in {"data", "flat"} or not hasattr(cupy.ndarray, name):
            raise AttributeError(f"device arrays have no {name!r}")
        value = getattr(self._data, name)
        if callable(value):
            return lambda *args, **kwargs: _call(self._device, value, name, args, kwargs)
        return _wrap(value, self._device)


def _unwrap(value: Any) -> Any:
    if isinstance(value, DeviceArray):
        return value._data
    if isinstance(value, np.ndarray):
        raise TypeError("a NumPy array was mixed with device arrays; use asarray()")
    if isinstance(value, list) and not all(isinstance(item, DeviceArray) for item in value):
        raise TypeError("a list was used as a device array; use asarray()")
    if isinstance(value, tuple | list):
        return type(value)(_unwrap(item) for item in value)
    return value


def _wrap(value: Any, device: "StrictCupy") -> Any:
    """Scalar results stay on the device as 0-d arrays, as they do in CuPy."""
    if isinstance(value, np.ndarray | np.generic | bool):
        return DeviceArray(value, device)
    if isinstance(value, tuple):
        return tuple(_wrap(item, device) for item in value)
    if isinstance(value, list):
        return [_wrap(item, device) for item in value]
    return value


def _count_product(device: "StrictCupy", a: np.ndarray, b: np.ndarray, out: Any) -> None:
    """A batched product copies an operand that is not in C order. A plain one takes F too."""
    device.operations += 2 * np.size(out) * a.shape[-1]
    batched = max(a.ndim, b.ndim) > 2
    for operand in (a, b):
        in_order = operand.flags.c_contiguous or (operand.flags.f_contiguous and not batched)
        if not in_order or operand.dtype != out.dtype:
            device.copied_bytes += operand.size * out.itemsize
            device.launches += 1


def _count(device: "StrictCupy", name: str, operands: Sequence[Any], result: Any) -> None:
    arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
    if name in UPLOADS or name in {"empty", "empty_like"}:
        return
    if name in COPIES | {"transpose", "diagonal"} and np.may_share_memory(arrays[0], result):
        return
    note_launch(device, arrays)
    if name in COPIES:
        device.copied_bytes += result.nbytes
    if name in PRODUCTS:
        _count_product(device, arrays[0], arrays[1], result)


def _call(
    device: "StrictCupy",
    function: Callable[..., Any],
    name: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    if name in UPLOADS and not isinstance(args[0], DeviceArray):
        args = (DeviceArray(np.array(args[0]), device), *args[1:])  # an upload always copies
        device.largest_upload = max(device.largest_upload, args[0].nbytes)
        device.staged_bytes += args[0].nbytes
    device.transfers += name in SHAPE_FROM_DATA or (name == "where" and len(args) == 1)
    try:
        result = function(*_unwrap(args), **{key: _unwrap(v) for key, v in kwargs.items()})
    except np.linalg.LinAlgError as error:
        raise AssertionError(f"CuPy would not raise here, but return garbage: {error}") from None
    _count(device, name, [getattr(function, "__self__", None), *_unwrap(args)], result)
    return _wrap(result, device)


def _operator(name: str) -> Callable[..., Any]:
    return lambda self, *args: _call(self._device, getattr(self._data, name), name, args, {})


for _name in [prefix + name for name in BINARY for prefix in ("", "r", "i")] + OTHER:
    if hasattr(cupy.ndarray, f"__{_name}__"):
        setattr(DeviceArray, f"__{_name}__", _operator(f"__{_name}__"))


class _Namespace:
    def __init__(self, real: Any, host: Any, device: "StrictCupy") -> None:
        self._real, self._host, self._device = real, host, device

    def __getattr__(self, name: str) -> Any:
        real, host = getattr(self._real, name), getattr(self._host, name)
        if real is host or isinstance(host, float):  # dtypes, constants, finfo
            return host
        if not callable(host) or inspect.isclass(host):
            raise AttributeError(f"the stand-in leaves out {name!r}")

        def function(*args: Any, **kwargs: Any) -> Any:
            with contextlib.suppress(ValueError):  # some compiled functions have no signature
                inspect.signature(real).bind(*args, **kwargs)
            return _call(self._device, host, name, args, kwargs)

        return function


def _like(real: Any, **names: Any) -> SimpleNamespace:
    assert all(hasattr(real, name) for name in names)
    return SimpleNamespace(**names)


class StrictCupy(_Namespace):
    ndarray = DeviceArray

    def __init__(self, reverse: bool = False, memory: int = 8 << 30) -> None:
        super().__init__(cupy, np, self)
        self.linalg = _Namespace(cupy.linalg, np.linalg, self)
        self.fft = _Namespace(cupy.fft, np.fft, self)
        assert callable(cupy.fft.config.clear_plan_cache)
        self.fft.config = SimpleNamespace(clear_plan_cache=lambda: None)
        kernels = Stream(self, runs_kernels=True)
        self.cuda = _like(
            cupy.cuda,
            runtime=_like(
                cupy.cuda.runtime,
                memGetInfo=lambda: (memory, memory),
                getDeviceProperties=lambda _: {"name": b"stand-in"},
            ),
            get_current_stream=lambda: kernels,
            Stream=self._new_stream,
            alloc_pinned_memory=self._pin,
        )
        self.cublas = SimpleNamespace(syrk=self._syrk)  # the real one imports only with cuBLAS
        self.transfers = self.largest_upload = self.launches = self.operations = 0
        self.staged_bytes = self.streamed_bytes = self.copied_bytes = 0
        self.streamed: list[Transfer] = []
        self.pinned: list[np.ndarray] = []
        self.arrays: Any = weakref.WeakValueDictionary()  # those that are alive
        self.kept_bytes: int | None = None  # in use when the pool was last emptied
        self._reverse = reverse

    def _new_stream(self, non_blocking: bool = False) -> Stream:
        assert non_blocking, "any other stream takes turns with the default one"
        return Stream(self, runs_kernels=False)

    def _pin(self, size: int) -> memoryview:
        self.pinned.append(np.zeros(size + 512, np.uint8))  # CuPy's pool rounds sizes up
        return self.pinned[-1].data

    def _syrk(self, trans: str, a: DeviceArray, out: DeviceArray, beta: float = 0.0) -> DeviceArray:
        """As in cuBLAS, only the upper triangle is written."""
        block, total = _unwrap((a, out))
        assert (trans, block.dtype, total.shape) == ("T", total.dtype, (block.shape[1],) * 2)
        assert block.flags.c_contiguous, "CuPy would copy it"
        assert total.flags.c_contiguous, "CuPy would copy it"
        note_launch(self, [block, total])
        upper = np.triu_indices(len(total))
        total[upper] = (block.T @ block)[upper] + (beta * total[upper] if beta else 0)
        self.operations += 2 * len(upper[0]) * len(block)
        return out

    def get_default_memory_pool(self) -> Any:
        def free_all_blocks() -> None:
            self.kept_bytes = sum(array.nbytes for array in list(self.arrays.values()))

        return SimpleNamespace(free_all_blocks=free_all_blocks)

    def get_default_pinned_memory_pool(self) -> Any:
        return SimpleNamespace(free_all_blocks=self.pinned.clear)

    def asnumpy(self, array: Any) -> Any:
        return array.get() if isinstance(array, DeviceArray) else np.asarray(array)

    def RawModule(self, code: str, *, name_expressions: Sequence[str]) -> "_RawModule":
        return _RawModule(build(code, tuple(name_expressions), self._reverse), self)


build = functools.cache(HostModule)


class _RawModule:
    def __init__(self, module: HostModule, device: StrictCupy) -> None:
        self._module, self._device = module, device

    def get_function(self, name: str) -> Callable[..., None]:
        kernel = self._module.get_function(name)

        def launch(grid: tuple[int, ...], block: tuple[int, ...], args: Sequence[Any]) -> None:
            note_launch(self._device, _unwrap(tuple(args)))
            kernel(grid, block, _unwrap(tuple(args)))

        return launch
