import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import clone
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    ShuffleSplit,
    TimeSeriesSplit,
)

import skbci
from skbci._core.folds import cross_fit, trial_folds
from skbci.evaluation import search_corrector
from . import cases
from .imagery.test_selector import Spy

HALVES = [(np.arange(12, 24), np.arange(12)), (np.arange(12), np.arange(12, 24))]
TAKING_CV = {
    "selector": (cases.selector(cases.network("logpower"), n_steps=0), cases.imagery),
    "decoder": (cases.ridge, cases.reaching),
    "corrector": (cases.corrector(max_updates=0), lambda: cases.decoded_reaches(24)),
}


def test_outputs_come_back_in_the_trials_order_from_models_that_had_not_seen_them():
    def name(seen, held_out):
        assert len(np.union1d(seen, held_out)) == len(seen) + len(held_out) == 10
        return 2 * held_out

    assert_array_equal(cross_fit(name, trial_folds(10, 3, 0)), 2 * np.arange(10))


def test_a_splitter_sets_the_selectors_folds():
    X, y = cases.imagery()
    X[:, -1] = np.arange(24)[:, None]
    Spy.scored.clear()
    cases.selector(Spy(), cv=KFold(3), n_steps=0).fit(X, y)
    blocks = {frozenset(range(first, first + 8)) for first in (0, 8, 16)}
    assert {frozenset(range(24)) - seen for seen, _ in Spy.scored} == blocks


@pytest.mark.parametrize("name", TAKING_CV)
def test_splitters_lists_and_subjects_that_mean_the_same_folds_agree_and_are_stored(name, tmp_path):
    model, make = TAKING_CV[name]
    (X, y), people = make(), np.arange(24) // 12
    expected = clone(model).set_params(cv=KFold(2)).fit_transform(X, y)
    assert not np.array_equal(clone(model).fit_transform(X, y), expected)
    for cv, subjects in (HALVES, None), (LeaveOneGroupOut(), people):
        own = clone(model).set_params(cv=cv)
        assert_array_equal(own.fit_transform(X, y, subjects), expected)
        skbci.save(own, tmp_path / "m")
        assert repr(skbci.load(tmp_path / "m").cv) == repr(cv)


@pytest.mark.parametrize("name", TAKING_CV)
@pytest.mark.parametrize(
    ("cv", "cause"),
    [
        (TimeSeriesSplit(3), "exactly once"),
        (ShuffleSplit(3, random_state=0), "exactly once"),
        ([(np.arange(24), held_out) for _, held_out in HALVES], "not train on it"),
        (GroupKFold(2), "Pass subjects"),
    ],
)
def test_folds_that_give_no_out_of_fold_output_for_each_trial_are_refused(name, cv, cause):
    model, make = TAKING_CV[name]
    with pytest.raises(ValueError, match=cause):
        clone(model).set_params(cv=cv).fit(*make())


def test_a_splitter_of_ones_own_gets_the_subjects():
    class ByPerson:
        def get_n_splits(self):
            return 2

        def split(self, X, y, groups):
            return [(X[groups != person], X[groups == person]) for person in (0, 1)]

    (X, y), model = cases.reaching(), clone(cases.ridge)
    own = model.set_params(cv=ByPerson()).fit_transform(X, y, np.arange(24) // 12)
    assert_array_equal(own, model.set_params(cv=HALVES).fit_transform(X, y))


def test_a_decoder_refuses_a_gap_that_it_would_not_keep():
    with pytest.raises(ValueError, match="without gaps"):
        clone(cases.ridge).set_params(cv=[(seen[2:], out) for seen, out in HALVES]).fit(
            *cases.reaching()
        )


def test_probabilities_are_calibrated_on_people_who_were_held_out():
    """Each person's classes differ on channels of their own, so nothing carries over."""
    X, y = cases.imagery(96, n_channels=8, strength=2)
    people = np.arange(96) // 24
    for person in range(4):
        X[people == person] = np.roll(X[people == person], 2 * person, axis=1)
    model = skbci.FilterBankClassifier(sfreq=100, random_state=0)
    by_trial, by_person = (
        model.fit(X, y, own).predict_proba(X).max(1).mean() for own in (None, people)
    )
    assert by_person < by_trial - 0.1


def test_the_search_holds_out_people():
    decoded, y = cases.decoded_reaches(32)
    people_seen = []

    class Watched(skbci.ResidualSACCorrector):
        def fit(self, X, y, subjects=None):
            people_seen.append(set(subjects))
            return super().fit(X, y, subjects)

    options = {"corrector": Watched(max_updates=0, cv=2), "n_candidates": 1, "cv": 2}
    search_corrector(decoded, y, subjects=np.arange(32) // 8, **options)
    first, second, final = people_seen
    assert (first & second, first | second) == (set(), final)
