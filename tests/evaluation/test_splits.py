"""Which trials the protocols and the search learn from, and which they score."""

from typing import ClassVar

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from skbci import ResidualSACCorrector
from skbci.evaluation import evaluate_imagery, evaluate_trajectories, search_corrector
from .. import cases

# Each trial holds its own number.
NUMBERED = np.arange(36.0)[:, None, None] * np.ones((1, 2, 5))


class Clerk(ClassifierMixin, BaseEstimator):
    log: ClassVar[list] = []

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.seen_ = X[:, 0, 0].tolist()
        return self

    def score(self, X, y):
        self.log.append((self.seen_, X[:, 0, 0].tolist()))
        return self.random_state


def span(start, stop):
    return list(range(start, stop))


@pytest.mark.parametrize(
    ("protocol", "n_days", "expected"),
    [
        ("within", 1, [(span(0, 12), span(12, 18)), (span(18, 30), span(30, 36))]),
        ("within", 3, [(span(0, 6), span(6, 12)), (span(18, 24), span(24, 30))]),
        ("across", 3, [(span(18, 24), span(0, 6)), (span(0, 6), span(18, 24))]),
    ],
)
def test_the_imagery_protocols_use_the_stated_trials(protocol, n_days, expected):
    trials = np.arange(36)
    owners = {"subjects": trials // 18, "days": trials % 18 * n_days // 18}
    Clerk.log.clear()
    evaluate_imagery({"clerk": Clerk()}, NUMBERED, trials % 2, protocol=protocol, **owners)
    assert Clerk.log == expected


def test_each_seed_reaches_only_the_estimators_without_their_own():
    models = {"unseeded": Clerk(), "seeded": Clerk(random_state=9)}
    results = evaluate_imagery(models, NUMBERED, np.arange(36) % 2, seeds=[3, 4])
    assert results["accuracy"].tolist() == [3, 4, 9, 9]


class Memoriser(RegressorMixin, BaseEstimator):
    """Outputs 100 for trials that it has seen, and 1 for others."""

    def fit(self, X, y):
        self.seen_ = X[:, 0, 0]
        return self

    def predict(self, X):
        return np.where(np.isin(X[:, 0, 0], self.seen_), 100.0, 1.0)[:, None] * np.ones(5)


class KeepsOutOfFold(Memoriser):
    out_of_fold_ = np.full((18, 5, 1), 2.0)


class Shifter(RegressorMixin, BaseEstimator):
    """A corrector that adds the mean error that it saw in ``fit``."""

    def fit(self, X, y):
        self.shift_, self.fell_back_ = np.mean(y - X), True
        return self

    def predict(self, X):
        return X + self.shift_


@pytest.mark.parametrize(("decoder", "out_of_fold"), [(Memoriser(), 1), (KeepsOutOfFold(), 2)])
def test_the_corrector_and_the_controls_learn_from_the_first_day_out_of_fold(decoder, out_of_fold):
    days = np.repeat([1, 2], 18)
    y = np.where(days == 1, 10.0, 30.0)[:, None] * np.ones(5)
    results = evaluate_trajectories(
        decoder, NUMBERED, y, days=days, corrector=Shifter(), protocols=["FDG", "FRL"]
    )
    second = results[results["day"] == 2].set_index("protocol")
    corrected = 30 - (1 + 10 - out_of_fold)
    assert second["rmse"].to_dict() == pytest.approx(
        {"FDG": 29, "FRL": corrected, "mean trajectory": 20, "shuffled EEG": corrected}
    )
    assert second.index[second["fell_back"]].tolist() == ["FRL", "shuffled EEG"]


class Candidate(ResidualSACCorrector):
    """Is right on ``history`` new trials and silent on the rest; wrong if it has seen any."""

    def fit(self, X, y):
        self.seen_ = set(X[:, 0, 0])
        return self

    def predict(self, X):
        if self.seen_ & set(X[:, 0, 0]):
            return -X
        return X * (np.arange(len(X)) < self.history)[:, None, None]


def test_the_search_scores_unseen_trials_and_refits_the_highest_on_all():
    decoded, _ = cases.decoded_reaches(50)
    best, study = search_corrector(
        decoded,
        decoded,
        corrector=Candidate(),
        space=lambda trial, n_axes: {"history": [None, 7, 1][trial.number]},
        n_candidates=3,
    )
    assert [trial.value for trial in study.trials] == pytest.approx([0.3, 0.7, 0.1])
    assert (best.history, len(best.seen_)) == (7, 50)
