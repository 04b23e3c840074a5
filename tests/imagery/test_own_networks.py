import pickle
import zipfile
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback, EarlyStopping, LRScheduler, PrintLog
from torch import nn
from torch.nn.utils.parametrizations import weight_norm

import skbci
from .. import cases

X, Y = cases.imagery(40)
NEW = cases.imagery(40, seed=1)


class Parametrized(nn.Module):
    """Like braindecode's modules, it takes its sizes by these names and cannot be pickled."""

    def __init__(self, n_chans, n_outputs, n_sources=3, softmax=False):
        super().__init__()
        self.spatial = weight_norm(nn.Conv1d(n_chans, n_sources, 1))
        self.head, self.softmax = nn.Linear(n_sources, n_outputs), softmax

    def forward(self, x):
        logits = self.head((self.spatial(x).var(-1) + 0.1).log())
        return logits.softmax(-1) if self.softmax else logits


def build(n_channels, n_classes, n_times, sfreq):
    assert (n_times, sfreq) == (50, 100)
    return Parametrized(n_channels, n_classes)


def network(backbone=Parametrized, **options):
    return cases.network(backbone, **{"max_epochs": 30, "learning_rate": 0.1} | options)


@pytest.mark.parametrize(
    ("backbone", "options", "trusted"),
    [
        (Parametrized, {"backbone__n_sources": 5}, [Parametrized]),
        (build, {}, [build]),
        (partial(Parametrized, 4, n_outputs=2), {}, [Parametrized, partial]),
    ],
)
def test_a_class_or_factory_is_trained_pickled_and_stored_as_weights(
    backbone, options, trusted, tmp_path
):
    model, path = clone(cases.sliding(network(backbone, **options))).fit(X, Y), tmp_path / "m"
    assert model.score(*NEW) > 0.9
    skbci.save(model, path)
    assert b'"module"' not in zipfile.ZipFile(path).read("schema.json").replace(b"\\", b"")
    with pytest.raises(ValueError, match="trusted="):
        skbci.load(path)
    for copy in pickle.loads(pickle.dumps(model)), skbci.load(path, trusted):
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert repr(copy) == repr(model)


def test_a_parametrized_instance_is_told_to_pass_its_class(tmp_path):
    with pytest.raises(TypeError, match="pass its class"):
        skbci.save(network(Parametrized(4, 2), max_epochs=1).fit(X, Y), tmp_path / "m")


def test_arguments_are_searched_and_a_fitted_network_keeps_its_own():
    grid = {"estimator__backbone__n_sources": [7]}
    best = GridSearchCV(cases.sliding(network(max_epochs=1)), grid, cv=2).fit(X, Y).best_estimator_
    assert best.stage_.models[0].weights["module.head.weight"].shape == (2, 7)
    before = best.predict_proba(X)
    assert_array_equal(best.set_params(estimator__backbone__n_sources=2).predict_proba(X), before)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (network("eegnet", backbone__depth=2), "Pass its class"),
        (network(lambda: 1), "must build a torch.nn.Module"),
        (network(callbacks=[print]), "list of skorch callbacks"),
        (network(callbacks=[EarlyStopping()]), "Set validation_fraction"),
        (network(callbacks=[("stop", EarlyStopping())]), "Set validation_fraction"),
    ],
)
def test_settings_that_would_be_lost_are_refused(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X, Y)


def test_early_stopping_watches_held_out_trials_and_is_not_stored(tmp_path):
    stop = EarlyStopping("valid_acc", patience=2, lower_is_better=False)
    model = network("logpower", callbacks=[stop], validation_fraction=0.25).fit(X, Y)
    assert 3 <= len(model.curves_["valid_loss"]) == len(model.curves_["train_loss"]) < 30
    assert not hasattr(stop, "best_epoch_")
    skbci.save(model, tmp_path / "m")
    assert skbci.load(tmp_path / "m").callbacks is None


def test_a_log_that_is_asked_for_is_printed(capsys):
    model = network(max_epochs=2, callbacks=[PrintLog()]).fit(X, Y)
    assert f"{model.curves_['train_loss'][-1]:.4f}" in capsys.readouterr().out


def test_a_scheduler_replaces_the_cosine_and_validation_holds_out_people():
    rates, held_out = [], []

    class Watch(Callback):
        def on_epoch_begin(self, net, dataset_valid, **kwargs):
            rates.append(net.optimizer_.param_groups[0]["lr"])
            held_out.append(set(dataset_valid.trials // 10))

    callbacks = [LRScheduler("StepLR", step_size=2, gamma=0.5), Watch()]
    network(max_epochs=4, callbacks=callbacks, validation_fraction=0.25).fit(
        X, Y, np.arange(40) // 10
    )
    assert rates == [0.1, 0.1, 0.05, 0.05]
    assert len(held_out[0]) == 1


@pytest.mark.parametrize("module", [Parametrized, "double"])
def test_a_plain_skorch_classifier_learns_in_any_unit_from_one_seed(module):
    sizes = {"n_chans": 4, "n_outputs": 2, "softmax": True}
    if module == "double":
        with torch.random.fork_rng():
            torch.manual_seed(0)
            module, sizes = Parametrized(**sizes).double(), {}
    arguments = {f"module__{name}": value for name, value in sizes.items()}
    net, state = NeuralNetClassifier(module, lr=0.5, verbose=0, **arguments), torch.get_rng_state()
    volts, microvolts = (cases.sliding(net).fit(unit * X, Y) for unit in (1, 1e6))
    assert torch.equal(torch.get_rng_state(), state)
    assert volts.score(*NEW) > 0.9
    assert_allclose(volts.predict_proba(X), microvolts.predict_proba(1e6 * X), atol=1e-3)


def test_a_factory_that_hands_out_one_module_does_not_get_it_trained():
    module = Parametrized(4, 2)
    before = module.head.weight.clone()
    network(lambda: module, max_epochs=2).fit(X, Y)
    assert torch.equal(module.head.weight, before)


def test_a_step_before_a_skorch_classifier_still_gets_the_users_unit():
    spreads = []

    def to_microvolts(windows):
        spreads.append(windows.std())
        return (1e6 * windows).astype(np.float32)

    net = NeuralNetClassifier(Parametrized(4, 2, softmax=True), max_epochs=1, verbose=0)
    cases.sliding(make_pipeline(FunctionTransformer(to_microvolts), net)).fit(X, Y).predict(X)
    assert_allclose(spreads, X.std(), rtol=0.1)
