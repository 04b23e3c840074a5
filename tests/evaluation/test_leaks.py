"""No protocol tests on what a prior has seen, and the cache tells priors apart."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skbci
from skbci.evaluation import evaluate_calibration, evaluate_imagery
from .spies import Spy, numbered

# Both protocols test on trials 8 to 11.
X, Y = numbered(12), np.arange(12) % 2
SHIFT = FunctionTransformer(lambda X: X + 100)
PROTOCOLS = [evaluate_imagery, evaluate_calibration]


def prior_of(trials):
    return FrozenEstimator(Spy().fit(trials))


PLACES = {
    "prior": lambda seen: Spy(prior_of(seen)),
    "frozen": prior_of,
    "pipeline": lambda seen: make_pipeline(SHIFT, Spy(prior_of(seen))),
    "as handed on": lambda seen: make_pipeline(SHIFT, Spy(prior_of(seen + 100))),
    "search": lambda seen: GridSearchCV(make_pipeline(SHIFT, Spy(prior_of(seen + 100))), {}, cv=2),
    "a prior's prior": lambda seen: Spy(FrozenEstimator(Spy(prior_of(seen)).fit(X[:1]))),
    "a pipeline as prior": lambda seen: Spy(FrozenEstimator(make_pipeline(SHIFT, Spy()).fit(seen))),
}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("place", PLACES)
def test_a_prior_may_have_seen_the_calibration_but_not_one_test_trial(protocol, place):
    assert len(protocol({"it": PLACES[place](X[:8])}, X, Y))
    with pytest.raises(ValueError, match="'it' has already seen 1 of subject 1's 4 test trials"):
        protocol({"it": PLACES[place](X[:9])}, X, Y)


def test_a_prior_is_found_in_an_ensemble_and_in_a_grid():
    ensemble = VotingClassifier([("spy", Spy(prior_of(X)))])
    for estimator in ensemble, GridSearchCV(Spy(), [{"prior": [None, prior_of(X)]}]):
        with pytest.raises(ValueError, match="already seen 4"):
            evaluate_imagery({"it": estimator}, X, Y)


def test_a_stored_prior_is_opened_and_asked(tmp_path, monkeypatch):
    monkeypatch.setattr(DummyClassifier, "has_seen", lambda _, X: X[:, 0, 0] > 9, raising=False)
    skbci.save(DummyClassifier().fit(X, Y), path := tmp_path / "lab.skbci")
    for estimator in Spy(path), GridSearchCV(make_pipeline(Spy()), {"spy__prior": [str(path)]}):
        with pytest.raises(ValueError, match="already seen 2"):
            evaluate_imagery({"it": estimator}, X, Y)


def test_a_recording_listed_under_two_people_is_refused():
    with pytest.raises(ValueError, match="listed under two subjects"):
        evaluate_calibration(
            {"it": Spy()}, np.vstack([X, X]), [*Y, *Y], subjects=[1] * 12 + [2] * 12
        )


class Echo(Spy):
    """Scores the share of class 1 that its prior saw. It keeps no log, which the cache reads."""

    def fit(self, X, y=None):
        return self

    def score(self, X, y):
        prior = skbci.load(self.prior) if isinstance(self.prior, Path) else self.prior
        return 0 if prior is None else prior.class_prior_[1]


@pytest.mark.parametrize("file", [None, "lab.skbci", "lab"])
def test_two_priors_never_share_an_entry_in_the_cache(file, tmp_path):
    for labels in [0, 1], [0, 1, 1, 1]:
        prior = FrozenEstimator(DummyClassifier().fit(labels, labels))
        if file:
            skbci.save(prior.estimator, prior := tmp_path / file)
        results = evaluate_imagery({"it": Echo(prior)}, X, Y, cache=tmp_path / "cache")
        assert results["accuracy"].item() == np.mean(labels)
