"""What every estimator promises, on its own kind of input."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, config_context
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import skbci
from . import cases


def images():
    X, y = cases.reaching()
    return cases.ersp().fit_transform(X, y), y


ESTIMATORS = {
    "TSEWindowSelector": (cases.selector(), cases.imagery, "predict_proba"),
    "SlidingWindowClassifier": (
        cases.sliding(cases.network(random_state=None)),
        cases.imagery,
        "predict_proba",
    ),
    "FilterBankClassifier": (
        skbci.FilterBankClassifier(sfreq=100, random_state=0),
        cases.imagery,
        "predict_proba",
    ),
    "NeuralClassifier": (cases.network(), cases.imagery, "predict_proba"),
    "CausalBandpass": (skbci.CausalBandpass(sfreq=100), cases.imagery, "transform"),
    "DomainAligner": (skbci.DomainAligner(), cases.imagery, "transform"),
    "ERSPTransformer": (cases.ersp(), cases.reaching, "transform"),
    "CNNLSTMVelocityRegressor": (cases.cnn_lstm(linear_path=False), images, "predict"),
    "RidgeVelocityRegressor": (cases.ridge, cases.reaching, "predict"),
    "MeanTrajectoryRegressor": (skbci.MeanTrajectoryRegressor(), cases.reaching, "predict"),
    "ResidualSACCorrector": (cases.corrector(), cases.decoded_reaches, "predict"),
}


def test_every_public_estimator_is_covered():
    assert set(ESTIMATORS) == {
        name for name in skbci.__all__ if hasattr(getattr(skbci, name), "fit")
    }


@pytest.mark.parametrize("name", ESTIMATORS)
def test_clone_pickle_seed_refit_and_single_trial(name, capsys):
    estimator, make, method = ESTIMATORS[name]
    X, y = make()
    X.flags.writeable = y.flags.writeable = False
    with pytest.raises(NotFittedError):
        getattr(clone(estimator), method)(X)

    def global_state():
        numpy_state = np.random.get_state()[1].tobytes()  # noqa: NPY002
        return (
            torch.get_rng_state().tolist(),
            numpy_state,
            random.getstate(),
            torch.get_num_threads(),
        )

    before = global_state()
    first = clone(estimator).fit(X, y)
    expected = getattr(first, method)(X)
    assert global_state() == before
    assert capsys.readouterr() == ("", "")
    assert repr(first.get_params()) == repr(estimator.get_params())
    assert_array_equal(getattr(pickle.loads(pickle.dumps(first)), method)(X), expected)
    assert b"torch" not in pickle.dumps(first)

    refitted = clone(estimator).fit(X[:12, ::-1], y[:12]).fit(X, y)
    assert_array_equal(getattr(refitted, method)(X), expected)
    tolerance = 1e-4 * np.abs(expected).max()
    assert_allclose(getattr(first, method)(X[3:4]), expected[3:4], atol=tolerance)
    assert_allclose(getattr(first, method)(X[::-1]), expected[::-1], atol=tolerance)


@pytest.mark.parametrize(
    "name", ["NeuralClassifier", "CNNLSTMVelocityRegressor", "ResidualSACCorrector"]
)
def test_a_seed_gives_one_result_under_threads_and_another_seed_another(name):
    estimator, make, method = ESTIMATORS[name]
    X, y = make()

    def output(seed):
        return getattr(clone(estimator).set_params(random_state=seed).fit(X, y), method)(X)

    with ThreadPoolExecutor(3) as pool:
        same, again, other = pool.map(output, [0, 0, 1])
    assert_array_equal(same, again)
    assert_array_equal(same, output(0))
    assert not np.array_equal(same, other)


def test_pipelines_fit_and_score_with_metadata_routing():
    X, y = cases.reaching()
    pipeline = make_pipeline(cases.ersp(), cases.cnn_lstm(), cases.corrector())
    with config_context(enable_metadata_routing=True):
        assert pipeline.fit(X, y, subjects=np.arange(len(X)) % 3).score(X, y) > 0.8


def test_verbose_shows_progress(capsys):
    cases.selector(verbose=True).fit(*cases.imagery())
    assert "TSEWindowSelector: PPO rollouts" in capsys.readouterr().err


class Recorder:
    def __init__(self):
        self.open, self.names = 0, []

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        self.open += 1

    def on_fit_task_end(self, estimator, context):
        self.open -= 1
        self.names.append(context.task_name)
        return self.names.count("epochs") >= 2


def test_a_callback_sees_each_epoch_and_can_stop_training():
    recorder = Recorder()
    model = cases.network(max_epochs=50).set_callbacks(recorder).fit(*cases.imagery())
    assert len(model.curves_["train_loss"]) == 2
    assert (recorder.open, recorder.names[-1]) == (0, "fit")


def test_a_loop_that_reaches_its_plateau_is_closed_for_callbacks():
    recorder = Recorder()
    _, y = cases.decoded_reaches()
    cases.corrector(max_updates=500, patience=50, fallback=True).set_callbacks(recorder).fit(y, y)
    assert recorder.open == 0
    assert recorder.names.count("SAC rounds") < 10


def test_scikit_learns_progress_bar_follows_a_pipeline(capsys):
    from sklearn.callback import ProgressBar

    pipeline = make_pipeline(cases.ersp(), cases.cnn_lstm(), cases.corrector())
    pipeline.set_callbacks(ProgressBar()).fit(*cases.reaching())
    assert "Pipeline" in capsys.readouterr().out


@pytest.mark.parametrize(
    "name", [name for name in ESTIMATORS if hasattr(ESTIMATORS[name][0], "score")]
)
def test_scikit_learns_scoring_monitor_records_the_fitted_models_score(name):
    from sklearn.callback import ScoringMonitor

    estimator, make, _ = ESTIMATORS[name]
    (X, y), monitor = make(), ScoringMonitor(scoring={"own": lambda model, X, y: model.score(X, y)})
    model = clone(estimator).set_callbacks(monitor).fit(X, y=y)
    assert [row["own"] for row in monitor.get_logs().data] == [model.score(X, y)]


@pytest.mark.parametrize("name", ["selector", "trajectory"])
def test_ctrl_c_stops_a_fit_and_keeps_the_old_model(name, monkeypatch):
    case = cases.CASES[name]
    X, y = case.make()
    model = pickle.loads(pickle.dumps(cases.fitted(name)))

    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(torch.Tensor, "backward", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert_array_equal(case.run(model, X), case.run(cases.fitted(name), X))
