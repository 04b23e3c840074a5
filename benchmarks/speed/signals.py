"""The ERSP against MNE, and the Riemannian window classifier against pyRiemann."""

import numpy as np
from mne.time_frequency import tfr_array_morlet
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import skbci
from skbci.datasets import make_motor_imagery
from .timing import Race, timed


def ersp():
    yield _ersp((128, 17, 1000), sfreq=250, decim=4)
    yield _ersp((40, 8, 480), sfreq=160, decim=3)


def _ersp(shape, sfreq, decim):
    X, freqs = np.random.default_rng(0).standard_normal(shape), np.arange(1.0, 41)
    transformer = skbci.ERSPTransformer(
        sfreq=sfreq, tmin=0, freqs=freqs, step=decim / sfreq, context=0, baseline=None, causal=False
    )
    ours, decibels = timed(lambda: transformer.fit_transform(X), 5)
    theirs, power = timed(
        lambda: tfr_array_morlet(X, sfreq, freqs, freqs / 2, decim=decim, output="power"), 3
    )
    error = np.abs(10 ** (decibels / 10.0) - power).max() / power.mean()
    size = " x ".join(map(str, shape))
    return Race("ERSP", "MNE", size, ours, theirs, 8, f"power within {error:.0e}", error < 1e-4)


def riemann():
    yield _riemann(288, n_channels=22, sfreq=250, duration=4)
    yield _riemann(60, n_channels=12, sfreq=128, duration=3)


def _riemann(n_train, **options):
    X, y = make_motor_imagery(n_train + 288, return_X_y=True, random_state=1, **options)
    X, sfreq = 1e6 * X.astype(float), options["sfreq"]
    starts = np.round(np.arange(0, X.shape[2] - sfreq + 0.1, sfreq / 10)).astype(int)

    def cut(trials):
        return np.stack([trials[..., s : s + sfreq] for s in starts], 1).reshape(
            -1, X.shape[1], sfreq
        )

    def peer():
        model = make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression(max_iter=1000))
        model.fit(cut(X[:n_train]), np.repeat(y[:n_train], len(starts)))
        proba = model.predict_proba(cut(X[n_train:])).reshape(288, len(starts), -1).mean(axis=1)
        return np.mean(model.classes_[proba.argmax(axis=1)] == y[n_train:])

    model = skbci.SlidingWindowClassifier("riemann", sfreq=sfreq, random_state=0)
    ours, accuracy = timed(
        lambda: model.fit(X[:n_train], y[:n_train]).score(X[n_train:], y[n_train:]), 2
    )
    theirs, peer_accuracy = timed(peer)
    return Race(
        "Riemannian windows, fit and predict",
        "pyRiemann",
        f"{n_train} x {X.shape[1]} x {X.shape[2]}",
        ours,
        theirs,
        3,
        f"accuracy {accuracy:.2f} / {peer_accuracy:.2f}",
        accuracy > peer_accuracy - 0.05,
    )
