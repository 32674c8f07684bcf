"""The Helm chart, rendered by the real helm, which is given no cluster and no repository."""

import base64
import json
import subprocess
import tempfile

import yaml

from fityard.local.tools import conda_prefix
from tests.support.commands import ROOT

CHART = ROOT / "deploy" / "helm" / "fityard"
REQUIRED = {
    "image": {"repository": "registry.example.com/fityard"},
    "store": {"url": "s3://bucket/prefix"},
    "secrets": {"redisUrl": "redis://redis:6379", "token": "writer-secret"},
}


def helm(*arguments, values):
    program = conda_prefix("kubernetes-helm", "4.*") / "bin" / "helm"
    with tempfile.TemporaryDirectory() as home:
        return subprocess.run(
            [program, *arguments, CHART, "--values", "-"],
            input=json.dumps(values),
            env={"HOME": home},
            capture_output=True,
            text=True,
            timeout=60,
        )


def render(release="fityard", **values):
    """Return the manifests by kind and name. Each of `values` replaces that part of REQUIRED."""
    result = helm("template", release, "--namespace", "ml", values=REQUIRED | values)
    assert (result.returncode, result.stderr) == (0, "")
    manifests = list(filter(None, yaml.safe_load_all(result.stdout)))
    named = {(one["kind"], one["metadata"]["name"]): one for one in manifests}
    assert len(named) == len(manifests)
    return named


def pod_of(manifests, component):
    """Return the spec of a Deployment's pods, and their only container."""
    pod = manifests["Deployment", f"fityard-{component}"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    return pod, container


def variables_of(manifests, component):
    """Return a container's variables, with those of the Secret looked up as a kubelet would."""
    entries = pod_of(manifests, component)[1]["env"]
    assert len({entry["name"] for entry in entries}) == len(entries)
    variables = {}
    for entry in entries:
        if "value" in entry:
            variables[entry["name"]] = entry["value"]
            continue
        source = entry["valueFrom"]["secretKeyRef"]
        if source["key"] in manifests["Secret", source["name"]]["data"] or not source["optional"]:
            variables[entry["name"]] = secret_at(manifests, source)
    return variables


def secret_at(manifests, source):
    return base64.b64decode(manifests["Secret", source["name"]]["data"][source["key"]]).decode()
