"""Decoding that goes on for minutes after a trial's length."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbci.metrics import trajectory_correlation, trajectory_rmse
from .. import cases


def joined(n_trials=140):
    """Reaches end to end, 38 steps apart, and the velocity of those after the first."""
    X, y = cases.reaching(n_trials, n_times=152, seed=1)
    return np.hstack(X), y[1:-1, :25]


def by_trial(velocity):
    return velocity[38 : len(velocity) // 38 * 38].reshape(-1, 38, 2)[:, :25]


@pytest.mark.parametrize("name", ["ridge", "trajectory"])
@pytest.mark.parametrize("volts_a_second", [0, 0.5e-6, 5e-6])
def test_neither_drift_nor_the_clocks_end_wears_a_stream_down(name, volts_a_second):
    (eeg, y), model = joined(), cases.fitted(name)
    eeg += volts_a_second * np.array([[1], [-1], [0.5], [0]]) * np.arange(eeg.shape[1]) / 100
    live, _ = cases.streamed(model, eeg, [97] * 30)
    assert_allclose(live, model.predict(eeg[None])[0], atol=1e-3)
    X, y_trials = cases.reaching(seed=2)
    alone = cases.fitted("ridge").predict(X)
    late, wanted = by_trial(live)[-40:], y[-40:]
    assert trajectory_correlation(wanted, late) > trajectory_correlation(y_trials, alone) - 0.04
    assert trajectory_rmse(wanted, late) < 1.25 * trajectory_rmse(y_trials, alone)


def test_past_its_trial_a_corrector_with_a_clock_hands_on_the_decoders_output():
    decoded, y = cases.decoded_reaches()
    model, stream = cases.corrector().fit(decoded, y), decoded.reshape(2, -1, 2)
    corrected = model.predict(stream)
    assert_allclose(corrected[0, :20], model.predict(decoded)[0], atol=1e-6)
    assert_array_equal(corrected[:, 21:], stream[:, 21:])
    assert_allclose(cases.streamed(model, stream[0].T, [15, 5, 3])[0], corrected[0], atol=1e-5)
