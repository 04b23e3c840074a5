import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from skbci import CausalBandpass, DomainAligner, dropped_channels
from .. import cases


@pytest.mark.parametrize(
    ("low", "high", "edges", "kind"),
    [(8, 32, (8, 32), "band"), (None, 5, 5, "low"), (2, None, 2, "high")],
)
def test_the_filter_is_scipys_started_in_its_steady_state(low, high, edges, kind):
    X = cases.imagery()[0] + 0.01
    sos = signal.butter(4, edges, kind, fs=100, output="sos")
    expected, _ = signal.sosfilt(sos, X, zi=signal.sosfilt_zi(sos)[:, None, None] * X[..., :1])
    assert_allclose(CausalBandpass(low, high, sfreq=100).fit_transform(X), expected, atol=1e-12)


def mixed(seed):
    mixing = np.eye(4) + 0.25 * np.random.default_rng(seed).standard_normal((4, 4))
    return mixing @ cases.imagery(40, seed=seed)[0]


def assert_white(X, tolerance):
    assert_allclose(np.mean([np.cov(trial) for trial in X], axis=0), np.eye(4), atol=tolerance)


@pytest.mark.parametrize(("metric", "tolerance"), [("euclid", 0.03), ("riemann", 0.15)])
def test_each_domain_is_whitened_by_its_own_reference(metric, tolerance):
    X = np.concatenate([mixed(0), 5 * mixed(1)])
    aligned = DomainAligner(metric).fit_transform(X, subjects=np.repeat(["b", "a"], 40))
    assert_white(aligned[:40], tolerance)
    assert_white(aligned[40:], tolerance)


def test_a_recordings_offset_is_not_whitened_into_the_output():
    X = mixed(0)
    assert_allclose(
        DomainAligner().fit(X + 0.1).transform(X + 0.1), DomainAligner().fit_transform(X), atol=0.05
    )


def test_only_an_explicit_calibration_adapts_it():
    aligner, new = DomainAligner().fit(mixed(0)), mixed(2)
    unadapted = aligner.transform(new)
    assert_allclose(aligner.transform(new[:1]), unadapted[:1])
    with pytest.raises(AssertionError):
        assert_white(unadapted, 0.2)
    assert_white(aligner.adapt(new[:10]).transform(new[10:]), 0.12)
    routed = DomainAligner().fit(mixed(0), X_target_unlabeled=new[:10])
    assert_allclose(routed.transform(new), aligner.transform(new))


def test_a_calibration_takes_up_each_channels_own_gain():
    new = np.array([[4], [0.3], [1], [0.25]]) * mixed(0)
    aligner = DomainAligner(shrinkage=1e-6).fit(mixed(0)).adapt(new[:20])
    assert_white(aligner.transform(new[20:]), 0.12)
    assert not any(dropped_channels(aligner, new))
