"""deploy/compose.yaml as the real Compose resolves it, which needs no Docker."""

import json
import re
import shutil
import subprocess

import pytest

from fityard.local.tools import conda_prefix
from tests.support.commands import ROOT


@pytest.fixture
def services(tmp_path):
    """Return a function that gives the services for some lines of deploy/.env."""
    program = conda_prefix("docker-compose", "5.*") / "bin" / "docker-compose"
    shutil.copy(ROOT / "deploy" / "compose.yaml", tmp_path)

    def services(lines):
        (tmp_path / ".env").write_text(f"FITYARD_TOKEN=a\nREDIS_PASSWORD=b\n{lines}")
        result = subprocess.run(
            [program, "config", "--format", "json"],
            cwd=tmp_path,
            env={"HOME": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/none.sock"},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout)["services"]

    return services


def named_volumes(services):
    return {
        name: mount["source"]
        for name, service in services.items()
        for mount in service["volumes"]
        if "source" in mount
    }


def test_by_default_the_api_and_the_worker_share_a_volume(services):
    found = services("")
    assert named_volumes(found) == {"redis": "redis", "api": "data", "worker": "data"}
    assert "FITYARD_STORE_URL" not in found["worker"]["environment"]


def test_with_the_manuals_lines_for_s3_no_volume_is_shared(services):
    page = (ROOT / "docs" / "deployment.md").read_text()
    lines = re.search(r"^COMPOSE_PROFILES=s3\n.*?(?=^EOF)", page, re.DOTALL | re.MULTILINE)[0]
    lines = re.sub(r"\$\(.*\)", "generated", lines).replace("=s3\n", "=s3,gpu,spark\n")
    found = services(lines)
    assert named_volumes(found) == {"redis": "redis", "s3": "s3"}
    for name in ("api", "worker", "gpu-worker", "spark-worker"):
        assert found[name]["environment"]["FITYARD_STORE_URL"].startswith("s3://fityard/")
        assert found[name]["depends_on"]["s3"]["condition"] == "service_healthy"
    for name in ("api", "worker", "spark-executor"):
        assert found[name]["environment"]["AWS_ENDPOINT_URL"] == "http://s3:8333"
    for name in found.keys() - {"redis"}:
        assert found[name]["environment"]["AWS_SECRET_ACCESS_KEY"] == "generated"
    assert "ports" not in found["s3"]
