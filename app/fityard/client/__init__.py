"""The Python client, which knows the service only through its public HTTP routes.

A method of `Client` turns its data into a file (`files`, `values`), and sends that unless the
service has it already (`uploads`). Its other `arguments` become a path, a query or JSON.
`connection` makes each request, and repeats it while the service is away. `documents` parses the
answer into a model from `fityard.schemas`, and a refusal is raised as one of `errors`. `downloads`
streams a large answer to a file.

Importing this needs only httpx and pydantic. NumPy and Arrow load when values need them.
"""

from fityard.client.client import Client
from fityard.client.errors import NotPassed, ServiceError, Unreachable

__all__ = ["Client", "NotPassed", "ServiceError", "Unreachable"]
