"""The simulators plant what they say, and no more."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from skbci.datasets import make_motor_imagery, make_reaching

SEED = 0


def imagery(n_trials, **options):
    return make_motor_imagery(n_trials, n_channels=3, sfreq=80, random_state=SEED, **options)


def test_imagery_ends_after_its_duration():
    X = imagery(40, duration=3, onset=1, imagery_duration=1, desynchronisation=1).X
    before, during, after = (X[..., start + 20 : start + 70].var() for start in (0, 80, 160))
    assert during < 0.75 * before
    assert after == pytest.approx(before, rel=0.2)


@pytest.mark.parametrize(("band", "low", "high"), [((8, 32), 0, 0.01), (None, 0.2, 1)])
def test_the_band_pass_takes_out_the_slow_background(band, low, high):
    freqs, power = signal.welch(imagery(4, band=band).X, fs=80, nperseg=80)
    assert low < power[..., freqs < 5].sum() / power.sum() < high


def test_days_differ_by_more_than_the_halves_of_one_day():
    X = imagery(120, duration=1, n_days=6).X.reshape(6, 2, 60, 3, -1)
    levels = np.log(X.var(axis=(2, 4)))
    days, halves = (levels.var(axis=axis, ddof=1).mean() for axis in (0, 1))
    assert days > 2.5 * halves


def test_the_cortex_leads_the_hand_by_150_ms():
    data = make_reaching(200, n_days=1, sfreq=60, tmin=0, tracker_rate=60, random_state=SEED)
    power = np.square(np.diff(data.X, axis=2)).mean(axis=(0, 1))
    speed = np.linalg.norm(data.y, axis=2).mean(axis=0)
    fits = [np.corrcoef(power[:90], speed[lag : lag + 90])[0, 1] for lag in range(25)]
    assert np.argmin(fits) / 60 == pytest.approx(0.15, abs=0.06)


def test_reaches_in_all_directions_have_one_length_and_no_mean():
    data = make_reaching(
        100, n_days=1, sfreq=60, tmin=0, duration=0.5, directions="all", random_state=SEED
    )
    assert len(np.unique(np.sign(data.target), axis=0)) == 8
    assert_allclose(np.linalg.norm(data.target, axis=1), 0.39, atol=0.06)
    assert_allclose(data.target.mean(axis=0), 0, atol=0.08)
