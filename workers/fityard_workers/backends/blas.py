"""How many threads BLAS and LAPACK use. The limit holds for the whole process."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def blas_threads(count: int) -> AbstractContextManager[Any]:
    """Return a context within which BLAS uses at most `count` threads."""
    limit: AbstractContextManager[Any] = _controller().limit(limits=count, user_api="blas")
    return limit
