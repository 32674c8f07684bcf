"""A trained model as one ONNX graph, from a table's raw columns to the predict route's answer.

    inputs -> encoding.Features -> models (products, additive) -> decisions -> outputs

Each module repeats in standard operators what a module of `features` or `algorithms` computes.
Whatever cannot be repeated exactly is refused. docs/onnx.md describes the graph for its users.
"""

from fityard.algorithms.archive import Trained


def to_onnx(trained: Trained) -> bytes:
    """Return the graph, or raise BadInput with the reason why there is none.

    The same model always gives the same bytes.
    """
    # `onnx` is slow to import, and most processes never export.
    from fityard.onnx_export.models import graph_of

    return graph_of(trained)
