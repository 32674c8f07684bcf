"""The list of jobs, a job's page, and comparisons."""

import json
import os
import re
import subprocess
from secrets import token_hex

import pytest
from playwright.sync_api import expect

from tests.support.pages import (
    ENDLESS,
    MARKUP,
    PHONE,
    button,
    check,
    downloaded,
    labelled,
    link,
    sees,
    shown_id,
    started,
    traces,
    unfold,
)
from tests.support.processes import until
from tests.support.samples import classes, csv_text, libsvm_text

LONG = "the nightly retraining of the churn model for the northern region, with a longer window"


@pytest.fixture(scope="module")
def rows(api):
    return api.upload(libsvm_text(*classes(rows=2000)), name="clicks.svm")


@pytest.fixture
def tag():
    return f"t{token_hex(3)}"


def test_a_failed_gate_is_plain_in_the_list_the_filter_and_the_pages(visit, api, rows, tag):
    api.train("ipm_pa", rows, name=f"{tag} good")
    job = api.train("ipm_pa", rows, name=f"{tag} poor", gate={"val_auc": {"min": 1.5}}, promote=tag)
    page = visit(f"#/jobs?q={tag}")
    expect(page.locator(".state")).to_have_text(["gate failed", "succeeded"])
    expect(link(page, "clicks.svm")).to_have_count(2)
    for choice, name in (("passed", "good"), ("not_passed", "poor"), ("rejected", "poor")):
        labelled(page, "Filter by state").select_option(choice)
        expect(page.locator("td.name:not(.wide) a")).to_have_text([f"{tag} {name}"])
    link(page, job["name"]).click()
    expect(page.locator(".state.failed")).to_have_text("gate failed")
    sees(page, "must be at least 1.5")
    sees(page, f"The alias {tag} was not moved, since this job did not pass")
    check(page, "gate")
    link(page, "Open model").click()
    expect(page.get_by_role("alert")).to_contain_text("failed its gate")


def test_an_old_job_says_that_its_alias_has_moved(visit, api, rows, tag):
    old = api.train("ipm_pa", rows, promote=tag)
    page = visit(f"#/jobs/{old['id']}", allowed=["404"])
    sees(page, "still names its model")
    api.train("ipm_pa", rows, promote=tag, name="newer")
    sees(page, "has since moved to newer")
    expect(link(page, "Open model")).to_have_attribute("href", f"#/models/{old['model']}")
    api.delete(f"/aliases/{tag}")
    page.reload()
    sees(page, "has since been deleted")


def test_a_comparison_shows_every_difference_and_ranks_only_like_with_like(visit, api):
    X, y = classes(rows=600, features=4, density=1)
    table = [
        [*x, ["no", "yes"][label], ["low", "high"][int(x[0] > 0)]]
        for x, label in zip(X, y, strict=True)
    ]
    dataset = api.upload(csv_text([*"abcd", "y", "easy"], table))
    same = {"target": "y", "features": [*"abcd"], "name": LONG}
    changes = [
        {},
        {"features": ["a"]},
        {"target": "easy"},
        {"validation": {"folds": 3}},
        {"early_stopping": {"patience": 1}, "seed": 1},
    ]
    jobs = [api.train("ipm_pa", dataset, **same | change) for change in changes]
    assert max(jobs, key=lambda job: job["metrics"]["val_auc"]) == jobs[2]
    for count, options in ((5, {}), (3, PHONE)):
        page = visit(f"#/compare/{','.join(job['id'] for job in jobs[:count])}", **options)
        auc = page.get_by_role("row", name=re.compile("^val_auc ")).locator("td")
        expect(auc.nth(0)).to_contain_text("best of A, B")
        expect(auc.filter(has_text="best")).to_have_count(1)
        differing = set(page.locator("tr.differs th").all_inner_texts())
        assert {"target", "features"} <= differing
        assert count == 3 or {"held out", "early stopping", "seed"} <= differing
        expect(page.locator(".runs b")).to_have_text([*"ABCDE"[:count]])
        assert len(set(page.locator(".runs li > span").all_inner_texts())) == count
        assert page.evaluate(
            "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
        )
        check(page, f"compare-{count}")


def test_a_double_click_is_one_action(visit, api, rows, tag):
    page = visit(f"#/new/{rows['id']}")
    labelled(page, "Name").fill(tag)
    unfold(page, "Parameters")
    labelled(page, "epochs").fill("1000000")
    button(page, "Start training").dblclick()
    job = {"id": shown_id(page, "jobs")}
    cancel = button(page, "Cancel").bounding_box()
    for _ in range(2):  # slowly, so that the second lands on whatever has taken its place
        page.mouse.click(cancel["x"] + 5, cancel["y"] + 5)
        expect(page.locator(".state")).to_have_text("cancelled")
    assert [one["id"] for one in api.get(f"/jobs?q={tag}").json()["items"]] == [job["id"]]
    link(page, "Run again").dblclick()
    expect(labelled(page, "epochs")).to_have_value("1000000")
    assert api.get(f"/jobs?q={tag}&total=true").json()["total"] == 1


def test_a_resumed_job_is_run_again_and_reproduced_as_the_same_model(visit, api, rows):
    first = api.train("mlp", rows, params={"hidden": [4], "epochs": 2}, name=MARKUP, seed=2**62 + 1)
    page = visit(f"#/jobs/{first['id']}")
    link(page, "Train further").click()
    labelled(page, "learning_rate").fill("0.05")
    job = started(page, api)
    assert (job["resume"], job["params"]["epochs"]) == (first["id"], 4)
    unfold(page, "Reproduce it")
    command = ["sh", "-c", page.locator("pre").inner_text()]
    copy = json.loads(subprocess.check_output(command, env={"PATH": os.environ["PATH"]}))
    link(page, "Run again").click()
    again = started(page, api)
    assert api.export(copy) == api.export(again) == api.export(job)
    assert (copy["name"], copy["resume"], again["resume"]) == (MARKUP, first["id"], first["id"])


def test_jobs_are_searched_sorted_counted_and_ticked_across_pages(visit, api, rows, tag):
    fields = {"labels": {"run": tag}, "params": {"epochs": 1}}
    jobs = [api.train("ipm_pa", rows, name=f"{tag} {n:02}", seed=n, **fields) for n in range(55)]
    page = visit("#/jobs")
    labelled(page, "Filter by label").fill(tag)
    sees(page, "A label has a key and a value")
    expect(page.locator("tbody tr")).to_have_count(0)
    labelled(page, "Filter by label").fill(f"run:{tag}")
    expect(page.locator(".count")).to_have_text("55 jobs")
    assert len(downloaded(page, button(page, "Download CSV")).splitlines()) == 56
    labelled(page, f"Compare {tag} 54").check()
    link(page, "Next page").click()
    labelled(page, f"Compare {tag} 00").check()
    page.go_back()
    expect(labelled(page, f"Compare {tag} 54")).to_be_checked()

    far = link(page, f"{tag} 20")
    far.focus()
    waiting = api.submit("mlp", rows, backend="cuda", name=f"{tag} new", **fields).json()
    expect(page.locator(".count")).to_have_text("56 jobs")
    expect(far).to_be_focused()
    scrolled = page.evaluate("scrollY")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{tag} 20")
    page.go_back()
    expect(far).to_be_focused()
    assert page.evaluate("scrollY") == scrolled > 500

    button(page, "Cancel all").click()
    until(lambda: api.job(waiting)["state"] == "cancelled")
    labelled(page, "Sort").select_option("-val_auc")
    best = max(reversed(jobs), key=lambda job: job["metrics"]["val_auc"])
    expect(page.locator("td.name a").first).to_have_text(best["name"])
    check(page, "jobs")
    labelled(page, "Search by name").fill(f"{tag.upper()} 1")
    expect(page.locator(".count")).to_have_text("10 jobs")
    link(page, "Compare 2").click()
    expect(page.locator(".runs a")).to_have_text([f"{tag} 54", f"{tag} 00"])


def test_a_large_metric_is_readable(visit, api):
    prices = csv_text(["x", "y"], [[k, 22_000 * (-1) ** k + k] for k in range(200)])
    job = api.train("lasso", api.upload(prices), target="y")
    assert 4e8 < job["metrics"]["val_mse"] < 6e8
    page = visit(f"#/jobs/{job['id']}", **PHONE)
    value = page.locator(".tiles .card", has_text="val_mse").locator("b")
    expect(value).to_have_text(f"{job['metrics']['val_mse'] / 1e6:.4g}M")
    assert page.evaluate(
        "[...document.querySelectorAll('.tiles b')].every(b => b.scrollWidth <= b.clientWidth)"
    )


def test_a_swipe_over_a_live_chart_scrolls_and_the_chart_follows_dark_mode(visit, api, rows):
    job = api.start("ipm_pa", rows, **ENDLESS)
    page = visit(f"#/jobs/{job['id']}", **PHONE)
    drawn = traces(page, "loss")[0]
    chart = page.get_by_role("img", name="loss").first
    chart.scroll_into_view_if_needed()
    box, before = chart.bounding_box(), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 6, "touchEnd"]):
        point = {"x": box["x"] + 150 + 3 * step, "y": box["y"] + 190 - 20 * step}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point] * (step < 7)})
    until(lambda: page.evaluate("scrollY") > before + 50, what="the page to scroll")
    until(lambda: traces(page, "loss")[0]["x"][-1] > drawn["x"][-1], what="the curve to grow")
    assert chart.evaluate("chart => chart.layout.xaxis.autorange")
    api.post(f"/jobs/{job['id']}/cancel")
    page.emulate_media(color_scheme="dark")
    until(lambda: traces(page, "loss")[0]["line"]["color"] != drawn["line"]["color"])


def test_a_wait_a_failure_and_a_deletion_are_told_with_a_next_step(visit, api, rows):
    job = api.submit("mlp", rows, backend="cuda", params={"epochs": 1}).json()
    page = visit(f"#/jobs/{job['id']}", allowed=["404"])
    sees(page, "This job needs a worker with a GPU")
    check(page, "waiting")
    link(page, "train it on the CPU").click()
    api.post(f"/jobs/{job['id']}/cancel")
    assert started(page, api)["backend"] == "cpu"
    button(page, "Delete").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Jobs")
    page.go_back()
    expect(page.get_by_role("alert")).to_contain_text("It may have been deleted")
    expect(page.locator("main")).not_to_contain_text("GET /")
    expect(link(page, "Go to the list of jobs")).to_be_visible()

    tiny = api.upload("1 1:1e-150\n0 2:1e-150\n" * 5)
    failed = api.submit("ipm_pa", tiny, wait=60, params={"C": 1e300, "fit_intercept": False}).json()
    page.open(f"jobs/{failed['id']}")
    expect(page.get_by_role("alert")).to_contain_text("diverged")
