"""fityard: a self-hosted REST service that trains models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fityard.distribution import may_need_full_package

if TYPE_CHECKING:
    from fityard.client import Client, NotPassed, ServiceError, Unreachable
    from fityard.standalone import load as load

__all__ = ["Client", "NotPassed", "ServiceError", "Unreachable", "__version__"]
__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    """These load on first use, so that the command line and executors start without them."""
    if name == "load":
        with may_need_full_package("fityard.load"):
            return import_module("fityard.standalone").load
    if name in __all__:
        return getattr(import_module("fityard.client"), name)
    raise AttributeError(f"module 'fityard' has no attribute {name!r}")
