"""Who is blamed for a held-out metric that is not finite."""

import numpy as np
import pytest

from fityard.algorithms.mlp_model import Perceptron
from fityard.errors import BadInput
from fityard.evaluation.gates import BaselineScores, check_gate
from fityard.features.examples import Examples
from fityard.schemas.gates import Gate, Rule
from fityard_workers.training.overflow import require_finite_scores


def refusal(weight, x):
    """Score y = weight * x, trained on rows 0 to 9 and with the others held out."""
    model = Perceptron([(np.array([[weight]]), np.zeros(1))], np.empty(0), np.empty(0))
    X, y = np.array(x, float)[:, None], np.arange(len(x), dtype=float)
    train, held_out = (Examples(X, y, rows) for rows in np.split(np.arange(len(x)), [10]))
    with pytest.raises(BadInput) as caught:
        require_finite_scores(model.evaluate(held_out), model, held_out, train)
    return caught.value


@pytest.mark.parametrize("row", range(10, 17))
def test_the_row_at_fault_is_named(row):
    error = refusal(1.0, np.where(np.arange(17) == row, 1e200, 1))
    assert error.code == "invalid_validation"
    assert f"row {row + 1}, in the dataset's held-out share" in error.detail


def test_no_row_is_named_where_only_their_sum_overflows():
    error = refusal(1.0, [1] * 10 + [1e154] * 4)
    assert error.code == "invalid_validation"
    assert "row" not in error.detail


@pytest.mark.parametrize("weight", [np.nan, 1e200])
def test_sound_rows_are_not_blamed_for_a_diverged_model(weight):
    assert refusal(weight, [1] * 17).code == "diverged"


def test_a_baseline_that_overflows_is_not_beaten():
    gate = Gate(rules={"val_mse": Rule(no_worse_than="prod")})
    prod = BaselineScores("mdl_1", {"val_mse": np.inf}, {})
    verdict = check_gate(gate, {"val_mse": 1.0}, {"prod": prod})
    assert not verdict.passed
    assert "validation data" in verdict.checks[0].detail
