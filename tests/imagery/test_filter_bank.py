import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.estimation import Covariances
from pyriemann.geometry.tangentspace import tangent_space
from scipy import signal
from sklearn.model_selection import GridSearchCV

from skbci import FilterBankClassifier
from .. import cases


def rhythm(freq, n_trials=40, seed=0):
    """Class k has a rhythm on channel k."""
    X, y = cases.imagery(n_trials, strength=0, seed=seed)
    X[np.arange(n_trials), y] += 1e-5 * np.sin(2 * np.pi * freq * np.arange(201) / 100)
    return X, y


def test_the_vectors_are_pyriemanns_on_windows_filtered_and_cut_by_hand():
    X, y = cases.imagery()
    references = cases.sliding(FilterBankClassifier()).fit(X, y).stage_.models[0].references
    X, starts = 1e5 * X[:3], np.array([0, 37, 151])
    ours = references.projector(torch.device("cpu"))(torch.tensor(X).float(), starts)[0]
    for band, edges in enumerate(FilterBankClassifier().bands):
        sos = signal.butter(3, edges, "band", fs=100, output="sos")
        filtered = signal.lfilter(signal.sosfilt(sos, signal.unit_impulse(50)), 1, X)
        reference = np.linalg.matrix_power(references.whiteners[band], -2)
        for window, start in enumerate(starts):
            matrices = Covariances("scm").transform(filtered[..., start : start + 50])
            expected = tangent_space(matrices + references.loadings[band] * np.eye(4), reference)
            assert_allclose(ours[:, window, band], expected, atol=1e-4)


def test_it_is_the_default_first_stage():
    X, y = cases.imagery(strength=0.5)
    named, given = (cases.sliding(own).fit(X, y) for own in ("auto", FilterBankClassifier()))
    assert_array_equal(named.predict_proba(X), given.predict_proba(X))


@pytest.mark.parametrize("freq", [3, 41])
@pytest.mark.parametrize("nested", [False, True])
def test_a_search_finds_the_band_also_outside_mu_and_beta(freq, nested):
    model = cases.sliding(FilterBankClassifier()) if nested else FilterBankClassifier(sfreq=100)
    key, options = "estimator__" * nested + "bands", [[(2, 4)], [(14, 22)], [(38, 44)]]
    search = GridSearchCV(model, {key: options}, cv=2).fit(*rhythm(freq))
    ((low, high),) = search.best_params_[key]
    assert low < freq < high
    assert search.score(*rhythm(freq, seed=1)) > 0.9
    assert search.best_estimator_.band_ == (min(low, 8), max(high, 32))


@pytest.mark.parametrize("n_times", [40, 100, 101, 230])
def test_alone_it_reads_a_trial_of_any_length_to_its_end(n_times):
    X, y = cases.imagery(60, n_times, strength=0)
    X[np.arange(60), y, -25:] += 4e-5 * np.sin(np.arange(25))
    model = FilterBankClassifier(sfreq=100, random_state=0).fit(X[:30], y[:30])
    assert model.score(X[30:], y[30:]) > 0.9


@pytest.mark.parametrize("change", [{"n_stages": 1}, {"shrinkage": 0.5}, {"sharpen": False}])
def test_each_setting_changes_the_model(change):
    X, y = cases.imagery(strength=0.5)
    plain, changed = (cases.sliding(FilterBankClassifier(**own)).fit(X, y) for own in ({}, change))
    assert np.abs(plain.predict_proba(X) - changed.predict_proba(X)).max() > 1e-3


@pytest.mark.parametrize(
    ("bands", "cause"),
    [
        ([(30, 60)], "Nyquist"),
        ([(12, 8)], r"\(low, high\)"),
        ((8, 12), "2 values"),
        ("mu", "pairs"),
    ],
)
def test_bands_that_cannot_be_used_are_refused(bands, cause):
    with pytest.raises(ValueError, match=cause):
        FilterBankClassifier(sfreq=100, bands=bands).fit(*cases.imagery())
