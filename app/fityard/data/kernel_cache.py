"""numba's cache of compiled kernels, made safe across upgrades.

numba compiles helpers and constants into a kernel, yet checks only the kernel's own file for
changes. Here the names of a kernel's cache files hold a digest of all that it uses, and files
that a change has outdated are deleted. A cache that cannot be written costs only time.
"""

import logging
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any

from numba.core import config
from numba.core.caching import (
    CompileResultCacheImpl,
    FunctionCache,
    IndexDataCacheFile,
    ZipCacheLocator,
)

from fityard.data.kernel_digest import kernel_digest

log = logging.getLogger(__name__)


def enable_cache(kernel: Any) -> None:
    """Do for a compiled function what numba's `cache=True` does, but with a KernelCache."""
    if isinstance(kernel, FunctionType):  # NUMBA_DISABLE_JIT is set
        return
    try:
        kernel._cache = KernelCache(kernel)
    except RuntimeError:  # numba has found no folder that it may write to
        _warn_once()


def can_be_saved() -> bool:
    """Tell whether every kernel so far has found a folder for its cache."""
    return not _warn_once.cache_info().currsize


@cache
def _warn_once() -> None:
    log.warning(
        "Compiled kernels cannot be saved, so every start compiles them again. "
        "Set NUMBA_CACHE_DIR to a folder that this user can write to, and that has room."
    )


class _ZipLocator(ZipCacheLocator):
    """Places the cache of zipped code, as Spark's executors get it, by its path within the zip.

    numba's own choice ignores NUMBA_CACHE_DIR, and goes by the zip's path, which is new each time.
    """

    def get_cache_path(self) -> str:
        root = getattr(config, "CACHE_DIR", "") or Path(self._cache_path).parent
        return str(Path(root, "zipped", self._internal_path).parent)


class _CacheImpl(CompileResultCacheImpl):
    _locator_classes = [  # noqa: RUF012 (numba's own is a list)
        _ZipLocator if locator is ZipCacheLocator else locator
        for locator in CompileResultCacheImpl._locator_classes
    ]


class KernelCache(FunctionCache):
    """The cache of one kernel, in files named MODULE.KERNEL-LINE.PYTHON.STAMP.DIGEST.nb[ic].

    STAMP stands for the kernel's own file, and DIGEST for what it uses. They are in the name, and
    not only in the index, because numba writes an index before the code that it points to: a second
    process could otherwise load the old code under the new index.
    """

    _impl_class = _CacheImpl

    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel.py_func)  # type: ignore[no-untyped-call]
        self._kernel = kernel
        self._base = self._impl.filename_base
        self._stamp = sha256(repr(self._impl.locator.get_source_stamp()).encode()).hexdigest()[:8]
        self._stem = ""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the cached code for the signature `sig`, or None to have numba compile it."""
        # numba calls this before it compiles. At import, a helper may not be defined yet.
        self._stem = f"{self._base}.{self._stamp}.{kernel_digest(self._kernel)}"
        self._cache_file = IndexDataCacheFile(self.cache_path, self._stem, self._stamp)
        try:
            return super().load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        except OSError:
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        """Save newly compiled code, and delete what it supersedes."""
        try:
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
            self._delete_outdated()
        except OSError:
            _warn_once()

    def _delete_outdated(self) -> None:
        """Delete what was compiled from other versions of this module, or of what we use."""
        module = self._base.partition(".")[0]
        for file in Path(self.cache_path).glob(f"{module}.*.nb[ic]"):
            superseded = file.name.startswith(self._base) and not file.name.startswith(self._stem)
            if superseded or f".{self._stamp}." not in file.name:
                file.unlink(missing_ok=True)
