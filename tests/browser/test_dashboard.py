"""The dashboard in headless Chromium. A console error or a request to another host fails it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from fityard.algorithms.registry import ALGORITHMS
from tests.support.processes import Serve
from tests.support.samples import classes, csv_text

TOKEN = "a token"
MARKUP = "<img src=x onerror=alert(1)>'$(exit)"
PICTURES = {
    "ipm_pa": "Confusion matrix",
    "lasso": "Cross-validation",
    "generalized_lasso": "order of the features",
    "trend_filter": "Signal, fit and",
    "lda": "Topic 2",
    "mlp": "Network",
    "gam": "day with sky",
}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("demo"), "--demo") as serve:
        yield serve


@pytest.fixture
def visit(browser):
    faults, pages = [], []

    def visit(serve, path="", allowed=(), **context):
        page = browser.new_page(**{"viewport": {"width": 1200, "height": 800}} | context)
        pages.append(page)

        def heard(message):
            if message.type == "error" and not any(text in message.text for text in allowed):
                faults.append(message.text)

        page.on("console", heard)
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith((serve.url, "data:")) or faults.append(r.url))
        page.goto(f"{serve.url}/{path}")
        return page

    yield visit
    for page in pages:
        page.close()
    assert faults == []


def shoot(page, name):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{name} overflows"
    if folder := os.environ.get("FITYARD_SCREENSHOTS"):
        page.wait_for_timeout(700)
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def test_from_an_empty_install_with_a_token_to_a_model(visit, tmp_path):
    X, y = classes(rows=20_000, features=6, density=1)
    file = tmp_path / "trees.csv"
    file.write_text(
        csv_text([MARKUP, *"bcdef", "kind"], np.c_[X, np.array(["<b>oak</b>", "elm"])[y]])
    )
    with Serve(tmp_path, token=TOKEN) as serve:
        page = visit(serve, allowed=["401"])
        page.get_by_label("Token").fill(TOKEN)
        shoot(page, "sign-in")
        page.keyboard.press("Enter")
        expect(page.get_by_text("No jobs yet")).to_be_visible()
        shoot(page, "empty")
        page.get_by_role("link", name="Train your first model").press("Enter")
        page.locator("input[type=file]").set_input_files(file)
        expect(page.get_by_label("Target")).to_have_value("kind")
        expect(page.get_by_label("Algorithm")).to_have_value("ipm_pa")
        page.get_by_label("Name", exact=True).fill(MARKUP)
        page.get_by_label("epochs").fill("1000000")
        page.get_by_label("time_limit").fill("8")
        shoot(page, "new-job")
        page.keyboard.press("Enter")

        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        length = "document.querySelector('.js-plotly-plot')?.data?.[0].x.length"
        expect(page.locator(".js-plotly-plot .trace").first).to_be_attached()
        drawn = page.evaluate(length)
        shoot(page, "running")
        expect(page.get_by_role("link", name="Open model")).to_be_visible()
        assert page.evaluate(length) > drawn > 0
        expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)

        command = page.locator("pre").inner_text().replace('"time_limit":8', '"time_limit":0.1')
        shell = {"PATH": os.environ["PATH"], "FITYARD_TOKEN": TOKEN}
        again = json.loads(
            subprocess.run(["sh", "-c", command], env=shell, capture_output=True).stdout
        )
        assert (again["name"], again["state"]) == (MARKUP, "succeeded")

        page.get_by_role("link", name="Open model").click()
        expect(page.locator(".confusion")).to_contain_text("<b>oak</b>")
        expect(page.locator(".weights").first).to_contain_text(MARKUP)
        for curve in ("ROC curve", "Precision and recall", "Calibration"):
            drawn = page.get_by_role("img", name=f"{curve} of elm").locator(".js-line")
            expect(drawn.first).to_be_attached()
        expect(page.get_by_text("The positive class is")).to_contain_text("elm")
        page.get_by_role("button", name="Predict").click()
        expect(page.locator("form .weights")).to_contain_text("%")
        expect(page.get_by_text("Prediction:")).to_contain_text(["<b>oak</b>", "elm"][y[0]])
        with page.expect_download() as download:
            page.get_by_role("link", name="Download json").click()
        assert json.loads(download.value.path().read_text())["classes"] == ["<b>oak</b>", "elm"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_has_a_job_page_a_picture_and_a_form(visit, demo, algorithm):
    job = demo.api.get("/jobs", params={"algorithm": algorithm}).json()["items"][-1]
    page = visit(demo, f"#/jobs/{job['id']}")
    expect(page.locator(".js-plotly-plot .trace").first).to_be_attached()
    shoot(page, f"job-{algorithm}")
    page.get_by_role("link", name="Open model").click()
    expect(page.get_by_role("heading", name=PICTURES[algorithm])).to_be_visible()
    if algorithm != "trend_filter":
        page.get_by_role("button", name="Predict").click()
        expect(page.locator("[aria-live]").locator("b, .weights").first).to_be_visible()
    expect(page.locator(".chart:not(.js-plotly-plot)")).to_have_count(0)
    shoot(page, f"model-{algorithm}")

    page.goto(f"{demo.url}/#/datasets/{job['dataset']}")
    expect(page.get_by_text("First rows")).to_be_visible()
    shoot(page, f"dataset-{algorithm}")
    page.get_by_role("link", name="Train on it").click()
    page.get_by_label("Algorithm").select_option(algorithm)
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("link", name="Open model")).to_be_visible()


def test_the_list_is_live_filters_and_compares(visit, demo):
    page = visit(demo, "#/jobs")
    expect(page.locator("tbody")).to_contain_text("baseline")
    dataset = {"id": demo.api.get("/jobs?algorithm=ipm_pa").json()["items"][0]["dataset"]}
    jobs = [
        demo.api.train("ipm_pa", dataset, params={"C": C}, name=f"C={C}", labels={"run": "x"})
        for C in (1.0, 0.01)
    ]
    endless = demo.api.start("ipm_pa", dataset, params={"epochs": 10**6}, name="endless")
    expect(page.locator("progress")).to_be_visible()
    shoot(page, "jobs")
    page.get_by_label("Filter by label").fill("run:x")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(2)
    for job in jobs:
        page.get_by_label(f"Compare {job['name']}").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("tr.differs").last).to_have_text(re.compile(r"C10\.01"))
    expect(page.locator(".js-plotly-plot .trace").first).to_be_attached()
    shoot(page, "compare")

    page.get_by_role("link", name="Workers").click()
    expect(page.get_by_role("link", name=endless["id"])).to_be_visible()
    shoot(page, "workers")
    page.get_by_role("link", name=endless["id"]).click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".state")).to_have_text("cancelled")
    page.goto(f"{demo.url}/#/jobs/{jobs[0]['id']}")
    expect(page.locator(".state")).to_have_text("succeeded")
    page.get_by_role("button", name="Run again").click()
    expect(page).not_to_have_url(re.compile(jobs[0]["id"]))
    expect(page.get_by_role("link", name="Open model")).to_be_visible()


def test_a_dataset_is_read_again_with_no_marker_of_missing_values(visit, demo):
    dataset = demo.api.upload("region\ty\nNA\t1\nEU\t2\n", delimiter="tab")
    page = visit(demo, f"#/datasets/{dataset['id']}")
    expect(page.locator("thead")).to_contain_text("1 missing")
    page.get_by_text("Other options").click()
    expect(page.get_by_label("delimiter")).to_have_value("tab")
    page.get_by_label("missing").fill('""')
    page.get_by_role("button", name="Read as a new dataset").click()
    expect(page.locator("tbody")).to_contain_text("NA")


def test_a_predictions_warnings_are_shown(visit, demo):
    dataset = demo.api.upload("x,y\n1,2\n2,4\n3,6\n")
    job = demo.api.train("lasso", dataset, target="y", params={"alpha": 0.01}, validation=0)
    page = visit(demo, f"#/models/{job['model']}")
    rows = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"x\n1\n2\n\nSource: us\n"}
    page.locator("input[type=file]").set_input_files(rows)
    expect(page.get_by_text("left out as notes")).to_be_visible()


def test_a_model_is_explained_without_its_dataset_and_new_rows_show_drift(visit, demo):
    def flats(least):
        rows = [[least + k % 50, ["ash", "oak"][k % 2], k % 50 + k % 2 * 9] for k in range(400)]
        return csv_text([MARKUP, "town", "rent"], rows)

    dataset = demo.api.upload(flats(20), name="flats.csv")
    job = demo.api.train("lasso", dataset, target="rent")
    demo.api.delete(f"/datasets/{dataset['id']}").raise_for_status()
    page = visit(demo, f"#/models/{job['model']}", allowed=["404"])
    importance = page.locator(".card", has_text="Importance of the columns")
    expect(importance.locator("td:first-child")).to_have_text([MARKUP, "town"])
    expect(page.locator("datalist option")).to_have_text(["ash", "oak"])
    page.get_by_label(MARKUP).fill("69")
    page.get_by_role("button", name="Explain").click()
    expect(page.locator("form .weights td:first-child")).to_have_text([MARKUP, "town"])
    shoot(page, "explanation")
    rows = {"name": "a.csv", "mimeType": "text/csv", "buffer": flats(50).encode()}
    page.locator("input[type=file]").set_input_files(rows)
    expect(page.get_by_text("400 predictions")).to_be_visible()
    page.get_by_role("button", name="Evaluate on the file").click()
    expect(page.locator(".drift td:first-child")).to_have_text([MARKUP])
    shoot(page, "drift")

    path, files = f"/models/{job['model']}/predictions", {"file": ("a.csv", rows["buffer"])}
    batch = demo.api.post(path, files=files).raise_for_status().json()
    page.goto(f"{demo.url}/#/jobs?kind=predict")
    page.get_by_role("link", name=batch["id"]).click()
    expect(page.locator(".drift td:first-child")).to_have_text([MARKUP])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 401
    shoot(page, "predict-job")


def test_an_alias_shows_its_moves_rolls_back_and_is_evaluated(visit, demo):
    content = csv_text(["x", "y"], [[k, 2 * k] for k in range(50)])
    dataset = demo.api.upload(content)
    good, poor = (
        demo.api.train("lasso", dataset, target="y", params={"alpha": alpha}, promote="shop")
        for alpha in (0.01, 1e6)
    )
    page = visit(demo, "#/aliases")
    page.get_by_role("link", name="shop").click()
    expect(page.get_by_text(f"a worse model than {good['model']}")).to_be_visible()
    expect(page.locator("tbody tr").first).to_contain_text(poor["id"])
    expect(page.locator(".js-plotly-plot .trace").first).to_be_attached()
    shoot(page, "alias")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("tbody tr").first).to_contain_text(f"3rollback{good['model']}")
    page.get_by_role("link", name=good["model"]).first.click()
    rows = {"name": "a.csv", "mimeType": "text/csv", "buffer": content.encode()}
    page.locator("input[type=file]").set_input_files(rows)
    expect(page.get_by_text("50 predictions")).to_be_visible()
    page.get_by_role("button", name="Evaluate on the file").click()
    expect(page.get_by_text("Scored on 50 rows")).to_be_visible()
    expect(page.get_by_text("on which the model has trained")).to_be_visible()
    shoot(page, "evaluation")


def test_refusals_failures_and_gates_are_shown(visit, demo):
    page = visit(demo, "#/datasets", allowed=["422"])
    odd = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"d,y\n03/04/2025,1\n"}
    page.locator("input[type=file]").set_input_files(odd)
    expect(page.get_by_role("alert")).to_contain_text("dates=dmy")
    page.get_by_text("Reading options").click()
    page.get_by_label("dates").fill("dmy")
    shoot(page, "datasets")
    page.get_by_role("button", name="Read it again").click()
    expect(page.locator("tbody")).to_contain_text("2025-04-03")

    dataset = demo.api.upload("1 1:1e-150\n0 2:1e-150\n" * 5)
    job = demo.api.submit(
        "ipm_pa", dataset, wait=60, params={"C": 1e300, "fit_intercept": False}
    ).json()
    page.goto(f"{demo.url}/#/jobs/{job['id']}")
    expect(page.get_by_role("alert")).to_contain_text("diverged")

    job = demo.api.train("ipm_pa", dataset, gate={"val_accuracy": {"min": 1.5}})
    page.goto(f"{demo.url}/#/jobs/{job['id']}")
    expect(page.get_by_text("Gate failed")).to_be_visible()
    expect(page.get_by_text("must be at least 1.5")).to_be_visible()
    shoot(page, "gate")


def test_a_narrow_dark_window(visit, demo):
    job = demo.api.get("/jobs?algorithm=lasso").json()["items"][-1]
    for name, path in {
        "jobs": "jobs",
        "job": f"jobs/{job['id']}",
        "model": f"models/{job['model']}",
        "new": "new",
    }.items():
        page = visit(demo, f"#/{path}", viewport={"width": 380, "height": 700}, color_scheme="dark")
        expect(page.locator(".card").first).to_be_visible()
        expect(page.locator(".chart:not(.js-plotly-plot)")).to_have_count(0)
        expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 27)")
        shoot(page, f"narrow-{name}")


def test_the_reference_needs_no_internet(visit, demo):
    expect(visit(demo, "docs").get_by_text("Submit Job")).to_be_visible()
    assert "unsafe" not in demo.api.get("/").headers["content-security-policy"]
