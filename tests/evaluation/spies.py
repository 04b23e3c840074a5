"""Classifiers that record which numbered trials they are given."""

from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


def numbered(n_trials):
    return np.arange(float(n_trials))[:, None, None] * np.ones((1, 2, 5))


def numbers(X):
    return X[:, 0, 0].astype(int).tolist()


class Plain(ClassifierMixin, BaseEstimator):
    """Scores a thousandth for each trial that it knows."""

    log: ClassVar[list] = []

    def fit(self, X, y=None, subjects=None, days=None):
        self.known_, self.y_, self.subjects_, self.days_ = numbers(X), y, subjects, days
        self.classes_ = np.arange(2)
        self.log.append(("fit", self))
        return self

    def score(self, X, y, sample_weight=None):
        self.log.append(("score", numbers(X)))
        return len(self.known_) / 1000


class Spy(Plain):
    """Scores another half with a prior."""

    def __init__(self, prior=None, info=None, random_state=None):
        self.prior, self.info, self.random_state = prior, info, random_state

    def adapt(self, X, y=None):
        self.log.append(("adapt", numbers(X), y if y is None else y.tolist()))
        self.known_ += numbers(X)
        return self

    def score(self, X, y, sample_weight=None):
        return super().score(X, y) + (self.prior is not None) / 2

    def has_seen(self, X):
        return np.isin(numbers(X), self.known_)


def fits():
    return [event[1] for event in Plain.log if event[0] == "fit"]
