"""The TSE-RL paper's two protocols."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from .._training import seeded
from .._validation.arrays import as_real_array
from .._validation.settings import one_of
from ._decisions import decision_report
from ._jobs import Folder, Job, Rows, in_order, per_trial, run_jobs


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
        Classifiers by name.
    X : array of shape (n_trials, n_channels, n_times)
        EEG, in the order recorded.
    y : array-like of shape (n_trials,)
        Labels.
    subjects, days : array-like of shape (n_trials,), optional
        Days are ordered by value if numbers or dates, and by first appearance if text.
    protocol : {"within", "across"}
        "within" trains on a subject's first day and tests on the second; with one day, on its
        first two thirds and the last. "across" leaves one subject out, on first days only.
    seeds : list of int
        Each fit is repeated with each, in estimators that have no seed of their own.
    n_jobs : int, optional
        Parallel fits, through joblib.
    cache : path-like, optional
        A folder for finished fits, from which an interrupted call resumes.
    verbose : bool
        Show progress.

    Returns
    -------
    DataFrame
        One row for each ``estimator``, ``subject`` and ``seed``, with ``accuracy`` and, for
        selectors, ``fell_back`` and the rest of :func:`decision_report`.
    """
    one_of("within", "across")("protocol", protocol)
    X = as_real_array(X)
    y = per_trial(y, len(X), "y", None)
    subjects, days = per_trial(subjects, len(X), "subjects", 1), per_trial(days, len(X), "days", 1)
    by_day = {
        subject: [
            np.flatnonzero((subjects == subject) & (days == day))
            for day in in_order(days[subjects == subject])
        ]
        for subject in in_order(subjects)
    }
    if protocol == "across" and len(by_day) < 2:
        raise ValueError("protocol='across' needs two or more subjects. Pass subjects.")

    def jobs() -> Iterator[Job]:
        for subject, (first, *later) in by_day.items():
            if protocol == "across":
                others = [own[0] for other, own in by_day.items() if other != subject]
                train, test = np.concatenate(others), first
            else:
                train, test = (first, later[0]) if later else np.split(first, [2 * len(first) // 3])
            data = X[train], y[train], subjects[train], X[test], y[test]
            for name, estimator in estimators.items():
                for seed in seeds:
                    names = {"estimator": name, "subject": subject, "seed": seed}
                    yield _fit_and_score, (names, seeded(estimator, seed), *data)

    return run_jobs(jobs(), n_jobs, cache, verbose, len(by_day) * len(estimators) * len(seeds))


def _fit_and_score(
    names: dict[str, Any],
    estimator: Any,
    X: np.ndarray,
    y: np.ndarray,
    subjects: np.ndarray,
    X_test: np.ndarray,
    y_test: np.ndarray,
) -> Rows:
    estimator.fit(
        X, y, **({"subjects": subjects} if has_fit_parameter(estimator, "subjects") else {})
    )
    if not hasattr(estimator, "decide"):
        return [{**names, "accuracy": estimator.score(X_test, y_test)}]
    report = decision_report(estimator.decide(X_test), y_test)
    return [{**names, **report, "fell_back": float(estimator.fell_back_)}]
