"""The command line, against a service and with --local."""

import csv
import json
import os
import pty
import signal
import socket
import subprocess
from contextlib import suppress
from functools import partial
from secrets import token_hex

import psutil
import pytest
import typer

from fityard.cli import phrases
from fityard.cli.main import app
from fityard.cli.remote import READ_FLAGS
from fityard.schemas.datasets import ReadOptions
from fityard.schemas.jobs import JobRequest
from tests.support.commands import EXAMPLES, FITYARD, fityard
from tests.support.processes import environment, running, until
from tests.support.relay import Relay
from tests.support.samples import THEMES, arrays_of, themed_text

CLASSES, READINGS, HELD = (
    EXAMPLES / name for name in ("classes.svm", "readings.csv", "readings-held-out.csv")
)
LASSO = ["train", "lasso", READINGS, "--target", "yield", "--validation", HELD]
ENDLESS = ["train", "ipm_pa", CLASSES, "--param", "epochs=1000000"]


@pytest.fixture
def run(service):
    return partial(fityard, url=service.url)


def test_every_job_field_and_reading_option_has_a_flag():
    train = typer.main.get_command(app).commands["train"]
    spelt = {"dataset": "file", "params": "param", "labels": "label"}
    assert {spelt.get(f, f) for f in JobRequest.model_fields} <= {p.name for p in train.params}
    assert set(READ_FLAGS) == set(ReadOptions.model_fields)


def test_the_flags_of_a_split_make_one_rule(run):
    orders = ["train", "lasso", EXAMPLES / "orders.csv", "--target", "amount", "--json"]
    job = json.loads(run(*orders, "--key", "customer", "--validation", "0.3", "--refit").stdout)
    assert (job["validation"], job["refit"]) == ({"share": 0.3, "key": "customer"}, True)
    assert "--folds" in run(*orders, "--folds", "3", "--validation", HELD, status=2).stderr


def test_the_phrases_of_classes_and_margins():
    assert phrases.class_weight(["<=50K=1", ">50K=2.5"]) == {"<=50K": 1, ">50K": 2.5}
    assert phrases.class_weight(["balanced"]) == "balanced"
    assert phrases.gate(["m no_worse_than prod by 2.5%"])["m"]["by"] == "2.5%"
    with pytest.raises(typer.BadParameter):
        phrases.class_weight(["heavy"])


def test_the_phrases_of_flags():
    given = ["C=.5", "hidden=[1, 2]", "task=auto", "lr_decay.factor=1e-1", "lr_decay.every=2"]
    expected = {"C": 0.5, "hidden": [1, 2], "task": "auto", "lr_decay": {"factor": 0.1, "every": 2}}
    assert phrases.parameters(given) == expected
    assert phrases.columns(['a, "b,c"', "d"]) == ["a", "b,c", "d"]
    rule = {"min": -1, "max": 0.5, "no_worse_than": "v-1.0", "by": 2, "if_missing": "pass"}
    given = ["m >= -1", "m<=.5", "m no_worse_than v-1.0 by 2 if_missing pass"]
    assert phrases.gate(given) == {"m": rule}
    for parse, bad in [
        *((phrases.gate, [text]) for text in ("val_f1", "val_f1>0.5", "val_f1>=nan", "m>=prod")),
        (phrases.gate, ["m>=1", "m>=2"]),
        (phrases.columns, [""]),
        (phrases.parameters, ["C"]),
        (phrases.parameters, ["C=1", "C=2"]),
    ]:
        with pytest.raises(typer.BadParameter):
            parse(bad)


def test_flags_reach_the_job_and_stdout_holds_only_its_json(run, api):
    flags = (
        "--target y --features a,b --delimiter ; --decimal , --no-header --names a,b --names y "
        "--seed 3 --file-name piped.csv --validation 0.25 --patience 2 --param epochs=4 "
        "--label k=v=w "
        "--threads 1 --backend cpu --time-limit 50 --queue-timeout 60 --snapshot-every 9 --name n"
    )
    rows = "".join(f"{i},5;{i % 7};{i % 2}\n" for i in range(40))
    result = run("train", "ipm_pa", "-", *flags.split(), "--json", stdin=rows)
    job = json.loads(result.stdout)
    assert job == api.job(job)
    expected = {"features": ["a", "b"], "seed": 3, "validation": 0.25, "labels": {"k": "v=w"}}
    expected |= {"threads": 1, "time_limit": 50, "queue_timeout": 60, "snapshot_every": 9}
    assert job == job | expected | {"name": "n"}
    assert job["early_stopping"]["patience"] == 2
    assert api.get(f"/datasets/{job['dataset']}/preview").json()["rows"][1]["values"]["a"] == 1.5
    assert "\nepoch 2: loss=" in result.stderr
    assert "\x1b" not in result.stderr
    more = run("train", "ipm_pa", "--resume", job["id"], "--param", "epochs=9", "--json")
    assert json.loads(more.stdout)["resume"] == job["id"]


def test_lda_prints_its_topics(run):
    flags = ["--format", "text", "--param", "topics=3", "--param", "sweeps=50"]
    *_, header, first, second, third = run(
        "train", "lda", "-", *flags, stdin=themed_text()
    ).stdout.splitlines()
    assert header.startswith("topic")
    shown = [sorted(line.split()[2:6]) for line in (first, second, third)]
    assert sorted(shown) == sorted(map(sorted, THEMES))


def test_a_terminal_gets_a_row_for_each_epoch(service):
    ours, theirs = pty.openpty()
    variables = environment(url=service.url) | {"TERM": "xterm", "COLUMNS": "120"}
    command = [*FITYARD, "train", "ipm_pa", CLASSES, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=variables) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while piece := os.read(ours, 1 << 16):
                screen += piece
        job = json.loads(process.stdout.read())
    os.close(ours)
    rows = [line.split() for line in screen.decode().splitlines()]
    assert ["10", *(f"{v:.5g}" for k, v in job["metrics"].items() if "baseline" not in k)] in rows
    assert b"val_accuracy" in screen
    assert "━" in screen.decode()


def test_bad_calls_exit_with_2_and_no_service_with_3(run, tmp_path):
    for arguments, mention in [
        (["train", "lasso", tmp_path / "none.csv"], "No such file"),
        (["train", "lasso", tmp_path / "none.csv", "--local"], "No such file"),
        (["train", "lasso", READINGS, "--target", "yeild"], "mean 'yield'"),
        ([*LASSO, "--gate", "val_r2"], "in quotes"),
        ([*LASSO, "--gate", "val_f1>=0"], "unknown_metric"),
        (["predict", "nobody", READINGS], "model_not_found"),
        ([*LASSO, "--gate", "val_r2>0.5"], "write >="),
        ([*LASSO, "-o", "-"], "Name a file"),
        (["models", "--limit", 1, "list"], "flags after"),
        (["jobs", "--url", "localhost:8000"], "no URL"),
    ]:
        result = run(*arguments, status=2)
        assert (mention in result.stderr, result.stdout) == (True, "")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert url in fityard(*LASSO, url=url, status=3).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_cancels_the_job(service, api, number):
    label = token_hex(4)
    command, variables = [*FITYARD, *ENDLESS, "--label", f"c={label}"], environment(url=service.url)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=variables) as process:
        (job,) = until(lambda: api.get(f"/jobs?label=c:{label}").json()["items"])
        process.send_signal(number)
        assert f"{job['id']} is cancelled" in process.stderr.read()
    assert (process.returncode, api.job(job)["state"]) == (130, "cancelled")


def test_a_signal_ends_the_command_while_the_service_is_away(service, api):
    with Relay(service.url) as relay:
        process = subprocess.Popen(
            [*FITYARD, *ENDLESS], stderr=subprocess.PIPE, text=True, env=environment(url=relay.url)
        )
        job = next(line for line in process.stderr if line.startswith("job_")).split()[0]
    process.terminate()
    assert f"{job} is not cancelled" in process.communicate()[1]
    assert (process.returncode, api.post(f"/jobs/{job}/cancel").status_code) == (130, 200)


def test_a_reader_that_leaves_changes_no_verdict(service, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    for bound, status in [(2, 1), (0, 0)]:
        command = [*FITYARD, *LASSO, "--gate", f"val_r2>={bound}", "-o", tmp_path / "m.json"]
        variables = environment(url=service.url)
        assert subprocess.call(command, stdout=writing, stderr=writing, env=variables) == status
    os.close(writing)
    assert json.loads((tmp_path / "m.json").read_text())


def test_the_other_commands(run, api, tmp_path):
    alias, name = f"a-{token_hex(4)}", "[bold]x\x1b[2J\n::error::y"
    job = json.loads(run(*LASSO, "--promote", alias, "--name", name, "--json").stdout)
    expected = api.predict(job, dataset=job["validation"])["predictions"]
    rows = list(csv.reader(run("predict", alias, HELD).stdout.splitlines()))
    assert (rows[0], [float(value) for (value,) in rows[1:]]) == (["prediction"], expected)
    piped = run("predict", alias, "-", "--json", stdin=HELD.read_text())
    assert json.loads(piped.stdout) == {"predictions": expected, "warnings": []}
    run("predict", alias, HELD, "-o", tmp_path / "p.json")
    assert (tmp_path / "p.json").read_text() == piped.stdout
    assert json.loads(run("models", "show", alias).stdout)["id"] == job["model"]

    run("export", alias, "--output", tmp_path / "m.npz")
    assert (tmp_path / "m.npz").read_bytes() == bytes(api.export(job))
    _, line = run("jobs", "list", "--limit", 1).stdout.splitlines()
    assert (job["id"] in line, r"[bold]x\x1b[2J\n::error::y" in line) == (True, True)
    assert run("cancel", job["id"]).stdout == f"{job['id']} succeeded\n"
    assert run("datasets", "upload", READINGS).stdout == f"{job['dataset']}\n"
    [listed] = json.loads(run("datasets", "--json", "--limit", 1).stdout)
    assert listed == api.get("/datasets?limit=1").json()["items"][0]
    assert listed["id"] in run("datasets", "--limit", 1).stdout
    assert json.loads(run("aliases", "--json").stdout)[0]["model"] == job["model"]
    assert "model_in_use" in run("models", "delete", job["model"], status=2).stderr
    run("aliases", "delete", alias)
    run("models", "delete", job["model"])
    assert api.get(f"/models/{job['model']}").status_code == 404
    assert run("jobs", job["id"]).stdout.startswith(f"{job['id']} succeeded")
    run("jobs", "delete", job["id"])
    assert "job_not_found" in run("jobs", job["id"], status=2).stderr


def test_local_runs_exit_by_their_verdict(tmp_path):
    kept = ["--local", "--data-dir", tmp_path / "kept", "--promote", "prod"]
    gate = ["--gate", "val_mse no_worse_than prod if_missing pass", "--output", tmp_path / "m.npz"]
    assert "now prod" in fityard(*LASSO, *kept, *gate).stdout
    worse = fityard(*LASSO, *kept, *gate, "--param", "alpha=1", status=1)
    assert "prod scores" in worse.stderr.splitlines()[-1]
    assert arrays_of((tmp_path / "m.npz").read_bytes())["alpha"] < 1

    wild = ["--param", "optimizer=sgd", "--param", "learning_rate=1e9", "--target", "yield"]
    assert "diverged" in fityard("train", "mlp", READINGS, *wild, "--local", status=1).stderr


def test_a_local_timeout_exits_with_1_and_leaves_nothing(tmp_path):
    elsewhere = {"redis_url": f"unix://{tmp_path}/none", "data_dir": tmp_path / "team"}
    process = subprocess.Popen(
        [*FITYARD, *ENDLESS, "--local", "--timeout", "1", "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=environment(**elsewhere) | {"TMPDIR": str(tmp_path)},
    )
    next(line for line in process.stderr if line.startswith("job_"))
    children = psutil.Process(process.pid).children(recursive=True)
    stdout, stderr = process.communicate()
    assert (process.returncode, json.loads(stdout)["state"]) == (1, "cancelled")
    assert "timeout" in stderr.splitlines()[-1]
    assert (len(children), any(map(running, children))) == (5, False)
    assert not list(tmp_path.iterdir())
