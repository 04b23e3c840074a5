"""A model of other people as the start for a new one."""

import copy
import functools
import pickle
import zipfile
from dataclasses import replace

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from sklearn import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_val_score

import skbci
from skbci.imagery.scores.bank.blend import Blend
from .. import cases

NAMES = ["C3", "C4", "Cz", "Pz", "C1", "C2", "CP3", "CP4"]
KINDS = {
    "bank": skbci.FilterBankClassifier(sfreq=100, random_state=0),
    "sliding": cases.sliding(),
    "selector": skbci.TSEWindowSelector(sfreq=100, window=0.5, random_state=0),
}


def person(number, n_trials=40, strength=0.4, seed=0, n_classes=2):
    """Each person's electrodes mix the sources in their own way, at their own gains."""
    X, y = cases.imagery(n_trials, 200, n_classes, strength, 100 * number + seed, len(NAMES))
    rng = np.random.default_rng(number)
    mixing = np.eye(8) + 0.1 * rng.standard_normal((8, 8))
    return np.exp(0.3 * rng.standard_normal((8, 1))) * mixing @ X, y


@functools.cache
def people(labels="true", kind="bank"):
    X, y = map(np.concatenate, zip(*map(person, range(1, 6)), strict=True))
    y = {"true": y, "shuffled": np.random.default_rng(0).permutation(y), "swapped": 1 - y}[labels]
    model = clone(KINDS[kind]).fit(cases.as_epochs(X, names=NAMES), y, np.arange(200) // 40)
    return FrozenEstimator(model)


def fitted(prior, X, y=None, kind="bank", **options):
    return clone(KINDS[kind]).set_params(prior=prior, **options).fit(X, y)


(X, Y), LATER = person(9, 80), person(9, 200, seed=1)


@pytest.mark.parametrize("kind", KINDS)
def test_it_decodes_with_no_labels_and_labels_only_help(kind):
    prior = people(kind=kind)
    none, ten, every = (
        fitted(prior, *data, kind=kind).score(*LATER)
        for data in ([X[:10]], [X[:10], Y[:10]], [X, Y])
    )
    alone = [fitted(None, X[:n], Y[:n], kind).score(*LATER) for n in (10, 80)]
    assert none > max(0.75, alone[0] + 0.05)
    assert ten > none - 0.03
    assert every > max(none, alone[1]) - 0.02


def test_a_selector_decides_early_with_no_labels_by_its_priors_trials():
    model = fitted(people(), X[:10], kind="selector", time_cost=0.1)
    assert not model.fell_back_
    assert model.decide(LATER[0]).time.mean() < 1.5
    assert model.fit_transform(X[:10]).shape == X[:10].shape


@pytest.mark.parametrize(
    ("labels", "n_trials"), [("shuffled", 10), ("shuffled", 80), ("swapped", 40)]
)
def test_a_useless_prior_does_no_harm(labels, n_trials):
    (X, y), later = person(9, n_trials, 0.8), person(9, 200, 0.8, seed=1)
    assert fitted(people(labels), X, y).score(*later) > fitted(None, X, y).score(*later) - 0.03


def test_a_prior_is_believed_as_far_as_its_own_trials_beat_luck():
    few, many = (replace(Blend.start(0.0, 1.0), n_trials=n) for n in (50, 5000))
    assert few.beyond_luck(0.15) == 0
    assert many.beyond_luck(0.15) == pytest.approx(0.15, abs=0.01)
    assert few.beyond_luck(0.7) == pytest.approx(0.7, abs=0.02)
    # A model fitted without labels hands on what its own prior had shown.
    assert Blend.start(0.4, 1.0).beyond_luck(0.4) == 0.4


def test_a_useless_prior_gets_no_say_and_does_not_hurry_the_decision():
    X, y = person(9, 50, 1.5)
    X[..., :100] = person(9, 50, 0)[0][..., :100]
    useless, alone = (
        fitted(prior, X[:10], y[:10], "selector", time_cost=0.1, fallback=False).decide(X[10:])
        for prior in (people("shuffled"), None)
    )
    assert useless.time.mean() == pytest.approx(alone.time.mean(), abs=0.05)
    assert_allclose(useless.window_proba, alone.window_proba, atol=0.03)


@pytest.mark.parametrize("labelled", [False, True])
def test_noise_stays_at_chance_with_a_prior_and_adaptation(labelled):
    X, y = person(9, 220, strength=0)
    y = np.random.default_rng(0).permutation(y)
    model, right = fitted(people(), X[:20], y[:20]), []
    for first in range(20, 220, 10):
        block = slice(first, first + 10)
        right.append(model.score(X[block], y[block]))
        model.adapt(X[block], y[block] if labelled else None)
    assert np.mean(right) == pytest.approx(0.5, abs=0.09)


def test_channels_are_matched_by_name_in_any_order_spelling_and_number():
    def score(rows, names):
        info = mne.create_info(names, 100, "eeg")
        return fitted(people(), X[:20, rows], info=info).score(LATER[0][:, rows], LATER[1])

    plain, backwards = score(slice(None), NAMES), np.s_[::-1]
    assert score(backwards, [name.upper() + "." for name in NAMES[::-1]]) == pytest.approx(plain)
    assert score([5, 1, 0, 7], ["C2", "C4", "C3", "Oz"]) > plain - 0.1
    assert score(slice(None), ["C4", "C3", *NAMES[2:]]) < 0.3


def test_a_nested_estimators_prior_and_names_are_used():
    inner = skbci.FilterBankClassifier(
        prior=people(), info=mne.create_info(NAMES[::-1], 100, "eeg")
    )
    assert cases.sliding(inner).fit(X[:20, ::-1]).score(LATER[0][:, ::-1], LATER[1]) > 0.75


def test_another_unit_gain_and_rate_make_little_difference():
    plain = fitted(people(), X[:20]).predict_proba(LATER[0])
    assert_allclose(fitted(people(), 3e6 * X[:20]).predict_proba(3e6 * LATER[0]), plain, atol=1e-3)
    fast, later = (signal.resample_poly(own, 5, 2, axis=-1) for own in (X[:20], LATER[0]))
    found = fitted(people(), fast, sfreq=250, band=None).predict_proba(later)
    assert np.corrcoef(found[:, 0], plain[:, 0])[0, 1] > 0.95


def test_the_priors_weights_follow_the_time_since_the_cue():
    def reversing(number):
        X, y = person(number, strength=1.5)
        X[:, :2, 80:] = X[:, 1::-1, 80:].copy()
        return cases.as_epochs(X, names=NAMES), y

    prior, (epochs, y) = cases.sliding().fit(*reversing(1)), reversing(2)
    assert fitted(prior, epochs.crop(tmin=1.2), kind="sliding").score(epochs, y) > 0.9


def test_the_prior_is_never_changed_and_survives_cloning():
    before = pickle.dumps(people())
    fitted(people(), X[:10], Y[:10]).adapt(X[10:20], Y[10:20])
    assert cross_val_score(clone(KINDS["bank"]).set_params(prior=people()), X, Y, cv=2).min() > 0.7
    assert pickle.dumps(people()) == before


def test_a_stored_model_needs_no_prior_file_and_holds_no_ones_samples(tmp_path):
    skbci.save(people().estimator, tmp_path / "people")
    mine, frozen = (fitted(own, X[:10], Y[:10]) for own in (tmp_path / "people", people()))
    assert_array_equal(mine.predict_proba(LATER[0]), frozen.predict_proba(LATER[0]))
    skbci.save(mine, tmp_path / "mine")
    skbci.save(frozen, tmp_path / "frozen")
    (tmp_path / "people").unlink()
    loaded = skbci.load(tmp_path / "mine")
    for model in mine, loaded:
        model.adapt(X[10:20], Y[10:20])
    assert_array_equal(loaded.predict_proba(LATER[0]), mine.predict_proba(LATER[0]))
    with zipfile.ZipFile(tmp_path / "frozen") as file:
        stored = sum(item.file_size for item in file.infolist() if item.filename.endswith(".npy"))
    assert stored < 5 * person(1)[0].nbytes / 20


def test_names_that_were_numbered_on_the_way_match_given_enough_labels():
    names, (theirs, y) = np.array(["left", "right"]), person(1, 80)
    prior = FrozenEstimator(fitted(None, theirs, names[y]))
    named, numbered = (fitted(prior, X, own).predict_proba(X) for own in (names[Y], Y))
    assert_array_equal(named, numbered)
    with pytest.raises(ValueError, match="For MOABB"):
        fitted(prior, X[:10], Y[:10])
    with pytest.raises(ValueError, match="same labels"):
        fitted(prior, X, Y + 1)


def test_two_priors_never_look_alike_to_moabbs_cache(tmp_path):
    def key(prior):
        model = cases.sliding(skbci.FilterBankClassifier(prior=prior))
        return repr(model.get_params()), repr(model)

    assert key(people()) == key(copy.deepcopy(people()))
    assert set(key(people())).isdisjoint(key(people("shuffled")))
    keys = []
    for labels in "true", "shuffled":
        skbci.save(people(labels).estimator, tmp_path / "prior")
        keys.append(key(tmp_path / "prior"))
    assert set(keys[0]).isdisjoint(keys[1])


def test_it_knows_the_trials_that_it_and_its_prior_have_learnt_from():
    model, theirs = fitted(people(), X[:10]).adapt(X[10:12]), person(3)[0]
    assert_array_equal(model.has_seen(X), np.arange(80) < 12)
    assert model.has_seen((1e6 * theirs[:, ::-1, :90]).astype(np.float32)).all()
    assert not model.has_seen(np.zeros((2, 3, 50))).any()


@pytest.mark.parametrize(
    ("options", "data", "cause"),
    [
        ({}, (X, Y + 1), r"classes \[1, 2\], but the prior has \[0, 1\]"),
        ({}, (X[:, :5], Y), "5 channels and the prior 8"),
        ({"info": mne.create_info(8, 100, "eeg")}, (X, Y), "too few names"),
        ({"prior": cases.sliding()}, (X, Y), "FrozenEstimator"),
        ({"prior": None}, (X,), "requires y"),
        ({"estimator": "eegnet"}, (X, Y), "needs the filter bank"),
        ({"estimator": skbci.FilterBankClassifier(bands=[(1, 4)])}, (X, Y), "match none"),
        ({"estimator": "riemann"}, (X, Y), "match none"),
    ],
)
def test_a_prior_that_cannot_serve_is_refused(options, data, cause):
    with pytest.raises(ValueError, match=cause):
        cases.sliding(**{"prior": people()} | options).fit(*data)
