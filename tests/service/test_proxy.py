"""The service behind a real nginx, set up as the manual has it: under a prefix, on another port."""

import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from fityard import Client, ServiceError
from tests.support.failover import free_port
from tests.support.processes import Api, until
from tests.support.samples import assert_problem, classes, libsvm_text

pytestmark = pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not on PATH")
TOKEN = "writer-secret"
ROWS = libsvm_text(*classes())
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
    server { listen 127.0.0.1:%d; %s }
}
"""


@pytest.fixture(scope="module")
def proxy(guarded, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("proxy"), free_port()
    manual = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
    (block,) = re.findall(r"```nginx\n(.*?)```", manual, re.DOTALL)
    block = block.replace("http://127.0.0.1:8000", guarded.url)
    careless = f"location /small/ {{ proxy_pass {guarded.url}/; client_max_body_size 1k; }}"
    (folder / "nginx.conf").write_text(CONFIGURATION % (port, block + careless))
    process = subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"])
    try:
        until((folder / "nginx.pid").exists)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


@pytest.fixture
def through(proxy):
    with Api(f"{proxy}/fityard") as api:
        api.headers["Authorization"] = f"Bearer {TOKEN}"
        yield api


def test_locations_and_redirects_keep_the_prefix(proxy, through):
    stored = through.post("/datasets", content=ROWS * 40)
    accepted = through.submit("ipm_pa", stored.json())
    for reply, kind in ((stored, "datasets"), (accepted, "jobs")):
        assert reply.headers["location"] == f"/fityard/{kind}/{reply.json()['id']}"
        assert through.get(proxy + reply.headers["location"]).status_code == 200
    moved = through.get("/jobs/?limit=1", follow_redirects=True)
    assert (moved.status_code, moved.url) == (200, f"{proxy}/fityard/jobs?limit=1")


def test_the_reference_sends_its_requests_under_the_prefix(through):
    assert through.get("/openapi.json").json()["servers"] == [{"url": "/fityard"}]
    for path in re.findall(r"""(?:src=|href=|url: )["'](.+?)["']""", through.get("/docs").text):
        assert not path.startswith(("/", "http")), path
        assert through.get(path).status_code == 200


def test_a_prefix_can_only_be_a_path(api):
    for prefix in ("//elsewhere.example", "https://elsewhere.example", "/\\elsewhere", "/a b"):
        reply = api.get("/jobs/", headers={"X-Forwarded-Prefix": prefix})
        assert reply.headers["location"] == "/jobs"


def test_a_cookie_may_post_from_our_own_pages_only(proxy, through):
    through.post("/session").raise_for_status()
    with httpx.Client(cookies=through.cookies, trust_env=False) as browser:

        def post(origin):
            return browser.post(
                f"{proxy}/fityard/datasets", content=ROWS, headers={"Origin": origin}
            )

        assert post(proxy).is_success
        assert_problem(post("http://127.0.0.1:1"), 401, "unauthorized")

    # A proxy that passes on no host at all leaves only the browser's word.
    cookie = {"Cookie": "; ".join(f"{c.name}={c.value}" for c in through.cookies.jar)}
    for site, status in (("same-origin", 200), ("same-site", 401)):
        headers = cookie | {"Origin": proxy, "Sec-Fetch-Site": site}
        assert (
            httpx.get(f"{proxy}/small/jobs", headers=headers, trust_env=False).status_code == status
        )


def test_the_client_works_under_a_prefix_and_names_the_proxys_limit(proxy):
    with Client(f"{proxy}/fityard", token=TOKEN) as client:
        job = client.train("ipm_pa", ROWS.encode())
        assert [entry.step for entry in client.follow(job)]
    with Client(f"{proxy}/small", token=TOKEN) as client, pytest.raises(ServiceError) as refused:
        client.upload((ROWS * 2).encode())
    assert refused.value.code == "too_large"
