"""Input as users bring it gives the clean result, or an error with the cause and the remedy."""

import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline

import skbci
from skbci.metrics import trajectory_correlation
from . import cases
from .cases import CASES, CHANNELS, as_epochs

every_case = pytest.mark.parametrize("name", CASES)
CLASSIFIERS = [name for name, case in CASES.items() if case.method == "predict_proba"]
DECODERS = ["ridge", "trajectory"]
# Trained long enough to solve the planted task.
LEARNERS = {name: CASES[name].model for name in CLASSIFIERS + DECODERS} | {
    "sliding_eegnet": cases.sliding(cases.network(max_epochs=40)),
    "neural": cases.network("logpower", max_epochs=40),
}


def assert_clean(name, output, unit=1.0, tolerance=0.01):
    case = CASES[name]
    expected = case.run(cases.fitted(name), case.make(seed=1)[0])
    output = output / unit if name == "bandpass" else output
    assert_allclose(output, expected, atol=tolerance * np.abs(expected).max())


def with_extras(X, tmin):
    extras = 1e3 * np.random.default_rng(0).random((len(X), 3, X.shape[2]))
    names, types = ["STI", "EOG", "T7", *CHANNELS], ["stim", "eog"] + ["eeg"] * 5
    epochs = as_epochs(np.hstack([extras, X]), tmin, names, types)
    epochs.info["bads"] = ["T7"]
    return epochs


def random_offset(X, tmin):
    return X + np.random.default_rng(int(1e9 * abs(X[0, 0, 0]))).normal(0, 0.05, (*X.shape[:2], 1))


FORMS = {
    "microvolts": (lambda X, tmin: 1e6 * X, 1e6),
    "integer_counts": (lambda X, tmin: np.round(1e9 * X + 1e6).astype(np.int32), 1e9),
    "float32_fortran": (lambda X, tmin: np.asfortranarray(X, np.float32), 1),
    "reversed_strides": (lambda X, tmin: X[..., ::-1].copy()[..., ::-1], 1),
    "offset": (random_offset, 1),
    "epochs": (as_epochs, 1),
    "list_of_epochs": (lambda X, tmin: [as_epochs(part, tmin) for part in np.split(X, 4)], 1),
    "stim_eog_and_bad_channels": (with_extras, 1),
}


@every_case
@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_the_same_eeg_gives_the_same_result(name, form):
    case, (convert, unit) = CASES[name], FORMS[form]
    (X, y), (X_test, _) = case.make(), case.make(seed=1)
    assert_clean(name, case.output(convert(X, case.tmin), y, convert(X_test, case.tmin)), unit)


@pytest.mark.parametrize("name", ["selector", "trajectory"])
@settings(max_examples=4)
@given(exponent=st.floats(-12, 12))
def test_any_scale_gives_the_same_result(name, exponent):
    case = CASES[name]
    (X, y), (X_test, _) = case.make(), case.make(seed=1)
    assert_clean(name, case.output(10**exponent * X, y, 10**exponent * X_test))


@every_case
def test_channels_are_matched_by_name(name):
    case = CASES[name]
    X, y = case.make()
    model = clone(case.model).fit(as_epochs(X, case.tmin), y)
    epochs = as_epochs(case.make(seed=1)[0], case.tmin).reorder_channels(CHANNELS[::-1])
    assert_clean(name, case.run(model, epochs))
    with pytest.raises(ValueError, match=r"\['Cz'\] are missing.*interpolate_bads"):
        case.run(model, epochs.drop_channels("Cz"))


@every_case
def test_the_inclusive_last_sample_may_be_missing(name):
    case = CASES[name]
    X = case.make(seed=1)[0]
    shorter, whole = case.run(cases.fitted(name), X[..., :-1]), case.run(cases.fitted(name), X)
    assert_allclose(shorter, whole[..., :-1] if name == "bandpass" else whole, atol=1e-5)


def artefact(X):
    X = X.copy()
    X[0] *= 1e4
    X[5, 1, 60:70] += 0.1
    return X


SPOILERS = {
    "average_reference": lambda X: X - X.mean(axis=1, keepdims=True),
    "flat_and_duplicated": lambda X: np.hstack([X, 0 * X[:, :1] + 0.01, X[:, :1]]),
}


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("spoil", [*SPOILERS, "artefact"])
def test_degenerate_channels_and_artefacts_do_not_hide_the_signal(name, spoil):
    (X, y), (X_test, y_test) = CASES[name].make(), CASES[name].make(seed=1)
    if spoil == "artefact":
        X = artefact(X)
    else:
        X, X_test = SPOILERS[spoil](X), SPOILERS[spoil](X_test)
    assert clone(LEARNERS[name]).fit(X, y).score(X_test, y_test) > 0.85


@pytest.mark.parametrize("estimator", ["auto", "riemann"])
def test_more_channels_than_samples_and_a_fractional_stride(estimator):
    X, y = cases.imagery(40, n_channels=24, strength=3)
    model = cases.sliding(estimator, window=0.2, stride=0.137).fit(X[:20], y[:20])
    assert model.score(X[20:], y[20:]) > 0.9


def test_rows_that_a_band_pass_has_emptied_are_harmless():
    X, y = cases.reaching(48)
    low_pass = skbci.CausalBandpass(None, 4, sfreq=100, order=8)
    pipeline = make_pipeline(low_pass, cases.ersp(), cases.cnn_lstm()).fit(X[:24], y[:24])
    assert pipeline.score(X[24:], y[24:]) > 0.6


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize(
    "convert",
    [
        lambda y: np.array(["left", "right"])[y],
        lambda y: (769 + y).tolist(),
        lambda y: pd.Series(
            np.array(["a", "b"])[y], index=np.arange(len(y))[::-1], dtype="category"
        ),
    ],
    ids=["text", "event_codes", "series"],
)
def test_labels_of_any_type(name, convert):
    X, y = cases.imagery()
    model = clone(CASES[name].model).fit(X, convert(y))
    expected = np.unique(np.asarray(convert(y)))[cases.fitted(name).predict(X)]
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_rare_class_of_ten_trials_is_still_found(name):
    X, y = cases.imagery(120)
    kept = (y == 0) | (np.arange(120) < 20)
    X_test, y_test = cases.imagery(seed=1)
    model = clone(LEARNERS[name]).fit(X[kept], y[kept])
    assert model.score(X_test[y_test == 1], y_test[y_test == 1]) > 0.8


@pytest.mark.parametrize("name", [*DECODERS, "mean"])
def test_gaps_padding_a_constant_axis_and_flat_targets(name):
    X, y = cases.reaching()
    X_test, y_test = cases.reaching(seed=1)
    gappy, padded = np.dstack([y, np.full(y.shape[:2], 0.7)]), X.copy()
    gappy[::2, 18:], padded[::2, :, 122:] = np.nan, 0
    gappy[1, 5:9, 0] = gappy[3] = np.nan
    decoded = clone(CASES[name].model).fit(padded, gappy).predict(X_test)
    assert_allclose(decoded[..., 2], 0.7)
    assert np.isfinite(decoded).all()
    flat = clone(CASES[name].model).fit(X, y[..., 0]).predict(X_test)
    assert flat.shape == y_test.shape[:2]
    if name != "mean":
        assert trajectory_correlation(y_test, decoded[..., :2]) > 0.85
        assert trajectory_correlation(y_test[..., 0], flat) > 0.85


@pytest.mark.parametrize("name", ["sliding_riemann", "ridge"])
def test_epochs_go_through_cross_validation_with_no_sfreq_given(name):
    case = CASES[name]
    X, y = case.make()
    model = clone(case.model).set_params(sfreq=None)
    assert cross_val_score(model, as_epochs(X, case.tmin), y, cv=2).mean() > 0.8


def with_nan(X):
    X = X.copy()
    X[7, 2, 30] = np.nan
    return X


@every_case
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (with_nan, "NaN or infinity, first in trial 7, channel 2"),
        (lambda X: X.swapaxes(1, 2), "swapped"),
        (lambda X: X[0], r"X\[None\]"),
        (lambda X: X[:, :3], "3 channels, but fit saw 4"),
        (lambda X: 1e6 * X, "unit has probably changed"),
        (lambda X: X / 1000 + 5, "unit has probably changed"),
    ],
    ids=["nan", "swapped", "two_d", "channels", "microvolts", "millivolts"],
)
def test_bad_eeg_is_refused_at_predict(name, spoil, message):
    case = CASES[name]
    with pytest.raises(ValueError, match=message):
        case.run(cases.fitted(name), spoil(case.make()[0]))


@every_case
def test_a_refused_fit_leaves_the_model_as_it_was(name):
    case = CASES[name]
    X, y = case.make()
    model = copy.deepcopy(cases.fitted(name))
    long_and_swapped = np.tile(X, 3).swapaxes(1, 2)
    for bad, message in (with_nan(X), "trial 7, channel 2"), (long_and_swapped, "swapped"):
        with pytest.raises(ValueError, match=message):
            model.fit(bad, y)
    assert_array_equal(case.run(model, X), case.run(cases.fitted(name), X))


@pytest.mark.parametrize("name", [name for name in CASES if name != "aligned"])
def test_sfreq_is_never_guessed_or_contradicted(name):
    case = CASES[name]
    X, y = case.make()
    model = clone(case.model[0] if isinstance(case.model, Pipeline) else case.model)
    with pytest.raises(ValueError, match="sfreq is unknown"):
        model.set_params(sfreq=None).fit(X, y)
    with pytest.raises(ValueError, match="sfreq=100, which contradicts the given sfreq=250"):
        model.set_params(sfreq=250).fit(as_epochs(X, case.tmin), y)
    with pytest.raises(ValueError, match="sfreq=50, which contradicts the fitted"):
        case.run(cases.fitted(name), as_epochs(X, case.tmin).resample(50))


@pytest.mark.parametrize(
    ("model", "make", "message"),
    [
        (cases.sliding(window=1000), cases.imagery, "longer than the trial.*milliseconds"),
        (cases.sliding(stride=100), cases.imagery, "stride=100 s is longer"),
        (cases.selector(stride=1e-9), cases.imagery, "below the limit of one sample"),
        (cases.sliding("atcnet", window=0.3), cases.imagery, "too short for ATCNet"),
        (cases.sliding("eegnett"), cases.imagery, "must be one of"),
        (cases.selector(time_cost=-1), cases.imagery, r"time_cost must be a number in \[0"),
        (cases.selector(n_steps=(1, 2)), cases.imagery, "for every stage"),
        (skbci.CausalBandpass(8, 60, sfreq=100), cases.imagery, "Nyquist"),
        (skbci.CausalBandpass(30, 8, sfreq=100), cases.imagery, "l_freq below h_freq"),
        (cases.ersp(freqs=[10, 70]), cases.reaching, "Nyquist"),
        (cases.ersp(tmin=None), cases.reaching, "tmin is unknown"),
        (cases.ersp(tmin=-500), cases.reaching, "must include time 0"),
        (cases.ersp(step=16), cases.reaching, "Give it in seconds"),
        (cases.ersp(step=1e-9), cases.reaching, "below the limit of one EEG sample"),
        (cases.ersp(step=0.02), cases.reaching, "but y has 25"),
        (cases.cnn_lstm(), cases.reaching, "got raw EEG.*ERSPTransformer"),
        (cases.corrector(), cases.reaching, "not EEG"),
        (make_pipeline(cases.ersp(), cases.cnn_lstm(context=8)), cases.reaching, "same context"),
        (cases.corrector(action_scale=[1, 1, 1]), cases.decoded_reaches, "each of the 2 axes"),
    ],
)
def test_bad_settings_are_named(model, make, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*make())


def test_tmin_is_never_contradicted():
    X, y = cases.reaching()
    with pytest.raises(ValueError, match="tmin=-0.2, which contradicts"):
        cases.ersp().fit(as_epochs(X, -0.2), y)
    with pytest.raises(ValueError, match="tmin=-0.2, which contradicts"):
        cases.fitted("ersp").transform(as_epochs(X, -0.2))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_bad_labels_are_named(name):
    X, y = cases.imagery()
    for labels, message in (0 * y, "only one class"), (y[1:], "24 trials but y has 23"):
        with pytest.raises(ValueError, match=message):
            clone(CASES[name].model).fit(X, labels)


@pytest.mark.parametrize("name", DECODERS)
def test_swapped_target_axes_are_named(name):
    X, y = cases.reaching()
    with pytest.raises(ValueError, match="look swapped"):
        clone(CASES[name].model).fit(X, y.swapaxes(1, 2))


def test_a_request_past_the_size_limit_is_refused_before_any_allocation():
    X = np.broadcast_to(cases.reaching()[0][:1], (4000, 4, 151))
    with pytest.raises(ValueError, match="past the limit of 16 GiB"):
        cases.ersp(context=10_000, freqs=np.linspace(1, 40, 400)).fit(X)


@pytest.mark.parametrize(
    ("model", "make"),
    [
        (cases.network(learning_rate=1e30), cases.imagery),
        (cases.selector(learning_rate=1e30, n_steps=5000), cases.imagery),
        (make_pipeline(cases.ersp(), cases.cnn_lstm(learning_rate=1e30)), cases.reaching),
        (cases.corrector(critic_learning_rate=1e30), cases.decoded_reaches),
    ],
)
def test_a_diverging_fit_raises(model, make):
    with pytest.raises(FloatingPointError, match="diverged"):
        model.fit(*make())
