"""A digest of all that numba compiles into a kernel, in whichever file it is defined.

It covers the kernel's code and options, the helpers and intrinsics that it calls, the values of
the constants that they read, and the fields of the named tuples in their annotations. It is taken
from the loaded code and not from files, which an upgrade may replace under a running process.
"""

import re
import sys
from collections.abc import Iterator
from hashlib import sha256
from types import CodeType, FunctionType, ModuleType
from typing import Any, get_args

import numba
import numpy as np
from numba.extending import is_jitted

LIBRARIES = {"numba", "llvmlite", "numpy", "scipy", *sys.stdlib_module_names}
ADDRESS = re.compile(r" at 0x[0-9a-f]+")  # in a repr, it would differ from one process to the next


def kernel_digest(kernel: Any) -> str:
    """Return 16 hexadecimal digits, which are the same in every process that runs this code."""
    walk = _Walk()
    walk.value([numba.__version__, kernel.targetoptions])
    walk.function(kernel.py_func)  # numba itself tells the closures of one kernel apart
    return walk.digest.hexdigest()[:16]


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in LIBRARIES


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield `code`, and that of the functions defined within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


class _Walk:
    """Adds values to a digest, with all that they refer to."""

    def __init__(self) -> None:
        self.digest = sha256()
        self._seen: set[FunctionType] = set()

    def _text(self, text: str) -> None:
        self.digest.update(text.encode() + b"\0")

    def function(self, function: FunctionType) -> None:
        """Add a function's code, defaults and annotations, and the globals that it names."""
        self._seen.add(function)
        self.value([function.__code__, function.__defaults__, function.__annotations__])
        names = {name for code in _code_objects(function.__code__) for name in code.co_names}
        self._globals(function.__globals__, sorted(names))

    def _globals(self, namespace: dict[str, Any], names: list[str]) -> None:
        """Add the named values. Code lists `helpers.LIMIT` as two names, so modules are entered."""
        for name in filter(namespace.__contains__, names):
            value = namespace[name]
            self.value(value)
            if isinstance(value, ModuleType) and not _is_library(value.__name__):
                self._globals(vars(value), [other for other in names if other != name])

    def value(self, value: Any) -> None:
        """Add any value. Of a library's function or a module, only the name counts."""
        if is_jitted(value):
            self.value([value.targetoptions, value.py_func])
        elif isinstance(value, FunctionType):
            if value not in self._seen and not _is_library(value.__module__):
                self.function(value)
                self.value([cell.cell_contents for cell in value.__closure__ or ()])
            self._text(value.__qualname__)
        elif isinstance(value, CodeType):
            self.value([value.co_code, value.co_consts, value.co_names, value.co_varnames])
        elif isinstance(value, ModuleType):
            self._text(value.__name__)
        elif isinstance(value, np.ndarray):
            self.value([value.dtype, value.shape, value.tobytes()])
        elif isinstance(value, dict):
            self.value(list(value.items()))
        elif isinstance(value, set | frozenset):
            self.value(sorted(value, key=repr))
        elif isinstance(value, list | tuple):
            self.value(len(value))
            self._text(repr(getattr(value, "_fields", None)))
            for item in value:
                self.value(item)
        else:
            self._other(value)

    def _other(self, value: Any) -> None:
        self._text(ADDRESS.sub("", repr(value)))
        if isinstance(value, type) and hasattr(value, "_fields"):  # the class of a named tuple
            self.value([value._fields, value.__annotations__])
        elif hasattr(value, "__wrapped__"):  # an intrinsic
            self.value(value.__wrapped__)
        elif arguments := get_args(value):  # an annotation such as `Rule | None`
            self.value(arguments)
