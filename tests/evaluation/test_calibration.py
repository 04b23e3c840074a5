"""Which trials the calibration curves learn from, adapt to and score."""

import mne
import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbci import TSEWindowSelector
from skbci.evaluation import evaluate_calibration, evaluate_imagery
from .. import cases
from .spies import Plain, Spy, fits, numbered

# Three people. Each starts with a run of one class, so that "first" differs from "first of each".
X, Y = numbered(36), np.tile([0, 0, 0, 1, 0, 1, 1, 1, 0, 1, 1, 0], 3)
SUBJECTS, PLACE = np.divmod(np.arange(36), 12)
FIRST_PERSON = (SUBJECTS == 0) & (PLACE >= 8)


def study(estimator, X=X, **options):
    defaults = {"subjects": SUBJECTS, "test": FIRST_PERSON, "sizes": [2], "adaptation": "none"}
    return evaluate_calibration({"it": estimator}, X, Y, **defaults | options)


def scored():
    return [event[1] for event in Plain.log if event[0] == "score"]


def test_each_size_takes_the_first_trials_and_shares_one_prior_and_one_test():
    results = study(Spy(), sizes=["all", 2, 0], n_unlabelled=3)
    others, *own = fits()
    assert (others.known_, others.prior) == ([*range(12, 36)], None)
    assert others.subjects_.tolist() == SUBJECTS[12:].tolist()
    assert [fit.known_ for fit in own] == [[0, 1, 2], *[[0, 1, 3, 5]] * 2, *[[*range(8)]] * 2]
    assert own[0].y_ is None
    assert all(fit.y_.tolist() == Y[fit.known_].tolist() for fit in [others, *own[1:]])
    assert [fit.prior and fit.prior.estimator for fit in own] == [others, *[None, others] * 2]
    assert scored() == [[8, 9, 10, 11]] * 5
    columns = ["trials_per_class", "prior", "n_labelled", "n_unlabelled", "accuracy"]
    assert results[columns].to_numpy().tolist() == [
        [0, True, 0, 3, 0.503],
        [2, False, 4, 0, 0.004],
        [2, True, 4, 0, 0.504],
        ["all", False, 8, 0, 0.008],
        ["all", True, 8, 0, 0.508],
    ]


def test_each_person_and_seed_gets_a_prior_of_the_others():
    results = study(Spy(), test=None, seeds=[3, 4])
    priors = [(set(fit.subjects_), fit.random_state) for fit in fits()[::3]]
    assert priors == [({0, 1, 2} - {new}, seed) for new in range(3) for seed in (3, 4)]
    assert results.groupby(["subject", "seed"]).size().tolist() == [2] * 6


def test_unlabelled_trials_never_reach_into_the_test():
    assert study(Spy(), sizes=[0], n_unlabelled=10)["n_unlabelled"].tolist() == [8]


def test_a_trial_is_answered_before_it_is_adapted_to_and_each_mode_starts_afresh():
    modes = ["unlabelled", "feedback", "none"]
    results = study(Spy(), subjects=None, test=PLACE + 12 * SUBJECTS >= 34, adaptation=modes)
    assert Plain.log[1:] == [
        *[("score", [34]), ("adapt", [34], None), ("score", [35]), ("adapt", [35], None)],
        *[("score", [34]), ("adapt", [34], [1]), ("score", [35]), ("adapt", [35], [0])],
        ("score", [34, 35]),
    ]
    assert results["adaptation"].tolist() == modes
    assert results["accuracy"].tolist() == pytest.approx([0.0045, 0.0045, 0.004])


@pytest.mark.parametrize(
    ("options", "calibration", "test"),
    [
        ({"test": None}, range(8), range(8, 12)),
        ({"test": 0.5}, range(6), range(6, 12)),
        ({"test": None, "days": np.where(PLACE < 5, "day10", "day9")}, range(5, 12), range(5)),
        ({"days": PLACE // 2}, range(8), range(8, 12)),
    ],
)
def test_the_test_is_the_last_day_or_share_or_what_is_marked(options, calibration, test):
    study(Plain(), sizes=["all"], **options)
    assert (fits()[0].known_, scored()[0]) == ([*calibration], [*test])


class Unmoved(TSEWindowSelector):
    def adapt(self, X, y=None):
        return self


def test_a_selector_gets_the_same_report_a_trial_at_a_time_as_at_once():
    models = {"it": Unmoved(**cases.selector(n_steps=0, time_cost=0.2).get_params())}
    trials = cases.imagery(strength=1)
    results = evaluate_calibration(models, *trials, sizes=["all"]).set_index("adaptation")
    (expected,) = evaluate_imagery(models, *trials).to_dict("records")
    assert 0.5 < expected["seconds"] < 2
    for how in "none", "unlabelled", "feedback":
        assert results.loc[how, list(expected)].to_dict() == pytest.approx(expected)


def test_the_default_sizes_are_those_that_everyone_has():
    results = evaluate_calibration(
        {"it": Spy()}, numbered(70), np.arange(70) % 2, subjects=np.arange(70) >= 46, test=0.25
    )
    assert results["trials_per_class"].unique().tolist() == [0, 5, "all"]


class Unsupervised(Plain):
    def adapt(self, X):
        return self


def test_a_peer_gets_the_rows_that_it_can_give():
    options = {"sizes": [0, 2], "adaptation": ["unlabelled", "feedback"]}
    for peer, how in (Plain(), "none"), (Unsupervised(), "unlabelled"):
        rows = study(peer, **options)[["trials_per_class", "prior", "adaptation"]]
        assert rows.to_numpy().tolist() == [[2, False, how]]


def test_a_given_prior_stands_in_for_the_others_and_a_frozen_model_stays_as_it_is():
    frozen = FrozenEstimator(Spy().fit(X[20:22]))
    study(Spy(prior=frozen))
    assert [fit.prior for fit in fits()[1:]] == [None, frozen]
    study(frozen, adaptation="feedback")
    assert frozen.known_ == [20, 21]


def shifted(step):
    return make_pipeline(FunctionTransformer(lambda X: X + 100), step)


@pytest.mark.parametrize(
    "estimator",
    [
        shifted(Spy()),
        shifted(GridSearchCV(Spy(), {"random_state": [7]}, cv=2)),
        GridSearchCV(shifted(Spy()), {"spy__random_state": [7]}, cv=2),
    ],
    ids=["pipeline", "search in a pipeline", "pipeline in a search"],
)
def test_pipelines_and_searches_get_the_prior_and_adapt_in_their_last_step(estimator):
    results = study(estimator, sizes=[0, 2], n_unlabelled=3, adaptation="feedback")
    assert results["accuracy"].tolist() == pytest.approx([0.5045, 0.0055, 0.5055])
    unlabelled = next(fit for fit in fits() if fit.y_ is None)
    assert unlabelled.prior.known_ == [*range(112, 136)]
    assert unlabelled.random_state == unlabelled.prior.random_state
    assert Plain.log[-1] == ("adapt", [111], [0])


@pytest.mark.parametrize("routing", [False, True])
def test_both_protocols_hand_on_the_days(routing):
    with config_context(enable_metadata_routing=routing):
        spy = Spy().set_fit_request(subjects=False, days=True) if routing else Spy()
        days = 5 + PLACE // 4
        evaluate_imagery({"it": shifted(spy)}, X, Y, subjects=SUBJECTS, days=days)
        study(shifted(spy), days=days)
    assert len(fits()) == 6
    for fit in fits():
        assert fit.days_.tolist() == days[np.subtract(fit.known_, 100)].tolist()


def test_epochs_give_their_good_eeg_and_name_it_for_a_given_prior():
    info = mne.create_info(["C3", "EOG", "C4"], 100, ["eeg", "eog", "eeg"])
    epochs, spy = mne.EpochsArray(X[:, [0, 0, 1]], info), Spy(FrozenEstimator(Spy().fit(X[20:])))
    assert_frame_equal(study(spy, epochs), study(spy))
    assert fits()[2].info["ch_names"] == ["C3", "C4"]
    assert spy.info is None


def test_a_study_resumes(tmp_path):
    # The cache reads a class's attributes, and would take a log that has grown for other code.
    first = study(Spy(), cache=tmp_path)
    Plain.log.clear()
    assert_frame_equal(study(Spy(), cache=tmp_path), first)
    assert not Plain.log


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": PLACE < 4}, "recorded after a test trial"),
        ({"test": PLACE >= 8, "days": -(PLACE // 4)}, "recorded after a test trial"),
        ({"test": PLACE // 8}, "True for each test trial"),
        ({"test": [3, 4]}, "one value for each"),
        ({"test": 0.05}, "both need all"),
        ({"test": 1}, "both need all"),
        ({"sizes": [5]}, "subject 0 has only 4"),
        ({"sizes": [0.5]}, "whole number"),
        ({"sizes": [0], "subjects": None, "test": None}, "nothing to score"),
        ({"adaptation": "online"}, "adaptation must be one of"),
    ],
)
def test_a_study_that_cannot_be_run_as_asked_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        study(Spy(), **options)


def test_a_prior_that_would_count_as_own_trials_is_refused():
    with pytest.raises(ValueError, match="spy__prior is set"):
        study(make_pipeline(Spy(prior="lab.skbci"), Plain()))
