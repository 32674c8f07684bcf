"""Who may call the service."""

import re

import httpx
import pytest

from fityard.errors import CannotStart
from fityard.local.listener import require_guarded
from fityard.settings import Settings
from tests.support.commands import EXAMPLES, ROOT, fityard
from tests.support.samples import assert_problem

ROLES = ["watch", "read", "train", "admin"]
ROUTES = {
    "nobody": "GET /healthz, GET /readyz, DELETE /session",
    "watch": """GET /session, POST /session, GET /algorithms, GET /workers, GET /metrics, GET /jobs,
        GET /jobs/{id}, GET /jobs/{id}/events, GET /jobs/{id}/metrics, GET /jobs/{id}/plot.svg,
        GET /sweeps, GET /sweeps/{id}""",
    "read": """GET /datasets, GET /datasets/{id}, GET /datasets/{id}/preview, GET /models,
        GET /models/{model}, GET /models/{model}/export, POST /models/{model}/predict,
        POST /models/{model}/evaluate, GET /jobs/{id}/output, GET /aliases, GET /aliases/{name},
        GET /aliases/{name}/history""",
    "train": """POST /datasets, POST /datasets/{id}/reread, DELETE /datasets/{id}, POST /jobs,
        POST /jobs/cancel, POST /jobs/{id}/cancel, DELETE /jobs/{id}, POST /sweeps,
        POST /sweeps/{id}/cancel, DELETE /sweeps/{id}, POST /models, DELETE /models/{model},
        POST /models/{model}/predictions, PUT /aliases/{name}, POST /aliases/{name}/rollback,
        DELETE /aliases/{name}""",
    "admin": "GET /keys, POST /keys, DELETE /keys/{name}",
}
LEAST_ROLE = {one.strip(): role for role, text in ROUTES.items() for one in text.split(",")}


def routes(api):
    paths = api.get("/openapi.json").json()["paths"]
    return [(method, path) for path, operations in paths.items() for method in operations]


def test_every_route_with_every_role(guarded, member):
    def status(method, path, token):
        guarded.api.cookies.clear()
        headers = {"Host": "fityard.example"} | ({"Authorization": token} if token else {})
        return guarded.api.request(method, path, headers=headers).status_code

    tokens = [("admin", "writer-secret"), ("read", "reader-secret")]
    tokens += [(role, member(role).token) for role in ROLES]
    assert {f"{m.upper()} {path}" for m, path in routes(guarded.api)} == LEAST_ROLE.keys()
    for route, least in LEAST_ROLE.items():
        method, path = route.split()
        for token in (None, "Bearer wrong", "Bearer fyk_wrong", "Bearer", "Basic writer-secret"):
            assert status(method, path, token) in ((200, 204) if least == "nobody" else (401,))
        for role, token in tokens:
            found = status(method, path, f"Bearer {token}")
            allowed = least == "nobody" or ROLES.index(role) >= ROLES.index(least)
            assert found not in (401, 403, 500) if allowed else found == 403, (route, role)
    assert status("get", "/jobs?token=writer-secret", None) == 401


def test_a_cookie_serves_only_our_own_pages(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False) as browser:
        reply = browser.post("/session", headers={"Authorization": "Bearer writer-secret"})
        assert "secret" not in reply.headers["set-cookie"]
        assert browser.get("/jobs").status_code == 200
        foreign = browser.post("/jobs", headers={"Origin": "http://127.0.0.1:1"})
        assert_problem(foreign, 401, "unauthorized")


def test_the_command_line_exits_with_2_for_a_bad_token(guarded):
    train = ["train", "ipm_pa", EXAMPLES / "classes.svm", "--url", guarded.url]
    assert "FITYARD_TOKEN" in fityard(*train, status=2).stderr
    assert "only read" in fityard(*train, read_token="reader-secret", status=2).stderr
    fityard(*train, token="writer-secret\n")


def test_without_a_token_every_route_refuses_other_sites(api):
    for method, path in [*routes(api), ("get", "/"), ("get", "/static/main.js")]:
        for headers, code in [
            ({"Host": "other.example:8000"}, "foreign_host"),
            ({"Host": "localhost.other.example"}, "foreign_host"),
            ({"Host": "192.0.2.1"}, "foreign_host"),
            ({"Origin": "https://other.example"}, "foreign_origin"),
            ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
            ({"Origin": "null"}, "foreign_origin"),
            ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, "foreign_origin"),
        ]:
            assert_problem(api.request(method, path, headers=headers), 403, code)


def test_our_own_pages_and_links_to_them_are_served(api, service):
    for headers in [
        {"Origin": service.url},
        {"Host": "localhost:9", "Origin": "http://localhost:9"},
        {"Host": "[::1]:8000"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ]:
        assert api.get("/jobs", headers=headers).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1"])
def test_listening_beyond_loopback_needs_a_token_or_the_flag(host):
    with pytest.raises(CannotStart, match=r"FITYARD_TOKEN.*--allow-anonymous"):
        require_guarded(host, 0, Settings(token=None))
    require_guarded(host, 0, Settings(token="x"))
    require_guarded(host, 0, Settings(token=None, allow_anonymous=True))


@pytest.mark.parametrize("role", ["serve", "api"])
def test_both_commands_check_their_address(role, tmp_path):
    settings = {"data_dir": tmp_path, "redis_url": f"unix://{tmp_path}/none"}
    # An address kept for documentation, which no machine has.
    result = fityard(role, "--host", "192.0.2.1", status=2, **settings)
    assert "--allow-anonymous" in result.stderr


def test_no_name_reaches_the_file_system(api, service):
    outside = service.folder / "planted.svm"
    outside.write_text("1 1:1\n0 2:1")
    for name in (str(outside), "../../planted.svm"):
        dataset = api.upload("1 5:1\n0 6:1\n1 7:1", name=name)
        assert (dataset["rows"], outside.read_text()) == (3, "1 1:1\n0 2:1")
        for field in ("dataset", "validation", "resume"):
            body = {"algorithm": "ipm_pa", "dataset": dataset["id"], field: name}
            assert api.post("/jobs", json=body).status_code == 422
    for path in ("/static/..%2fsettings.py", "/static/plotly/..%2f__init__.py", "/datasets/%2e%2e"):
        assert api.get(path).status_code == 404


def test_nothing_stored_or_uploaded_is_unpickled():
    unpickling = []
    for path in [*(ROOT / "app").rglob("*.py"), *(ROOT / "workers").rglob("*.py")]:
        source = path.read_text()
        if re.search(r"import (pickle|marshal|joblib)|from pickle|allow_pickle=True", source):
            unpickling.append(path)
        assert all("allow_pickle=False" in call for call in re.findall(r"np\.load\(.*", source)), (
            path
        )
    # Only a worker's messages to its own child are pickled, on a socket pair that has no address.
    assert unpickling == [ROOT / "workers" / "fityard_workers" / "engine" / "channel.py"]
