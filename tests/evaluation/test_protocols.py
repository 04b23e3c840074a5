import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import clone, config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skbci
from skbci import reproduce
from skbci.evaluation import evaluate_imagery, evaluate_trajectories, summarize
from .. import cases

X, Y = cases.reaching(120)
DAYS, SUBJECTS = np.tile(np.repeat([1, 2, 3], 20), 2), np.repeat(["a", "b"], 60)


def study(decoder=cases.ridge, trials=X, **options):
    defaults = {"days": DAYS, "subjects": SUBJECTS, "corrector": cases.corrector(), "cv": 2}
    return evaluate_trajectories(decoder, trials, Y, **defaults | options)


def test_the_eeg_beats_both_controls_and_summaries_skip_the_training_day():
    results = study()
    assert len(results) == 2 * 6 * 3 * 2
    r = summarize(results).loc["all", ("r", "overall")]
    assert r[["FDG", "SAT", "WSR", "FRL"]].min() > 0.8
    assert r[["mean trajectory", "shuffled EEG"]].abs().max() < 0.35
    assert r["FDG"] == pytest.approx(results.query("protocol == 'FDG' and day > 1")["r"].mean())


class DayTeller(RegressorMixin, BaseEstimator):
    """Outputs the day that it was trained on, and 100 for trials that it has seen."""

    def fit(self, X, y):
        self.day_, self.seen_ = X[0, 0, 0], X[:, 1, 0]
        return self

    def predict(self, X):
        return np.where(np.isin(X[:, 1, 0], self.seen_), 100, self.day_)[:, None] * np.ones(5)


def test_each_protocol_trains_on_the_right_day_and_conditions_stay_apart():
    marked = np.stack([DAYS, np.arange(120)], axis=1)[..., None]
    names = np.array(["", "day9", "day10", "day11"])[DAYS]
    results = evaluate_trajectories(
        DayTeller(), marked, np.zeros((120, 5)), days=names, conditions=SUBJECTS,
        protocols=["FDG", "SAT", "WSR"], controls=False,
    )  # fmt: skip
    for _, own in results.groupby("condition"):
        trained_on = own.groupby("protocol")["rmse"].agg(list).to_dict()
        assert trained_on == {"FDG": [100, 1, 1], "SAT": [100, 1, 2], "WSR": [1, 2, 3]}


def test_a_study_resumes_and_notices_changes(tmp_path, monkeypatch):
    fits, fit = [], type(cases.ridge).fit

    def flaky(self, X, y):
        fits.append(1)
        if len(fits) == 2:
            raise KeyboardInterrupt
        return fit(self, X, y)

    monkeypatch.setattr(type(cases.ridge), "fit", flaky)
    options = {"protocols": ["FDG"], "controls": False, "cache": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        study(**options)
    resumed = study(**options)
    assert len(fits) == 3
    pd.testing.assert_frame_equal(resumed, study(**options | {"cache": None}))
    study(clone(cases.ridge).set_params(cv=4), **options)
    assert len(fits) == 7


def test_epochs_whole_pipelines_and_minmax_scoring():
    pipeline = make_pipeline(
        cases.ersp(sfreq=None, tmin=None), cases.cnn_lstm(max_epochs=0), cases.corrector()
    )
    options = {"corrector": None, "protocols": ["FRL"], "controls": False}
    plain, scaled = (
        study(pipeline, cases.as_epochs(X, cases.TMIN), scaling=s, **options)
        for s in (None, "minmax")
    )
    assert scaled["r"].tolist() == pytest.approx(plain["r"].tolist())
    assert (scaled["rmse"] < 0.6 * plain["rmse"]).all()
    with pytest.raises(ValueError, match="FrozenEstimator"):
        study(make_pipeline(FrozenEstimator(cases.fitted("ridge")), cases.corrector()), **options)


def test_dask_and_worker_processes_change_nothing(tmp_path):
    from distributed import Client, LocalCluster
    from moabb.evaluations import CrossSessionEvaluation
    from moabb.paradigms import LeftRightImagery

    from ..datasets.test_moabb import own_dataset

    def scores(n_jobs, folder):
        search = GridSearchCV(
            cases.selector("riemann"),
            {"window": [0.5, 1.0]},
            cv=2,
            n_jobs=n_jobs,
            scoring="neg_log_loss",
        )
        evaluation = CrossSessionEvaluation(
            paradigm=LeftRightImagery(scorer="neg_log_loss"),
            datasets=[own_dataset()],
            hdf5_path=tmp_path / folder,
            n_jobs=n_jobs,
        )
        return [
            *study(protocols=["FRL"], controls=False, n_jobs=n_jobs)["r"],
            *search.fit(*cases.imagery()).cv_results_["mean_test_score"],
            *sorted(evaluation.process({"ours": cases.sliding("riemann")})["score"]),
        ]

    local = scores(1, "local")
    cluster = LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        assert scores(2, "dask") == pytest.approx(local, abs=1e-4)
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] >= 3


def test_imagery_protocols_split_by_day_or_by_person():
    trials, labels = cases.imagery(120)
    # The second person's classes are the other way round.
    labels[60:] = 1 - labels[60:]
    models = {"plain": cases.sliding("riemann"), "selector": cases.selector("riemann")}
    within, across = (
        evaluate_imagery(models, trials, labels, subjects=SUBJECTS, days=DAYS, protocol=protocol)
        for protocol in ("within", "across")
    )
    assert within["accuracy"].min() > 0.85
    assert across["accuracy"].max() < 0.15
    assert within.query("estimator == 'selector'")["bits_per_minute"].min() > 10


def test_of_epochs_the_imagery_protocol_takes_the_eeg_and_the_rate():
    trials, labels = cases.imagery(150, strength=0)
    eyes = cases.imagery(150, strength=5)[0][:, :1]
    epochs = cases.as_epochs(
        np.hstack([eyes, trials]), names=["EOG", *cases.CHANNELS], types=["eog"] + ["eeg"] * 4
    )
    model = cases.sliding("riemann", sfreq=None)
    models = {"alone": model, "piped": make_pipeline(skbci.CausalBandpass(), model)}
    assert evaluate_imagery(models, epochs, labels)["accuracy"].max() < 0.7
    assert model.sfreq is None
    with pytest.raises(ValueError, match="sfreq=100, which contradicts"):
        evaluate_imagery({"told": cases.sliding(sfreq=250)}, epochs, labels)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("searched", [False, True])
def test_a_pipeline_gets_its_subjects_and_reports_its_times(routing, searched, monkeypatch):
    seen, fit = [], skbci.TSEWindowSelector._fit

    def watched(self, X, given):
        seen.append(set(given.subjects))
        return fit(self, X, given)

    monkeypatch.setattr(skbci.TSEWindowSelector, "_fit", watched)
    model = make_pipeline(skbci.DomainAligner(), cases.selector("riemann", n_steps=0))
    model = GridSearchCV(model, {}, cv=2) if searched else model
    with config_context(enable_metadata_routing=routing):
        results = evaluate_imagery(
            {"ours": model}, *cases.imagery(48), subjects=np.arange(48) // 16, protocol="across"
        )
    assert seen[-1] == {0, 1}
    assert results["seconds"].between(0.5, 2).all()


def test_trials_sorted_by_class_are_tested_on_every_class():
    trials, labels = cases.imagery(60)
    order, constant = np.argsort(labels), DummyClassifier(strategy="constant", constant=1)
    results = evaluate_imagery({"constant": constant}, trials[order], labels[order])
    assert results["accuracy"].item() == 0.5
    with pytest.raises(ValueError, match="trials of every class"):
        evaluate_imagery({"constant": constant}, trials, labels, days=labels)


def test_frozen_estimators_pass_through_the_helpers_that_seed():
    trials, labels = cases.imagery(seed=1)
    frozen = FrozenEstimator(cases.fitted("selector"))
    results = evaluate_imagery({"frozen": frozen}, cases.as_epochs(trials), labels)
    assert results["seconds"].item() == cases.fitted("selector").decide(trials[16:]).time.mean()
    corrector = FrozenEstimator(cases.fitted("trajectory")[-1])
    assert study(corrector=corrector, protocols=["FRL"], controls=False)["r"].min() > 0.7
    windows = FrozenEstimator(DummyClassifier().fit(trials, labels))
    assert cases.sliding(windows).fit(trials, labels).score(trials, labels) == 0.5


def test_one_command_writes_every_table(tmp_path, monkeypatch, capsys):
    simulate = reproduce.make_motor_imagery
    monkeypatch.setattr(
        reproduce,
        "make_motor_imagery",
        lambda n, **kw: simulate(12, n_channels=3, duration=2.5, **kw),
    )
    monkeypatch.setattr(
        reproduce, "PUBLISHED_RECIPE", {**reproduce.PUBLISHED_RECIPE, "n_steps": (0, 0), "cv": 2}
    )
    options = "simulated --subjects 1 2 --backbones fbcnet --seeds 0 --max-epochs 1 --output"
    reproduce.main([*options.split(), str(tmp_path)])
    sizes = {path.stem: len(pd.read_csv(path)) for path in tmp_path.glob("simulated/*.csv")}
    assert sizes == {"within": 6, "across": 6, "cost": 1, "ablation": 24, "sweep": 48}
    assert "RL + mask + history" in capsys.readouterr().out
