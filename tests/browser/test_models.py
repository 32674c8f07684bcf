"""A model's page: its pictures, trying a row, scoring a file, its aliases and its exports."""

import json
import random
from secrets import token_hex

import pytest
from playwright.sync_api import expect

from fityard.algorithms.registry import ALGORITHMS
from fityard.local.demo import DEMOS
from tests.support.pages import (
    MARKUP,
    PHONE,
    button,
    check,
    choose,
    downloaded,
    labelled,
    link,
    sees,
    shown_id,
    started,
    traces,
    unfold,
)
from tests.support.samples import csv_text

PICTURES = {
    "ipm_pa": "ROC curve",
    "lasso": "Cross-validation",
    "generalized_lasso": "order of the features",
    "trend_filter": "Signal, fit and",
    "lda": "Topic 2",
    "mlp": "Calibration",
    "gam": "day with sky",
}


def flats(least=20, count=400):
    rows = [[k, least + k % 50, ["ash", "oak"][k % 2], k % 50 + k % 2 * 9] for k in range(count)]
    return csv_text(["flat", MARKUP, "town", "rent"], rows)


@pytest.fixture(scope="module")
def rents(api):
    dataset = api.upload(flats(), name="flats.csv")
    job = api.train("lasso", dataset, target="rent", exclude=["flat"])
    api.delete(f"/datasets/{dataset['id']}").raise_for_status()
    return f"#/models/{job['model']}"


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_is_run_again_pictured_and_tried(visit, api, algorithm):
    (demo,) = (demo for demo in DEMOS if demo.job["algorithm"] == algorithm)
    dataset = api.upload(demo.make_file(random.Random(0)), name=demo.file_name)
    job = api.train(dataset=dataset, **demo.job)
    is_dark_phone = list(ALGORITHMS).index(algorithm) % 2
    page = visit(f"#/jobs/{job['id']}", **PHONE | {"color_scheme": "dark"} if is_dark_phone else {})
    link(page, "Run again").click()
    assert api.export(started(page, api)) == api.export(job)
    link(page, "Open model").click()
    expect(page.get_by_role("heading", name=PICTURES[algorithm])).to_be_visible()
    if algorithm != "trend_filter":
        if algorithm == "lda":
            page.locator(".try textarea").fill("rain and wind, then a storm")
        button(page, "Predict").click()
        answer = page.locator(".try [aria-live]").locator(".answer, .weights").first
        expect(answer).to_contain_text("Topic" if algorithm == "lda" else "Prediction:")
    if algorithm == "lasso":
        lines = [trace["name"] for trace in traces(page, "Path")]
        expect(page.locator(".legend li")).to_have_text(lines)
    check(page, f"model-{algorithm}")


def test_a_misspelt_level_or_a_blank_field_draws_a_note(visit, rents):
    page = visit(rents, allowed=["404"])
    importance = page.get_by_role("group", name="Importance").locator("td:first-child")
    expect(importance).to_have_text([MARKUP, "town"])
    expect(page.locator(".try datalist option")).to_have_count(2)
    notes = page.locator(".try .notice")
    labelled(page, MARKUP).fill("69")
    button(page, "Explain").click()
    expect(page.get_by_role("group", name="Effects").locator("td:first-child")).to_have_text(
        [MARKUP, "town"]
    )
    expect(notes).to_have_count(0)
    for value, said in (("oka", "'oka'"), ("", "town")):
        labelled(page, "town").fill(value)
        expect(page.locator(".answer")).to_have_count(0)
        button(page, "Predict").click()
        expect(notes).to_contain_text(said)


def test_a_model_of_401_columns_and_a_wide_matrix_can_be_tried(visit, api):
    draw = random.Random(0)
    rows = [[round(draw.random(), 2) for _ in range(401)] for _ in range(80)]
    dataset = api.upload(
        csv_text([*(f"c{k}" for k in range(401)), "y"], [[*row, 100 * row[400]] for row in rows])
    )
    job = api.train("lasso", dataset, target="y", params={"alpha": 0.001})
    page = visit(f"#/models/{job['model']}")
    labelled(page, "Find a column").fill("c400")
    labelled(page, "c400").fill("0.9")
    button(page, "Predict").click()
    expect(page.locator(".answer b")).to_have_text("90")

    wide = api.upload("".join(f"{row % 2} {row % 2 + 1}:1 {row + 3}:1\n" for row in range(1500)))
    page.open(f"models/{api.train('ipm_pa', wide)['model']}")
    labelled(page, "Features").fill("2:1 7:1")
    button(page, "Predict").click()
    expect(page.locator(".answer b")).to_have_text("1")


def test_a_late_reply_is_ignored_and_work_is_shown(visit, rents):
    page, held = visit(rents, allowed=["404"]), []
    page.route("**/predict", lambda route: held.append((route, route.request)), times=1)
    choose(page, "slow.csv", flats(count=7))
    sees(page, "Reading slow.csv")
    choose(page, "quick.csv", flats(count=3))
    sees(page, "3 predictions for quick.csv")
    held[0][0].continue_()
    page.wait_for_timeout(500)
    expect(page.locator(".score h3")).to_have_text("3 predictions for quick.csv")


def test_a_file_is_scored_with_options_downloaded_evaluated_and_given_to_a_worker(visit, rents):
    page = visit(rents, allowed=["404", "422"])
    unfold(page, "Options")
    labelled(page, "Columns to copy").fill("flat")
    choose(page, "new.csv", (flats(50) + "\nSource: Köln\n").encode("cp1252"))
    button(page, "Encoding: Western (cp1252)").click()
    sees(page, "400 predictions for new.csv")
    sees(page, "left out as notes")
    lines = downloaded(page, button(page, "Download predictions")).splitlines()
    assert (lines[0], len(lines)) == (b"flat,prediction", 401)
    button(page, "Evaluate").click()
    sees(page, "Scored on 400 rows of new.csv")
    expect(page.locator(".drift td:first-child")).to_have_text([MARKUP])
    check(page, "evaluation")
    button(page, "Predict on a worker").click()
    output = page.get_by_role("link", name="Download CSV")
    assert downloaded(page, output).splitlines() == lines
    check(page, "predict-job")


def test_all_of_a_signals_knots_are_drawn(visit, api):
    signal = csv_text(["level"], [[row // 3 % 2] for row in range(2982)])
    job = api.train("trend_filter", api.upload(signal), params={"lam": 0.01})
    page = visit(f"#/models/{job['model']}")
    sizes = {trace["name"]: len(trace["x"]) for trace in traces(page, "993 knots")}
    assert (sizes["knots"], sizes["fit"]) == (993, 2982)
    sees(page, f"The dots are {sizes['signal']} of the signal's 2,982 values")


def test_models_are_listed_aliased_rolled_back_exported_and_imported(visit, api):
    alias, dataset = (
        f"a{token_hex(3)}",
        api.upload(csv_text(["x", "y"], [[k, 2 * k] for k in range(50)])),
    )
    good = api.train(
        "lasso", dataset, target="y", params={"alpha": 0.01}, name=f"{alias} good", promote=alias
    )
    poor = api.train("lasso", dataset, target="y", params={"alpha": 1e6}, name=f"{alias} poor")
    page = visit("#/models", allowed=["404"])  # other models' datasets are deleted
    labelled(page, "Search the models").fill(alias)
    expect(page.locator(".count")).to_have_text("2 models")
    check(page, "models")
    link(page, poor["name"]).click()
    labelled(page, "Alias").fill(alias)
    button(page, "Give it this alias").click()
    sees(page, "a worse model than")
    expect(button(page, "Delete")).to_be_disabled()
    assert json.loads(downloaded(page, button(page, "Download json")))["model"] == poor["model"]
    export = downloaded(page, button(page, "Download npz"))
    link(page, alias).first.click()
    button(page, "Roll back").click()
    expect(page.locator("tbody tr").first).to_contain_text(f"3rolled back{good['name']}")
    check(page, "alias")
    button(page, "Delete").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Aliases")
    assert api.get(f"/aliases/{alias}").status_code == 404
    link(page, "Models").click()
    unfold(page, "Import a model")
    choose(page, "model.npz", export)
    assert api.get(f"/models/{shown_id(page, 'models')}").json()["imported_from"] == poor["model"]
    sees(page, "imported from a file")
