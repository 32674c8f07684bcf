"""What fityard's conformance suite needs in order to test the algorithm."""

from typing import Any

import numpy as np


def _table() -> str:
    """Write a CSV file in which y is a - 2b, with noise that has heavy tails."""
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 300))
    y = a - 2 * b + 0.3 * random.standard_t(3, size=300)
    return "\n".join(["a,b,y", *(",".join(map(str, row)) for row in zip(a, b, y, strict=True))])


def _predict(export: dict[str, Any], rows: list[dict[str, float]]) -> dict[str, Any]:
    """Predict from the exported arrays alone, as a user without fityard would."""
    X = np.array([[row[name] for name in export["feature_names"]] for row in rows])
    return {"predictions": X @ export["coef"] + export["intercept"]}


CASE = {
    "file": ("table.csv", _table()),
    "fields": {"target": "y"},
    "changes": {"delta": {"delta": 0.1}, "epochs": {"epochs": 1}},
    "endless": {"epochs": 1_000_000},
    "rows": [{"a": 1.0, "b": 0.5}, {"a": -2.0, "b": 0.0}],
    "predict": _predict,
    "beats_baseline": ("mse", -1),
}
