"""Signing in, roles and keys, and a service that comes and goes."""

import subprocess
from contextlib import ExitStack, contextmanager
from secrets import token_hex

import pytest
from playwright.sync_api import expect

from fityard.local.redis_server import private_redis
from fityard.settings import Settings
from tests.support.commands import EXAMPLES, FITYARD
from tests.support.failover import free_port
from tests.support.nginx import documented_location, nginx
from tests.support.pages import (
    MARKUP,
    button,
    check,
    choose,
    labelled,
    link,
    sees,
    sign_in,
    traces,
)
from tests.support.processes import environment, until

CLASSES = EXAMPLES / "classes.svm"


@pytest.fixture
def behind_tls(guarded, tmp_path):
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out certificate"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = "ssl_certificate certificate; ssl_certificate_key key;"
    with nginx(tmp_path, tls + documented_location(guarded.url), "ssl") as port:
        yield f"https://127.0.0.1:{port}/fityard"


def test_signing_in_and_out_behind_a_tls_proxy(visit, behind_tls):
    page = visit(url=behind_tls, allowed=["401"], ignore_https_errors=True)
    sign_in(page, "wröng")
    expect(page.get_by_role("alert")).to_contain_text("ask an admin for a key")
    expect(page.locator("main")).not_to_contain_text("Bearer")
    check(page, "sign-in")
    sign_in(page, "writer-secret")
    link(page, "New job").click()
    (cookie,) = page.context.cookies()
    assert (cookie["secure"], cookie["httpOnly"], cookie["path"]) == (True, True, "/fityard")
    choose(page, "classes.svm", CLASSES.read_bytes())
    button(page, "Start training").click()
    assert traces(page, "loss")
    button(page, "Sign out").click()
    expect(labelled(page, "Token")).to_be_visible()
    assert page.context.cookies() == []


def test_an_admin_makes_a_key_and_its_revocation_signs_its_browser_out(visit, guarded):
    name, page = f"k{token_hex(3)}", visit("#/keys", guarded.url, ["401"])
    sign_in(page, "writer-secret")
    labelled(page, "Name").fill(name)
    labelled(page, "Role").select_option("watch")
    button(page, "Make the key").click()
    wall = visit(url=guarded.url, allowed=["401"])
    sign_in(wall, page.locator(".token").inner_text())
    sees(wall, f"{name} (watch)")
    expect(wall.locator("nav a")).to_have_text(["Jobs", "Sweeps", "Workers", "API"])
    check(page, "keys")
    button(page, f"Revoke {name}").click()
    expect(button(page, f"Revoke {name}")).to_have_count(0)
    wall.open("workers")
    sees(wall, "your token is no longer valid")


@pytest.mark.parametrize("role", ["train", "read", "watch"])
def test_what_a_role_may_not_do_is_disabled(visit, guarded, member, role):
    ann = member()
    job = ann.train("ipm_pa", CLASSES, promote=ann.name)
    page = visit(f"#/jobs/{job.id}", guarded.url, ["401"])
    sign_in(page, member(role).token)
    reason = f"Only {ann.name} or an admin" if role == "train" else f"Your role, {role},"
    expect(button(page, "Delete")).to_be_disabled()
    assert reason in button(page, "Delete").get_attribute("title")
    expect(link(page, "Run again")).to_have_count(int(role == "train"))
    if role != "watch":
        link(page, ann.name).click()
        expect(button(page, "Roll back")).to_be_disabled()


@contextmanager
def running(role, *arguments, **settings):
    command = [*FITYARD, role, *map(str, arguments)]
    with subprocess.Popen(
        command, env=environment(**settings), stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield
        finally:
            process.terminate()


def test_from_an_empty_install_through_a_restart_to_a_worker_that_comes_late(visit, tmp_path):
    port = free_port()
    with ExitStack() as stack:
        _, redis_url = stack.enter_context(private_redis(tmp_path / "redis", Settings()))
        settings = {"redis_url": redis_url, "data_dir": tmp_path}
        with running("api", "--port", port, **settings):
            ready = ["curl", "-sf", "--noproxy", "*", f"http://127.0.0.1:{port}/readyz"]
            until(lambda: subprocess.run(ready, capture_output=True).stdout, 120)
            page = visit(url=f"http://127.0.0.1:{port}", allowed=["ERR_"])
            link(page, "Train your first model").click()
            choose(page, "classes.svm", CLASSES.read_bytes())
            labelled(page, "Name").fill(MARKUP)
            page.keyboard.press("Enter")
            sees(page, "This job needs a worker, and none is running")
        link(page, "Jobs").click()
        sees(page, "The service does not answer")
        stack.enter_context(running("api", "--port", port, **settings))
        expect(link(page, MARKUP)).to_be_visible(timeout=120_000)
        expect(page.locator(".offline")).to_have_count(0)
        link(page, MARKUP).click()
        stack.enter_context(running("worker", "--backends", "cpu", **settings))
        expect(link(page, "Open model")).to_be_visible(timeout=300_000)
        expect(page.locator(".notice")).to_have_count(0)
        link(page, "Workers").click()
        sees(page, "idle")
        check(page, "workers")
        page.close()


def test_the_reference_needs_no_internet(visit, api):
    sees(visit("docs"), "Submit Job")
    assert "unsafe" not in api.get("/").headers["content-security-policy"]
