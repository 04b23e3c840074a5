"""The window agent, on windows whose evidence is planted."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

import skbci
from skbci.evaluation import decision_report
from skbci.imagery import Action, StoppingRule
from .. import cases

SEED = 0
N_WINDOWS, LENGTH = 12, 20


class Comparer(ClassifierMixin, BaseEstimator):
    """Learns nothing: its log odds are the log ratio of two channels' spreads."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        second = expit(3 * np.log(X[:, 1].std(axis=1) / X[:, 0].std(axis=1)))
        return np.column_stack([1 - second, second])


def trials(n_trials, seed, misleading=0, strength=0.2):
    """The first ``misleading`` windows speak loudly for a class that is drawn by chance."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_trials) % 2
    evidence = np.outer(2 * y - 1, np.full(N_WINDOWS, strength))
    evidence[:, :misleading] = rng.choice([-0.6, 0.6], (n_trials, 1))
    X = rng.standard_normal((n_trials, 4, N_WINDOWS * LENGTH))
    X[:, :2] *= np.exp(np.array([[-0.5], [0.5]]) * evidence.repeat(LENGTH, axis=1)[:, None])
    return X, y


def selector(**options):
    defaults = {"window": 0.2, "stride": 0.2, "history": 0, "init": "random", "random_state": SEED}
    return cases.selector(Comparer(), **defaults | options)


def test_from_a_random_start_it_learns_to_skip_misleading_windows_and_then_to_stop():
    X, y = trials(200, SEED, misleading=4, strength=0.3)
    X_test, y_test = trials(200, SEED + 100, misleading=4, strength=0.3)
    model = selector(n_steps=60_000, learning_rate=1e-2, time_cost=0.05).fit(X, y)
    decision = model.decide(X_test)
    report = decision_report(decision, y_test)
    assert report["accuracy"] > 0.9
    assert report["accuracy"] > report["cutoff_accuracy"] + 0.1
    assert report["seconds"] < 2.25
    assert (decision.actions[:, :4] > Action.DISCARD).mean() < 0.25


def test_one_rollout_moves_the_policy_only_so_far():
    # With no evidence, a rollout's return is minus its mean time.
    X, y = trials(40, SEED)
    X[:, 1] = X[:, 0]
    model = selector(n_steps=4000, learning_rate=0.035, time_cost=1).fit(X, y)
    before, after = -model.curves_["agent_return"]
    # PPO's clipping holds it here. Without that, the time is halved at once.
    assert 0.65 < after / before < 1


def test_a_persons_labels_never_reach_the_agent_that_is_validated_on_them():
    (X, y), subjects = trials(100, SEED, strength=0.15), np.arange(100) // 70
    model = selector(init="rule", time_cost=0.02)
    before, after = (
        model.fit_transform(X, labels, subjects=subjects)
        for labels in (y, np.where(subjects == 0, 1 - y, y))
    )
    changed = ((after != 0) != (before != 0)).any(axis=(1, 2))
    # The channels' scales are shared by the folds and go by class, which can tip a close choice.
    assert changed[:70].mean() < 0.3
    assert changed[70:].mean() > 0.7


def test_validation_reports_the_choices_that_fit_transform_hands_on():
    X, y = trials(60, SEED)
    model = selector(init="rule", time_cost=0.2)
    weighted = model.fit_transform(X, y)
    plain = cases.sliding(Comparer(), window=0.2, stride=0.2).fit(X, y)
    assert model.validation_["all_windows"] == pytest.approx(
        {"accuracy": plain.score(X, y), "time": 2.4}
    )
    last_kept = 2.4 - (weighted[:, 0, ::-1] != 0).argmax(axis=1) / cases.SFREQ
    assert model.validation_["agent"]["time"] == pytest.approx(last_kept.mean(), abs=0.05)
    assert last_kept.mean() < 1.8
    assert not np.allclose(weighted, model.transform(X))


def test_with_default_settings_the_agent_is_used_where_it_saves_time():
    X, y = cases.imagery(64, n_times=400, seed=SEED)
    model = skbci.TSEWindowSelector(sfreq=cases.SFREQ, random_state=SEED).fit(X, y)
    X_test, y_test = cases.imagery(n_times=400, seed=SEED + 100)
    report = decision_report(model.decide(X_test), y_test)
    assert not model.fell_back_
    assert report["accuracy"] > 0.95
    assert report["seconds"] < 2


@pytest.mark.parametrize(("time_cost", "falls_back"), [(0.001, True), (0.2, False)])
def test_a_rule_is_used_only_if_the_time_saved_pays_for_the_accuracy_lost(time_cost, falls_back):
    hasty = StoppingRule(0, 0.05, 1)
    model = selector(init=hasty, n_steps=0, fallback=True, time_cost=time_cost)
    model.fit(*trials(200, SEED, strength=0.1))
    agent, plain = model.validation_["agent"], model.validation_["all_windows"]
    assert agent["accuracy"] < plain["accuracy"]
    assert agent["time"] < plain["time"] - 1
    assert model.fell_back_ == falls_back


def test_the_decision_weighs_each_kept_window_by_its_action():
    X, y = trials(40, SEED)
    decision = (
        selector(init="rule", n_steps=0, time_cost=0.2, weights=(3, 1, 2)).fit(X, y).decide(X)
    )
    kinds = [decision.actions == kind for kind in (Action.ONSET, Action.SUSTAIN, Action.OFFSET)]
    weights = np.select(kinds, [3, 1, 2])[..., None]
    assert all(kind.any() for kind in kinds)
    expected = (weights * decision.window_proba).sum(axis=1) / weights.sum(axis=1)
    assert_allclose(decision.proba, expected, atol=1e-6)


def test_the_published_reward_is_the_one_that_is_paid_when_asked_for():
    X, y = trials(40, SEED, strength=0.8)
    ours, published = (
        selector(reward=reward).fit(X, y).curves_["agent_return"][0]
        for reward in ("decision", "published")
    )
    # Ours is at most 1. The paper pays up to 1 for a kept window, and 2 or more for a right end.
    assert abs(ours) < 1 < 4 < published
