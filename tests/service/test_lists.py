"""The questions that lists answer, and what monitoring and generated clients make of them."""

import csv
import importlib
import io
import json
import re
import subprocess
import sys
from secrets import token_hex

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from fityard import Client
from tests.support.commands import ROOT, fityard
from tests.support.samples import assert_problem, classes, libsvm_text

RUN = token_hex(4)
OURS = {"label": f"run:{RUN}"}


@pytest.fixture(scope="module")
def jobs(api):
    """Three that have passed, one that has failed its gate, and one that is cancelled."""
    dataset, labels = api.upload(libsvm_text(*classes())), {"run": RUN, "a.b": "c"}
    names = ["Churn v1", "=1+1", 'größe, "neu"', "churn V2"]
    gates = [None, None, None, {"val_auc": {"min": 2}}]
    jobs = [
        api.train("ipm_pa", dataset, name=name, labels=labels, seed=seed, gate=gate)
        for seed, (name, gate) in enumerate(zip(names, gates, strict=True))
    ]
    waiting = api.submit("mlp", dataset, backend="cuda", labels=labels).json()
    assert (waiting["queue_reason"], waiting["passed"]) == ("backend", None)
    api.put(f"/aliases/{RUN}", json={"model": jobs[0]["model"]})
    return [*jobs, api.post(f"/jobs/{waiting['id']}/cancel").json()]


def numbers(api, jobs, **query):
    """Say which of `jobs` a query finds, by pages of two."""
    found, query = [], OURS | {"limit": 2} | query
    while True:
        page = api.get("/jobs", params=query).raise_for_status().json()
        found += [jobs.index(job) for job in page["items"]]
        if page["next"] is None:
            return found
        query["after"] = page["next"]


def test_filters_and_orders(api, jobs):
    by_auc = sorted(range(4), key=lambda number: jobs[number]["metrics"]["val_auc"])
    for query, expected in [
        ({"q": "CHURN"}, [3, 0]),
        ({"q": "GRÖSSE"}, [2]),
        ({"q": ".*"}, []),
        ({"state": "cancelled,succeeded"}, [4, 3, 2, 1, 0]),
        ({"state": "queued,running"}, []),
        ({"passed": "false"}, [4, 3]),
        ({"passed": "true", "q": "churn"}, [0]),
        ({"owner": "admin", "algorithm": "mlp"}, [4]),
        ({"owner": "nobody"}, []),
        ({"created_after": jobs[2]["created_at"]}, [4, 3]),
        ({"created_after": "2001-01-01", "kind": "predict"}, []),
        ({"sort": "val_auc"}, [*by_auc, 4]),
        ({"sort": "-metrics.val_auc"}, [*by_auc[::-1], 4]),
        ({"sort": "name"}, [1, 0, 3, 2, 4]),
        ({"sort": "created_at"}, [0, 1, 2, 3, 4]),
    ]:
        assert numbers(api, jobs, **query) == expected, query
        assert api.get("/jobs", params=OURS | query | {"total": True}).json()["total"] == len(
            expected
        )
    assert "total" not in api.get("/jobs").json()


@pytest.mark.parametrize(
    ("query", "mention"),
    [
        ("sort=-val_acu", "val_auc"),
        ("state=queued,runing", "running"),
        ("sort=name&after=12", "same `sort`"),
        ("after=x", "query.after"),
        ("created_after=yesterday", "query.created_after"),
        ("changed_since=0&passed=true", "filter your own copy"),
        ("fields=progress.dne", "done"),
        ("fields=state.x", "whole"),
    ],
)
def test_a_bad_question_is_explained(api, query, mention):
    reply = api.get(f"/jobs?{query}")
    assert_problem(reply, 422, "unknown_field" if "fields" in query else "invalid_field", mention)


def test_nested_fields(api, jobs):
    fields = "metrics.val_auc,metrics.absent,labels.a.b,gate.passed,progress.done,progress"
    assert api.get(f"/jobs/{jobs[3]['id']}", params={"fields": fields}).json() == {
        "metrics": {"val_auc": jobs[3]["metrics"]["val_auc"], "absent": None},
        "labels": {"a.b": "c"},
        "gate": {"passed": False},
        "progress": jobs[3]["progress"],
    }
    assert api.get(f"/jobs/{jobs[0]['id']}?fields=gate.passed").json() == {"gate": None}


def test_csv_has_every_match_and_no_formula(api, service, jobs):
    reply = api.get("/jobs", params=OURS | {"sort": "created_at"}, headers={"Accept": "text/csv"})
    rows = list(csv.DictReader(io.StringIO(reply.text, newline="")))
    assert [row["name"] for row in rows] == ["Churn v1", "'=1+1", 'größe, "neu"', "churn V2", ""]
    assert [row["passed"] for row in rows] == ["true"] * 3 + ["false"] * 2
    assert float(rows[0]["metrics.val_auc"]) == jobs[0]["metrics"]["val_auc"]
    paged = api.get("/jobs", params=OURS | {"limit": 2}, headers={"Accept": "text/csv"})
    assert paged.headers["X-Fityard-Total"] == "5"
    assert numbers(api, jobs, after=paged.headers["X-Fityard-Next"]) == [2, 1, 0]

    listing = ["jobs", "--label", f"run={RUN}", "--not-passed", "--url", service.url]
    assert fityard(*listing, "--csv", "--fields", "seed").stdout.split() == ["seed", "0", "3"]
    assert fityard(*listing, "--count").stdout == "2\n"
    assert re.search("not-passed .* val_auc=", fityard(*listing, "--sort", "-val_auc").stdout)


def test_models_are_filtered_and_list_their_aliases(service, jobs):
    with Client(service.url) as client:

        def found(*arguments, **filters):
            return [
                (m.name, m.aliases)
                for m in client.models(*arguments, labels={"run": RUN}, **filters)
            ]

        assert found(aliased=True) == [("Churn v1", [RUN])]
        assert found("ipm_pa", aliased=False) == [(job["name"], []) for job in jobs[3:0:-1]]
        assert found("mlp") == found(owner="nobody") == []


def test_monitoring_names_only_metrics_and_labels_that_exist(api, jobs):
    waiting = api.submit("mlp", {"id": jobs[0]["dataset"]}, backend="cuda").json()
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    api.post(f"/jobs/{waiting['id']}/cancel")
    ours = {(s.name, s.labels.get("metric")): s.value for s in samples if RUN in s.labels.values()}
    assert ours["fityard_alias_metric", "val_auc"] == jobs[0]["metrics"]["val_auc"]
    assert (
        0 < ours["fityard_alias_age_seconds", None] < ours["fityard_alias_model_age_seconds", None]
    )

    folder = ROOT / "deploy" / "monitoring"
    rules = yaml.safe_load((folder / "alerts.yaml").read_text())["groups"][0]["rules"]
    panels = json.loads((folder / "grafana.json").read_text())["panels"]
    queries = [*rules, *(target for panel in panels for target in panel["targets"])]
    assert len(queries) > 15
    for query in map(str, queries):
        names = set(re.findall(r"fityard_\w+", query))
        assert names <= {sample.name for sample in samples} and (names or "up{" in query), query
        known = {label for sample in samples if sample.name in names for label in sample.labels}
        uses = re.findall(r'(\w+)=~?"|(?:by|on) \((.*?)\)|{{ ?(?:\$labels\.)?(\w+)', query)
        assert set(re.findall(r"\w+", str(uses))) <= known | {"job", "instance"}, query


def test_a_generated_client_takes_fields_and_etags(service, jobs, tmp_path, monkeypatch):
    pytest.importorskip("openapi_python_client")
    document = service.api.get("/openapi.json").json()
    replies = document["paths"]["/jobs"]["post"]["responses"]
    assert {"Location", "X-Request-ID"} <= replies["202"]["headers"].keys()
    assert "Retry-After" in replies["429"]["headers"]
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    (tmp_path / "plain.json").write_text('{"post_hooks": []}')
    command = [sys.executable, "-m", "openapi_python_client", "generate", "--meta", "none"]
    command += ["--path", "openapi.json", "--config", "plain.json"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    monkeypatch.syspath_prepend(tmp_path)
    client = importlib.import_module("fityard_client").Client(
        service.url, httpx_args={"trust_env": False}
    )
    get_job, list_jobs = (
        importlib.import_module(f"fityard_client.api.jobs.{name}")
        for name in ("get_job", "list_jobs")
    )
    name, auc = jobs[0]["id"], jobs[0]["metrics"]["val_auc"]
    whole = get_job.sync_detailed(name, client=client)
    assert (type(whole.parsed).__name__, whole.parsed.owner) == ("Job", "admin")
    again = get_job.sync_detailed(name, client=client, if_none_match=whole.headers["etag"])
    assert again.status_code == 304
    part = get_job.sync(name, client=client, fields="metrics.val_auc,progress.done")
    assert (part.metrics["val_auc"], part.progress.done) == (auc, jobs[0]["progress"]["done"])
    page = list_jobs.sync(client=client, label=[OURS["label"]], fields="id,state", total=True)
    assert (page.total, page.items[-1].id, page.items[-1].state) == (5, name, "succeeded")
