"""What holds for every registered algorithm. One without an entry in CASES fails here."""

from xml.etree import ElementTree

import jsonschema
import numpy as np
import pytest

import fityard
from fityard.algorithms.registry import ALGORITHMS
from fityard.evaluation.metrics import higher_is_better
from fityard.local.demo import DEMOS
from fityard.schemas.predictions import Predictions
from fityard_workers.solvers.registry import SOLVERS
from tests.support.cases import CASES, PLUG_INS
from tests.support.onnx_graphs import WITH_A_GRAPH, check_graph, export_reply
from tests.support.samples import arrays_of, assert_problem

PARAMETERS = [(name, p) for name, a in ALGORITHMS.items() for p in a.params.model_fields]

STEPPED = [name for name, algorithm in ALGORITHMS.items() if algorithm.length]


class Subject:
    def __init__(self, api, name):
        self.api, self.name, self.case = api, name, CASES[name]
        self.dataset = api.upload(self.case.file[1], name=self.case.file[0])

    def fields(self, params, **fields):
        return self.case.fields | {"params": self.case.params | params} | fields

    def train(self, params=None, **fields):
        return self.api.train(self.name, self.dataset, **self.fields(params or {}, **fields))

    def submit(self, params, **fields):
        return self.api.submit(self.name, self.dataset, **self.fields(params, **fields))

    def check_export_predicts_like_the_route(self, job):
        if self.case.predict is None:
            assert fityard.load(self.api.export(job)).info.id == job["model"]
            reply = self.api.post(f"/models/{job['model']}/predict", json={"rows": [[1]]})
            return assert_problem(reply, 422, "cannot_predict")
        answer = self.api.predict(job, rows=self.case.rows)
        assert len(answer["predictions"]) == len(self.case.rows)
        loaded = fityard.load(self.api.export(job)).predict(self.case.rows)
        assert loaded == Predictions.model_validate(answer)
        ours = self.case.predict(arrays_of(self.api.export(job)), self.case.rows)
        for name, expected in ours.items():
            np.testing.assert_allclose(answer[name], expected, rtol=1e-5, atol=1e-6)
        return None


@pytest.fixture(params=ALGORITHMS)
def subject(api, request):
    return Subject(api, request.param)


def test_every_algorithm_has_a_solver_a_demo_and_a_case():
    demos = {demo.job["algorithm"] for demo in DEMOS}
    assert set(ALGORITHMS) == set(SOLVERS) == set(CASES) == demos | set(PLUG_INS)


def test_a_job_ends_with_a_model_metrics_and_a_history(api, subject):
    job = subject.train()
    assert job["stop_reason"] in ("converged", "completed")
    assert set(job["timings"]) == {"queued", "load", "train", "evaluate", "save"}
    history = api.history(job)
    assert [entry["step"] for entry in history] == sorted({entry["step"] for entry in history})
    assert history[-1]["step"] == job["progress"]["done"]
    assert None not in job["metrics"].values()
    if subject.case.beats_baseline:
        name, sign = subject.case.beats_baseline
        assert sign * job["metrics"][f"val_{name}"] > sign * job["metrics"][f"baseline_{name}"]


def test_a_gate_can_judge_exactly_the_metrics_that_come(subject):
    job = subject.train()
    assert set(ALGORITHMS[subject.name].metrics(job["params"])) == set(job["metrics"])
    gate = {name: {"min": value, "max": value} for name, value in job["metrics"].items()}
    for name in filter(lambda name: name.startswith("val_"), gate):
        gate[name]["no_worse_than"] = job["model"]
    verdict = subject.train(gate=gate)["gate"]
    assert verdict["passed"]
    assert all(check["bound"] == check["value"] for check in verdict["checks"])


def test_answers_fit_the_openapi_document(api, subject):
    job, document = subject.train(), api.get("/openapi.json").json()
    for path, name in [
        ("/jobs/{id}", job["id"]),
        ("/jobs/{id}/metrics", job["id"]),
        ("/models/{model}", job["model"]),
        ("/datasets/{id}", job["dataset"]),
        ("/datasets/{id}/preview", job["dataset"]),
        *((path, "") for path in ("/jobs", "/models", "/datasets", "/algorithms", "/workers")),
    ]:
        content = document["paths"][path]["get"]["responses"]["200"]["content"]
        schema = content["application/json"]["schema"] | {"components": document["components"]}
        jsonschema.validate(api.get(path.format(id=name, model=name)).json(), schema)


def test_a_seed_decides_the_model(api, subject):
    assert api.export(subject.train(seed=3)) == api.export(subject.train(seed=3))


def test_the_export_predicts_like_the_route(subject):
    subject.check_export_predicts_like_the_route(subject.train())


def test_the_onnx_graph_answers_like_the_route_or_is_refused(api, subject):
    job = subject.train()
    reply = export_reply(api, job)
    if subject.name in WITH_A_GRAPH or (subject.name in PLUG_INS and reply.is_success):
        check_graph(api, job, subject.case.rows)
    else:
        assert_problem(reply, 422, "cannot_export", subject.name)


def test_the_json_export_holds_the_same_arrays(api, subject):
    job = subject.train()
    arrays = arrays_of(api.export(job))
    document = api.get(f"/models/{job['model']}/export", params={"format": "json"}).json()
    assert document == arrays.pop("header") | {k: v.tolist() for k, v in arrays.items()}


def test_resolved_parameters_can_be_posted_back(api, subject):
    first = subject.train()
    second = subject.train(first["params"])
    assert second["params"] == first["params"]
    assert api.export(second) == api.export(first)


@pytest.mark.parametrize(("name", "parameter"), PARAMETERS)
def test_every_parameter_has_an_effect(api, name, parameter):
    subject = Subject(api, name)
    change = subject.case.changes[parameter]
    changed = subject.train(change)
    plain = subject.train({k: v for k, v in change.items() if k != parameter})
    ours, theirs = (arrays_of(api.export(job)) for job in (changed, plain))
    del ours["header"], theirs["header"]
    assert set(ours) != set(theirs) or not all(np.array_equal(ours[k], theirs[k]) for k in ours)
    assert subject.train(changed["params"])["params"] == changed["params"]
    subject.check_export_predicts_like_the_route(changed)
    if name in WITH_A_GRAPH:
        check_graph(api, changed, subject.case.rows)


@pytest.mark.parametrize(("name", "parameter"), PARAMETERS)
def test_a_bad_parameter_is_refused_by_name(api, name, parameter):
    subject = Subject(api, name)
    for value in ("nonsense", -1, [[[]]]):
        assert_problem(
            subject.submit({parameter: value}), 422, "invalid_field", f"params.{parameter}"
        )
    slip = subject.submit({parameter + "x": 1})
    assert_problem(slip, 422, "unknown_field", f"Did you mean '{parameter}'")


def test_cancel_stops_a_running_job_and_frees_the_worker(api, subject):
    job = api.start(subject.name, subject.dataset, **subject.fields(subject.case.endless))
    cancelled = api.post(f"/jobs/{job['id']}/cancel").json()
    assert (job["state"], cancelled["state"], cancelled["model"]) == ("running", "cancelled", None)
    subject.train()  # there is one worker
    assert api.job(job) == cancelled


def test_a_time_limit_keeps_the_model_so_far(subject):
    job = subject.train(subject.case.endless, time_limit=0.05)
    assert job["stop_reason"] == job["warnings"][-1]["code"] == "time_limit"
    assert set(job["metrics"]) == set(subject.train()["metrics"])
    subject.check_export_predicts_like_the_route(job)


def test_the_plot_names_every_metric_and_shows_a_name_as_text(api, subject):
    name = "<script>$x^$ & \x00"
    job = subject.train(name=name)
    reply = api.get(f"/jobs/{job['id']}/plot.svg")
    assert reply.headers["content-type"] == "image/svg+xml"
    texts = {node.text for node in ElementTree.fromstring(reply.content).findall(".//{*}text")}
    assert texts >= {*api.history(job)[-1], f"{name[:-1]} ({subject.name})"} - {"step", "elapsed"}


@pytest.mark.parametrize("name", STEPPED)
@pytest.mark.parametrize("changed", [False, True], ids=["defaults", "other parameters"])
def test_a_resumed_job_equals_one_longer_run(api, name, changed):
    subject, length = Subject(api, name), ALGORITHMS[name].length
    params = subject.case.resumed if changed else {}
    whole, first = (subject.train(params | {length: n}, seed=5) for n in (11, 5))
    body = {"algorithm": name, "resume": first["id"], "params": {length: 11}}
    started = api.post("/jobs", json=body).raise_for_status().json()
    api.delete(f"/jobs/{first['id']}").raise_for_status()
    resumed = api.job(started, wait=60)
    assert api.export(resumed) == api.export(whole)
    assert resumed["metrics"] == whole["metrics"]
    ours, theirs = api.history(resumed), api.history(whole)
    # The first job's last step may have measured more than the same step of a longer run.
    assert [a | b | {"elapsed": 0} for a, b in zip(ours, theirs, strict=True)] == [
        entry | {"elapsed": 0} for entry in ours
    ]


@pytest.mark.parametrize("name", STEPPED)
def test_resume_refuses_other_data_or_a_changed_shape(api, name):
    subject, algorithm = Subject(api, name), ALGORITHMS[name]
    first, longer = subject.train({algorithm.length: 2}), {algorithm.length: 4}
    twin = api.upload(subject.case.file[1], name="other " + subject.case.file[0])
    fixed = set(subject.case.changes) - algorithm.adjustable - set(longer)
    for params, fields, mention in [
        ({algorithm.length: 2}, {}, "total"),
        (longer, {"seed": 1}, "seed"),
        (longer, {"validation": 0.4}, "validation"),
        (longer, {"dataset": twin["id"]}, "dataset"),
        *((longer | subject.case.changes[parameter], {}, "") for parameter in fixed),
    ]:
        body = {"algorithm": name, "resume": first["id"], "params": params} | fields
        reply = api.post("/jobs", json=body)
        assert reply.status_code == 422, (params, fields)
        assert mention in reply.json()["detail"]


def test_a_job_goes_on_from_a_model_or_refuses_to(api, subject):
    algorithm = ALGORITHMS[subject.name]
    first = subject.train(subject.case.resumed)
    if not algorithm.warm_starts:
        return assert_problem(subject.submit({}, init=first["model"]), 422, "invalid_field", "init")
    params = subject.case.resumed | ({algorithm.length: 1} if algorithm.length else {})
    job, cold = subject.train(params, init=first["model"]), subject.train(params)
    assert (job["init_model"], job["warnings"]) == (first["model"], [])
    assert api.export(subject.train(params, init=first["model"], threads=1)) == api.export(job)
    subject.check_export_predicts_like_the_route(job)
    if algorithm.length:  # one step more must leave it ahead of one step from nothing
        metric = algorithm.step_metrics(job["params"])[0]
        assert (job["metrics"][metric] > cold["metrics"][metric]) == higher_is_better(metric)
        longer = params | {algorithm.length: 3}
        whole = subject.train(longer, init=first["model"])
        assert api.export(subject.train(longer, resume=job["id"])) == api.export(whole)
    for name in algorithm.shape_params:
        change = {name: subject.case.changes[name][name]}
        init = subject.train(change)["model"]
        assert subject.submit({name: job["params"][name]}, init=init).status_code == (
            202 if job["params"][name] == change[name] else 422
        )
    return None


@pytest.mark.parametrize("name", STEPPED)
def test_early_stopping_gives_the_model_of_its_best_step(api, name):
    subject, algorithm = Subject(api, name), ALGORITHMS[name]
    for metric in algorithm.step_metrics(subject.train()["params"]):
        rule = {"metric": metric, "patience": 2, "min_delta": 0.02}
        job = subject.train({algorithm.length: 2000}, early_stopping=rule)
        best = job["metrics"].pop("best_step")
        assert (job["stop_reason"], best < job["progress"]["done"]) == ("early_stopped", True)
        shorter = subject.train({algorithm.length: best})
        assert job["metrics"] == shorter["metrics"]
        ours, theirs = (arrays_of(api.export(j)) | {"header": 0} for j in (job, shorter))
        np.testing.assert_equal(ours, theirs)
    slip = subject.submit({}, early_stopping={"metric": "val_los"})
    assert_problem(slip, 422, "unknown_metric", "val_los")
    assert_problem(
        subject.submit({}, early_stopping={}, validation=0), 422, "unknown_metric", "held out"
    )


@pytest.mark.parametrize("name", sorted(set(ALGORITHMS) - set(STEPPED)))
def test_fields_for_epochs_are_refused_where_there_are_none(api, name):
    fields = {"early_stopping": {}, "resume": "job_0"}
    if not ALGORITHMS[name].has_snapshots:
        fields["snapshot_every"] = 1
    for field, value in fields.items():
        assert_problem(Subject(api, name).submit({}, **{field: value}), 422, "invalid_field", field)
