"""scikit-learn's own checks, which give 2-D data, run through an adapter that reshapes it."""

import re
import traceback

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.utils.estimator_checks import check_estimator

import skbci
from . import cases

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
    """Each feature is an axis. There must be more steps than axes."""
    return X[:, None] * STEPS.repeat(3)[:, None]


def is_table(X):
    if sparse.issparse(X):
        return False
    X = np.asarray(X)
    return X.ndim == 2 and X.size > 0 and X.dtype.kind != "c"


class Adapter:
    """Reshapes a table on its way into a public method, and the result on its way out.

    Anything else passes as it came, and so do the estimator's calls to its own methods.
    """

    lift = as_eeg

    def inputs(self, X):
        return type(self).lift(np.asarray(X).astype(float)) if is_table(X) else X

    def targets(self, X, y):
        return y

    def fit(self, X, y=None, *rest):
        # A decoder's fit_transform hands its subjects on to fit.
        return super().fit(self.inputs(X), self.targets(X, y), *rest)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags


class Scores(Adapter):
    def score(self, X, y):
        return super().score(self.inputs(X), self.targets(X, y))


class Classifies(Scores):
    def predict(self, X):
        return super().predict(self.inputs(X))

    def predict_proba(self, X):
        return super().predict_proba(self.inputs(X))


class Transforms(Adapter):
    def outputs(self, X, result):
        return result.reshape(len(result), -1) if is_table(X) else result

    def transform(self, X):
        return self.outputs(X, super().transform(self.inputs(X)))

    def fit_transform(self, X, y=None):
        return self.outputs(X, super().fit_transform(self.inputs(X), self.targets(X, y)))


class Regresses(Scores):
    lift = as_images

    def targets(self, X, y):
        if y is None or not is_table(X):
            return y
        y = np.asarray(y)
        return y if y.dtype.kind == "c" else y.astype(float).reshape(len(y), -1)[:, :1] * STEPS

    def predict(self, X):
        result = super().predict(self.inputs(X))
        return result.reshape(len(result), -1).mean(axis=1) if is_table(X) else result

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


class Selector(Classifies, Transforms, skbci.TSEWindowSelector):
    pass


class Sliding(Classifies, skbci.SlidingWindowClassifier):
    pass


class FilterBank(Classifies, skbci.FilterBankClassifier):
    pass


class Neural(Classifies, skbci.NeuralClassifier):
    pass


class Bandpass(Transforms, skbci.CausalBandpass):
    pass


class Aligner(Transforms, skbci.DomainAligner):
    pass


class ERSP(Transforms, skbci.ERSPTransformer):
    pass


class CNNLSTM(Regresses, Transforms, skbci.CNNLSTMVelocityRegressor):
    pass


class Ridge(Regresses, Transforms, skbci.RidgeVelocityRegressor):
    pass


class Mean(Regresses, skbci.MeanTrajectoryRegressor):
    pass


class Corrector(Regresses, Transforms, skbci.ResidualSACCorrector):
    lift = as_decoded

    def targets(self, X, y):
        if y is None or not is_table(X):
            return y
        return np.dstack([super().targets(X, y).repeat(3, axis=1)] * np.asarray(X).shape[1])


ESTIMATORS = [
    Selector("riemann", sfreq=16, window=0.75, stride=0.25, n_steps=0, cv=2, fallback=False),
    Sliding("riemann", sfreq=16, window=0.75, stride=0.25),
    # The checks' three classes need both of their two channels, which sharpening works against.
    FilterBank(sfreq=16, bands=[(1, 3), (5, 7)], sharpen=False),
    Neural("fbcnet", sfreq=16, max_epochs=8, batch_size=64, learning_rate=0.1),
    Bandpass(2, 6, sfreq=16),
    Aligner(),
    ERSP(sfreq=16, tmin=0, freqs=[0, 4], context=1),
    CNNLSTM(context=0, max_epochs=1, batch_size=64, cv=3),
    Ridge(context=0, cv=3),
    Mean(context=0),
    Corrector(max_updates=0, cv=2, fallback=False),
]

# An exemption gives the reason, and the one failure that it excuses.
WORDING = "it expects scikit-learn's wording about features; ours is about channels and trials"
EVERY = {
    "check_n_features_in_after_fitting": (WORDING, "does not check for consistency"),
    "check_estimators_empty_data_messages": (WORDING, "error message should contain"),
}
ROUNDS = dict.fromkeys(
    ["check_methods_subset_invariance", "check_methods_sample_order_invariance"],
    (
        "it asks for 1e-7, and single precision rounds differently with a trial's place in a batch",
        r"Max absolute difference among violations: \S+e-0[5-9]",
    ),
)
FLAT = {
    "check_supervised_y_2d": (
        "a 2-D target is one axis of a trajectory, not a mistake",
        "expected 1 DataConversionWarning",
    )
}
NO_EEG = {
    "check_regressors_train": (
        "it is not meant to find a target among features",
        r"assert regressor.score\(X, y_\) > 0.5",
    )
}
OUT_OF_FOLD = dict.fromkeys(
    ["check_transformer_general", "check_transformer_data_not_an_array"],
    (
        "fit_transform is out of fold, which is tested below",
        "fit_transform and transform outcomes not consistent",
    ),
)
EXEMPT = {
    # Its fit_transform is out of fold too, but on these easy trials every agent chooses alike.
    Selector: ROUNDS,
    Sliding: ROUNDS,
    FilterBank: ROUNDS,
    Neural: ROUNDS,
    ERSP: ROUNDS,
    CNNLSTM: ROUNDS | FLAT,
    Ridge: ROUNDS | FLAT,
    Mean: FLAT | NO_EEG,
    Corrector: ROUNDS | FLAT | NO_EEG | OUT_OF_FOLD,
}


def name_of(estimator):
    return type(estimator).__name__


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_passes_scikit_learns_checks(estimator):
    exempt, passed, failed = EVERY | EXEMPT.get(type(estimator), {}), set(), {}
    for result in check_estimator(estimator, on_fail=None):
        name = result["check_name"]
        if result["status"] == "passed":
            passed.add(name)
        elif result["status"] == "failed":
            report = "".join(traceback.format_exception(result["exception"]))
            if name not in exempt or not re.search(exempt[name][1], report):
                failed[name] = report[-300:]
    assert not failed
    assert len(passed) >= 38


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_a_table_with_no_features_or_with_others_is_refused(estimator):
    X, y = np.random.default_rng(0).standard_normal((20, 4)), np.arange(20) % 2
    with pytest.raises(ValueError, match="X must"):
        clone(estimator).fit(X[:, :0], y)
    fitted = clone(estimator).fit(X, y)
    assert fitted.n_features_in_ == 4
    for method in "predict", "predict_proba", "transform":
        if hasattr(fitted, method):
            with pytest.raises(ValueError, match=r"channels|axes"):
                getattr(fitted, method)(X[:, :3])


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (cases.selector("riemann", time_cost=0.2), cases.imagery(strength=0.7)),
        (cases.corrector(), cases.decoded_reaches()),
    ],
    ids=["selector", "corrector"],
)
def test_an_out_of_fold_fit_transform_repeats_and_leaves_the_model_that_fit_does(estimator, data):
    (X, y), model = data, clone(estimator)
    out_of_fold, in_sample = model.fit_transform(X, y), clone(estimator).fit(X, y).transform(X)
    assert out_of_fold.shape == in_sample.shape == X.shape
    assert np.abs(out_of_fold - in_sample).max() > 0.1 * X.std()
    assert_array_equal(model.transform(X), in_sample)
    assert_array_equal(model.fit_transform(X.tolist(), y.tolist()), out_of_fold)
