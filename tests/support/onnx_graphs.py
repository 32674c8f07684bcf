"""Running an ONNX export as a user would, and comparing it with the predict route."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd

WITH_A_GRAPH = {"gam", "generalized_lasso", "ipm_pa", "lasso", "mlp"}


def session_of(content):
    """Load a graph, which must be valid and have only standard operators."""
    model = onnx.load_from_string(content)
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} <= {"", "ai.onnx.ml"}
    assert onnx.TensorProto.FLOAT not in {tensor.data_type for tensor in model.graph.initializer}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options)


def metadata_of(session):
    documents = session.get_modelmeta().custom_metadata_map
    return {key: json.loads(document) for key, document in documents.items()}


def double_of(value):
    """A string is a date."""
    if isinstance(value, str):
        return (pd.Timestamp(value) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return np.nan if value is None else value


def feed_of(session, rows):
    """Turn the rows of a predict request into the graph's inputs."""
    if ids := metadata_of(session).get("feature_ids"):
        X = [row if isinstance(row, list) else [row.get(str(i), 0) for i in ids] for row in rows]
        return {"X": np.array(X, float)}
    feed = {}
    for declared in session.get_inputs():
        assert declared.shape == ["rows", 1]
        values = [row[declared.name] for row in rows]
        if declared.type == "tensor(string)":
            column = np.array([value or "" for value in values], object)
        else:
            column = np.array(list(map(double_of, values)), float)
        feed[declared.name] = column.reshape(-1, 1)
    return feed


def run(session, feed):
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def assert_answers_alike(session, feed, answer, tolerance=1e-5):
    """`answer` is the route's JSON."""
    ours, within = run(session, feed), {"rtol": tolerance, "atol": tolerance, "strict": True}
    predicted = ours.pop("prediction")
    if answer.get("classes"):
        assert predicted.tolist() == answer["predictions"]
        assert type(predicted.tolist()[0]) is type(answer["predictions"][0])
        assert metadata_of(session)["classes"] == answer["classes"]
    else:
        np.testing.assert_allclose(predicted, np.array(answer["predictions"], float), **within)
    if answer.get("probabilities"):
        np.testing.assert_allclose(ours.pop("probabilities"), answer["probabilities"], **within)
    assert not ours


def export_reply(api, job):
    return api.get(f"/models/{job['model']}/export", params={"format": "onnx"})


def exported(api, job):
    reply = export_reply(api, job)
    assert reply.status_code == 200, reply.text
    return reply.content


def check_graph(api, job, rows, tolerance=1e-5):
    """Compare a job's graph with the route on some JSON rows, and return its session."""
    session = session_of(exported(api, job))
    assert_answers_alike(session, feed_of(session, rows), api.predict(job, rows=rows), tolerance)
    return session
