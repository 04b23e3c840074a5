"""The TSE-RL paper's two protocols."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn import clone

from skbci._core.modules import seeded
from skbci._core.rules import one_of
from ._inputs import as_arrays, fit_checked
from ._jobs import Folder, Job, Rows, per_trial, run_jobs, trials_by_day
from ._leaks import check_unseen, check_unseen_by_steps
from ._scores import scores


def evaluate_imagery(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    subjects: Any = None,
    days: Any = None,
    protocol: str = "within",
    seeds: Sequence[int] = (0,),
    n_jobs: int | None = None,
    cache: Folder = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Score classifiers on each subject, with accuracy and time to decision together.

    Parameters
    ----------
    estimators : dict
        Classifiers, pipelines or searches by name. Each step that takes ``subjects`` or ``days``
        gets them.
    X : array of shape (n_trials, n_channels, n_times), or Epochs
        EEG, in the order recorded. Of Epochs, the estimators get the good EEG channels.
    y : array-like of shape (n_trials,)
        Labels.
    subjects, days : array-like of shape (n_trials,), optional
        Numbers, dates and names such as "day2" are sorted; other names keep their first order.
    protocol : {"within", "across"}
        "within" trains on a subject's first day and tests on the second; with one day, on its
        first two thirds and the last, class by class if the classes are not mixed. "across"
        leaves one subject out, on first days only.
    seeds : list of int
        Each fit is repeated with each, in estimators that have no seed of their own.
    n_jobs : int, optional
        Parallel fits, through joblib.
    cache : path-like, optional
        A folder for finished fits. An interrupted call resumes from it; changed data,
        parameters or code are computed afresh.
    verbose : bool
        Show progress.

    Returns
    -------
    DataFrame
        One row for each ``estimator``, ``subject`` and ``seed``, with ``accuracy`` and, for
        selectors, ``fell_back`` and the rest of :func:`decision_report`.

    Raises
    ------
    ValueError
        If an estimator's prior, or a frozen part of it, has seen a test trial.
    """
    one_of("within", "across")("protocol", protocol)
    estimators = {name: clone(estimator) for name, estimator in estimators.items()}
    X = as_arrays(X, list(estimators.values()))
    y = per_trial(y, len(X), "y", None)
    subjects, days = per_trial(subjects, len(X), "subjects", 1), per_trial(days, len(X), "days", 1)
    by_day = trials_by_day(subjects, days)
    if protocol == "across" and len(by_day) < 2:
        raise ValueError("protocol='across' needs two or more subjects. Pass subjects.")

    splits = {}
    for subject, (first, *later) in by_day.items():
        if protocol == "across":
            others = [own[0] for other, own in by_day.items() if other != subject]
            train, test = np.concatenate(others), first
        else:
            train, test = (first, later[0]) if later else _thirds(first, y[first])
        if set(y[train]) != set(y[test]):
            raise ValueError(
                f"Subject {subject} would be trained on the classes {np.unique(y[train])} and "
                f"tested on {np.unique(y[test])}. Give each subject and day trials of every class."
            )
        splits[subject] = train, test
    check_unseen(estimators, X, {subject: test for subject, (_, test) in splits.items()})

    def jobs() -> Iterator[Job]:
        for subject, (train, test) in splits.items():
            data = X[train], y[train], subjects[train], days[train], X[test], y[test]
            for name, estimator in estimators.items():
                for seed in seeds:
                    names = {"estimator": name, "subject": subject, "seed": seed}
                    yield _fit_and_score, (names, seeded(estimator, seed), *data)

    return run_jobs(jobs(), n_jobs, cache, verbose, len(by_day) * len(estimators) * len(seeds))


def _thirds(trials: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first two thirds and the last: of all trials if that is fair, or else of each class."""
    late = np.arange(len(trials)) >= 2 * len(trials) // 3
    classes = [labels == label for label in np.unique(labels)]
    if not all(0.2 <= late[own].mean() <= 0.5 for own in classes):
        for own in classes:
            late[own] = np.arange(own.sum()) >= 2 * own.sum() // 3
    return trials[~late], trials[late]


def _fit_and_score(
    names: dict[str, Any],
    estimator: Any,
    X: np.ndarray,
    y: np.ndarray,
    subjects: np.ndarray,
    days: np.ndarray,
    X_test: np.ndarray,
    y_test: np.ndarray,
) -> Rows:
    fit_checked(estimator, X, y, subjects, days)
    check_unseen_by_steps(estimator, X_test, names["estimator"], names["subject"])
    return [{**names, **scores(estimator, X_test, y_test)}]
