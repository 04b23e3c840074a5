import numpy as np
import pytest
from mne.time_frequency import tfr_array_morlet
from numpy.testing import assert_allclose

from skbci import ERSPTransformer
from .. import cases

rng = np.random.default_rng(0)


@pytest.mark.parametrize(("n_cycles", "n_times"), [(None, 1000), (5.0, 1001)])
def test_without_causality_the_power_is_mnes(n_cycles, n_times):
    X, freqs = 1e-5 * rng.standard_normal((3, 2, n_times)), np.arange(4.0, 41, 3)
    ersp = ERSPTransformer(
        sfreq=250, tmin=0, freqs=freqs, context=0, baseline=None, causal=False, n_cycles=n_cycles
    )
    expected = tfr_array_morlet(X, 250, freqs, n_cycles or freqs / 2, decim=4, output="power")
    assert_allclose(
        10 ** (ersp.fit_transform(X) / 10.0), expected, rtol=1e-4, atol=1e-6 * expected.mean()
    )


@pytest.mark.parametrize("baseline", ["fit", "trial"])
def test_halving_a_rhythm_reads_minus_six_db_soon_after(baseline):
    times = np.arange(-375, 500) / 250
    wave = np.sin(2 * np.pi * 10 * times) * np.where(times < 0.5, 1, 0.5)
    X = wave + 1e-3 * rng.standard_normal((4, 1, len(times)))
    ersp = ERSPTransformer(sfreq=250, tmin=-1.5, baseline=baseline).fit(X)
    assert ersp.transform(X).shape == (4, 1, 40, 39 + 125)
    row = ersp.transform(X)[0, 0, list(ersp.freqs_).index(10)]
    assert_allclose(row[ersp.times_ < 0.5], 0, atol=0.1)
    assert_allclose(row[ersp.times_ > 0.85], -6.02, atol=0.3)


def test_the_first_row_is_the_signed_slow_potential_in_standard_deviations():
    X, y = cases.reaching(strength=20)
    slow = cases.ersp().fit_transform(X, y)[:, 0, 0, cases.CONTEXT :]
    assert slow.std() == pytest.approx(1, abs=1e-3)
    assert np.corrcoef(slow.ravel(), y[..., 0].ravel())[0, 1] > 0.98


@pytest.mark.parametrize(
    ("n_after", "n_steps", "step"),
    [
        (500, 120, 1 / 60),
        (501, 120, 1 / 60),
        (501, 121, 1 / 60),
        (500, 125, 0.016),
        (501, 125, 0.016),
        (501, 126, 0.016),
        (500, 500, 0.004),
        (359, 90, 0.016),
    ],
)
def test_the_step_comes_from_the_targets(n_after, n_steps, step):
    X = rng.standard_normal((2, 1, 100 + n_after))
    ersp = ERSPTransformer(sfreq=250, tmin=-0.4).fit(X, np.zeros((2, n_steps, 3)))
    assert ersp.step_ == pytest.approx(step)
    assert ersp.transform(X).shape[3] == 39 + n_steps


def test_a_fractional_step_reads_the_latest_sample():
    X = rng.standard_normal((2, 1, 600))
    options = {"sfreq": 250, "tmin": -0.4, "context": 0, "freqs": [10], "baseline": None}
    every = ERSPTransformer(step=0.004, **options).fit_transform(X)
    sixty = ERSPTransformer(step=1 / 60, **options).fit_transform(X)
    assert_allclose(sixty, every[..., np.arange(120) * 250 // 60], atol=1e-3)


@pytest.mark.parametrize("tmin", [0, -0.2])
@pytest.mark.parametrize("baseline", ["fit", None])
def test_on_steady_noise_every_column_reads_alike_and_labels_are_ignored(tmin, baseline):
    X = 1e-5 * np.random.default_rng(0).standard_normal((200, 4, 196))
    ersp = ERSPTransformer(sfreq=100, tmin=tmin, step=0.04, baseline=baseline)
    by_column = ersp.fit_transform(X, ["a", "b"] * 100).mean(axis=(0, 1))
    assert np.abs(by_column - by_column[:, -20:].mean(axis=1, keepdims=True)).max() < 1


def test_a_wavelet_longer_than_the_epoch_leaves_its_row_constant():
    X = cases.reaching()[0]
    ersp = cases.ersp(freqs=[2, 20], n_cycles=7)
    spreads = ersp.fit_transform(X).std(axis=(0, 1, 3))
    assert spreads[0] == 0 < 3 < spreads[1]
    with pytest.raises(ValueError, match="Every wavelet is longer"):
        ersp.set_params(freqs=[0, 2]).fit(X)


@pytest.mark.parametrize("n_times", [200, 201])
@pytest.mark.parametrize("causal", [True, False])
def test_epochs_from_time_0_give_a_slow_row_with_or_without_their_inclusive_end(n_times, causal):
    X = cases.imagery(n_times=n_times)[0]
    slow = cases.ersp(tmin=0, step=0.05, causal=causal).fit_transform(X)[:, :, 0, cases.CONTEXT :]
    assert slow.std() == pytest.approx(1, abs=0.05)
