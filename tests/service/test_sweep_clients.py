"""Sweeps from the client and from the command line."""

import json
import pickle
import signal
import subprocess

import pytest
import typer

from fityard import Client, NotPassed
from fityard.cli import phrases
from tests.support.commands import FITYARD, fityard
from tests.support.processes import environment, until
from tests.support.sweeps import curved_table

COLUMNS = {"target": "kind", "features": ["a", "b"]}
FLAGS = "--target", "kind", "--features", "a,b"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("sweeps") / "curved.csv"
    path.write_text(curved_table())
    return path


@pytest.fixture
def client(service):
    with Client(service.url) as client:
        yield client


def test_the_client_shows_progress_and_the_best_trials(client, file, capsys):
    sweep = client.tune("ipm_pa", file, space={"degree": [1, 2]}, seed=3, prune=False, **COLUMNS)
    *progress, header, first, second = capsys.readouterr().err.splitlines()
    assert progress[-1].startswith("2 of 2 trials: ipm_pa leads with val_auc 0.9")
    assert header.split() == ["trial", "algorithm", "val_auc", "seconds", "params"]
    assert (first.split()[-1], second.split()[-1]) == ("degree=2", "degree=1")
    assert (sweep.seed, sweep.final.seed) == (3, 3)
    assert [job.id for job in client.jobs(sweep=sweep)][:2] == [sweep.final.id, sweep.best]
    assert next(client.sweeps(algorithm="ipm_pa")) == sweep
    assert client.predict(sweep, {"a": 2, "b": -2}).predictions == ["other"]


def test_training_auto_gives_the_final_job(client, file, capsys):
    job = client.train("auto", file, trials=4, quiet=True, **COLUMNS)
    assert client.sweep(job.sweep).final == job and job.metrics["val_auc"] > 0.9
    assert capsys.readouterr().err == ""


def test_a_sweep_that_does_not_pass_raises(client, file):
    with pytest.raises(NotPassed) as failed:
        client.tune("ipm_pa", file, space={"C": [1]}, gate={"val_auc": {"min": 0.99}}, **COLUMNS)
    error = pickle.loads(pickle.dumps(failed.value))
    assert error.code == "gate_failed" and error.job == error.sweep.final
    with pytest.raises(NotPassed) as late:
        client.tune("ipm_pa", file, timeout=0.2, params={"epochs": 10**6}, **COLUMNS)
    assert (late.value.code, late.value.job) == ("not_finished", None)
    assert {job.state for job in client.jobs(sweep=late.value.sweep)} == {"cancelled"}


def test_the_command_ends_with_a_leaderboard_and_a_judged_model(service, file, tmp_path):
    url, model = service.url, tmp_path / "model.npz"
    search = "--space", "degree=1,2", "--space", "C=0.01..1,log", "--trials", "4", "-o", model
    result = fityard("sweep", "ipm_pa", file, *FLAGS, *search, "--gate", "val_auc>=0.9", url=url)
    assert "for the best val_auc, in up to 4 trials" in result.stderr
    assert "degree=2 C=" in result.stdout and "pass: val_auc" in result.stdout and model.exists()
    name = result.stdout.split()[0]
    assert fityard("sweeps", name, url=url).stdout == result.stdout
    assert f"{name}  succeeded  ipm_pa" in fityard("sweeps", "--limit", "1", url=url).stdout
    assert len(json.loads(fityard("jobs", "--sweep", name, "--json", url=url).stdout)) == 5
    assert fityard("cancel", name, url=url).stdout == f"{name} succeeded\n"
    fityard("sweeps", "delete", name, url=url)
    assert "fityard sweep" in fityard("train", "gam", file, "--trials", "3", status=2).stderr


def test_auto_prints_a_leaderboard_for_the_houses_of_ames(service, real):
    arguments = real / "tables/ames.csv", "--target", "SalePrice", "--trials", "2", "--json"
    sweep = json.loads(fityard("train", "auto", *arguments, url=service.url).stdout)
    assert {one["algorithm"] for one in sweep["leaderboard"]} == {"lasso", "gam"}
    assert sweep["final"]["metrics"]["val_r2"] > 0.85


def test_an_interrupt_cancels_the_sweep(service, client, file):
    command = [*FITYARD, "sweep", "ipm_pa", file, *FLAGS, "--param", "epochs=1000000"]
    with subprocess.Popen(command, env=environment(url=service.url), stderr=subprocess.PIPE) as run:
        sweep = until(lambda: next(client.sweeps(state="running"), None))
        run.send_signal(signal.SIGTERM)
        assert f"{sweep.id} is cancelled" in run.communicate(timeout=60)[1].decode()
    assert run.returncode == 130 and client.sweep(sweep).state == "cancelled"


def test_the_flag_for_a_space():
    given = ["C=1e-3..10,log", "knots=8..64,step=8", "a=-1.5..2", "hidden=[32],[64, 64]"]
    assert phrases.space([*given, "variant=pa1, pa2", "lr_decay.factor=.5,1", "b=true"]) == {
        "C": {"low": 0.001, "high": 10, "log": True},
        "knots": {"low": 8, "high": 64, "step": 8},
        "a": {"low": -1.5, "high": 2},
        "hidden": [[32], [64, 64]],
        "variant": ["pa1", "pa2"],
        "lr_decay.factor": [0.5, 1],
        "b": [True],
    }
    for text in ("C=1..", "C=", "C=1..2,ln"):
        with pytest.raises(typer.BadParameter, match=r"0\.01\.\.10,log"):
            phrases.space([text])
