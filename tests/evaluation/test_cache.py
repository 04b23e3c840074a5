import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skbci
from skbci.evaluation import evaluate_imagery
from skbci.evaluation._fingerprint import Fingerprinter
from .. import cases

# Channel 0 tells the classes apart, and channel 1 is constant.
LABELS = np.arange(12) % 2
X = np.stack([2.0 * LABELS - 1, np.zeros(12)], axis=1)[..., None]

HEADER = """
import dataclasses, enum, functools, logging, threading, numpy as np, pandas as pd, torch
from sklearn.base import BaseEstimator
"""
# Each defines `it`, in two versions that differ where it says {0}.
FORMS = {
    "function": "def it(x): return x + {0}",
    "lambda": "it = lambda x: x + {0}",
    "closure": "it = (lambda k: lambda x: x + k)({0})",
    "default": "def it(x, k={0}): return x + k",
    "keyword default": "def it(x, *, k={0}): return x + k",
    "partial": "it = functools.partial(lambda x: x + {0})",
    "library function": "def it(x): return np.log{0}(x)",
    "constant": "K = {0}\ndef it(x): return [v + K for v in x]",
    "array": "K = np.arange(9000) == 4000 + {0}\ndef it(x): return x[K]",
    "mask": "K = np.ma.masked_equal([1, 2], {0})\ndef it(x): return x * K",
    "table": "K = pd.DataFrame(dict(a=[{0}], b=['c']))\ndef it(x): return x * K",
    "order of a dict": "K = dict.fromkeys([{0}, 3 - {0}])\ndef it(x): return x[:, list(K)]",
    "attribute": "def it(x): return x + it.k\nit.k = {0}",
    "recursive helper": "def f(x): return it(x - {0})\ndef it(x): return x and f(x)",
    "cached helper": "@functools.cache\ndef f(): return {0}\ndef it(x): return f()",
    "decorated": "@torch.no_grad()\ndef it(x): return x + {0}",
    "dispatched": "@functools.singledispatch\ndef it(x): return x + {0}",
    "vectorized": "it = np.vectorize(lambda x: x + {0})",
    "lock and logger": "L, G = threading.Lock(), logging.getLogger()\nit = lambda: (L, G, {0})",
    "method": "class A(BaseEstimator):\n def fit(self): return {0}\nit = A()",
    "bound method": "class A:\n def f(self): return {0}\nit = A().f",
    "inherited": "class A:\n def __call__(self): return {0}\nclass B(A): pass\nit = B()",
    "class constant": "class A(BaseEstimator):\n k = {0}\nit = A()",
    "property": "class A:\n @property\n def k(self): return {0}\nit = A()",
    "cached property": "class A:\n @functools.cached_property\n def k(self): return {0}\nit = A()",
    "static method": "class it:\n @staticmethod\n def k(): return {0}",
    "dataclass": "@dataclasses.dataclass\nclass A:\n k: int = {0}\ndef it(): return A().k",
    "enum": "class A(enum.Enum):\n K = {0}\ndef it(): return A.K.value",
    "network": "class A(torch.nn.Module):\n def forward(self, x): return x + {0}\nit = A()",
    "weights": "it = torch.nn.Linear(1, 1, bias=False)\ntorch.nn.init.constant_(it.weight, {0})",
}


def defined(source, **names):
    scope = {"__name__": "__main__", **names}
    exec(HEADER + source, scope)
    return scope["it"]


def digest(value):
    return Fingerprinter()(value)


def accuracy(step, cache, **options):
    model = make_pipeline(step, LogisticRegression())
    return evaluate_imagery({"model": model}, X, LABELS, cache=cache, **options)["accuracy"].mean()


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes the module `helpers`, and imports or reloads it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source):
        (tmp_path / "helpers.py").write_text(source)
        importlib.invalidate_caches()
        return importlib.reload(importlib.import_module("helpers"))

    yield write
    sys.modules.pop("helpers", None)


@pytest.mark.parametrize("form", FORMS)
def test_a_digest_changes_with_the_code_and_not_with_its_place(form):
    first, changed = (digest(defined(FORMS[form].format(k))) for k in (1, 2))
    assert first != changed
    assert first == digest(defined("unrelated = 0\n\n" + FORMS[form].format(1)))


def test_a_redefined_function_is_run_afresh_and_an_unchanged_one_is_not(tmp_path):
    calls = []
    for channel, expected, runs in (0, 1, True), (1, 0.5, True), (0, 1, False):
        source = f"def it(X):\n calls.append(1)\n return X[:, {channel}]"
        before = len(calls)
        assert accuracy(FunctionTransformer(defined(source, calls=calls)), tmp_path) == expected
        assert (len(calls) > before) == runs


@pytest.mark.parametrize(
    "source",
    [
        "from helpers import pick as it",
        "import helpers\ndef it(X): return helpers.pick(X)",
        "import helpers\ndef it(X): return getattr(helpers, 'pick')(X)",
        "def it(X):\n import helpers\n return helpers.pick(X)",
        "def it(X):\n from helpers import pick\n return pick(X)",
    ],
)
def test_an_edited_module_is_run_afresh(source, module, tmp_path):
    for channel, expected in (0, 1), (1, 0.5):
        module(f"CHANNEL = {channel}\ndef pick(X): return X[:, CHANNEL]")
        assert accuracy(FunctionTransformer(defined(source)), tmp_path) == expected


def test_frozen_fits_stored_weights_and_patched_classes_are_told_apart(tmp_path, monkeypatch):
    trials, labels = cases.imagery()
    first, again, other = (
        digest(FrozenEstimator(cases.network(max_epochs=1).fit(trials, y)))
        for y in (labels, labels, 1 - labels)
    )
    assert first == again != other

    load = FunctionTransformer(defined("def it(X): return X[:, np.load(P)]", P=tmp_path / "w.npy"))
    for channel, expected in (0, 1), (1, 0.5):
        np.save(tmp_path / "w.npy", channel)
        assert accuracy(load, tmp_path) == expected

    for model in DummyClassifier(), cases.selector():
        before = digest(model)
        monkeypatch.setattr(type(model), "fit", lambda self, X, y: self)
        assert digest(model) != before


@pytest.mark.parametrize("name", cases.CASES)
def test_every_estimator_has_a_digest_that_use_leaves_alone(name):
    case, fitted = cases.CASES[name], cases.fitted(name)
    before = digest([case.model, fitted])
    case.run(fitted, case.make()[0])
    assert digest([case.model, fitted]) == before


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def it(X): return globals()['pick'](X)", "through globals"),
        ("import importlib\ndef it(X): return importlib.import_module('a').f(X)", "import_module"),
        ("G = (k for k in [0])\ndef it(X): return X[:, next(G)]", "generator"),
        ("it = np.frompyfunc(lambda x: x, 1, 1)", "ufunc"),
    ],
)
def test_what_cannot_be_seen_into_is_refused(source, cause, tmp_path):
    with pytest.raises(TypeError, match=f"{cause}.*cache=None"):
        accuracy(FunctionTransformer(defined(source)), tmp_path)


SCRIPT = """
import importlib, pathlib, sys, warnings
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from skbci.evaluation import evaluate_imagery
import helpers

class Pick(BaseEstimator):
    def fit(self, X, y):
        with open("fits.log", "a") as log:
            log.write(".")
        return self

    def transform(self, X):
        return helpers.pick(X) if type(X).__name__ in {"ndarray", "memmap", "matrix"} else None

def report():
    y = np.arange(12) % 2
    X = np.stack([2.0 * y - 1, np.zeros(12)], axis=1)[..., None]
    model, n_jobs = make_pipeline(Pick(), LogisticRegression()), int(sys.argv[1])
    with warnings.catch_warnings(record=True) as caught:
        found = evaluate_imagery({"a": model}, X, y, seeds=[0, 1], cache="cache", n_jobs=n_jobs)
    here = any("one at a time" in str(warning.message) for warning in caught)
    print(found["accuracy"].mean(), len(pathlib.Path("fits.log").read_text()), here)

report()
if sys.argv[1] == "2":
    helpers.CHANNEL = 1
    report()
"""


def test_workers_and_new_processes_resume_until_any_code_changes(tmp_path):
    shutil.copytree(Path(skbci.__file__).parent, tmp_path / "skbci")
    (tmp_path / "study.py").write_text(SCRIPT)
    (tmp_path / "helpers.py").write_text("CHANNEL = 0\ndef pick(X): return X[:, CHANNEL]")

    def reports(n_jobs):
        """Accuracy, the fits so far, and whether workers had to hand fits back."""
        environment = os.environ | {"PYTHONHASHSEED": str(n_jobs)}
        command = [sys.executable, "study.py", str(n_jobs)]
        return subprocess.check_output(
            command, cwd=tmp_path, env=environment, text=True
        ).splitlines()

    assert reports(n_jobs=2) == ["1.0 2 False", "0.5 4 True"]
    assert reports(n_jobs=1) == ["1.0 4 False"]
    with open(tmp_path / "skbci" / "_core" / "folds.py", "a") as source:
        source.write("EDITED = True\n")
    assert reports(n_jobs=1) == ["1.0 6 False"]
