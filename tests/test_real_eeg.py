"""Both pipelines on real recordings, through the interfaces that users call."""

import numpy as np
import pytest
from moabb.evaluations import CrossSubjectEvaluation, WithinSessionEvaluation
from moabb.paradigms import LeftRightImagery
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import skbci
from skbci.metrics import trajectory_correlation
from . import cases

pytestmark = pytest.mark.filterwarnings("ignore")
MOTOR = ["FC3", "FC4", "C5", "C3", "C1", "C2", "C4", "C6", "CP3", "CP4"]


def test_the_default_selector_decodes_subject_7(recordings, tmp_path):
    evaluation = WithinSessionEvaluation(
        paradigm=LeftRightImagery(channels=MOTOR), datasets=[recordings.physionet_dataset([7])],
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


def test_petersons_files_go_from_edf_to_live_commands(recordings, tmp_path):
    train, labels = recordings.peterson(2, (1, 2), band=None)
    test, wanted = recordings.peterson(2, (3, 4), band=None)
    skbci.save(skbci.TSEWindowSelector(random_state=0).fit(train, labels), tmp_path / "m")
    model = skbci.load(tmp_path / "m")
    assert model.score(test, wanted) > 0.75
    X = test.get_data()[:8]
    X[:, test.ch_names.index("C3"), 60:] = 0.187
    streams = [cases.streamed(model, trial, [16] * 30)[1] for trial in X]
    assert [stream.decision for stream in streams] == model.predict(X).tolist()
    assert all("C3" in stream.dropped_channels for stream in streams)


def test_peterson_with_a_lost_channel_another_gain_or_loud_trials(recordings):
    scores = []
    for subject in recordings.PETERSON_SUBJECTS:
        (train, y), (test, y_test) = (recordings.peterson(subject, r) for r in ((1, 2), (3, 4)))
        X, X_test = train.get_data(), test.get_data()
        c3, f8 = (np.equal(train.ch_names, name)[:, None] for name in ("C3", "F8"))
        loud = np.where(np.arange(len(X))[:, None, None] % 4, X, 20 * X[::-1])

        def fit(trials, y=y):
            return skbci.SlidingWindowClassifier(sfreq=125, stride=0.5, random_state=0).fit(
                trials, y
            )

        model = fit(X)
        later = [X_test, 2 * X_test, X_test * ~c3, np.where(c3, 0.187, X_test), X_test * 100**f8]
        pairs = [(model, own) for own in later] + [(fit(X * 100**f8), X_test), (fit(loud), X_test)]
        scores.append([one.score(trials, y_test) for one, trials in pairs])
    clean, doubled, *spoiled = np.mean(scores, axis=0)
    assert clean > 0.78
    assert doubled == pytest.approx(clean, abs=0.005)
    assert min(spoiled) > clean - 0.05


def test_iackd_with_a_flat_channel(recordings):
    data = recordings.iackd()
    train, f8 = data.run < 4, np.equal(data.ch_names, "F8")[:, None]
    model = skbci.RidgeVelocityRegressor(sfreq=data.sfreq, tmin=data.tmin, random_state=0)
    model.fit(data.X[train], data.y[train])
    clean, flat = (
        trajectory_correlation(data.y[~train], model.predict(X[~train]), per_axis=True)[0]
        for X in (data.X, data.X * ~f8)
    )
    assert clean > 0.42
    assert flat > clean - 0.04


def trajectory_pipeline(data):
    return make_pipeline(
        skbci.ERSPTransformer(sfreq=data.sfreq, tmin=data.tmin, freqs=[0, 10, 20]),
        skbci.CNNLSTMVelocityRegressor(max_epochs=2, cv=3, random_state=0),
        skbci.ResidualSACCorrector(max_updates=100, random_state=0),
    )


def test_reaches_go_through_cross_validation_and_grid_search(recordings):
    data = recordings.iackd()
    folds = list(GroupKFold(2).split(data.X, groups=data.run))[:1]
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
