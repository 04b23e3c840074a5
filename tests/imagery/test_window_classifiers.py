import copy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from torch import nn

from skbci.imagery.frames import training_set
from skbci.imagery.frames.windows import windows_in_seconds
from skbci.imagery.scores.bank import domains, ridge
from .. import cases


class Power(nn.Module):
    def __init__(self, n_outputs=2, softmax=False):
        super().__init__()
        self.layers = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout(0.1), nn.Linear(4, n_outputs))
        self.softmax = softmax

    def forward(self, x):
        logits = self.layers(x.var(dim=-1).log())
        return logits.softmax(-1) if self.softmax else logits


def test_a_users_classifier_gives_the_mean_over_windows_cut_by_hand():
    X, y = cases.imagery(strength=0.5)
    classifier = make_pipeline(Covariances(), TangentSpace(), LogisticRegression())
    windows = np.stack([X[..., start : start + 50] for start in range(0, 151, 25)], axis=1)
    cut = windows.reshape(-1, 4, 50)
    expected = classifier.fit(cut, np.repeat(y, 7)).predict_proba(cut).reshape(24, 7, 2).mean(1)
    assert_allclose(
        cases.sliding(classifier, stride=0.25).fit(X, y).predict_proba(X), expected, atol=1e-5
    )


def test_a_fractional_stride_does_not_drift():
    grid = windows_in_seconds(1.0, 0.1, 128, 1280)
    assert grid.count(1280) == 91
    assert np.abs(grid.starts(91) - 12.8 * np.arange(91)).max() <= 0.5


def test_a_users_module_is_copied_and_may_end_in_a_softmax():
    X, y = cases.imagery()
    torch.manual_seed(0)
    module = Power()
    with_softmax, before = copy.deepcopy(module), copy.deepcopy(module.state_dict())
    with_softmax.softmax = True
    state = torch.get_rng_state()
    plain, soft = (
        cases.network(own, sfreq=None, max_epochs=60, learning_rate=0.05).fit(X, y)
        for own in (module, with_softmax)
    )
    assert torch.equal(torch.get_rng_state(), state)
    assert all(torch.equal(before[name], value) for name, value in module.state_dict().items())
    assert plain.score(*cases.imagery(seed=1)) == 1
    assert_allclose(plain.predict_proba(X), soft.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("module", [Power(n_outputs=3), nn.Linear(7, 2)])
def test_a_module_of_the_wrong_shape_is_named(module):
    with pytest.raises(ValueError, match=r"must map \(n, 4 channels, 50 samples\)"):
        cases.sliding(module).fit(*cases.imagery())


def test_probabilities_are_modest_on_noise_and_confident_on_signal():
    for strength, low, high in (0, 0.68, 0.73), (2, 0, 0.1):
        model = cases.sliding().fit(*cases.imagery(60, strength=strength))
        X, y = cases.imagery(200, strength=strength, seed=1)
        assert low < log_loss(y, model.predict_proba(X)) < high


def test_the_routes_for_large_data_agree_with_those_for_small(monkeypatch):
    X, y = cases.imagery(80, strength=0.6)
    small = cases.sliding().fit(X, y).predict_proba(X)[:, 1]
    monkeypatch.setattr(training_set, "_CACHE_VALUES", 0)
    monkeypatch.setattr(domains, "_CACHE_VALUES", 0)
    assert_allclose(cases.sliding().fit(X, y).predict_proba(X)[:, 1], small, atol=1e-5)
    monkeypatch.setattr(ridge, "EXACT_TRIALS", 50)
    assert np.corrcoef(cases.sliding().fit(X, y).predict_proba(X)[:, 1], small)[0, 1] > 0.95


def test_whole_trial_networks_refuse_another_length():
    with pytest.raises(ValueError, match="150 samples, but fit saw 201"):
        cases.fitted("neural").predict(cases.imagery(n_times=150)[0])
