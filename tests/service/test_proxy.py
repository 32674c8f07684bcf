"""The service behind a real nginx, set up as the manual has it: under a prefix, on another port."""

import re

import httpx
import pytest

from fityard import Client, ServiceError
from tests.support.nginx import documented_location, nginx
from tests.support.processes import Api
from tests.support.samples import assert_problem, classes, libsvm_text

TOKEN = "writer-secret"
ROWS = libsvm_text(*classes())


@pytest.fixture(scope="module")
def proxy(guarded, tmp_path_factory):
    careless = f"location /small/ {{ proxy_pass {guarded.url}/; client_max_body_size 1k; }}"
    with nginx(
        tmp_path_factory.mktemp("proxy"), documented_location(guarded.url) + careless
    ) as port:
        yield f"http://127.0.0.1:{port}"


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
