"""`fityard.Client`"""

import io
import pickle
import shutil
import socket
import subprocess
import sys
from secrets import token_hex

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from fityard import Client, NotPassed, ServiceError, Unreachable
from tests.support.commands import EXAMPLES
from tests.support.relay import Relay
from tests.support.samples import classes, libsvm_text, regression

CLASSES = EXAMPLES / "classes.svm"


@pytest.fixture
def relay(service):
    with Relay(service.url) as relay:
        yield relay


@pytest.fixture
def client(relay):
    with Client(relay.url) as client:
        yield client


def test_importing_it_loads_nothing_heavy():
    code = "import sys, fityard; fityard.Client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "httpx" in loaded
    assert not {"numba", "numpy", "fastapi", "redis", "pyarrow"} & set(loaded)


def test_datasets_can_be_listed_without_their_columns(client):
    dataset = client.upload({f"x{token_hex(4)}": [1, 2], "y": [3, 4]})
    assert next(client.datasets()) == dataset
    assert next(client.datasets(columns=False)) == dataset.model_copy(update={"columns": None})


def test_every_form_of_the_same_data_gives_the_same_model(client, tmp_path):
    X, y = regression()
    X[3] = X[-1] = 0  # a sparse row with no entry
    frame = pd.DataFrame(X, index=np.arange(len(X))[::-1] * 7).add_prefix("x").assign(y=y)
    frame.to_csv(tmp_path / "frame.csv", index=False)
    results = []
    for data, rows, target in [
        ((X, y), X, None),
        ((csr_array(X), y), csr_array(X), None),
        (frame, frame.drop(columns="y"), "y"),
        (frame.to_dict("list"), list(X), "y"),
        (frame.to_dict("records"), frame.to_dict("records"), "y"),
        ((X.astype(object), pd.Series(y)), X, None),
        (io.StringIO(frame.to_csv(index=False)), frame, "y"),
        (tmp_path / "frame.csv", str(tmp_path / "frame.csv"), "y"),
    ]:
        job = client.train("lasso", data, target=target, params={"alpha": np.float32(0.125)})
        results.append(client.predict(job.model, rows).predictions)
    np.testing.assert_allclose(results, [results[0]] * len(results), rtol=1e-9)
    assert np.corrcoef(results[0], y)[0, 1] > 0.9


def test_a_single_column_is_a_table(client):
    def names(data, **options):
        return [column.name for column in client.upload(data, **options).columns]

    assert names(np.arange(9.0)) == names([1, 2.5, None]) == ["y"]
    assert names(["a cat", "a dog"]) == names(["a cat"], name="pets.csv") == ["text"]
    assert names(pd.Series([1.0, 2.0], name="price")) == ["price"]
    options = {"header": False, "names": ["zip", "age"], "types": {"zip": "category"}}
    columns = client.upload(b"10115,3\n80331,4\n", format="csv", **options).columns
    assert [(c.name, c.type) for c in columns] == [("zip", "category"), ("age", "number")]


def test_a_row_may_be_a_dict_with_gaps_and_a_job_stands_for_its_model(client):
    X, y = regression()
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    job = client.train("lasso", frame, target="y")
    row = frame.drop(columns="y").iloc[0].to_dict()
    gap, none = (client.predict(job, row | {"x0": v}).predictions for v in (np.nan, None))
    assert gap == none != client.predict(job, row).predictions
    assert client.model(client.set_alias(f"a-{token_hex(4)}", job)).id == job.model
    with pytest.raises(ServiceError, match=r"no column 'x0'.*add it.*It has: x1, "):
        client.predict(job, frame.drop(columns="x0"))


def test_values_that_cannot_be_sent_are_refused_with_a_remedy(client):
    X, y = regression()
    for data in [(X, np.where(y > 0, "up", "down")), (pd.DataFrame(X), y), (X[:, 0], y)]:
        with pytest.raises(TypeError, match="one DataFrame"):
            client.upload(data)
    with pytest.raises(TypeError, match="delimiter within `options`"):
        client.submit("lasso", (X, y), delimiter=";")
    job = client.train("lasso", (X, y))
    with pytest.raises(TypeError, match="reshape"):
        client.predict(job, X[0])
    with pytest.raises(ValueError, match="no model"):
        client.predict(job.model_copy(update={"model": None}), X)


def test_a_known_file_is_not_sent_again(client, relay, tmp_path):
    path = tmp_path / "first.svm"
    path.write_text(libsvm_text(*classes(rows=2000, seed=77)))
    size, seen = path.stat().st_size, []
    dataset = client.upload(path, progress=lambda *pair: seen.append(pair))
    assert (seen[-1], relay.sent > size) == ((size, size), True)

    relay.sent = 0
    assert client.upload(shutil.copy(path, tmp_path / "renamed.svm")).id == dataset.id
    job = client.train("ipm_pa", path)
    assert (job.dataset, len(client.predict(job.model, path).predictions)) == (dataset.id, 2000)
    assert relay.sent < size / 10
    assert client.upload(path, format="text").kind == "table"


def test_a_vocabulary_is_part_of_what_is_known(client, relay):
    corpus = b"2 0:1 1:2\n1 1:3\n" * 2000
    first, second = (client.upload(corpus, format="ldac", vocabulary=v) for v in (b"a\nb", b"c\nd"))
    assert len({first.id, second.id, client.upload(corpus, format="ldac").id}) == 3
    relay.sent = 0
    assert client.upload(corpus, format="ldac", vocabulary=b"a\nb").id == first.id
    assert relay.sent < 1000


def test_follow_gives_every_step_once(client, api):
    job = client.submit("ipm_pa", CLASSES, params={"epochs": 10**6}, time_limit=0.6)
    steps = [entry.model_dump() for entry in client.follow(job)]
    assert steps == api.history({"id": job.id})
    assert client.wait(job).stop_reason == "time_limit"


def test_errors_carry_the_services_code(client):
    with pytest.raises(ServiceError, match="Did you mean 'epochs'") as caught:
        client.train("ipm_pa", CLASSES, params={"epoch": 1})
    assert (caught.value.code, caught.value.status) == ("unknown_field", 422)
    with pytest.raises(ServiceError, match="invalid_json"):
        client.train("ipm_pa", CLASSES, gate={"val_f1": {"min": float("nan")}})
    with pytest.raises(ServiceError, match="Did you mean 'delimiter'"):
        client.upload(CLASSES, delimeter=";")

    with pytest.raises(NotPassed) as caught:
        client.train("ipm_pa", CLASSES, params={"epochs": 10**6}, timeout=0.1)
    error = pickle.loads(pickle.dumps(caught.value))  # as from a pool of processes
    assert (error.code, error.job.state) == ("not_finished", "cancelled")

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = Client(f"http://127.0.0.1:{closed.getsockname()[1]}", retry_for=0.1)
        with pytest.raises(Unreachable, match="FITYARD_URL"):
            nowhere.job("job_1")


def test_a_lost_answer_makes_no_second_job(client, relay):
    labels = {"lost": token_hex(4)}
    relay.lose_answer_to = b"POST /datasets"
    dataset = client.upload(libsvm_text(*classes(seed=78)).encode())
    relay.lose_answer_to = b"POST /jobs"
    job = client.train("ipm_pa", dataset, labels=labels)
    assert (relay.lose_answer_to, list(client.jobs(labels=labels))) == (None, [job])
    relay.lose_answer_to = b"DELETE"
    client.delete_job(job)
    assert not list(client.jobs(labels=labels))


def test_lists_go_through_every_page(client):
    labels, dataset = {"page": token_hex(4)}, client.upload(b"1 1:1\n0 2:1")
    made = [client.submit("ipm_pa", dataset, labels=labels).id for _ in range(55)]
    assert [job.id for job in client.jobs(labels=labels)] == made[::-1]
