"""A strict stand-in for the `cupy` namespace, computing with NumPy and HostModule.

Pass `StrictCupy()` wherever the back end takes `cupy`. Device arrays refuse to mix with NumPy
arrays or to convert implicitly; a name exists only if the installed CuPy has it; `transfers`
counts device-to-host copies, each of which would stall a GPU.

Stricter than CuPy on purpose: `np.sum(device)` and `device[numpy_indices]` are refused. Left out:
streams, `cupyx`, `cupy.random`, CuPy's rounding, and transfers made inside CuPy
functions other than those in SHAPE_FROM_DATA.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import cupy
import numpy as np

from tests.cuda.stand_in.host_module import HostModule

# The host must read the data to learn the shape of the result.
SHAPE_FROM_DATA = {"argwhere", "bincount", "compress", "flatnonzero", "nonzero", "unique"}
UPLOADS = {"array", "asarray"}
BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"]
OTHER = ["lt", "le", "eq", "ne", "gt", "ge", "neg", "abs", "invert"]


class DeviceArray:
    __array_ufunc__ = None  # makes `host + device` land in our __radd__, which refuses it
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, data: Any, device: "StrictCupy") -> None:
        self._data = np.asarray(data)
        self._device = device

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("implicit conversion to a NumPy array is not allowed; use .get()")

    def __array_function__(self, *args: Any) -> NoReturn:
        raise TypeError("a NumPy function was given a device array")

    def get(self) -> Any:
        self._device.transfers += 1
        return self._data.copy()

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
        return _wrap(self._data[key], self._device)

    def __setitem__(self, key: Any, value: Any) -> None:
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
    device.transfers += name in SHAPE_FROM_DATA or (name == "where" and len(args) == 1)
    try:
        result = function(*_unwrap(args), **{key: _unwrap(v) for key, v in kwargs.items()})
    except np.linalg.LinAlgError as error:
        raise AssertionError(f"CuPy would not raise here, but return garbage: {error}") from None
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


class StrictCupy(_Namespace):
    ndarray = DeviceArray

    def __init__(self, reverse: bool = False, memory: int = 8 << 30) -> None:
        super().__init__(cupy, np, self)
        self.linalg = _Namespace(cupy.linalg, np.linalg, self)
        self.fft = _Namespace(cupy.fft, np.fft, self)
        assert callable(cupy.fft.config.clear_plan_cache)
        self.fft.config = SimpleNamespace(clear_plan_cache=lambda: None)
        self.cuda = SimpleNamespace(runtime=SimpleNamespace(memGetInfo=lambda: (memory, memory)))
        self.transfers = self.largest_upload = 0
        self._reverse = reverse

    def get_default_memory_pool(self) -> Any:
        return SimpleNamespace(free_all_blocks=lambda: None)

    def asnumpy(self, array: Any) -> Any:
        return array.get() if isinstance(array, DeviceArray) else np.asarray(array)

    def RawModule(self, code: str, *, name_expressions: Sequence[str]) -> "_RawModule":
        return _RawModule(build(code, tuple(name_expressions), self._reverse))


build = functools.cache(HostModule)


class _RawModule:
    def __init__(self, module: HostModule) -> None:
        self._module = module

    def get_function(self, name: str) -> Callable[..., None]:
        kernel = self._module.get_function(name)
        return lambda grid, block, args: kernel(grid, block, _unwrap(tuple(args)))
