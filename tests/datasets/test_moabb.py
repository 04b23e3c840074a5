import pickle
import subprocess
import sys

import mne
import moabb
import numpy as np
import pytest
import yaml
from moabb.analysis.results import get_digest
from moabb.datasets.fake import FakeDataset
from moabb.evaluations import (
    CrossSessionEvaluation,
    CrossSubjectEvaluation,
    WithinSessionEvaluation,
)
from moabb.paradigms import LeftRightImagery, MotorImagery
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.pipeline import make_pipeline
from skorch.callbacks import EarlyStopping
from torch import nn

import skbci
from skbci.datasets import as_moabb_dataset
from .. import cases
from ..test_contract import ESTIMATORS

pytestmark = pytest.mark.filterwarnings("ignore")
HANDS = np.array(["left_hand", "right_hand"])


def own_dataset(**options):
    X, y = cases.imagery(80)
    owners = {"subjects": np.repeat(["p2", "p1"], 40), "days": np.tile(np.repeat([1, 2], 20), 2)}
    return as_moabb_dataset(X, HANDS[y], sfreq=100, **owners | options)


@pytest.mark.parametrize(
    "kind", [WithinSessionEvaluation, CrossSessionEvaluation, CrossSubjectEvaluation]
)
def test_own_arrays_run_in_each_evaluation(kind, tmp_path):
    evaluation = kind(paradigm=LeftRightImagery(), datasets=[own_dataset()], hdf5_path=tmp_path)
    results = evaluation.process({"ours": make_pipeline(cases.sliding("riemann"))})
    assert len(results) == 4
    assert results["score"].min() > 0.9


def test_arrays_and_epochs_come_back_as_given_and_trials_are_filtered_apart():
    X, y = cases.imagery()
    epochs = cases.as_epochs(X, tmin=-1)
    epochs.events[:, 2], epochs.event_id = y + 1, {"a": 1, "b": 2}
    unfiltered = MotorImagery(fmin=None, fmax=None)
    for dataset in (
        as_moabb_dataset([epochs[:8], epochs[8:]], days=[1, 2]),
        as_moabb_dataset(1e6 * X, np.array(["a", "b"])[y], sfreq=100, unit="uV"),
    ):
        data, labels, _ = unfiltered.get_data(dataset)
        assert_allclose(data, 1e6 * X)
        assert_array_equal(labels, np.array(["a", "b"])[y])
    loud = X.copy()
    loud[1::2] *= 1e6
    quiet, beside_loud = (
        MotorImagery(fmin=1).get_data(as_moabb_dataset(x, y, sfreq=100))[0] for x in (X, loud)
    )
    assert_allclose(beside_loud[::2], quiet[::2])


@pytest.mark.parametrize("marked_by", ["annotations", "stim"])
def test_raw_recordings(marked_by):
    data = np.zeros((2, 1000))
    data[0], data[1, [200, 600]] = 1e-6 * np.arange(1000), [7, 9]
    raw = mne.io.RawArray(
        data, mne.create_info(["C3", "STI"], 100, ["eeg", "stim"]), first_samp=300
    )
    events = {"a": 7, "b": 9}
    if marked_by == "annotations":
        raw, events = raw.set_annotations(mne.Annotations([2, 6], 0, ["a", "b"])), ["a", "b"]
    dataset = as_moabb_dataset([raw, raw], subjects=[3, 5], events=events, interval=(0.5, 2))
    X, y, meta = MotorImagery(fmin=None, fmax=None).get_data(dataset)
    assert_allclose(X[:, 0, 0], [250, 650] * 2)
    assert (y.tolist(), meta.subject.tolist()) == (["a", "b"] * 2, [3, 3, 5, 5])


def test_other_data_gets_another_code():
    assert own_dataset().code == own_dataset().code != own_dataset(days=1).code


def test_subjects_and_calibration_are_routed_and_saved_models_open_elsewhere(tmp_path, monkeypatch):
    seen, fit = [], skbci.DomainAligner._fit
    monkeypatch.setattr(
        skbci.DomainAligner, "_fit", lambda self, *args: (seen.append(args), fit(self, *args))[1]
    )
    evaluation = CrossSubjectEvaluation(
        paradigm=LeftRightImagery(), datasets=[own_dataset()], hdf5_path=tmp_path, save_model=True,
        cv_kwargs={"calibration_size": 0.25},
    )  # fmt: skip
    evaluation.process({"ours": make_pipeline(skbci.DomainAligner(), cases.selector("riemann"))})
    assert [(len(args[2]), len(args[3])) for args in seen] == [(40, 10)] * 2
    X, y = cases.imagery(seed=1)
    (tmp_path / "data").write_bytes(pickle.dumps((1e6 * X, y)))
    script = """
import pickle, sys
model, data = (pickle.load(open(path, "rb")) for path in sys.argv[1:])
print(model.score(*data))
"""
    command = [sys.executable, "-c", script, next(tmp_path.rglob("*.pkl")), tmp_path / "data"]
    assert float(subprocess.check_output(command)) > 0.7


def test_yaml_pipelines_run_in_benchmark(tmp_path):
    text = """
    name: TSE
    paradigms: [LeftRightImagery]
    pipeline:
      - {name: CausalBandpass, from: skbci, parameters: {sfreq: 128}}
      - name: TSEWindowSelector
        from: skbci
        parameters: {sfreq: 128, learning_rate: 1e-3, weights: [1.5, 1, 0.8], n_steps: 10, cv: 2}
    """
    (tmp_path / "tse.yml").write_text(yaml.safe_dump(yaml.safe_load(text)))
    dataset = FakeDataset(HANDS.tolist(), n_sessions=2, n_runs=1, n_subjects=1, n_events=20, seed=0)
    results = moabb.benchmark(
        str(tmp_path), ["CrossSession"], results=str(tmp_path / "r"), output=str(tmp_path / "o"),
        include_datasets=[dataset], n_jobs=1,
    )  # fmt: skip
    assert results["score"].between(0, 1).tolist() == [True, True]


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline], ids=["alone", "pipeline"])
def test_any_changed_parameter_changes_the_cache_key(wrap):
    for estimator, _, _ in ESTIMATORS.values():
        changed = [
            clone(estimator).set_params(**{name: 0.123}) for name in estimator.get_params(False)
        ]
        assert len({get_digest(wrap(model)) for model in [estimator, *changed]}) == len(changed) + 1
    first, second = nn.Linear(3, 2), nn.Linear(3, 2)
    keys = [
        get_digest(wrap(cases.sliding(cases.network(module)))) for module in (first, second, first)
    ]
    assert keys[0] == keys[2] != keys[1]
    stopping = [cases.network(callbacks=[EarlyStopping(patience=n)]) for n in (1, 2, 1)]
    keys = [get_digest(wrap(cases.sliding(network))) for network in stopping]
    assert keys[0] == keys[2] != keys[1]
