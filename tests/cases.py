"""Small data with planted signals, and a quick configuration of every estimator."""

import functools
from typing import NamedTuple

import mne
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import skbci

SFREQ, TMIN, CONTEXT = 100.0, -0.5, 9
CHANNELS = ["C3", "C4", "Cz", "Pz"]


def imagery(n_trials=24, n_times=201, n_classes=2, strength=1.5, seed=0, n_channels=4):
    """Volts; class k has a 10 Hz rhythm on channel k."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_trials, n_channels, n_times))
    y = np.arange(n_trials) % n_classes
    phases = rng.uniform(0, 2 * np.pi, (n_trials, 1))
    X[np.arange(n_trials), y] += strength * np.sin(
        2 * np.pi * 10 * np.arange(n_times) / SFREQ + phases
    )
    return 1e-5 * X, y


def reaching(n_trials=24, n_times=151, strength=1.5, seed=0):
    """Volts from TMIN, and two axes at 25 Hz whose velocities are two channels' potentials."""
    rng = np.random.default_rng(seed)
    times = TMIN + np.arange(n_times) / SFREQ
    speed = np.sin(np.pi * np.clip(times + 0.08, 0, 1)) ** 2
    velocity = rng.choice([-1.0, 1.0], (n_trials, 2, 1)) * speed
    X = rng.standard_normal((n_trials, 4, n_times))
    X[:, :2] += strength * velocity
    return 1e-5 * X, velocity[:, :, 42:-9:4].transpose(0, 2, 1)


def decoded_reaches(n_trials=48, n_steps=20, noise=1.0, seed=0):
    """A shrunken and noisy decoder's output, and its targets."""
    rng = np.random.default_rng(seed)
    speed = np.sin(np.linspace(0, np.pi, n_steps))[:, None] ** 2
    y = speed * np.stack([rng.choice([-1.0, 1.0], n_trials), np.ones(n_trials)], axis=1)[:, None]
    return 0.5 * y + 0.3 * noise * rng.standard_normal(y.shape), y


def as_epochs(X, tmin=0.0, names=CHANNELS, types="eeg"):
    return mne.EpochsArray(X, mne.create_info(list(names), SFREQ, types), tmin=tmin)


def ersp(**options):
    defaults = {"sfreq": SFREQ, "tmin": TMIN, "context": CONTEXT, "freqs": [0, 6, 10, 20, 30]}
    return skbci.ERSPTransformer(**defaults | options)


def cnn_lstm(**options):
    defaults = {"context": CONTEXT, "max_epochs": 2, "cv": 3, "random_state": 0}
    return skbci.CNNLSTMVelocityRegressor(**defaults | options)


def corrector(**options):
    defaults = {"max_updates": 50, "cv": 2, "batch_size": 32, "fallback": False, "random_state": 0}
    return skbci.ResidualSACCorrector(**defaults | options)


def selector(estimator="auto", **options):
    defaults = {"sfreq": SFREQ, "window": 0.5, "n_steps": 100, "cv": 2, "fallback": False}
    return skbci.TSEWindowSelector(estimator, **defaults | {"random_state": 0} | options)


def network(backbone="eegnet", **options):
    defaults = {"sfreq": SFREQ, "max_epochs": 3, "random_state": 0}
    return skbci.NeuralClassifier(backbone, **defaults | options)


def sliding(estimator="auto", **options):
    defaults = {"sfreq": SFREQ, "window": 0.5, "random_state": 0}
    return skbci.SlidingWindowClassifier(estimator, **defaults | options)


class Case(NamedTuple):
    """A model that takes EEG, the data that it suits, and the method that gives its output."""

    model: object
    make: object
    method: str

    @property
    def tmin(self):
        return TMIN if self.make is reaching else 0.0

    def run(self, fitted, X):
        return getattr(fitted, self.method)(X)

    def output(self, X, y, X_test):
        return self.run(clone(self.model).fit(X, y), X_test)


ridge = skbci.RidgeVelocityRegressor(sfreq=SFREQ, tmin=TMIN, context=CONTEXT, cv=3, random_state=0)
CASES = {
    "selector": Case(selector(), imagery, "predict_proba"),
    "sliding_riemann": Case(sliding("riemann"), imagery, "predict_proba"),
    "sliding_eegnet": Case(sliding(network()), imagery, "predict_proba"),
    "filter_bank": Case(
        skbci.FilterBankClassifier(sfreq=SFREQ, random_state=0), imagery, "predict_proba"
    ),
    "neural": Case(network(), imagery, "predict_proba"),
    "bandpass": Case(skbci.CausalBandpass(sfreq=SFREQ), imagery, "transform"),
    "aligned": Case(
        make_pipeline(skbci.DomainAligner(), skbci.CausalBandpass(sfreq=SFREQ), sliding()),
        imagery,
        "predict_proba",
    ),
    "ersp": Case(ersp(), reaching, "transform"),
    "ridge": Case(ridge, reaching, "predict"),
    "mean": Case(
        make_pipeline(ersp(), skbci.MeanTrajectoryRegressor(context=CONTEXT)), reaching, "predict"
    ),
    "trajectory": Case(make_pipeline(ersp(), cnn_lstm(), corrector()), reaching, "predict"),
}


@functools.cache
def fitted(name):
    """Shared between tests, so never to be changed."""
    return clone(CASES[name].model).fit(*CASES[name].make())


def streamed(model, trial, sizes):
    """A trial's outputs when pushed in chunks of ``sizes``, and then the rest."""
    stream = skbci.Stream(model)
    outputs = [stream.push(chunk) for chunk in np.split(trial, np.cumsum(sizes, dtype=int), axis=1)]
    eeg_like = isinstance(model, skbci.CausalBandpass | skbci.ERSPTransformer)
    return np.concatenate(outputs, axis=-1 if eeg_like else 0), stream
