"""What to say when the light distribution, `fityard-client`, is asked for a part that it lacks.

packaging/client/pyproject.toml lists the modules that it has. Those import any other module only
within the function that needs it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class NeedsFullPackage(ImportError):
    """Only the light distribution is installed, and the call needs more."""


@contextmanager
def may_need_full_package(what: str) -> Iterator[None]:
    """Explain a failed import of a module that the light distribution leaves out."""
    try:
        yield
    except ImportError as error:
        is_ours = (error.name or "").partition(".")[0] == "fityard"
        if not is_ours or find_spec("fityard.services"):  # then it is a fault, to be shown as it is
            raise
        raise NeedsFullPackage(
            f"{what} needs the full package fityard. Only fityard-client is installed, which calls "
            "a service but cannot run one, train with --local, or predict from a model's file. "
            "Run `pip uninstall fityard-client`, and then `pip install .` in a clone of fityard, "
            "or give pip its wheel or git URL.",
            name=error.name,  # so that an outer caller can say it in its own name
        ) from None


@contextmanager
def may_need_numpy_and_arrow() -> Iterator[None]:
    """Explain a failed import of the libraries that write tables and arrays to a file."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in ("numpy", "pyarrow"):
            raise
        raise ModuleNotFoundError(
            "To send a table or an array from memory, run `pip install numpy pyarrow`. "
            "Files need neither.",
            name=error.name,
        ) from None
