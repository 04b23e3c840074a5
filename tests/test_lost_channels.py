"""Channels that go flat, hit the rail or get loud, and trials with no usable signal at all."""

import functools

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import skbci
from skbci.evaluation import decision_report
from skbci.imagery import Action
from . import cases

NAMES = ["C3", "C4", "Cz", "Pz", "C1", "C2", "CP3", "CP4"]
INFO = mne.create_info(8, 100, "eeg")
# Each source reaches every electrode, so the rest can stand in for one.
MIXING = np.random.default_rng(0).uniform(-1, 1, (8, 4)) + np.tile(np.eye(4), (2, 1))
tangent_space = make_pipeline(Covariances(), TangentSpace(), LogisticRegression())
CLASSIFIERS = {
    "selector": cases.selector(),
    "riemann": cases.sliding("riemann"),
    "network": cases.sliding(cases.network("logpower", max_epochs=40)),
    "own_classifier": cases.sliding(tangent_space),
    "filtered": make_pipeline(skbci.CausalBandpass(sfreq=100), cases.sliding()),
    "aligned": make_pipeline(skbci.DomainAligner(info=INFO), cases.sliding()),
}
DECODERS = {
    "ridge": cases.ridge,
    "trajectory": make_pipeline(cases.ersp(), cases.cnn_lstm(), cases.corrector()),
}
MODELS = CLASSIFIERS | DECODERS
noise = np.random.default_rng(1).standard_normal
FAULTS = {
    "zeros": lambda x: 0,
    "rail": lambda x: 0.187,
    "from_rail_to_rail": lambda x: 0.187 * np.sign(x),
    "nearly_flat": lambda x: 0.02 * x.std() * noise(x.shape),
    "four_times": lambda x: 4 * x.std() * noise(x.shape),
    "hundred_times": lambda x: 100 * x.std() * noise(x.shape),
}


def data(name, seed=0):
    X, y = cases.reaching(48, seed=seed) if name in DECODERS else cases.imagery(48, seed=seed)
    return MIXING @ X + 2e-6 * np.random.default_rng(seed).standard_normal((48, 8, X.shape[2])), y


@functools.cache
def fitted(name):
    return clone(MODELS[name]).fit(*data(name))


def spoiled(X, fault, start=0, channel=0):
    X = X.copy()
    X[:, channel, start:] = FAULTS[fault](X[:, channel, start:])
    return X


def output(name, X):
    return fitted(name).predict(X) if name in DECODERS else fitted(name).predict_proba(X)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("start", [0, 40])
def test_the_other_channels_carry_on_and_the_lost_one_is_named(name, fault, start):
    X, y = data(name, seed=1)
    model, bad = fitted(name), spoiled(X, fault, start)
    assert model.score(bad, y) > model.score(X, y) - 0.07
    assert np.abs(output(name, bad) - output(name, X)).mean() < 0.15
    dropped = skbci.dropped_channels(model, bad)
    assert np.mean([own in ([0], ["0"]) for own in dropped]) > 0.9


@pytest.mark.parametrize("name", MODELS)
def test_sound_channels_are_kept(name):
    assert sum(map(len, skbci.dropped_channels(fitted(name), data(name, seed=1)[0]))) <= 2


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("fault", ["zeros", "hundred_times"])
@pytest.mark.parametrize("trials", [slice(None), slice(18)], ids=["all", "one_run"])
def test_a_channel_that_is_bad_in_training_does_no_harm_whether_or_not_it_recovers(
    name, fault, trials
):
    (X, y), (X_test, y_test) = data(name), data(name, seed=1)
    if (name, fault, trials) == ("own_classifier", "zeros", slice(None)):
        pytest.skip("plain covariances refuse a channel that has never carried a signal")
    X[trials] = spoiled(X[trials], fault)
    model, clean = clone(MODELS[name]).fit(X, y), fitted(name).score(X_test, y_test)
    assert model.score(spoiled(X_test, fault), y_test) > clean - 0.08
    assert model.score(X_test, y_test) > clean - 0.08


@pytest.mark.parametrize("name", ["selector", "aligned", "trajectory"])
@given(
    sizes=st.lists(st.integers(0, 40), max_size=25),
    fault=st.sampled_from(list(FAULTS)),
    start=st.integers(0, 70),
    channels=st.sampled_from([0, slice(1, 3), slice(None)]),
)
def test_live_and_offline_agree(name, sizes, fault, start, channels):
    X = data(name, seed=1)[0][:1]
    # A fault on all channels from the start is a change of gain, and is refused.
    start += 55 * (channels == slice(None))
    X[..., :130] = spoiled(X[..., :130], fault, start, channels)
    live, stream = cases.streamed(fitted(name), X[0], sizes)
    assert_allclose(live if name in DECODERS else live[-1], output(name, X)[0], atol=1e-3)
    if name != "selector":
        assert stream.dropped_channels == skbci.dropped_channels(fitted(name), X)[0]


def test_channels_are_shown_by_name_and_one_marked_bad_counts_as_lost():
    (X, y), (X_test, _) = data("riemann"), data("riemann", seed=1)
    model = clone(MODELS["riemann"]).fit(cases.as_epochs(X, names=NAMES), y)
    marked, flat = cases.as_epochs(X_test, names=NAMES), spoiled(X_test, "zeros", channel=1)
    marked.info["bads"] = ["C4"]
    assert_array_equal(model.predict_proba(marked), model.predict_proba(flat))
    assert skbci.dropped_channels(model, marked)[0] == ["C4"]
    stream = cases.streamed(model, flat[0], [])[1]
    assert stream.dropped_channels == ["C4"]
    stream.reset()
    assert stream.dropped_channels == []


DEAD = {
    "zeros": lambda X: 0 * X,
    "rail": lambda X: 0 * X + 0.187 * np.arange(1, 9)[:, None],
    "six_of_eight": lambda X: X * (np.arange(8) > 5)[:, None],
}


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("kill", DEAD)
def test_no_usable_signal_gives_no_command(name, kill):
    (X, y), model = data(name, seed=1), fitted(name)
    clean = model.predict_proba(X)
    X[3] = DEAD[kill](X[3])
    assert_allclose(model.predict_proba(X), np.r_[clean[:3], [[0.5, 0.5]], clean[4:]], atol=1e-5)
    with pytest.raises(ValueError, match=r"Trials \[3\] have no usable signal"):
        model.predict(X)
    assert model.score(X[3:4], [0]) == model.score(X[3:4], [1]) == 0
    live, stream = cases.streamed(model, X[3], [7, 60])
    assert_array_equal(live, 0.5)
    assert (stream.finished, stream.decision, len(stream.dropped_channels)) == (True, None, 8)
    with pytest.raises(ValueError, match="no decision will come"):  # noqa: PT012
        for _ in range(3):
            stream.push(X[3])
    stream.reset()
    stream.push(X[0])
    assert stream.decision == y[0]


def test_the_selector_waits_for_the_signal_and_reports_count_no_command_as_wrong():
    X, y = data("selector", seed=1)
    X[:4, :, :100], X[4] = 0, 0
    decision = fitted("selector").decide(X)
    assert (decision.actions[:4, decision.window_time < 1.5] == Action.DISCARD).all()
    assert_array_equal(decision.proba[:4].argmax(axis=1), y[:4])
    assert np.flatnonzero(~decision.decided).tolist() == [4]
    assert decision_report(decision, y)["accuracy"] == fitted("selector").score(X, y) < 1


@pytest.mark.parametrize("name", DECODERS)
@pytest.mark.parametrize("kill", DEAD)
def test_no_usable_signal_gives_no_velocity(name, kill):
    X = data(name, seed=1)[0]
    assert not fitted(name).predict(DEAD[kill](X)).any()
    assert not cases.streamed(fitted(name), DEAD[kill](X)[0], [7, 60])[0].any()
    X[..., 80:] = DEAD[kill](X[..., 80:])
    velocity = fitted(name).predict(X)
    assert velocity[:, :7].all()
    assert not velocity[:, 12:].any()


@pytest.mark.parametrize("name", MODELS)
def test_training_on_no_signal_is_refused(name):
    X, y = data(name)
    with pytest.raises(ValueError, match="no signal to learn from"):
        clone(MODELS[name]).fit(0 * X, y)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("n_trials", "n_loud"), [(48, 7), (48, 12), (48, 19), (10, 2)])
def test_loud_training_trials_count_for_no_more_than_missing_ones(name, n_trials, n_loud):
    (X, y), (X_test, y_test) = data(name), data(name, seed=1)
    X, y = X[:n_trials], y[:n_trials].copy()
    without = clone(MODELS[name]).fit(X[n_loud:], y[n_loud:]).score(X_test, y_test)
    # Were they learnt from, they would teach the opposite.
    y[:n_loud] = -y[:n_loud] if name in DECODERS else 1 - y[:n_loud]
    for loudness in 8, 1000:
        loud = X.copy()
        loud[:n_loud, :, 52:] *= loudness
        assert clone(MODELS[name]).fit(loud, y).score(X_test, y_test) > without - 0.07


@pytest.mark.parametrize("name", ["riemann", "aligned"])
def test_a_channel_that_is_loud_in_one_class_is_signal(name):
    X, y = cases.imagery(80, n_classes=4, strength=20, n_channels=8)
    model = clone(MODELS[name]).fit(X[:40], y[:40])
    assert model.score(X[40:], y[40:]) == 1
    assert not any(skbci.dropped_channels(model, X[40:]))


@pytest.mark.parametrize("name", ["selector", "network", "aligned"])
def test_a_channel_with_its_own_gain_throughout_is_turned_down_and_used(name):
    (X, y), (X_test, _) = data(name), data(name, seed=1)
    gains = np.r_[1000, np.ones(7)][:, None]
    found = clone(MODELS[name]).fit(gains * X, y).predict_proba(gains * X_test)
    assert np.abs(found - output(name, X_test)).mean() < 0.03
