"""Real fityard processes on loopback, for tests and benchmarks."""

import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import httpx
import numpy as np
import psutil

START_SECONDS = 300  # the first start compiles every kernel
PROVENANCE = {"model", "job", "dataset_sha256", "metrics", "record", "summary"}


def until(condition, seconds=30, what="the condition"):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)
    return value


def environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("FITYARD_")}
    return inherited | {f"FITYARD_{name.upper()}": str(value) for name, value in settings.items()}


def running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@cache
def compile_kernels():
    """Fill the cache before the first service, or its first jobs would be slow to start."""
    modules = "fityard.services.warm_up", "fityard_workers.engine.warm_up"
    processes = [subprocess.Popen([sys.executable, "-P", "-m", module]) for module in modules]
    assert [process.wait() for process in processes] == [0, 0]


class Export(bytes):
    """An npz export. Two are equal if their bytes differ only in the header's provenance."""

    @property
    def stored(self):
        """The export without its provenance, which is byte for byte what the service stores."""
        with np.load(io.BytesIO(self)) as file:
            arrays = dict(file)
        header = json.loads(arrays["header"].item())
        own = {name: value for name, value in header.items() if name not in PROVENANCE}
        buffer = io.BytesIO()
        np.savez(buffer, **arrays | {"header": np.array(json.dumps(own).encode())})
        return buffer.getvalue()

    def __eq__(self, other):
        return self.stored == Export(other).stored

    def __ne__(self, other):
        return not self == other

    def __hash__(self):
        return hash(self.stored)


class Api(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=url, timeout=300, trust_env=False)

    def upload(self, content, **options):
        """Return the dataset of some text or bytes, or of a file."""
        if isinstance(content, Path):
            content, options = content.read_bytes(), {"name": content.name} | options
        reply = self.post("/datasets", content=content, params=options)
        assert reply.status_code in (200, 201), reply.text
        return reply.json()

    def submit(self, algorithm, dataset, wait=0, **fields):
        body = {"algorithm": algorithm, "dataset": dataset["id"], **fields}
        return self.post("/jobs", content=json.dumps(body), params={"wait": wait} if wait else {})

    def start(self, algorithm, dataset, **fields):
        """Return a job once it is running and has reported progress."""
        reply = self.submit(algorithm, dataset, **fields)
        assert reply.status_code == 202, reply.text
        until(lambda: self.job(reply.json())["progress"], 120, "the job to make progress")
        return self.job(reply.json())

    def train(self, algorithm, dataset, **fields):
        reply = self.submit(algorithm, dataset, wait=280, **fields)
        assert reply.status_code == 200, reply.text
        assert reply.json()["state"] == "succeeded", reply.json()["error"]
        return reply.json()

    def job(self, job, wait=0):
        return self.get(f"/jobs/{job['id']}", params={"wait": wait}).raise_for_status().json()

    def cancel_all(self):
        for kind in ("sweeps", "jobs"):
            for state in ("queued", "running"):
                for record in self.get(f"/{kind}", params={"state": state}).json().get("items", []):
                    self.post(f"/{kind}/{record['id']}/cancel")

    def history(self, job):
        return self.get(f"/jobs/{job['id']}/metrics").raise_for_status().json()["items"]

    def summary(self, job):
        return self.get(f"/models/{job['model']}").raise_for_status().json()["summary"]

    def predict(self, job, **body):
        reply = self.post(f"/models/{job['model']}/predict", json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def export(self, job):
        return Export(self.get(f"/models/{job['model']}/export").raise_for_status().content)

    def import_model(self, content, **arguments):
        return self.post("/models", files={"file": ("model.npz", bytes(content))}, **arguments)


class Serve:
    """`fityard serve` on a free port, with its data and log in `folder`."""

    def __init__(self, folder, *arguments, program=(sys.executable, "-m", "fityard"), **settings):
        self.folder, self.data_dir = Path(folder), Path(folder) / "data"
        self._command = [*program, "serve", "--port", "0", "--data-dir", self.data_dir, *arguments]
        self._environment = environment(**settings)
        compile_kernels()
        self.start()

    @property
    def log(self):
        return (self.folder / "serve.log").read_text()

    def start(self):
        with (self.folder / "serve.log").open("w") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=self._environment, cwd=self.folder
            )

        def ready():
            assert self.process.poll() is None, self.log
            return re.search(r"ready at (\S+)", self.log)

        try:
            self.url = until(ready, START_SECONDS, "serve to be ready")[1]
        except BaseException:
            self.stop()
            raise
        self.api = Api(self.url)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def find(self, word):
        """Return our processes that have `word` among their arguments."""
        found = []
        for child in self.descendants():
            try:
                if word in child.cmdline() or word == child.name():
                    found.append(child)
            except psutil.NoSuchProcess:
                continue
        return found

    def workers(self):
        return self.find("fityard_workers")

    def engines(self):
        return self.find("fityard_workers.engine.process")

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.close()
        self.stop()
