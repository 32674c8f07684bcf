"""The chart's manifests, against Kubernetes' own schemas. tests/faults runs its containers."""

import re

import kubernetes_validate
import pytest
import yaml

from fityard import __version__
from fityard.settings import Settings
from tests.support.chart import CHART, REQUIRED, helm, pod_of, render, variables_of
from tests.support.commands import ROOT

OLDEST, NEWEST = "1.25", "1.37"
COMPONENTS = "api", "worker-cpu", "worker-cuda"
SCALED = {"enabled": True, "autoscaling": {"enabled": True}}
SIGNING = "whsec_" + "c2lnbmVk" * 4
EVERYTHING = {
    "image": REQUIRED["image"] | {"tag": "1.10", "pullSecrets": ["registry"]},
    "secrets": REQUIRED["secrets"] | {"readToken": "reader: 'secret'", "notifySecret": SIGNING},
    "store": REQUIRED["store"] | {"endpoint": "http://s3:8333", "cacheGiB": 100},
    "shutdownSeconds": 300,
    "settings": {"MAX_QUEUED_JOBS": 2_000_000, "LOG_LEVEL": "debug", "SPARK_CONF": {"a": "1"}},
    "extraEnv": [{"name": "SSL_CERT_FILE", "value": "/ca/ca.pem"}],
    "extraVolumes": [{"name": "ca", "secret": {"secretName": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/ca"}],
    "podAnnotations": {"note": "true"},
    "podLabels": {"team": "7"},
    "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": "arn:aws:iam::1:role/a"}},
    "service": {"port": 80},
    "ingress": {"enabled": True, "host": "*.example.com", "className": "nginx", "tlsSecret": "tls"},
    "api": {"host": "::", "scratchGiB": 40, "settings": {"MAX_UNPACKED_BYTES": "1GiB"}},
    "workers": {
        "cpu": SCALED | {"settings": {"LOG_LEVEL": "error"}, "nodeSelector": {"pool": "cpu"}},
        "cuda": SCALED | {"runtimeClassName": "nvidia"},
    },
}
EXISTING = {"secrets": {"existing": "ours"}, "serviceAccount": {"existing": "account"}}


@pytest.fixture(scope="module")
def everything():
    return render(**EVERYTHING)


def require_valid(manifests):
    for manifest in manifests.values():
        if not manifest["apiVersion"].startswith("keda.sh/"):
            for version in (OLDEST, NEWEST):
                assert kubernetes_validate.validate(manifest, version, strict=True) == version


@pytest.mark.parametrize("values", [{}, EVERYTHING, EXISTING], ids=["least", "all", "existing"])
def test_the_manifests_pass_helm_lint_and_the_schemas_of_kubernetes(values):
    result = helm("lint", "--strict", values=REQUIRED | values)
    assert result.returncode == 0, result.stdout + result.stderr
    require_valid(render(**values))


def test_the_schemas_notice_a_misspelt_field():
    with pytest.raises(kubernetes_validate.ValidationError, match="mountpath"):
        require_valid(render(extraVolumeMounts=[{"name": "a", "mountPath": "/a", "mountpath": ""}]))


def test_the_values_in_the_manual_render():
    page = (ROOT / "docs" / "kubernetes.md").read_text()
    values = {}
    for block in re.findall(r"^```yaml\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        values |= yaml.safe_load(block)
    assert {"Ingress", "ScaledObject"} <= {kind for kind, _ in render(**values)}


def test_the_chart_has_the_version_of_the_package():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__


@pytest.mark.parametrize("component", COMPONENTS)
def test_a_pod_is_confined_and_has_a_volume_wherever_it_writes(everything, component):
    pod, container = pod_of(everything, component)
    assert not (pod["enableServiceLinks"] or pod["automountServiceAccountToken"])
    assert pod["securityContext"]["runAsNonRoot"]
    assert f"USER {pod['securityContext']['runAsUser']}\n" in (ROOT / "Dockerfile").read_text()
    assert container["securityContext"] == {
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
    }
    volumes = {volume["name"]: volume.get("emptyDir") for volume in pod["volumes"]}
    mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
    writable = {path: int(v["sizeLimit"].removesuffix("Gi")) for path, v in mounts.items() if v}
    variables = variables_of(everything, component)
    for name in ("HOME", "XDG_CACHE_HOME", "TMPDIR", "NUMBA_CACHE_DIR", "CUPY_CACHE_DIR"):
        assert variables[name].startswith(tuple(writable)), name
    assert writable[variables["FITYARD_DATA_DIR"]] == 100 + (40 if component == "api" else 10)
    assert container["resources"]["requests"]["ephemeral-storage"] == f"{sum(writable.values())}Gi"


def test_the_service_reads_the_settings_as_they_were_meant(everything, monkeypatch):
    def settings_of(component):
        with monkeypatch.context() as patch:
            for name, value in variables_of(everything, component).items():
                if name.startswith("FITYARD_"):
                    assert name.removeprefix("FITYARD_").lower() in Settings.model_fields
                    patch.setenv(name, value)
            return Settings()

    api, cpu, cuda = map(settings_of, COMPONENTS)
    assert (api.max_queued_jobs, api.spark_conf) == (2_000_000, {"a": "1"})
    assert (api.max_upload_bytes, api.max_unpacked_bytes) == (10 * 2**30, 2**30)
    assert api.read_token.get_secret_value() == "reader: 'secret'"
    assert (api.notify_secret.get_secret_value(), cpu.notify_secret) == (SIGNING, None)
    assert (cpu.token, cpu.read_token, cpu.cache_bytes) == (None, None, 100 * 2**30)
    assert (api.log_level, cpu.log_level, cuda.log_level) == ("debug", "error", "debug")
    grace = pod_of(everything, "worker-cpu")[0]["terminationGracePeriodSeconds"]
    assert (cpu.shutdown_seconds, grace) == (300, 330)


def test_a_gpu_worker_gets_its_image_and_a_card(everything):
    pod, container = pod_of(everything, "worker-cuda")
    assert container["image"] == "registry.example.com/fityard:1.10-cuda"
    assert container["command"][-2:] == ["--backends", "cuda"]
    assert (container["resources"]["limits"]["nvidia.com/gpu"], pod["runtimeClassName"]) == (
        1,
        "nvidia",
    )


def test_selectors_and_scalers_find_their_own_pods(everything):
    deployments = {
        name: one["spec"] for (kind, name), one in everything.items() if kind == "Deployment"
    }

    def selected(labels):
        pods = {name: spec["template"]["metadata"]["labels"] for name, spec in deployments.items()}
        return [name for name in pods if labels.items() <= pods[name].items()]

    assert selected(everything["Service", "fityard"]["spec"]["selector"]) == ["fityard-api"]
    for name, spec in deployments.items():
        assert selected(spec["selector"]["matchLabels"]) == [name]
    for name in ("fityard-worker-cpu", "fityard-worker-cuda"):
        assert everything["ScaledObject", name]["spec"]["scaleTargetRef"] == {"name": name}
        assert "replicas" not in deployments[name]  # or each upgrade would undo KEDA's choice


def test_an_existing_secret_and_account_are_used_and_none_is_made():
    manifests = render(**EXISTING)
    assert {kind for kind, _ in manifests} == {"Deployment", "Service", "ConfigMap"}
    pod, container = pod_of(manifests, "api")
    sources = [entry["valueFrom"] for entry in container["env"] if "valueFrom" in entry]
    assert {source["secretKeyRef"]["name"] for source in sources} == {"ours"}
    assert pod["serviceAccountName"] == "account"


def test_long_release_names_stay_apart_and_fit_a_host_name():
    first, second = (render("a" * 52 + end, **EVERYTHING) for end in "bc")
    assert not first.keys() & second.keys()
    assert max(len(f"{name}-0123456789-abcde") for _, name in first) <= 63


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"image": {}}, "'/image': missing property 'repository'"),
        ({"store": {}}, "'/store': missing property 'url'"),
        ({"store": {"url": "/data"}}, "'/store/url'"),
        ({"secrets": {}}, "missing properties 'redisUrl', 'token'"),
        ({"secrets": REQUIRED["secrets"] | {"awsAccessKeyId": "a"}}, "awsSecretAccessKey"),
        ({"secrets": {"existing": "ours", "token": "writer-secret"}}, "would be ignored"),
        ({"ingress": {"enabled": True}}, "'/ingress': missing property 'host'"),
        ({"workers": {"gpu": {}}}, "'gpu' not allowed"),
        ({"workers": {"cpu": {"resources": {"limits": {"cpu": None}}}}}, "missing property 'cpu'"),
        ({"workers": {"cpu": SCALED}}, "Give secrets.readToken"),
        (
            EXISTING | {"workers": {"cpu": {"autoscaling": {"enabled": True, "minReplicas": 11}}}},
            "exceeds maxReplicas",
        ),
        ({"settings": {"SHUTDOWN_SECONDS": 600}}, "give shutdownSeconds"),
        ({"api": {"settings": {"FITYARD_LOG_LEVEL": "debug"}}}, "as LOG_LEVEL"),
    ],
)
def test_missing_and_mistaken_values_are_refused_by_name(values, words):
    result = helm("template", "fityard", values=REQUIRED | values)
    assert result.returncode == 1
    assert words in result.stderr
    assert "writer-secret" not in result.stderr
