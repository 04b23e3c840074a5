"""The CNN-LSTM's early stopping, its loss, and its share of the output."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbci.metrics import trajectory_correlation
from .. import cases

SEED = 0


def noise(n_trials=24):
    """An ERSP of 8 steps with no context, and targets that have nothing to do with it."""
    rng = np.random.default_rng(SEED)
    return rng.standard_normal((n_trials, 8, 2, 8)), rng.standard_normal((n_trials, 8, 1))


def decoder(**options):
    return cases.cnn_lstm(**{"context": 0, "dropout": 0, "random_state": SEED} | options)


def test_on_noise_the_held_out_loss_rises_and_training_stops_after_its_patience():
    model = decoder(linear_path=False, max_epochs=60, patience=20, batch_size=4)
    curves = model.fit(*noise()).curves_
    learnt, held_out = curves["train_loss"], curves["valid_loss"]
    # The untrained weights, which come before the curve, may be the best.
    assert len(held_out) in (20, held_out.argmin() + 1 + 20)
    assert learnt[-1] < 0.9 * learnt[0]
    assert held_out[-1] > held_out[0]


def test_a_network_that_only_does_harm_adds_nothing_to_the_linear_path():
    X, _ = noise()
    y = X[:, 0, 0, :, None]
    spoilt, linear = (decoder(max_epochs=n, learning_rate=3.0).fit(X, y) for n in (2, 0))
    assert len(spoilt.curves_["valid_loss"]) == 2
    assert_array_equal(spoilt.predict(X), linear.predict(X))


@pytest.mark.parametrize("missing", [0, 0.6])
def test_half_of_what_the_network_learns_is_added_however_many_samples_are_missing(missing):
    # Only the network can count steps.
    (X, _), course = noise(48), np.linspace(-1, 1, 8)
    y = np.where(np.random.default_rng(SEED + 100).random((48, 8)) < missing, np.nan, course)
    model = decoder(max_epochs=25, patience=25, batch_size=32, learning_rate=0.05)
    decoded = model.fit(X, y).predict(X).mean(axis=0)
    assert 0.28 < decoded @ course / (course @ course) < 0.6


def test_the_score_weighs_trials_as_told():
    (X, y), model = cases.reaching(2, seed=1), cases.fitted("ridge")
    y[0] *= -1
    right = trajectory_correlation(y[1:], model.predict(X[1:]))
    assert_allclose(model.score(X, y, sample_weight=[0, 1]), right, atol=1e-5)
