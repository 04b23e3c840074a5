"""scikit-learn's own checks, which give 2-D data, run through an adapter that reshapes it."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import check_estimator

import skbci

N_TIMES = 16
STEPS = np.linspace(0.5, 1.5, 4)


def as_eeg(X):
    """Each feature is the log amplitude of one channel's slow wave. A fast one fixes the gain."""
    phases, times = np.arange(X.shape[1])[:, None], np.arange(N_TIMES)
    slow, fast = (np.sin(times * (rate + 0.07 * phases) + phases) for rate in (0.5, 2.6))
    return (np.exp(np.tanh(X / 3)) + 0 * X)[..., None] * slow + fast


def as_images(X):
    return X[..., None, None] * np.stack([STEPS, STEPS])


def as_decoded(X):
    return X.mean(axis=1)[:, None, None] * STEPS[:, None]


class Adapter:
    """Reshapes what is 2-D, and hands anything else to the estimator as it came."""

    def reshape(self, X):
        if sparse.issparse(X):
            return X
        X = np.asarray(X)
        if X.ndim != 2 or not X.size or X.dtype.kind == "c":
            return X
        return type(self).lift(X.astype(float))

    def targets(self, y):
        return y

    def fit(self, X, y=None):
        return super().fit(self.reshape(X), self.targets(y))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags


class Classifies(Adapter):
    lift = as_eeg

    def _read(self, X):
        return super()._read(self.reshape(X))


class Transforms(Adapter):
    lift = as_eeg

    def transform(self, X):
        result = super().transform(self.reshape(X))
        return np.asarray(result, dtype=float).reshape(len(result), -1)

    def fit_transform(self, X, y=None):
        return self.fit(X, y).transform(X)


class Regresses(Adapter):
    lift = as_images

    def targets(self, y):
        if y is None:
            return None
        y = np.asarray(y)
        return y if y.dtype.kind == "c" else y.astype(float).reshape(len(y), -1)[:, :1] * STEPS

    def predict(self, X):
        return super().predict(self.reshape(X)).mean(axis=1)

    def score(self, X, y):
        return np.corrcoef(self.predict(X), y)[0, 1]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


class Selector(Classifies, Transforms, skbci.TSEWindowSelector):
    pass


class Sliding(Classifies, skbci.SlidingWindowClassifier):
    pass


class Neural(Classifies, skbci.NeuralClassifier):
    pass


class Bandpass(Transforms, skbci.CausalBandpass):
    pass


class Aligner(Transforms, skbci.DomainAligner):
    pass


class ERSP(Transforms, skbci.ERSPTransformer):
    def targets(self, y):
        return None


class CNNLSTM(Regresses, Transforms, skbci.CNNLSTMVelocityRegressor):
    pass


class Ridge(Regresses, Transforms, skbci.RidgeVelocityRegressor):
    pass


class Mean(Regresses, skbci.MeanTrajectoryRegressor):
    pass


class Corrector(Regresses, Transforms, skbci.ResidualSACCorrector):
    lift = as_decoded

    def _trajectories(self, X):
        return skbci.ResidualSACCorrector.transform(self, X)


ESTIMATORS = [
    Selector("riemann", sfreq=16, window=0.75, stride=0.25, n_steps=0, cv=2, init="random"),
    Sliding("riemann", sfreq=16, window=0.75, stride=0.25),
    Neural("fbcnet", sfreq=16, max_epochs=8, batch_size=64, learning_rate=0.1),
    Bandpass(2, 6, sfreq=16),
    Aligner(),
    ERSP(sfreq=16, tmin=0, freqs=[0, 4], context=1),
    CNNLSTM(context=0, max_epochs=1, batch_size=64, cv=3),
    Ridge(context=0, cv=3),
    Mean(context=0),
    Corrector(max_updates=0, cv=2),
]
WORDING = "it expects scikit-learn's wording about features; ours is about channels and trials"
EXEMPT = {
    "check_n_features_in_after_fitting": WORDING,
    "check_estimators_empty_data_messages": WORDING,
}
EXEMPT["check_methods_subset_invariance"] = (
    "it asks for 1e-7, and single precision rounds differently with the number of trials; "
    "test_contract checks single trials to 1e-4"
)
FLAT = {"check_supervised_y_2d": "a 2-D target is one axis of a trajectory, not a mistake"}
NO_EEG = {"check_regressors_train": "it is not meant to find a target among features"}
AXES = "the adapter reduces any number of features to one decoded axis"
ONLY = {
    CNNLSTM: FLAT,
    Ridge: FLAT,
    Mean: FLAT | NO_EEG,
    Corrector: FLAT
    | NO_EEG
    | dict.fromkeys(["check_n_features_in", "check_transformer_general"], AXES),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_passes_scikit_learns_checks(estimator):
    exempt = EXEMPT | ONLY.get(type(estimator), {})
    results = check_estimator(estimator, expected_failed_checks=exempt, on_fail=None)
    failed = {
        r["check_name"]: repr(r["exception"])[:300] for r in results if r["status"] == "failed"
    }
    assert not failed
    assert len({r["check_name"] for r in results if r["status"] == "passed"}) >= 30
