from typing import ClassVar

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skbci.datasets import make_motor_imagery
from skbci.evaluation import decision_report
from skbci.imagery import PUBLISHED_RECIPE, Action
from skbci.imagery.decision.episode import Walk, final_proba
from skbci.imagery.decision.policy import HistoryEncoder
from skbci.imagery.decision.task import Task
from skbci.imagery.scores.outputs import WindowOutputs
from .. import cases

D, ON, S, OFF = Action.DISCARD, Action.ONSET, Action.SUSTAIN, Action.OFFSET
# The paper's table, written out apart from the one in the package.
MOVES = {
    "waiting": {D: "waiting", ON: "starting"},
    "starting": {D: "starting", ON: "starting", S: "holding"},
    "holding": {D: "holding", S: "holding", OFF: "done"},
    "done": {Action.UNREAD: "done"},
}
QUICK_PUBLISHED = {**PUBLISHED_RECIPE, "n_steps": (2000, 2000)}


def is_legal(actions):
    phase = "waiting"
    return all((phase := MOVES[phase].get(action)) for action in actions.tolist())


@pytest.mark.parametrize(
    "options", [{}, {"init": "random", "history_encoder": "lstm"}, {"history": 0}, QUICK_PUBLISHED]
)
def test_no_illegal_action_in_training_or_after(options, monkeypatch):
    walked, advance = [], Walk.advance

    def watch(self, proba, choose):
        walked.append(advance(self, proba, choose))
        return walked[-1]

    monkeypatch.setattr(Walk, "advance", watch)
    X, y = cases.imagery(strength=0.5)
    cases.selector(**options).fit(X, y).decide(cases.imagery(seed=1)[0])
    actions = torch.cat([steps.actions.flatten(0, -2) for steps in walked])
    assert set(actions.unique().tolist()) == set(Action)
    assert all(map(is_legal, actions))


def test_without_the_mask_any_action_is_possible():
    proba = torch.full((1, 3, 2), 0.5)

    def offset_if_legal(window, own_state, legal):
        return torch.where(legal[:, OFF], OFF, D)

    for mask, expected in (True, [D, D, D]), (False, [OFF, -1, -1]):
        walk = Walk((1, 1, 1), mask, proba.device)
        assert walk.advance(proba, offset_if_legal).actions[0].tolist() == expected


@pytest.mark.parametrize("width", [16, 64])
def test_the_history_encoder_is_torchs_transformer_on_the_five_windows_before(width):
    torch.manual_seed(0)
    encoder, padded = HistoryEncoder(3, 5, width, "transformer"), torch.randn(2, 5 + 7, 3)
    expected = [encoder.layer(encoder.embed(padded[:, k : k + 5])).mean(1) for k in range(7)]
    torch.testing.assert_close(encoder(padded), torch.stack(expected, dim=1), atol=1e-4, rtol=0)


def test_published_reward_and_decision_by_hand():
    q = torch.tensor([0.3, 0.8, 0.6, 0.4, 0.7, 0.9]).expand(4, -1)
    proba = torch.stack([q, 1 - q], dim=-1)
    actions = torch.tensor(
        [[D, ON, S, D, S, OFF], [D] * 6, [ON, ON, D, D, D, D], [ON, S, OFF, -1, -1, -1]]
    )
    outputs = WindowOutputs(proba, proba[..., :1], proba, q > 0)
    task = Task(outputs, torch.tensor([0, 0, 0, 1]), "features", (1.5, 1, 0.8), True, 0)
    rewards = task.published_reward(torch.arange(4), actions)
    expected = [
        [0.04, 0.6, 0.2 + 0.2, 0.02 - 0.1, 0.4 + 0.1, 0.8 + 5 * 1.1],
        [0.04, -0.06, -0.02, 0.02, -0.04, -0.08 - 5],
        [-0.4, 0.6 + 0.1, -0.12, -0.08, -0.14, -0.18 + 2],
        [0.4, -0.6 + 0.2, -0.2 - 3, 0, 0, 0],
    ]
    assert_allclose(rewards, expected, atol=1e-6)
    decided = final_proba(proba, actions, (1.5, 1, 0.8))[:, 0]
    assert_allclose(decided[:2], [(1.2 + 0.6 + 0.7 + 0.72) / 4.3, q[0].mean()], atol=1e-6)


def test_ppo_alone_learns_to_decide_early_and_right():
    X, y = cases.imagery(60, strength=1.0)
    model = cases.selector(init="random", n_steps=40_000, learning_rate=1e-2, time_cost=0.3).fit(
        X, y
    )
    returns = model.curves_["agent_return"]
    assert returns[-3:].mean() > returns[0] + 0.05
    X_test, y_test = cases.imagery(60, strength=1.0, seed=1)
    assert model.score(X_test, y_test) > 0.9
    assert model.decide(X_test).time.mean() < 1.0


def test_time_cost_buys_earlier_decisions_with_four_classes():
    X, y = cases.imagery(160, n_classes=4, strength=0.55)
    X_test, y_test = cases.imagery(160, n_classes=4, strength=0.55, seed=1)
    patient, hasty = (
        decision_report(cases.selector("riemann", time_cost=cost).fit(X, y).decide(X_test), y_test)
        for cost in (0, 0.5)
    )
    assert hasty["seconds"] < patient["seconds"] - 0.2
    assert patient["accuracy"] > hasty["accuracy"] > 0.35


def test_kept_windows_follow_an_unknown_onset():
    data = make_motor_imagery(
        300, n_channels=6, sfreq=100, duration=5, onset=0, onset_jitter=3.5, imagery_duration=1.5,
        desynchronisation=0.8, random_state=0,
    )  # fmt: skip
    model = cases.selector("riemann", window=1.0, time_cost=0).fit(data.X[:200], data.y[:200])
    decision = model.decide(data.X[200:])
    kept = decision.actions > D
    centres = (kept @ decision.window_time)[kept.any(1)] / kept.sum(1)[kept.any(1)]
    assert np.corrcoef(centres, data.onset[200:][kept.any(1)])[0, 1] > 0.5


@pytest.mark.parametrize("strength", [0, 1.5], ids=["noise", "shuffled_labels"])
def test_chance_stays_chance(strength):
    X, y = cases.imagery(400, strength=strength)
    y = np.random.default_rng(1).permutation(y)
    model = cases.selector(fallback=True, cv=3).fit(X[:90], y[:90])
    assert abs(model.score(X[90:], y[90:]) - 0.5) < 0.09
    assert abs(model.validation_["agent"]["accuracy"] - 0.5) < 0.17


def test_the_fallback_is_exactly_the_mean_over_all_windows():
    X, y = cases.imagery(strength=3)
    model = cases.selector(fallback=True, time_cost=0, weights=(3, 1, 1)).fit(X, y)
    decision = model.decide(X)
    assert model.fell_back_
    assert_array_equal(decision.actions, np.tile([ON] + [S] * 15, (24, 1)))
    assert_array_equal(decision.time, 2.0)
    assert_allclose(decision.proba, decision.window_proba.mean(axis=1), atol=1e-6)
    assert_array_equal(decision.proba, cases.sliding().fit(X, y).predict_proba(X))


class Spy(ClassifierMixin, BaseEstimator):
    """Reads each window's trial from its last channel."""

    scored: ClassVar[list] = []

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), set(X[:, -1, 0])
        return self

    def predict_proba(self, X):
        self.scored.append((self.seen_, set(X[:, -1, 0])))
        return np.full((len(X), 2), 0.5)


@pytest.mark.parametrize("subjects", [None, np.arange(24) // 6])
def test_inside_fit_no_classifier_scores_a_trial_or_person_that_it_has_seen(subjects):
    X, y = cases.imagery()
    X[:, -1] = (np.arange(24) if subjects is None else subjects)[:, None]
    Spy.scored.clear()
    cases.selector(Spy(), cv=3).fit_transform(X, y, subjects=subjects)
    assert not any(seen & scored for seen, scored in Spy.scored)
    assert set.union(*(scored for _, scored in Spy.scored)) == set(X[:, -1, 0])


def test_transform_gives_the_kept_windows_covariance():
    X, _ = cases.imagery(seed=1)
    model = cases.fitted("selector")
    weighted, actions = model.transform(X), model.decide(X).actions
    assert weighted.shape == X.shape
    for trial, ours, taken in zip(X, weighted, actions, strict=True):
        kept = np.flatnonzero(taken > D if (taken > D).any() else taken == taken)
        windows = np.hstack([trial[:, 10 * index : 10 * index + 50] for index in kept])
        assert_allclose(ours @ ours.T / 201, windows @ windows.T / windows.shape[1], rtol=1e-5)
    centred = X - X.mean(axis=2, keepdims=True)
    assert_allclose(model.transform(centred + 0.1), model.transform(centred), atol=1e-3 * X.std())


def test_a_riemannian_classifier_can_follow():
    X, y = cases.imagery(48)
    pipeline = make_pipeline(
        cases.selector(), Covariances("oas"), TangentSpace(), LogisticRegression()
    )
    assert pipeline.fit(X[:24], y[:24]).score(X[24:], y[24:]) > 0.9


def test_longer_trials_keep_their_earlier_actions():
    X = cases.imagery(n_times=400, seed=1)[0]
    long, short = (cases.fitted("selector").decide(trials) for trials in (X, X[..., :201]))
    assert long.actions.shape == (24, 36)
    assert_array_equal(long.actions[:, :16], short.actions)


def test_the_second_stage_alone_trains_the_projection():
    X, y = cases.imagery()
    for second, changed in (0, False), (100, True):
        model = cases.selector(cases.network(), **PUBLISHED_RECIPE | {"n_steps": (100, second)})
        projection = model.fit(X, y).decider_.weights["projection"]
        assert np.array_equal(projection, np.eye(len(projection))) != changed


def test_yaml_style_values_are_understood():
    X, y = cases.imagery()
    model = cases.selector(learning_rate="1e-3", weights=[1, 1, 1], sfreq="100").fit(X, y)
    assert_array_equal(model.predict_proba(X), cases.fitted("selector").predict_proba(X))
