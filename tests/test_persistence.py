import os
import pickle
import subprocess
import sys
import zipfile
from functools import partial
from itertools import starmap
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
import torch
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch import nn

import skbci
from . import cases
from .cases import CASES

STORED = Path(__file__).parent / "stored"


class OwnNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv1d(4, 3, 5), nn.BatchNorm1d(3), nn.Dropout(0.1))
        self.memory = nn.GRU(3, 2, batch_first=True)

    def forward(self, x):
        return self.memory(self.layers(x)[..., ::20].mT)[0][:, -1]


@pytest.mark.parametrize("name", CASES)
def test_round_trip_names_no_private_module(name, tmp_path):
    case, path = CASES[name], tmp_path / "model.skbci"
    X, y = case.make(seed=1)
    skbci.save(cases.fitted(name), path)
    loaded = skbci.load(path)
    assert_array_equal(case.run(loaded, X), case.run(cases.fitted(name), X))
    assert repr(loaded) == repr(cases.fitted(name))
    assert b"skbci." not in zipfile.ZipFile(path).read("schema.json")
    assert list(tmp_path.iterdir()) == [path]
    assert np.isfinite(case.run(loaded.fit(X, y), X)).all()


@pytest.mark.parametrize("name", ["imagery", "trajectory"])
def test_format_1_files_still_open(name):
    expected = np.load(STORED / f"{name}-format-1.npz")
    model = skbci.load(STORED / f"{name}-format-1.skbci")
    output = (model.predict_proba if name == "imagery" else model.predict)(expected["X"])
    assert_allclose(output, expected["output"], atol=1e-3)


@pytest.mark.parametrize("path", sorted(STORED.glob("format-1/*.skbci")), ids=lambda p: p.stem)
def test_every_kind_of_format_1_model_predicts_as_it_did_also_when_stored_again(path, tmp_path):
    expected, trusted = np.load(path.with_suffix(".npz")), [Covariances, TangentSpace]
    opened = skbci.load(path, trusted)
    skbci.save(opened, tmp_path / "again")
    for model in opened, skbci.load(tmp_path / "again", trusted):
        output = getattr(model, str(expected["method"]))(expected["X"])
        assert_allclose(output, expected["output"], atol=1e-4 * np.abs(expected["output"]).max())
        assert repr(clone(model)) == repr(model)


@pytest.mark.parametrize("path", sorted(STORED.glob("format-2/*.skbci")), ids=lambda p: p.stem)
def test_format_2_files_open_and_predict_as_they_did(path):
    expected = np.load(path.with_suffix(".npz"))
    output = getattr(skbci.load(path), str(expected["method"]))(expected["X"])
    assert_allclose(output, expected["output"], atol=1e-4 * np.abs(expected["output"]).max())


def test_an_attribute_that_a_user_set_on_a_format_1_model_comes_back(tmp_path):
    content = skops.io.load(STORED / "format-1" / "lowpass.skbci")
    content["model"]["state"]["note"] = "second cap"
    skops.io.dump(content, tmp_path / "m")
    assert skbci.load(tmp_path / "m").note == "second cap"


def same_state(ours, theirs):
    """Whether two objects are equal in every attribute, at any depth."""
    if isinstance(ours, list | tuple):
        return type(ours) is type(theirs) and all(
            starmap(same_state, zip(ours, theirs, strict=True))
        )
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(same_state(ours[k], theirs[k]) for k in ours)
    if hasattr(ours, "__dict__"):
        known = ({k: v for k, v in vars(own).items() if k[0] != "_"} for own in (ours, theirs))
        return type(ours) is type(theirs) and same_state(*known)
    return np.array_equal(ours, theirs, equal_nan=np.asarray(ours).dtype.kind == "f")


@pytest.mark.parametrize("name", CASES)
def test_the_layouts_leave_out_no_attribute(name, tmp_path):
    skbci.save(cases.fitted(name), tmp_path / "m")
    assert same_state(cases.fitted(name), skbci.load(tmp_path / "m"))


def test_a_file_holds_parameters_and_flat_names_and_is_refused_if_one_is_missing(tmp_path):
    skbci.save(cases.fitted("selector"), tmp_path / "m")
    content = skops.io.load(tmp_path / "m")
    assert content["model"]["parameters"] == cases.fitted("selector").get_params()
    assert all(name.count(".") == 1 for name in content["model"]["fitted"])
    del content["model"]["fitted"]["guard.level"]
    skops.io.dump(content, tmp_path / "m")
    with pytest.raises(ValueError, match="damaged.*guard.level"):
        skbci.load(tmp_path / "m")


def test_frozen_steps_and_odd_parameters_are_stored(tmp_path):
    X, y = cases.reaching()
    front = make_pipeline(
        cases.ersp(freqs=range(5, 10)), cases.cnn_lstm(random_state=np.random.RandomState(0))
    )
    model = make_pipeline(FrozenEstimator(front.fit(X, y)), "passthrough", cases.corrector()).fit(
        X, y
    )
    skbci.save(model, tmp_path / "m")
    assert_array_equal(skbci.load(tmp_path / "m").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("estimator", "trusted"),
    [
        (cases.network(OwnNetwork()), [OwnNetwork]),
        (
            make_pipeline(Covariances(), TangentSpace(), LogisticRegression()),
            [Covariances, "pyriemann.tangentspace.TangentSpace"],
        ),
    ],
)
def test_a_users_own_model_loads_only_when_trusted(estimator, trusted, tmp_path):
    X, y = cases.imagery()
    model = cases.sliding(estimator).fit(X, y)
    skbci.save(model, tmp_path / "m")
    with pytest.raises(ValueError, match=f"(?s){trusted[0].__name__}.*trusted="):
        skbci.load(tmp_path / "m")
    assert_array_equal(skbci.load(tmp_path / "m", trusted).predict_proba(X), model.predict_proba(X))


def test_tensors_that_would_be_lost_are_refused(tmp_path):
    classifier = make_pipeline(Covariances(), TangentSpace(), LogisticRegression())
    model = cases.sliding(classifier).fit(*cases.imagery())
    model.stage_.models[0].classifier[0].weights_ = torch.ones(3)
    with pytest.raises(TypeError, match="skops cannot store"):
        skbci.save(model, tmp_path / "m")


def test_truncated_foreign_and_newer_files_get_a_clear_error(tmp_path):
    path = tmp_path / "m"
    whole = (STORED / "imagery-format-1.skbci").read_bytes()
    foreign = [whole[:-100], b"", pickle.dumps({}), skops.io.dumps(LogisticRegression())]
    for content in foreign:
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a model written by skbci.save"):
            skbci.load(path)
    torch.save({}, path)
    with pytest.raises(ValueError, match="not a model written by skbci.save"):
        skbci.load(path)
    skops.io.dump({"skbci_format": 99}, path)
    with pytest.raises(ValueError, match="format 99.*Upgrade skbci"):
        skbci.load(path)


def halve(X):
    return X / 2


def local_function():
    def halve(X):
        return X / 3

    return halve


@pytest.mark.parametrize("function", [lambda X: X / 2, local_function(), partial(lambda X: X)])
def test_a_function_that_could_not_be_found_again_is_refused(function, tmp_path):
    (X, y), path = cases.imagery(), tmp_path / "m"
    model = make_pipeline(FunctionTransformer(halve), cases.sliding()).fit(X, y)
    skbci.save(model, path)
    with pytest.raises(TypeError, match="could never be loaded.*top level"):
        skbci.save(clone(model).set_params(functiontransformer__func=function).fit(X, y), path)
    assert_array_equal(skbci.load(path, [halve]).predict_proba(X), model.predict_proba(X))


@pytest.mark.skipif(os.name != "posix", reason="it needs POSIX permissions")
def test_saving_over_a_private_file_keeps_it_private(tmp_path):
    (path := tmp_path / "m").touch(0o600)
    skbci.save(cases.fitted("bandpass"), path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "m"
    path.write_bytes(b"old")

    def fail(descriptor):
        raise OSError("disk full")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        skbci.save(cases.fitted("bandpass"), path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


def test_pickle_and_joblib_round_trip_in_a_new_process(tmp_path):
    bundle = [
        (cases.fitted(n), c.method, c.make()[0], c.run(cases.fitted(n), c.make()[0]))
        for n, c in CASES.items()
    ]
    joblib.dump(bundle, tmp_path / "a")
    (tmp_path / "b").write_bytes(pickle.dumps(bundle))
    script = """
import joblib, pickle, numpy
for model, method, X, expected in joblib.load("a", mmap_mode="r") + pickle.load(open("b", "rb")):
    numpy.testing.assert_allclose(getattr(model, method)(X), expected, atol=1e-4)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
