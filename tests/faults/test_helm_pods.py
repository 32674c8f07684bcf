"""The chart's containers as local processes, which share only a Redis and a bucket."""

import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pygjson
import pytest
from prometheus_client.parser import text_string_to_metric_families

from fityard.local.redis_server import private_redis
from fityard.settings import Settings
from tests.support.chart import pod_of, render, secret_at, variables_of
from tests.support.commands import ROOT
from tests.support.processes import START_SECONDS, Api, until
from tests.support.samples import classes, libsvm_text


class Pod:
    """A container's command, variables and probes, with its volumes as folders under `root`."""

    def __init__(self, manifests, component, root):
        self.root = root
        spec, self.container = pod_of(manifests, component)
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            folder = Path(self._moved(mount["mountPath"]))
            folder.mkdir(parents=True)
            if source := volumes[mount["name"]].get("configMap"):
                for name, text in manifests["ConfigMap", source["name"]]["data"].items():
                    (folder / name).write_text(text)
        self.variables = {
            name: self._moved(value) for name, value in variables_of(manifests, component).items()
        }
        # The kernels beside the code are used, since an empty cache would cost a minute.
        del self.variables["NUMBA_CACHE_DIR"]
        (root / "file").touch()
        self.variables |= {
            "HOME": str(root / "file"),  # under which not even root can write
            "PATH": str(Path(sys.executable).parent),
            "PYTHONPATH": f"{ROOT / 'app'}:{ROOT / 'workers'}",
        }

    def _moved(self, text):
        return f"{self.root}{text}" if text.startswith("/") else text

    @property
    def log(self):
        return (self.root / "log").read_text()

    def start(self, stack):
        with (self.root / "log").open("w") as log:
            self.process = subprocess.Popen(
                self.container["command"], env=self.variables, cwd=self.root, stdout=log, stderr=log
            )
        stack.callback(self.process.wait, 90)
        stack.callback(self.process.terminate)

    def passes(self, kind, **variables):
        probe = self.container[f"{kind}Probe"]
        if request := probe.get("httpGet"):
            ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
            url = f"http://127.0.0.1:{ports[request['port']]}{request['path']}"
            with suppress(httpx.TransportError):
                return httpx.get(url, trust_env=False).is_success
            return False
        command = [self._moved(word) for word in probe["exec"]["command"]]
        result = subprocess.run(
            command, env=self.variables | variables, capture_output=True, text=True, timeout=60
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result.returncode == 0


def keda_reads(manifests, api, backend):
    """Return each trigger's value, asked for and picked out as KEDA's metrics-api scaler would."""
    values = {}
    for trigger in manifests["ScaledObject", f"fityard-worker-{backend}"]["spec"]["triggers"]:
        access = manifests["TriggerAuthentication", trigger["authenticationRef"]["name"]]
        token = secret_at(manifests, access["spec"]["secretTargetRef"][0])
        path = trigger["metadata"]["url"].removeprefix("http://fityard.ml.svc:8000")
        assert path.startswith("/")
        text = api.get(path, headers={"Authorization": f"Bearer {token}"}).raise_for_status().text
        location = trigger["metadata"]["valueLocation"]
        if trigger["metadata"]["format"] == "json":
            values[trigger["name"]] = int(str(pygjson.get(text, location)))
        else:
            (line,) = (line for line in text.splitlines() if line.startswith(f"{location} "))
            (family,) = text_string_to_metric_families(line)
            values[trigger["name"]] = family.samples[0].value
    return values


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def test_the_pods_train_answer_their_probes_and_stop_with_a_snapshot(s3, tmp_path, stack):
    _, redis_url = stack.enter_context(private_redis(tmp_path / "redis", Settings()))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    store_url, scaled = s3.new_url(), {"enabled": True, "autoscaling": {"enabled": True}}
    manifests = render(
        api={"host": "127.0.0.1", "port": port},
        store={"url": store_url, "endpoint": s3.endpoint},
        secrets={
            "redisUrl": redis_url,
            "token": "writer-secret",
            "readToken": "reader-secret",
            "awsAccessKeyId": s3.variables["AWS_ACCESS_KEY_ID"],
            "awsSecretAccessKey": s3.variables["AWS_SECRET_ACCESS_KEY"],
        },
        workers={"cpu": scaled, "cuda": scaled},
    )
    server, worker = (Pod(manifests, name, tmp_path / name) for name in ("api", "worker-cpu"))
    assert s3.variables.items() <= server.variables.items() & worker.variables.items()

    server.start(stack)
    until(lambda: server.passes("startup") and server.passes("readiness"), START_SECONDS)
    assert server.passes("liveness")
    api = stack.enter_context(Api(f"http://127.0.0.1:{port}"))
    assert api.get("/jobs").status_code == 401
    api.headers["Authorization"] = "Bearer writer-secret"

    # With no worker the job waits, which is how KEDA comes to start the first.
    dataset = api.upload(libsvm_text(*classes(rows=4000)))
    job = api.submit("ipm_pa", dataset).json()
    assert keda_reads(manifests, api, "cpu") == {"waiting": 1, "busy": 0}
    assert not worker.passes("startup")
    worker.start(stack)
    job = api.job(job, wait=280)
    assert job["state"] == "succeeded", worker.log
    assert api.export(job)
    assert worker.passes("startup") and worker.passes("liveness")
    assert keda_reads(manifests, api, "cpu") == {"waiting": 0, "busy": 0}

    endless = api.start("ipm_pa", dataset, params={"epochs": 10**6})
    assert keda_reads(manifests, api, "cpu") == {"waiting": 0, "busy": 1}
    assert keda_reads(manifests, api, "cuda") == {"waiting": 0, "busy": 0}
    worker.process.terminate()
    assert worker.process.wait(90) == 0
    assert api.job(endless)["state"] == "queued"
    assert f"snapshots/{endless['id']}.1.npz" in s3.keys(store_url)

    # A silent worker is to be restarted, but not for want of Redis.
    away = {"FITYARD_REDIS_URL": f"unix://{tmp_path}/away.sock"}
    assert not worker.passes("liveness")
    assert worker.passes("liveness", **away) and not worker.passes("startup", **away)
    for word in ("Traceback", "WARNING", "warning", "-secret"):
        assert word not in server.log + worker.log
