"""Arrays are spelt exactly as Python spells each number."""

import numpy as np

from fityard.services.rendering.spelling import number_texts


def test_numbers_of_every_size_are_spelt_as_by_repr():
    random, powers = np.random.default_rng(0), 10.0 ** np.arange(-323, 300)
    common = random.normal(size=20_000) * 10.0 ** random.integers(-14, 18, 20_000)
    edges = [powers, 1.5 * powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf)]
    values = np.concatenate([common, *edges, [0, 5e-324, np.nan, np.inf]])
    values = np.concatenate([values, -values])
    assert number_texts(values).to_pylist() == list(map(repr, values.tolist()))
