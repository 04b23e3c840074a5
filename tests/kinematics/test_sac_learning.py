"""The corrector's agents: what they learn, from which trials, and which checkpoint is kept."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbci.metrics import trajectory_correlation, trajectory_rmse
from .. import cases

SEED = 0


def corrector(**options):
    return cases.corrector(**{"random_state": SEED} | options)


def test_from_no_correction_sac_alone_lowers_the_error_on_new_trials():
    decoded, y = cases.decoded_reaches(seed=SEED)
    new, y_new = cases.decoded_reaches(seed=SEED + 100)
    assert_array_equal(corrector(init="zero", max_updates=0).fit(decoded, y).predict(new), new)
    model = corrector(init="zero", max_updates=300, fallback=True).fit(decoded, y)
    corrected = model.predict(new)
    assert model.n_updates_ > 0
    assert trajectory_rmse(y_new, corrected) < 0.45 * trajectory_rmse(y_new, new)
    assert trajectory_correlation(y_new, corrected) > trajectory_correlation(y_new, new) + 0.3


def test_the_linear_start_alone_lowers_the_error_on_new_trials():
    new, y_new = cases.decoded_reaches(seed=SEED + 100)
    model = corrector(max_updates=0).fit(*cases.decoded_reaches(seed=SEED))
    assert trajectory_rmse(y_new, model.predict(new)) < 0.5 * trajectory_rmse(y_new, new)


def test_each_person_is_corrected_by_the_others_agent_and_new_trials_by_their_mean():
    decoded, subjects = cases.decoded_reaches(seed=SEED)[0], np.arange(48) // 24
    y = decoded + np.array([0.1, 0.3])[subjects, None, None]
    model = corrector(max_updates=0)
    added = model.fit_transform(decoded, y, subjects=subjects) - decoded
    assert_allclose([added[:24].mean(), added[24:].mean()], [0.3, 0.1], atol=0.03)
    assert (model.transform(decoded) - decoded).mean() == pytest.approx(0.2, abs=0.03)
    errors = trajectory_rmse(y, decoded + added, per_axis=True) / y.std(axis=(0, 1))
    assert_allclose(model.validation_["corrected"]["rmse"], errors, rtol=1e-5)


def test_training_stops_after_its_patience_and_keeps_the_best_checkpoint():
    decoded, y = cases.decoded_reaches(seed=SEED)
    # So high a rate can only spoil the linear start.
    model = corrector(actor_learning_rate=1.0, max_updates=1000, patience=100).fit(decoded, y)
    start, *later = model.curves_["valid_rmse"]
    assert len(later) == 2
    assert min(later) > start
    assert model.n_updates_ == 0
    untrained = corrector(max_updates=0).fit(decoded, y)
    assert_array_equal(model.predict(decoded), untrained.predict(decoded))


def test_a_lower_error_is_refused_if_it_costs_correlation():
    rng = np.random.default_rng(SEED)
    # The decoder has each trial's shape exactly, but only a quarter of its level.
    shape = 0.1 * rng.standard_normal((48, 20, 1))
    y = shape + rng.standard_normal((48, 1, 1))
    decoded = shape + y.mean(axis=1, keepdims=True) / 4
    model = corrector(max_updates=0, fallback=True).fit(decoded, y)
    plain, corrected = model.validation_["decoded"], model.validation_["corrected"]
    assert corrected["rmse"] < 0.9 * plain["rmse"]
    assert corrected["r"] < plain["r"]
    assert model.fell_back_
    assert_array_equal(model.predict(decoded), decoded)
