"""SeaweedFS, a real S3 server, on loopback."""

import json
import os
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from unittest.mock import patch

import httpx
from obstore.exceptions import BaseError
from obstore.store import S3Store

from fityard.local.tools import conda_prefix
from tests.support.processes import until

KEY, SECRET, BUCKET = "test-key", "test-secret", "fityard"
PORTS = [
    f"{role}.port{kind}" for role in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


class S3Server:
    """A server that has the bucket BUCKET. It chooses its ports, and keeps them over a restart."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="s3-")
        folder = Path(self._folder.name)
        with ExitStack() as probes:  # all are open at once, so that they differ
            sockets = [probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in PORTS]
            ports = {name: one.getsockname()[1] for name, one in zip(PORTS, sockets, strict=True)}
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",  # so it holds no election
            "master.volumeSizeLimitMB": 2000,
            "volume.max": 50,
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.ip.bind": "127.0.0.1",
            "s3.port.iceberg": 0,
            "s3.localSocket": folder / "s3.sock",
            "s3.config": folder / "s3.json",
        }
        program = conda_prefix("seaweedfs", "4.*") / "bin" / "weed"
        self._command = [program, "server", *(f"-{name}={v}" for name, v in options.items())]
        self._ports = ports
        self._start()

    def _start(self):
        with Path(self._folder.name, "weed.log").open("a") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, cwd=self._folder.name
            )
        try:
            until(self._takes_writes, 120, "SeaweedFS to start")
        except BaseException:
            self.stop()
            raise

    def _takes_writes(self):
        assert self.process.poll() is None, Path(self._folder.name, "weed.log").read_text()[-3000:]
        with suppress(BaseError, FileNotFoundError, httpx.TransportError):
            httpx.post(
                f"http://127.0.0.1:{self._ports['filer.port']}/buckets/{BUCKET}/", trust_env=False
            )
            # After its first write, a new server holds the next for some 15 s.
            return [self.client().put(f"probe/{k}.txt", b"probe" * 4000) for k in range(2)]

    @property
    def variables(self):
        """With an endpoint and keys, a client looks for nothing elsewhere."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
        }

    def client(self, url=f"s3://{BUCKET}"):
        """Return obstore's own client, with which a test sees what is really stored."""
        keys = {"access_key_id": KEY, "secret_access_key": SECRET, "region": "us-east-1"}
        options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 0}}
        return S3Store.from_url(url, endpoint=self.endpoint, **keys, **options)

    def keys(self, url):
        return sorted(one["path"] for one in self.client(url).list().collect())

    def new_url(self):
        return f"s3://{BUCKET}/{token_hex(4)}"

    @contextmanager
    def frozen(self):
        """Within this, the server accepts connections and answers nothing."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def restart(self):
        """Kill the server, so that it refuses connections until it is back with all its objects."""
        self.process.kill()
        self.process.wait()
        self._start()

    def in_environment(self):
        """Within this, clients of this process and of its children use this server and no other."""
        others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        return patch.dict(os.environ, others | self.variables, clear=True)

    def stop(self):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()
        for role in ("master", "volume", "filer", "s3"):  # no option moves these sockets
            port = self._ports[f"{role}.port.grpc"]
            Path(f"/tmp/seaweedfs-{role}-grpc-{port}.sock").unlink(missing_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
