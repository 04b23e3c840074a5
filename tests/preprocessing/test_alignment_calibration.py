"""A poor calibration must not be worse than none, and a good one must still be followed."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.pipeline import make_pipeline

import skbci
from skbci import DomainAligner
from .. import cases

X, Y = cases.imagery(60)
LATER, LABELS = cases.imagery(80, seed=1)
NEW_DAY = (np.eye(4) + 0.2 * np.random.default_rng(3).standard_normal((4, 4))) @ LATER
FIRST = np.flatnonzero(LABELS == 0)[:20]
FITTED = DomainAligner().fit(X, Y)


def adapted(*calibrations, aligner=FITTED):
    aligner = copy.copy(aligner)
    for calibration in calibrations:
        aligner.adapt(calibration)
    return aligner


def error(aligner, trials=LATER):
    """How far balanced trials are from white."""
    covariance = np.mean([np.cov(trial) for trial in aligner.transform(trials)], axis=0)
    return np.abs(covariance - np.eye(len(covariance))).max()


@pytest.mark.parametrize("metric", ["euclid", "riemann"])
@pytest.mark.parametrize("counts", [(20, 0), (0, 20), (15, 5), (10, 10, 0), (0, 0, 20)])
def test_the_mix_of_classes_is_not_taken_for_drift(metric, counts):
    aligner = DomainAligner(metric).fit(*cases.imagery(60, n_classes=len(counts)))
    later, labels = cases.imagery(60, n_classes=len(counts), seed=1)
    chosen = np.concatenate([later[labels == label][:n] for label, n in enumerate(counts)])
    assert error(adapted(chosen, aligner=aligner), later) < error(aligner, later) + 0.03


def test_without_labels_in_fit_the_calibration_is_whitened_as_it_is():
    aligner = DomainAligner().fit(X).adapt(LATER[FIRST], LABELS[FIRST])
    assert error(aligner, LATER[FIRST]) < 0.02 < 0.3 < error(aligner)


def test_a_balanced_calibration_is_followed_whatever_came_before():
    assert error(adapted(NEW_DAY[:20]), NEW_DAY) < 0.1 < 0.5 < error(FITTED, NEW_DAY)
    assert error(adapted(LATER[:10], NEW_DAY[:10]), NEW_DAY) < 0.12


def test_labels_tell_a_drift_that_looks_like_a_class():
    drifted = np.array([[1.3], [0.7], [1], [1]]) * LATER
    told = copy.copy(FITTED).adapt(drifted[:20], LABELS[:20])
    assert error(told, drifted) < 0.1 < 0.2 < error(adapted(drifted[:20]), drifted)
    assert error(copy.copy(FITTED).adapt(drifted[FIRST], LABELS[FIRST]), drifted) < 0.1


@pytest.mark.parametrize(("y", "message"), [(["a"] * 4, "fit saw the classes"), ([0], "y has 1")])
def test_wrong_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        copy.copy(FITTED).adapt(LATER[:4], y)


def test_a_channel_that_is_loud_in_one_class_is_not_lost_in_the_other():
    loud, labels = cases.imagery(60, strength=5)
    aligner = DomainAligner().fit(loud, labels).adapt(loud[labels == 0][:20])
    assert not any(skbci.dropped_channels(aligner, loud))


@pytest.mark.filterwarnings("ignore:adapt left")
@pytest.mark.parametrize("size", [0, 3, 50])
@pytest.mark.parametrize("n_trials", [1, 2, 20])
def test_an_artefact_is_not_followed(n_trials, size):
    trials = LATER[:n_trials].copy()
    trials[0] *= size
    assert error(adapted(trials)) < error(FITTED) + 0.05


@pytest.mark.parametrize("n_trials", [1, 2])
def test_a_few_unusable_trials_are_left_out_with_a_warning(n_trials):
    with pytest.warns(UserWarning, match="left the aligner as it was") as caught:
        aligner = adapted(0 * LATER[:n_trials])
    assert caught[0].filename == __file__
    assert_array_equal(aligner.whitener_, FITTED.whitener_)


def test_a_shift_like_those_within_the_training_run_is_not_followed():
    gains = np.array([[[1], [1], [1.1], [0.9]], [[1], [1], [0.9], [1.1]]])
    wandering = DomainAligner().fit(gains[np.arange(60) // 20 % 2] * X, Y)
    shifted = gains[1] * LATER
    assert error(adapted(shifted[:20]), shifted) < 0.1
    assert_allclose(adapted(shifted[:20], aligner=wandering).whitener_, wandering.whitener_)
    assert error(adapted(NEW_DAY[:20], aligner=wandering), NEW_DAY) < 0.15


def test_a_channel_that_is_dead_in_the_calibration_alone_comes_back():
    aligner = adapted(np.array([[1], [1], [0], [1]]) * LATER[:20])
    assert error(aligner) < 0.1
    assert not any(skbci.dropped_channels(aligner, LATER))


def test_the_chance_in_a_few_trials_is_not_followed():
    moves = [adapted(three).whitener_ - FITTED.whitener_ for three in np.split(LATER[:30], 10)]
    assert np.abs(moves).mean() < 0.004 * FITTED.whitener_.max()


@pytest.mark.parametrize("n_calls", [20, 5])
def test_short_calls_add_up_to_one_calibration(n_calls):
    whole, parts = adapted(NEW_DAY[FIRST]), adapted(*np.split(NEW_DAY[FIRST], n_calls))
    assert_allclose(parts.whitener_, whole.whitener_, atol=0.005 * whole.whitener_.max())


def test_what_it_remembers_is_bounded_and_stored(tmp_path):
    aligner = adapted(*NEW_DAY[:25, None])
    assert len(pickle.dumps(aligner)) == len(pickle.dumps(adapted(*NEW_DAY[:5, None])))
    skbci.save(aligner, tmp_path / "model")
    loaded = skbci.load(tmp_path / "model")
    assert_array_equal(loaded.adapt(NEW_DAY[:1]).whitener_, aligner.adapt(NEW_DAY[:1]).whitener_)


def test_each_persons_day_is_a_domain():
    subjects, days = np.repeat(["a", "b"], 30), np.tile(np.repeat([1, 2], 15), 2)
    scaled = np.repeat([1, 2, 3, 1.5], 15)[:, None, None] * X
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(DomainAligner()).fit_transform(scaled, subjects=subjects, days=days)
    assert_allclose(routed.reshape(4, -1).std(axis=1), 1, atol=0.02)
    assert_array_equal(
        DomainAligner().fit_transform(scaled, days=days),
        DomainAligner().fit_transform(scaled, subjects=days),
    )
