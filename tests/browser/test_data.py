"""Uploading, reading a file again, and the form that starts a job."""

import random
from secrets import token_hex

import pytest
from playwright.sync_api import expect

from tests.support.pages import (
    MARKUP,
    button,
    check,
    choose,
    labelled,
    link,
    sees,
    shown_id,
    started,
    traces,
    unfold,
)
from tests.support.samples import classes, csv_text, libsvm_text


def orders(rows=300):
    draw = random.Random(0)
    header = ["shop", "day", "note", "size", "leak", "count", "late"]
    words = ["the parcel came on time and whole", "we waited for a week, and then some more"]
    cells = []
    for row in range(rows):
        size = draw.random()
        late = size + draw.gauss(0, 0.2) > 0.6
        day = f"2025-{row % 12 + 1:02}-{row % 28 + 1:02}"
        note = f"{words[late].replace(',', '')} order {row}"
        cells.append(
            [f"s{row % 20}", day, note, f"{size:.3f}", int(late), 1 + row % 3, ["no", "yes"][late]]
        )
    return csv_text(header, cells)


def test_options_belong_to_one_file(visit, api):
    page = visit("#/new")
    unfold(page, "Reading options")
    labelled(page, "Lines to skip above").fill("1")
    labelled(page, "Column names").fill("town,y")
    labelled(page, "Encoding").select_option("cp1252")
    choose(page, "first.csv", "a title\nKöln,1\nBonn,2\nKöln,3\n".encode("cp1252"))
    expect(labelled(page, "Target")).to_have_value("y")
    choose(page, "second.csv", "city,rent\nMünchen,1\nUlm,2\nMünchen,3\n")
    expect(labelled(page, "Target")).to_have_value("rent")
    link(page, "See its rows and types").click()
    expect(page.get_by_role("group", name="First rows")).to_contain_text("München")
    assert api.get(f"/datasets/{shown_id(page, 'datasets')}").json()["options"] == {
        "name": "second.csv"
    }


def test_a_refused_file_starts_no_job_and_uploads_once_it_is_mended(visit, api, tmp_path):
    page = visit(f"#/new/{api.upload(orders())['id']}", allowed=["422"])
    expect(button(page, "Start training")).to_be_enabled()
    file = tmp_path / "mended.csv"
    file.write_text("a,b\n1,2\n3,4,5\n6,7\n8,9\n")
    page.locator(".drop input").set_input_files(file)
    expect(page.locator(".excerpt .fault")).to_have_text("33,4,5")
    expect(button(page, "Start training")).to_have_count(0)
    assert page.locator(".drop input").input_value() == ""  # or a browser would report no change
    check(page, "refused")
    file.write_text("a,b\n1,2\n3,4\n6,7\n8,9\n")
    page.locator(".drop input").set_input_files(file)
    expect(labelled(page, "Target")).to_have_value("b")


@pytest.mark.parametrize(
    ("content", "fix", "cell"),
    [
        (b"d,y\n03/04/2025,1\n", "Dates: day first", "2025-04-03"),
        ("town,y\nKöln,1\n".encode("cp1252"), "Encoding: Western (cp1252)", "Köln"),
        (b"area,price\nm2,EUR\n50,100\n60,120\n70,141\n", "Lines to leave out: 2", "141"),
    ],
)
def test_a_refused_files_fix_is_one_click_away(visit, content, fix, cell):
    page = visit("#/datasets", allowed=["422"])
    choose(page, "odd.csv", content)
    button(page, fix).click()
    expect(page.get_by_role("group", name="First rows")).to_contain_text(cell)
    sees(page, "given")


def test_a_columns_type_is_changed_all_columns_show_and_a_dataset_is_deleted(visit, api):
    header = ["zip", *(f"c{k}" for k in range(400))]
    dataset = api.upload(
        csv_text(header, [[10115 + row, *range(row, row + 400)] for row in (3, 1, 7)])
    )
    page = visit(f"#/datasets/{dataset['id']}")
    for _ in range(2):
        button(page.locator(".card", has_text="First rows"), "Next").click()
    expect(page.get_by_role("group", name="First rows")).to_contain_text("c399")
    labelled(page, "Search the columns").fill("zip")
    labelled(page, "Type of zip").select_option("code")
    button(page, "Read again with 1 new type").click()
    sees(page, "zip:code")
    again = f"/datasets/{shown_id(page, 'datasets')}"
    assert api.get(again).json()["columns"][0]["type"] == "code"
    button(page, "Delete").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Datasets")
    assert api.get(again).status_code == 404


def test_every_dataset_can_be_found_and_a_corpus_takes_a_vocabulary(visit, api):
    tag = token_hex(3)
    for number in range(55):
        api.upload("x,y\n1,2\n", name=f"{tag} {number}.csv")
    page = visit("#/datasets")
    labelled(page, "Search the datasets").fill(tag)
    expect(page.locator(".count")).to_have_text("55 datasets")
    button(page, "Next").click()
    link(page, f"{tag} 0.csv").click()
    page.go_back()
    sees(page, "51–55 of 55")
    unfold(page, "Reading options")
    words = {"name": "words.txt", "mimeType": "text/plain", "buffer": b"rain\nwind\n"}
    labelled(page, "Vocabulary").set_input_files(words)
    choose(page, "corpus.ldac", "2 0:1 1:2\n1 1:3\n")
    sees(page, "a word for each feature")


@pytest.mark.parametrize(
    ("columns", "target", "algorithm"),
    [
        (["size", "late", "day"], "late", "gam"),
        (["late", "note"], "late", "gam"),
        (["size", "count"], "count", "gam"),
        (["day", "size"], "size", "trend_filter"),
        (["day", "note"], None, "lda"),
    ],
)
def test_proposals_suit_the_table(visit, api, columns, target, algorithm):
    header, *rows = (line.split(",") for line in orders().splitlines())
    kept = [[row[header.index(name)] for name in columns] for row in rows]
    page = visit(f"#/new/{api.upload(csv_text(columns, kept))['id']}")
    expect(labelled(page, "Algorithm")).to_have_value(algorithm)
    job = started(page, api)
    assert (job["state"], job["target"]) == ("succeeded", target)
    assert ("val_accuracy" in job["metrics"]) == (algorithm == "gam")


def test_the_form_sends_every_field_and_run_again_gives_the_same_model(visit, api):
    alias, seed = f"a{token_hex(3)}", 2**63 - 1
    page = visit(f"#/new/{api.upload(orders())['id']}", allowed=["422"])
    labelled(page, "Algorithm").select_option("mlp")
    for summary in page.locator("form details:not([open]) > summary").element_handles():
        summary.click()
    page.get_by_role("checkbox", name="leak").uncheck()
    for name in ("weekday", "weigh rare words more", "Stop when the held-out score"):
        page.get_by_role("checkbox", name=name).check()
    button(page, "Add a check").click()
    for label, value in {
        "Hold out": "share",
        "Decided by": "group",
        "Deciding column": "shop",
        "Metric": "val_auc",
        "Weight of each row": "count",
        "Classes in training": "by_class",
        "optimizer": "sgd",
    }.items():
        labelled(page, label).select_option(value)
    for label, value in {
        "Name": MARKUP,
        "Share": "0.3",
        "Seed": seed,
        "At least": "0.1",
        "Promote to the alias": alias,
        "Class weights": "yes:2\nno:1",
        "Positive class": "no",
        "Threshold": "best_f1",
        "hidden": "[8]",
        "epochs": "four",
        "Patience": 2,
        "Time limit": 60,
        "Priority": -3,
        "Most threads": 1,
        "Labels": "url:a:b",
        "Seconds to wait for a worker": 600,
        "Seconds between snapshots": 9,
    }.items():
        labelled(page, label).fill(str(value))
    button(page, "Start training").click()
    expect(page.get_by_role("alert")).to_contain_text("params.epochs")
    labelled(page, "epochs").fill("4")
    check(page, "form")
    job = started(page, api)
    expected = {
        "name": MARKUP,
        "target": "late",
        "exclude": ["leak"],
        "weight": "count",
        "seed": seed,
        "encode": {"day": {"parts": ["weekday"]}, "note": {"tfidf": True}},
        "validation": {"share": 0.3, "group": "shop"},
        "class_weight": {"yes": 2, "no": 1},
        "positive": "no",
        "threshold": "best_f1",
        "time_limit": 60,
        "priority": -3,
        "threads": 1,
        "labels": {"url": "a:b"},
        "queue_timeout": 600,
        "snapshot_every": 9,
        "promoted": True,
    }
    assert {name: job[name] for name in expected} == expected
    assert (job["params"]["hidden"], job["early_stopping"]["patience"]) == ([8], 2)
    sees(page, str(seed))
    link(page, "Run again").click()
    sees(page, f"the alias {alias}")
    again = started(page, api)
    assert {name: again[name] for name in expected} == expected | {"promoted": False}
    assert (api.export(again), again["gate"]) == (api.export(job), job["gate"])


def test_a_sweep_is_started_and_shows_each_parameter_against_its_metric(visit, api):
    page = visit(f"#/new/{api.upload(libsvm_text(*classes()))['id']}")
    page.get_by_role("checkbox", name="Tune it").check()
    for at, name in enumerate(["C", "variant"]):
        button(page, "Add a parameter").click()
        labelled(page, "Parameter").nth(at).select_option(name)
    labelled(page, "Try").first.select_option("log")
    for label, value in {
        "From": "0.001",
        "To": "10",
        "Values": "pa1, pa2",
        "Most trials": "8",
    }.items():
        labelled(page, label).fill(value)
    button(page, "Start the search").click()
    sweep = api.get(f"/sweeps/{shown_id(page, 'sweeps')}?wait=60").json()
    assert sweep["space"] == {
        "C": {"low": 0.001, "high": 10, "log": True},
        "variant": ["pa1", "pa2"],
    }
    expect(link(page, "Open model")).to_be_visible()
    leader = page.get_by_role("group", name="Leaderboard").get_by_role("link").first
    expect(leader).to_have_text(f"trial {sweep['leaderboard'][0]['number']}")
    assert sum(len(trace["x"]) for trace in traces(page, "val_auc against C")) == 8
    check(page, "sweep")
    link(page, "Run again").click()
    expect(labelled(page, "Values")).to_have_value("pa1, pa2")

    page.open(f"new/{api.upload(orders())['id']}")
    labelled(page, "Algorithm").select_option("auto")
    labelled(page, "Most trials").fill("3")
    button(page, "Start the search").click()
    sees(page, "The winner is")
    link(page, "Sweeps").click()
    expect(page.locator(".state").first).to_have_text("succeeded")
    check(page, "sweeps")
