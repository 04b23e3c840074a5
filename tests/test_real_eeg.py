"""Both pipelines on real recordings, through the interfaces that users call."""

import numpy as np
import pytest
from moabb.evaluations import CrossSubjectEvaluation, WithinSessionEvaluation
from moabb.paradigms import LeftRightImagery
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import skbci
from skbci.metrics import trajectory_correlation

pytestmark = pytest.mark.filterwarnings("ignore")
MOTOR = ["FC3", "FC4", "C5", "C3", "C1", "C2", "C4", "C6", "CP3", "CP4"]


def test_the_default_selector_decodes_subject_7(recordings, tmp_path):
    evaluation = WithinSessionEvaluation(
        paradigm=LeftRightImagery(), datasets=[recordings.physionet_dataset([7])],
        hdf5_path=tmp_path, random_state=42,
    )  # fmt: skip
    results = evaluation.process({"tse": skbci.TSEWindowSelector(sfreq=160, random_state=0)})
    assert results["score"].item() >= 0.9


@pytest.mark.parametrize(
    ("kind", "return_epochs"),
    [
        (WithinSessionEvaluation, True),
        (CrossSubjectEvaluation, False),
        (CrossSubjectEvaluation, True),
    ],
)
def test_moabb_with_a_grid_and_two_jobs(kind, return_epochs, recordings, tmp_path):
    folds = {"n_splits": 2, "random_state": 42} if kind is WithinSessionEvaluation else {}
    evaluation = kind(
        paradigm=LeftRightImagery(channels=MOTOR), datasets=[recordings.physionet_dataset([2, 7])],
        hdf5_path=tmp_path, return_epochs=return_epochs, n_jobs=2, **folds,
    )  # fmt: skip
    selector = skbci.TSEWindowSelector(sfreq=160, n_steps=100, cv=2, random_state=0)
    results = evaluation.process({"tse": selector}, param_grid={"tse": {"window": [0.8, 1.0]}})
    assert len(results) == 2
    assert results["score"].mean() > 0.65


def trajectory_pipeline(data):
    return make_pipeline(
        skbci.ERSPTransformer(sfreq=data.sfreq, tmin=data.tmin, freqs=[0, 10, 20]),
        skbci.CNNLSTMVelocityRegressor(max_epochs=2, cv=3, random_state=0),
        skbci.ResidualSACCorrector(max_updates=100, random_state=0),
    )


def test_reaches_go_through_cross_validation_and_grid_search(recordings):
    data = recordings.iackd()
    folds = list(GroupKFold(2).split(data.X, groups=data.run))
    scores = cross_val_score(trajectory_pipeline(data), data.X, data.y, cv=folds)
    grid = {"residualsaccorrector__action_scale": [0.1, 1.0]}
    search = GridSearchCV(trajectory_pipeline(data), grid, cv=folds, refit=False).fit(
        data.X, data.y
    )
    assert scores.mean() > 0.15
    assert search.cv_results_["mean_test_score"][1] == pytest.approx(scores.mean())


def test_padded_trials_of_different_lengths(recordings):
    data = recordings.iackd("s3_left_full")
    train = data.run < 4
    decoded = trajectory_pipeline(data).fit(data.X[train], data.y[train]).predict(data.X[~train])
    assert np.isfinite(decoded).all()
    assert trajectory_correlation(data.y[~train], decoded, per_axis=True)[0] > 0.15
