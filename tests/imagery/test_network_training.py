"""How a network is trained, as seen by the module itself."""

from typing import ClassVar

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from .. import cases


class Witness(nn.Module):
    """Learns only the classes' odds. It records each training batch, and an idle weight."""

    batches: ClassVar[list] = []
    idle_weights: ClassVar[list] = []

    def __init__(self):
        super().__init__()
        self.batches.clear()
        self.idle_weights.clear()
        self.odds, self.idle = nn.Parameter(torch.tensor([-0.5, 0.5])), nn.Parameter(torch.ones(1))

    def forward(self, x):
        if self.training:
            self.batches.append(x.numpy().copy())
            self.idle_weights.append(self.idle.item())
        return (self.odds + 0 * self.idle).expand(len(x), -1)


def test_the_rate_falls_on_a_cosine_and_scales_the_weight_decay():
    cases.network(Witness(), max_epochs=6, learning_rate=0.2, weight_decay=0.5).fit(
        *cases.imagery()
    )
    # With no gradient, all that AdamW does to a weight is to multiply it by 1 - rate * decay.
    weights = np.array(Witness.idle_weights)
    rates = (1 - weights[1:] / weights[:-1]) / 0.5
    assert_allclose(rates, 0.2 * np.cos(np.pi * np.arange(5) / 12) ** 2, atol=1e-5)


def test_a_rare_class_counts_as_much_as_a_common_one():
    X, y = cases.imagery(30)[0], np.arange(30) < 6
    model = cases.network(Witness(), max_epochs=40, learning_rate=0.1).fit(X, y)
    assert_allclose(model.predict_proba(X), 0.5, atol=0.05)


def quarters_seen(**options):
    """``(n_epochs, n_trials, 4)``: a number that tells each quarter of each trial apart."""
    X, y = cases.imagery(n_times=200, strength=3)
    cases.network(Witness(), **options).fit(X, y)
    quarters = np.stack(Witness.batches).reshape(3, 24, 4, 4, 50)
    return quarters[..., 0, :, 7], quarters.var(axis=-1).argmax(axis=2)


def test_without_augmentation_each_epoch_shuffles_the_same_trials():
    marks, _ = quarters_seen(augment=False)
    assert len(np.unique(marks.reshape(-1, 4), axis=0)) == 24
    assert not np.array_equal(marks[0], marks[1])


def test_augmentation_deals_quarters_among_trials_of_one_class():
    plain, _ = quarters_seen(augment=False)
    marks, loudest_channel = quarters_seen()
    assert len(np.unique(marks.reshape(-1, 4), axis=0)) > 60
    assert (np.sort(marks, axis=1) == np.sort(plain, axis=1)).all()
    assert (loudest_channel == loudest_channel[..., :1]).all()


@pytest.mark.parametrize("n_windows", [1, 3])
def test_each_update_draws_its_own_windows(n_windows):
    network = cases.network(Witness(), n_windows=n_windows, max_epochs=20, augment=False)
    cases.sliding(network, stride=0.5).fit(*cases.imagery())
    assert {len(batch) for batch in Witness.batches} == {24 * n_windows}
    assert len(np.unique(np.concatenate(Witness.batches)[:, 0, 7])) == 24 * 4
