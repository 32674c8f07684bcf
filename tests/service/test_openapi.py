"""schemathesis, against our own OpenAPI document."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.processes import Serve
from tests.support.stores import fill

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
EXAMPLES = int(os.environ.get("FITYARD_FUZZ_EXAMPLES", 15))


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("openapi")) as serve:
        serve.jobs = fill(serve.api)
        yield serve
    assert "Traceback" not in serve.log, serve.log


def aim(case, job):
    """Random ids would find only 404s."""
    kind = case.path.split("/")[1]
    real = {"jobs": job["id"], "datasets": job["dataset"], "models": job["model"]}
    if kind in real and case.path_parameters:
        case.path_parameters = dict.fromkeys(case.path_parameters, real[kind])
    if isinstance(case.body, dict) and case.media_type == "application/json":
        if kind == "jobs":
            case.body |= {key: job[key] for key in ("algorithm", "dataset", "target")}
        elif kind == "aliases":
            case.body["model"] = job["model"]


def probe(operation, mode, jobs):
    @given(case=operation.as_strategy(generation_mode=mode), job=st.sampled_from(jobs))
    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=["generate"])
    def run(case, job):
        if isinstance(case.query, dict) and {"wait", "require"} & case.query.keys():
            case.query["wait"] = 0.01
        case.call_and_validate(checks=CHECKS)
        if case.method != "DELETE":
            aim(case, job)
            case.call_and_validate(checks=CHECKS)

    run()


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_no_500_and_no_answer_outside_the_document(serve, mode):
    document = schemathesis.openapi.from_url(f"{serve.url}/openapi.json")
    operations = [result.ok() for result in document.get_all_operations()]
    assert len(operations) > 25
    for operation in operations:
        # Any text is a valid id, so there a request cannot be made invalid.
        constrained = operation.query or operation.body
        if constrained or mode == schemathesis.GenerationMode.POSITIVE:
            probe(operation, mode, serve.jobs)
