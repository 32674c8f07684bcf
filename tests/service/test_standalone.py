"""A model's file without a service, against the routes of the service that trained it."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fityard
from tests.support import commands
from tests.support.cases import CASES
from tests.support.trained import customers

COLUMNS, SCORE = customers()
FRAME = pd.DataFrame(
    {"id": [f"{k:05}" for k in range(len(SCORE))], **COLUMNS, "y": np.where(SCORE > 1.5, "a", "b")}
)
TABLE = FRAME.to_csv(index=False).encode()
ROW = {"id": "007", "age": 400, "income": 1e6, "plan": "new", "member": None, "noise": float("nan")}
ROW |= {"note": "late again", "joined": "2021-03-04"}


@pytest.fixture(scope="module")
def client(service):
    with fityard.Client(service.url) as client:
        yield client


@pytest.fixture(scope="module")
def job(client):
    return client.train("gam", TABLE, options={"name": "c.csv"}, target="y", exclude=["id"])


@pytest.fixture(scope="module")
def model(client, job):
    return fityard.load(client.export(job))


@pytest.fixture
def folder(client, job, tmp_path, monkeypatch):
    (tmp_path / "model.npz").write_bytes(client.export(job))
    (tmp_path / "next.csv").write_bytes(TABLE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (ROW, {}),
        ([ROW, ROW | {"plan": "pro"}], {}),
        (TABLE, {}),
        (FRAME, {}),
        (
            b"Title\n" + FRAME.to_csv(sep=";", decimal=",").encode(),
            {"skip_rows": 1, "header": True},
        ),
    ],
    ids=["row", "rows", "bytes", "frame", "options"],
)
def test_a_loaded_model_answers_as_the_client_does(client, job, model, data, options):
    for extras in ({}, {"keep": "id,plan", "explain": 2}, {"keep": ["id"], "explain": "all"}):
        for method in ("predict", "predict_csv", "predict_parquet"):
            ours = getattr(model, method)(data, **extras, **options)
            theirs = getattr(client, method)(job, data, **extras, **options)
            assert (ours, ours.warnings) == (theirs, theirs.warnings)


def test_a_sheet_is_chosen_by_its_number(client, job, model):
    FRAME[:20].to_excel(book := io.BytesIO(), index=False)
    assert model.predict(book.getvalue(), sheet=1) == client.predict(job, book.getvalue(), sheet=1)


def test_a_loaded_model_has_its_record_and_scores_rows(client, job, model):
    stored = client.model(job)
    assert model.info.model_dump(exclude={"bytes"}) == stored.model_dump(exclude={"bytes"})
    inputs = {one.name: one for one in stored.inputs}
    assert list(inputs) == list(COLUMNS)
    assert (inputs["plan"].levels, inputs["joined"].type) == (["basic", "plus", "pro"], "date")
    for data in (TABLE, FRAME[:100]):
        assert model.evaluate(data) == client.evaluate(job, data)
    assert model.evaluate(TABLE).warnings[-1].code == "evaluated_on_training_data"


@pytest.mark.parametrize(
    ("data", "arguments", "said"),
    [
        (b"age,plan\n1,pro\n", {}, "income"),
        (ROW | {"age": "old"}, {}, "old"),
        (TABLE, {"keep": "idd"}, "Did you mean 'id'"),
        (TABLE, {"explain": 0}, "explain"),
        (TABLE, {"delimter": ";"}, "Did you mean 'delimiter'"),
        (TABLE, {"dates": "ymd"}, "dates"),
        (ROW, {"delimiter": ";"}, "how to read a file"),
    ],
)
def test_refusals_are_those_of_the_client(client, job, model, data, arguments, said):
    with pytest.raises(fityard.ServiceError, match=said) as ours:
        model.predict(data, **arguments)
    with pytest.raises(fityard.ServiceError, match=said) as theirs:
        client.predict(job, data, **arguments)
    assert (ours.value.code, ours.value.status) == (theirs.value.code, theirs.value.status)


def test_a_signal_loads_but_has_no_inputs_and_no_predictions(client):
    name, content = CASES["trend_filter"].file
    job = client.train("trend_filter", io.StringIO(content), options={"name": name})
    model = fityard.load(client.export(job))
    assert model.info.inputs is client.model(job).inputs is None
    with pytest.raises(fityard.ServiceError, match="cannot_predict"):
        model.predict([[1]])


def test_the_commands_take_a_file_before_an_alias(client, service, job, folder):
    other = client.train("ipm_pa", job.dataset, target="y", features=["age"])
    client.set_alias("model.npz", other)
    flags = "model.npz", "next.csv", "--keep", "id", "--explain", "1"
    printed = commands.fityard("predict", *flags, url=service.url).stdout
    assert printed.split() == client.predict_csv(job, TABLE, keep="id", explain=1).split()
    scored = commands.fityard("evaluate", "model.npz", "next.csv", "--json", url=service.url)
    assert json.loads(scored.stdout)["metrics"] == client.evaluate(job, TABLE).metrics

    (folder / "model.npz").unlink()
    done = commands.fityard("predict", *flags, url=service.url)
    assert done.stdout.split() == client.predict_csv(other, TABLE, keep="id", explain=1).split()
    assert "taken for an alias" in done.stderr
    client.delete_alias("model.npz")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["next.csv", "model.npz"], "no exported model"),
        (["old/model.npz", "next.csv"], "old/model.npz: No such file"),
        (["model.npz", "ds_0123456789abcdef"], "Give a file"),
        (["model.npz", "next.csv", "--job"], "Import it first"),
    ],
)
def test_the_command_says_what_is_wrong(service, folder, arguments, said):
    assert said in commands.fityard("predict", *arguments, status=2, url=service.url).stderr


def test_loading_imports_no_server_and_opens_no_socket(folder):
    program = """
import sys, fityard
used = []
sys.addaudithook(lambda event, _: event == "socket.connect" and used.append(event))
assert len(fityard.load("model.npz").predict("next.csv").predictions) == 400
print(used, {"fastapi", "redis", "rq", "onnx", "fityard_workers"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "[] set()\n", done.stderr
