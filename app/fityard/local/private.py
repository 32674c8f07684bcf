"""A service for one command: `serve` on a free port, with a token that nobody else has."""

import os
import re
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fityard.errors import CannotStart
from fityard.local.processes import PYTHON_MODULE, Child

OF_ANOTHER_SERVICE = {
    "FITYARD_REDIS_URL",
    "FITYARD_STORE_URL",
    "FITYARD_READ_TOKEN",
    "FITYARD_RETENTION_DAYS",
}


@contextmanager
def private_service(data_dir: Path | None) -> Iterator[tuple[str, str]]:
    """Start a service, and yield its URL and token. Without `data_dir`, nothing of it stays."""
    token = secrets.token_urlsafe(24)
    environment = {k: v for k, v in os.environ.items() if k.upper() not in OF_ANOTHER_SERVICE}
    environment = {"FITYARD_LOG_LEVEL": "warning", "FITYARD_LOG_FORMAT": "text"} | environment
    with ExitStack() as stack:
        if data_dir is None:  # nothing of it is meant to last
            environment |= {"FITYARD_REDIS_FSYNC": "everysec", "FITYARD_SHUTDOWN_SECONDS": "0"}
        folder = data_dir or stack.enter_context(TemporaryDirectory(prefix="fityard-"))
        command = [*PYTHON_MODULE, "fityard", "serve", "--port", "0", "--data-dir", str(folder)]
        serve = Child("serve", command, environment | {"FITYARD_TOKEN": token}, subprocess.PIPE)
        stack.callback(serve.stop, patience=None)
        for line in serve.lines():
            if ready := re.match(r"fityard is ready at (\S+)", line):
                yield ready[1], token
                return
            print(line, end="", file=sys.stderr, flush=True)
    raise CannotStart("The private service did not start. The lines above say why.")
