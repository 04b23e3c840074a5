"""Trajectories as trackers and people really write them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import clone
from sklearn.pipeline import make_pipeline

import skbci
from skbci import metrics
from .. import cases

MODELS = {
    "ridge": (cases.ridge, cases.reaching),
    "mean": (skbci.MeanTrajectoryRegressor(), cases.reaching),
    "trajectory": (
        make_pipeline(cases.ersp(), cases.cnn_lstm(), cases.corrector()),
        cases.reaching,
    ),
    "corrector": (cases.corrector(), cases.decoded_reaches),
}
SPOILERS = {
    "one_code": (np.s_[3, 7, 0], lambda y: -999),
    "padded_with_a_code": (np.s_[1:, 15:], lambda y: -9999),
    "a_spike": (np.s_[5, 4:6], lambda y: 60 + y),
    "a_trial_in_millimetres": (np.s_[2], lambda y: 1000 * y),
    "a_trial_in_centimetres": (np.s_[2], lambda y: 100 * y),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("spoil", [*SPOILERS, "mask"])
def test_what_cannot_be_movement_is_learnt_as_missing(name, spoil):
    model, make = MODELS[name]
    X, y = make()
    where, change = SPOILERS.get(spoil, (np.s_[::2, 5:], lambda y: 3))
    missing, given = y.copy(), y.copy()
    missing[where], given[where] = np.nan, change(y[where])
    if spoil == "mask":
        given = np.ma.array(given, mask=np.isnan(missing))
    found, expected = (
        clone(model).fit(X, own).predict(make(seed=1)[0]) for own in (given, missing)
    )
    assert np.abs(found - expected).max() < 0.05


def test_codes_and_masks_are_missing_in_scores_too():
    decoded, y = cases.decoded_reaches()
    y[::3, 10:] = np.nan
    for given in np.nan_to_num(y, nan=-999), list(np.ma.masked_invalid(y)):
        for metric in metrics.trajectory_correlation, metrics.trajectory_rmse:
            assert metric(given, decoded) == metric(y, decoded)


def test_a_scorer_leaves_out_a_trial_in_another_unit():
    (X, y), model = cases.reaching(seed=1), cases.fitted("ridge")
    expected = metrics.rmse_scorer(model, X[1:], y[1:])
    y[0] *= 1000
    assert metrics.rmse_scorer(model, X, y) == pytest.approx(expected)


@pytest.mark.parametrize("n_trials", [12, 24, 36])
def test_runs_in_two_units_are_refused(n_trials):
    decoded, y = cases.decoded_reaches()
    y[:n_trials] *= 1000
    with pytest.raises(ValueError, match="Give all trials one unit"):
        cases.corrector().fit(decoded, y)


def test_rest_and_an_axis_that_seldom_moves_are_kept():
    _, y = cases.decoded_reaches()
    y[:44, :, 1] *= 1e-4
    y[:10], y[10:30] = 0, 0.002 * np.random.default_rng(0).standard_normal(y[10:30].shape)
    mean = skbci.MeanTrajectoryRegressor().fit(np.ones((48, 1, 1)), y).mean_
    assert mean == pytest.approx(y.mean(axis=0))


def test_masked_eeg_labels_and_subjects_are_refused():
    X, y = cases.imagery()
    for arguments, message in [
        ((np.ma.masked_greater(X, 3e-5), y), "masked values"),
        ((X, np.ma.masked_array(y, np.arange(24) == 3)), "masked labels"),
        ((X, y, np.r_[np.nan, np.arange(23) % 2]), "subjects has missing values"),
    ]:
        with pytest.raises(ValueError, match=message):
            cases.selector().fit(*arguments)
    assert_array_equal(cases.fitted("selector").predict(np.ma.array(X)), y)


@pytest.mark.parametrize(
    ("sfreq", "tmin", "tmax", "rate"),
    [(100, -0.2, 1.76, 25), (250, -1.5, 2, 60), (250, -0.5, 2, 250), (100, -1, 1, 25)],
)
def test_targets_that_start_with_the_epoch_are_refused(sfreq, tmin, tmax, rate):
    X = np.random.default_rng(0).standard_normal((4, 2, round((tmax - tmin) * sfreq)))
    times = tmin + np.arange(round((tmax - tmin) * rate)) / rate
    y = np.tile(np.sin(np.pi * times.clip(0) / tmax) ** 2, (4, 1))
    ersp = skbci.ERSPTransformer(sfreq=sfreq, tmin=tmin, freqs=[0, 10])
    for step in None, 1 / rate:
        with pytest.raises(ValueError, match="seem to cover the whole epoch"):
            clone(ersp).set_params(step=step).fit(X, y)
    assert ersp.fit(X, y[:, times > -1e-9]).step_ == pytest.approx(1 / rate)
