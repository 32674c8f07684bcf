"""The catalog sorts only the jobs that a sample leaves in question. A full sort must agree."""

import numpy as np
import pytest

from fityard.store.jobs.catalog import _first


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("by_name", [False, True])
def test_pages_follow_a_full_sort(descending, by_name):
    random = np.random.default_rng(0)
    values = random.integers(0, 40, 2000).astype(float)  # so that many tie
    values = values.astype(str).astype(object) if by_name else values
    known, sequences = random.random(2000) < 0.9, random.permutation(2000) + 1
    newest = np.argsort(-sequences).tolist()
    expected = sorted((j for j in newest if known[j]), key=values.item, reverse=descending)
    expected += [j for j in newest if not known[j]]
    found, mark = [], None
    while len(page := _first(values, known, sequences, descending, mark, 25)):
        found += page.tolist()
        mark = values.item(page[-1]) if known[page[-1]] else None, sequences[page[-1]]
    assert found == expected
