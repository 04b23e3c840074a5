"""Learning after ``fit``."""

import copy
import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

import skbci
from .. import cases

SHIFT = np.array([1.9, 1, 1, 1])[:, None]


def trials(n_trials, seed, n_classes=2):
    return cases.imagery(n_trials, 200, n_classes, strength=0.4, seed=seed)


@functools.cache
def _fitted(n_trials, n_classes):
    model = skbci.TSEWindowSelector(sfreq=100, window=0.5, time_cost=0.05, random_state=0)
    return model.fit(*trials(n_trials, 0, n_classes))


def fitted(n_trials=80, n_classes=2):
    return copy.deepcopy(_fitted(n_trials, n_classes))


(X, Y), (LATER, WANTED) = trials(60, 1), trials(200, 2)


def test_predicting_never_adapts():
    model = fitted()
    before, together = pickle.dumps(model), model.predict_proba(SHIFT * X)
    model.score(SHIFT * X, Y), model.transform(SHIFT * X), cases.streamed(model, X[0], [50])
    assert pickle.dumps(model) == before
    assert_allclose(model.predict_proba(SHIFT * X[-1:]), together[-1:], atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_it_follows_drift_without_labels_and_still_decides_early(n_classes):
    model, (X, _), (later, y) = fitted(90, n_classes), *(trials(120, k, n_classes) for k in (1, 2))
    clean, drifted = (model.score(own, y) for own in (later, SHIFT * later))
    seconds = model.decide(later).time.mean()
    assert model.adapt(SHIFT * X[:40]) is model
    assert drifted + 0.08 < model.score(SHIFT * later, y) > clean - 0.08
    assert model.decide(SHIFT * later).time.mean() == pytest.approx(seconds, abs=0.25)
    assert seconds < 1.6


def test_feedback_teaches_what_unlabelled_trials_cannot():
    X, y = trials(80, 1)
    unlabelled, taught = (fitted(8).adapt(X, own).score(LATER, WANTED) for own in (None, y))
    assert taught > unlabelled + 0.05
    assert taught > fitted(80).score(LATER, WANTED) - 0.05


@pytest.mark.parametrize("labelled", [False, True])
def test_one_trial_at_a_time_equals_all_at_once_and_the_model_does_not_grow(labelled):
    singly, together = fitted(), fitted().adapt(X[:12], Y[:12] if labelled else None)
    for trial, label in zip(X[:12], Y[:12], strict=True):
        singly.adapt(trial[None], label if labelled else None)
    assert_allclose(singly.predict_proba(LATER), together.predict_proba(LATER), atol=1e-4)
    size = len(pickle.dumps(together.stage_))
    together.adapt(LATER[::2], WANTED[::2] if labelled else None)
    assert len(pickle.dumps(together.stage_)) < 1.2 * size


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize("labelled", [False, True])
def test_twenty_trials_of_one_class_do_no_harm(code, labelled):
    run = np.flatnonzero(code == Y)[:20]
    adapted = fitted().adapt(X[run], Y[run] if labelled else None)
    assert adapted.score(LATER, WANTED) > fitted().score(LATER, WANTED) - 0.02


def test_labels_show_drift_within_a_few_trials():
    unlabelled, told = (
        fitted().adapt(SHIFT * X[:6], labels).score(SHIFT * LATER, WANTED)
        for labels in (None, Y[:6])
    )
    assert told > unlabelled + 0.1


def test_a_run_of_one_class_with_a_stronger_effect_than_usual_is_not_taken_for_drift():
    X, y = cases.imagery(40, 200, strength=0.55, seed=1)
    before, after = (
        own.predict_proba(LATER) for own in (fitted(), fitted().adapt(X[y == 0], [0] * 20))
    )
    assert abs((after - before)[:, 0].mean()) < 0.01


SPOILED = {
    "dead channel": lambda X: X * (np.arange(4) > 0)[:, None],
    "no signal": lambda X: 0 * X,
    "loud throughout": lambda X: 50 * X,
    "burst": lambda X: X * np.where(np.arange(200) > 80, 100, 1),
}


@pytest.mark.parametrize("fault", SPOILED)
def test_a_spoiled_trial_changes_nothing_and_says_so(fault):
    with pytest.warns(UserWarning, match="left the model as it was"):
        model = fitted().adapt(SPOILED[fault](X[:1]), [1])
    assert_array_equal(model.predict_proba(LATER), fitted().predict_proba(LATER))


def test_an_artefact_too_mild_to_lose_a_channel_changes_nothing():
    odd = X[:1] + 2e-5 * np.array([[1], [-1], [0], [0]]) * np.sin(
        np.arange(200) * [[0.7]] + np.arange(200) ** 2 / 400
    )
    assert not skbci.dropped_channels(fitted(), odd)[0]
    assert_allclose(fitted().adapt(odd).predict_proba(X), fitted().predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "data", "cause"),
    [
        (fitted, (X, Y + 1), r"y holds \[2\]"),
        (fitted, (1e6 * X[:1],), "unit"),
        (fitted, (30 * X,), "gain"),
        (fitted, (X[..., :30],), "one window needs 50"),
        (cases.sliding, (X,), "not fitted"),
        (lambda: cases.fitted("sliding_eegnet"), (X,), "DomainAligner"),
    ],
)
def test_what_cannot_be_learnt_from_is_refused(model, data, cause):
    with pytest.raises(ValueError, match=cause):
        model().adapt(*data)


@pytest.mark.parametrize("feedback", [False, True])
def test_a_stream_adapts_after_each_decision_as_the_offline_calls_do(feedback):
    live = make_pipeline(skbci.CausalBandpass(sfreq=100), cases.selector(n_steps=0)).fit(X, Y)
    offline, stream = copy.deepcopy(live), skbci.Stream(live, adapt=True)
    for trial, label in zip(SHIFT * LATER[:6], WANTED[:6], strict=True):
        outputs = np.vstack([stream.push(chunk) for chunk in np.split(trial, 4, axis=1)])
        assert_allclose(outputs[-1], offline.predict_proba(trial[None])[0], atol=1e-4)
        stream.reset(label if feedback else None)
        offline[-1].adapt(offline[0].transform(trial[None]), [label] if feedback else None)


def test_a_stream_that_is_reset_at_each_decision_follows_drift_too():
    model = fitted()
    drifted, stream = model.score(SHIFT * LATER, WANTED), skbci.Stream(model, adapt=True)
    for trial in SHIFT * X[:40]:
        for chunk in np.split(trial, 4, axis=1):
            if not stream.finished:
                stream.push(chunk)
        stream.reset()
    assert model.score(SHIFT * LATER, WANTED) > drifted + 0.08


def test_a_stream_learns_only_if_asked_and_able():
    with pytest.raises(ValueError, match="adapt=True"):
        skbci.Stream(fitted()).reset(1)
    for frozen in FrozenEstimator(fitted()), make_pipeline(FrozenEstimator(fitted())):
        with pytest.raises(ValueError, match="must stay as it is"):
            skbci.Stream(frozen, adapt=True)
    for name in "ridge", "sliding_eegnet":
        with pytest.raises(ValueError, match="cannot adapt|needs the filter bank"):
            skbci.Stream(cases.fitted(name), adapt=True)
