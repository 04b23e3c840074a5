"""EEG that is not like the calibration is made up for, or refused."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, config_context
from sklearn.pipeline import make_pipeline

import skbci
from skbci.datasets import make_motor_imagery
from skbci.evaluation import evaluate_imagery, evaluate_trajectories
from . import cases
from .cases import CASES, CHANNELS, as_epochs

every_case = pytest.mark.parametrize("name", CASES)
MODELS = [name for name in CASES if name != "bandpass"]


def on_epochs(name, prepare=lambda epochs: epochs):
    case = CASES[name]
    (X, y), (X_test, _) = case.make(), case.make(seed=1)
    model = clone(case.model).fit(prepare(as_epochs(X, case.tmin)), y)
    return case, model, as_epochs(X_test, case.tmin)


@every_case
def test_epochs_with_another_start_reference_or_filter_are_refused(name):
    case, model, epochs = on_epochs(name)
    projected = epochs.copy().set_eeg_reference(projection=True).apply_proj()
    for changed, message in [
        (epochs.copy().shift_time(-0.3), "tmin=.*contradicts the fitted"),
        (epochs.copy().set_eeg_reference("average"), "same reference"),
        (epochs.copy().set_eeg_reference(["Cz", "Pz"]), "same reference"),
        (projected, "same reference"),
        (epochs.copy().filter(8, 13, method="iir"), "filtered at 8-13 Hz"),
    ]:
        with pytest.raises(ValueError, match=message):
            case.run(model, changed)
    with pytest.raises(ValueError, match="same reference"):
        clone(case.model).fit([epochs[:12], projected[12:]], case.make()[1])


@every_case
def test_epochs_that_lack_the_filter_are_refused(name):
    case, model, epochs = on_epochs(name, lambda own: own.filter(8, 30, method="iir"))
    with pytest.raises(ValueError, match="filtered at 0-50 Hz, but those in fit at 8-30"):
        case.run(model, epochs)


def test_a_filter_outside_the_band_that_is_read_does_not_matter():
    _, model, epochs = on_epochs("sliding_riemann")
    cleaned = epochs.copy().filter(1, 45, method="iir")
    assert_allclose(model.predict_proba(cleaned), model.predict_proba(epochs), atol=0.02)


def averaged(X):
    return X - X.mean(axis=1, keepdims=True)


@every_case
def test_arrays_and_streams_with_another_reference_are_refused(name):
    case = CASES[name]
    X, y = case.make()
    for model, later in (
        (cases.fitted(name), averaged(X)),
        (clone(case.model).fit(averaged(X), y), X),
    ):
        with pytest.raises(ValueError, match="average reference"):
            case.run(model, later)
        with pytest.raises(ValueError, match="average reference"):
            cases.streamed(model, later[0], [10, 30])


def test_a_lost_channel_is_not_taken_for_another_reference():
    X, y = cases.imagery(48, n_channels=8)
    X = averaged(X)
    model = cases.sliding().fit(X[:24], y[:24])
    for gain in 0, 0.5, 2, 100:
        assert model.score(X[24:] * np.r_[np.ones(7), gain][:, None], y[24:]) == 1


@pytest.fixture(scope="module")
def recorded():
    """Unfiltered EEG with drift and mains hum."""
    data = make_motor_imagery(
        120, n_channels=6, sfreq=128, duration=2.5, desynchronisation=0.6, band=None, random_state=0
    )
    rng, times = np.random.default_rng(0), np.arange(320) / 128
    slow, hum = rng.standard_normal((2, 120, 6, 1))
    return data.X + 1e-4 * slow * times + 2e-5 * hum * np.sin(2 * np.pi * 50 * times), data.y


def band_passed(X, low=8, high=32):
    return skbci.CausalBandpass(low, high, sfreq=128).fit_transform(X)


@pytest.mark.parametrize("estimator", ["auto", "riemann", cases.network(sfreq=None)])
def test_one_step_filters_what_is_not_filtered_yet(estimator, recorded):
    X, y = recorded
    model = cases.sliding(estimator, sfreq=128, window=1.0)
    alone, after = (clone(model).fit(own[:60], y[:60]) for own in (X, band_passed(X)))
    assert (alone.band_, after.band_) == ((8, 32), None)
    assert_allclose(alone.predict_proba(X), after.predict_proba(band_passed(X)), atol=0.15)
    assert clone(model).set_params(band=None).fit(X, y).band_ is None
    assert clone(model).set_params(band=[9, 13]).fit(band_passed(X), y).band_ == (9, 13)


@pytest.mark.parametrize("edges", [(8, 32), (8, 13)])
def test_arrays_and_streams_that_lack_the_filter_are_refused(edges, recorded):
    X, y = recorded
    model = cases.sliding(sfreq=128, window=1.0).fit(band_passed(X, *edges), y)
    later = X if edges == (8, 32) else band_passed(X)
    with pytest.raises(ValueError, match="not filtered as the trials in fit"):
        model.predict(later)
    with pytest.raises(ValueError, match="not filtered as the trials in fit"):
        cases.streamed(model, later[0], [100])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("gain", [0.2, 0.5, 2, 6])
def test_a_gain_that_days_differ_by_is_made_up_for(name, gain):
    case, model = CASES[name], cases.fitted(name)
    X = case.make(seed=1)[0]
    clean, found = case.run(model, X), case.run(model, gain * X)
    # An ERSP's gain is read from half a second, and so is off by some percent in each trial.
    share = 0.2 if case.make is cases.reaching else 0.001
    assert np.abs(found - clean).mean() <= share * np.abs(clean - clean.mean()).mean()


@pytest.mark.parametrize("name", [*MODELS, "filtered"])
@pytest.mark.parametrize("gain", [24, 1 / 24])
def test_an_amplifiers_gain_is_refused(name, gain):
    case = CASES.get(name, CASES["selector"])
    X, y = case.make()
    filtered = make_pipeline(skbci.CausalBandpass(sfreq=100), cases.sliding())
    model = cases.fitted(name) if name in CASES else filtered.fit(X, y)
    with pytest.raises(ValueError, match="amplifier's gain"):
        case.run(model, gain * X)
    with pytest.raises(ValueError, match="amplifier's gain"):
        cases.streamed(model, gain * X[0], [20] * 9)


@pytest.mark.parametrize("edges", [(8, 32), (8, 13)])
def test_a_calibration_that_missed_the_band_pass_aligns_as_if_it_had_not(edges, recorded):
    X, y = recorded
    later = (np.eye(6) + 0.2 * np.random.default_rng(0).standard_normal((6, 6))) @ X[60:]
    steps = skbci.CausalBandpass(*edges, sfreq=128), skbci.DomainAligner()
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(*steps).fit(X[:60], y[:60], X_target_unlabeled=later[:20])
    found = routed.transform(later)
    unadapted = clone(routed).fit(X[:60]).transform(later)
    routed[1].adapt(routed[0].transform(later[:20]))
    expected = routed.transform(later)

    def distance(aligned):
        return (aligned / aligned.std() - expected / expected.std()).std()

    assert distance(found) < 0.12 < 0.3 < distance(unadapted)
    assert found.std() == pytest.approx(expected.std(), rel=0.25)


def test_a_calibration_takes_up_another_gain_and_a_lost_channel():
    (X, y), (later, labels) = cases.imagery(), cases.imagery(48, seed=1)
    model = make_pipeline(skbci.DomainAligner(), cases.sliding()).fit(X, y)
    later[:, 2] = 0
    model[0].adapt(24 * later[:10])
    assert model.score(24 * later[10:], labels[10:]) == 1
    with pytest.raises(ValueError, match="no usable signal"):
        model[0].adapt(0 * later)
    assert model.score(24 * later[10:], labels[10:]) == 1


def test_later_steps_take_the_recordings_info(tmp_path):
    X, y = cases.imagery()
    extra = np.hstack([1e3 * X[:, :1], X])
    epochs = as_epochs(extra, names=["EOG", *CHANNELS], types=["eog"] + ["eeg"] * 4)
    told = cases.sliding(sfreq=None, info=epochs.info)
    model = make_pipeline(skbci.CausalBandpass(), skbci.DomainAligner(info=epochs.info), told)
    skbci.save(model.fit(epochs, y), tmp_path / "m")
    loaded = skbci.load(tmp_path / "m")
    assert_array_equal(clone(loaded).fit(epochs, y).predict_proba(X), model.predict_proba(X))
    alone = clone(told).fit(extra, y)
    assert_array_equal(alone.predict_proba(extra), alone.predict_proba(epochs))
    assert_allclose(
        cases.streamed(alone, extra[0], [9])[0][-1], alone.predict_proba(X)[0], atol=1e-5
    )
    with pytest.raises(ValueError, match="info has sfreq=100, which contradicts"):
        clone(told).set_params(sfreq=250).fit(X, y)
    with pytest.raises(ValueError, match="3 channels, but info has 5"):
        clone(told).fit(X[:, :3], y)


def test_steps_that_disagree_are_refused_wherever_the_whole_model_is_seen(tmp_path):
    (X, y), (reaches, velocity) = cases.imagery(), cases.reaching()
    rates = make_pipeline(skbci.CausalBandpass(sfreq=100), cases.sliding(sfreq=250, window=0.2))
    starts = make_pipeline(skbci.CausalBandpass(None, 30), clone(cases.ridge))
    reordered = mne.create_info(CHANNELS[::-1], 100, "eeg")
    orders = make_pipeline(skbci.CausalBandpass(), cases.sliding(info=reordered))
    for model, message in [
        (rates.fit(X, y), "slidingwindowclassifier.*sfreq=250, which contradicts.*sfreq=100"),
        (starts.fit(as_epochs(reaches, -0.2), velocity), "tmin=-0.5, which contradicts.*tmin=-0.2"),
        (orders.fit(as_epochs(X), y), "another order"),
    ]:
        with pytest.raises(ValueError, match=message):
            skbci.Stream(model)
        with pytest.raises(ValueError, match=message):
            skbci.save(model, tmp_path / "m")
    with pytest.raises(ValueError, match="sfreq=250, which contradicts"):
        evaluate_imagery({"rates": rates}, X, y)
    with pytest.raises(ValueError, match="tmin=-0.2, which contradicts the given tmin=-0.5"):
        evaluate_trajectories(starts, as_epochs(reaches, -0.2), velocity, days=np.arange(24) // 12)


@every_case
def test_a_hairs_difference_in_rate_and_any_spelling_of_a_name_are_accepted(name):
    case = CASES[name]
    X, y = case.make()

    def run(trials, sfreq, names):
        return mne.EpochsArray(trials, mne.create_info(names, sfreq, "eeg"), tmin=case.tmin)

    runs = [
        run(X[:12], 100, ["C3", "T7", "Cz", "Pz"]),
        run(X[12:, ::-1], 99.998, ["PZ", "CZ", "T3", "EEG c3.."]),
    ]
    model = clone(case.model).fit(runs, y)
    expected = case.run(cases.fitted(name), X[12:])
    assert_allclose(case.run(model, runs[1]), expected, atol=1e-3 * np.abs(expected).max())
