"""The training code still makes what the shipped weights were trained on."""

import numpy as np

from lagcast_core.forecasting.prior import network
from lagcast_core.forecasting.prior.predict import WEIGHTS
from training.examples import draw_examples


def test_examples_are_finite_and_fit_the_shipped_weights():
    random = np.random.default_rng(0)
    with WEIGHTS.open("rb") as file, np.load(file) as stored:
        shipped = {name: stored[name].shape for name in stored if not name.endswith(".bias")}
    for _ in range(30):
        origin, cell, targets = draw_examples(random)
        assert all(np.isfinite(array).all() for array in (*origin, *cell, *targets[1:]))
        assert np.isfinite(targets.outcome).mean() > 0.5
        assert network.shapes(origin, cell) == shipped


def test_a_seed_gives_the_same_examples():
    first, second = (draw_examples(np.random.default_rng(1)).arrays() for _ in range(2))
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one, other)
