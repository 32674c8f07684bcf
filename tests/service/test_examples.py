"""The examples of the README, docs/ and deploy/, as they are written."""

import re
import subprocess
import sys

import pytest
import yaml

from fityard.algorithms.registry import ALGORITHMS
from tests.support.commands import EXAMPLES, ROOT, shell_environment
from tests.support.processes import START_SECONDS, Serve

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN = [page for page in PAGES if page.name != "extending.md"]  # which has a test of its own


def blocks(page):
    """A `console` block sets up a machine, and is not run."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def own_service(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("examples")) as serve:
        yield serve


@pytest.fixture
def run(own_service, tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    variables = shell_environment(tmp_path, own_service.url, data_dir=own_service.data_dir)
    with (tmp_path / ".curlrc").open("a") as options:
        options.write("fail-with-body\n")  # so that no example can be refused unnoticed

    def run(language, code, **more):
        program = [sys.executable] if language == "python" else ["bash", "-euo", "pipefail"]
        result = subprocess.run(
            [*program, "-c", code],
            cwd=tmp_path,
            env=variables | more,
            capture_output=True,
            text=True,
            timeout=START_SECONDS,
        )
        assert result.returncode == 0, code + result.stdout + result.stderr
        return result.stdout

    return run


@pytest.mark.parametrize("page", list(filter(blocks, RUN)), ids=lambda page: page.name)
def test_a_pages_examples_work(run, page):
    printed = "".join(run(language, code) for language, code in blocks(page))
    if page.name in ("README.md", "tutorial.md"):  # their `text` blocks quote what is printed
        (quoted,) = re.findall(r"^```text\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
        assert set(quoted.splitlines()) <= set(printed.splitlines())
    if page.name == "tutorial.md":
        assert "not promoted" in printed and printed.endswith("['male']\n")


def test_the_pipelines_train_and_promote(run, own_service):
    github, gitlab = (
        yaml.safe_load((ROOT / "deploy" / name).read_text())
        for name in ("github-actions.yaml", "gitlab-ci.yaml")
    )
    for name in ("smoke", "promote"):
        command = github["jobs"][name]["steps"][-1]["run"]
        assert [command.replace("GITHUB_SHA", "CI_COMMIT_SHA")] == gitlab[name]["script"]
        run("sh", command, GITHUB_SHA="abc123")
    (job,) = own_service.api.get("/jobs?label=commit:abc123").json()["items"]
    assert own_service.api.get("/aliases/prod").json()["model"] == job["model"]


def test_only_the_pipelines_that_train_locally_install_the_service_and_cache_kernels():
    github, gitlab = (
        yaml.safe_load((ROOT / "deploy" / name).read_text())
        for name in ("github-actions.yaml", "gitlab-ci.yaml")
    )
    for jobs in (github["jobs"], gitlab):
        for job in (str(jobs["smoke"]), str(jobs["promote"])):
            is_local = "--local" in job
            assert ("$FITYARD_SOURCE" in job) == ("NUMBA_CACHE_DIR" in job) == is_local
            assert ("$FITYARD_CLIENT_SOURCE" in job) != is_local


def test_the_smoke_script_covers_every_algorithm():
    script = (ROOT / "deploy" / "smoke.sh").read_text()
    assert set(re.findall(r"^train (\w+) .*--gate", script, re.MULTILINE)) == set(ALGORITHMS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
