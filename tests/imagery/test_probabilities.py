"""What the built-in window classifiers' probabilities mean."""

import numpy as np
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from .. import cases

SEED = 0


def test_log_odds_are_calibrated_on_new_trials():
    X, y = cases.imagery(200, n_times=100, strength=0.65, seed=SEED, n_channels=12)
    model = cases.sliding("riemann", window=1.0).fit(X, y)
    X, y = cases.imagery(600, n_times=100, strength=0.65, seed=SEED + 100, n_channels=12)
    log_odds = logit(model.predict_proba(X)[:, 1:])
    slope = LogisticRegression(C=1e6).fit(log_odds, y).coef_.item()
    assert 0.75 < slope < 1.5


def test_a_class_with_a_fifth_of_the_trials_is_chosen_half_the_time():
    X, y = cases.imagery(240, n_times=100, strength=0.5, seed=SEED)
    kept = (y == 0) | (np.arange(240) < 60)
    model = cases.sliding("riemann", window=1.0).fit(X[kept], y[kept])
    new = cases.imagery(400, n_times=100, strength=0.5, seed=SEED + 100)[0]
    assert model.predict(new).mean() == pytest.approx(0.5, abs=0.1)


def test_a_pattern_that_reverses_within_the_trial_is_followed():
    def reversing(seed):
        X, y = cases.imagery(40, n_times=200, seed=seed)
        X[:, :2, 100:] = X[:, 1::-1, 100:].copy()
        return X, y

    model = cases.selector(n_steps=0, init="random").fit(*reversing(SEED))
    X, y = reversing(SEED + 100)
    right = model.decide(X).window_proba.argmax(axis=2) == y[:, None]
    assert right[:, [0, -1]].mean(axis=0).min() > 0.9


def test_the_score_weighs_trials_as_told():
    X, y = cases.imagery(4, seed=1)
    y[0] = 1 - y[0]
    assert cases.fitted("sliding_riemann").score(X, y, sample_weight=[5, 1, 1, 1]) == 3 / 8
