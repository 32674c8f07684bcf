"""The Python client. It needs only httpx and the public documents."""

from fityard.client.client import Client
from fityard.client.errors import NotPassed, ServiceError, Unreachable

__all__ = ["Client", "NotPassed", "ServiceError", "Unreachable"]
