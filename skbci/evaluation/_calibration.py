"""Calibration curves: accuracy against the number of a new person's labelled trials."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.frozen import FrozenEstimator

from skbci._core.modules import seeded
from skbci._core.rules import count, one_of, several
from ._calibration_splits import Size, checked_sizes, earlier_and_later, first_of_each_class
from ._inputs import as_arrays, fit_checked
from ._jobs import Folder, Job, Rows, per_trial, run_jobs, trials_by_day
from ._leaks import check_unseen, check_unseen_by_steps
from ._priors import given_prior, prior_parameter, with_prior, without_search
from ._scores import ADAPTATIONS, adapting_scores, can_adapt, last_step, scores


class _Trials(NamedTuple):
    X: np.ndarray
    y: Any
    subjects: np.ndarray
    days: np.ndarray

    def take(self, indices: Any) -> "_Trials":
        return _Trials(*(column[indices] for column in self))


class _Plan(NamedTuple):
    sizes: list[Size]
    n_unlabelled: int
    adaptations: tuple[str, ...]


def evaluate_calibration(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    subjects: Any = None,
    days: Any = None,
    test: Any = None,
    sizes: Sequence[int | str] | None = None,
    n_unlabelled: int = 10,
    adaptation: Sequence[str] | str = ADAPTATIONS,
    seeds: Sequence[int] = (0,),
    n_jobs: int | None = None,
    cache: Folder = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Score classifiers on each person's later trials, after more and more of their first ones.

    Each estimator is fitted on the person's own trials alone. If its last step has a ``prior``
    parameter, it is also fitted on top of the same estimator fitted on all the other people's
    trials. If that step has ``adapt``, it is also scored while it adapts.

    Parameters
    ----------
    estimators : dict
        Classifiers, pipelines or searches by name. A ``prior`` that is set already takes the
        place of the other people. Each step that takes ``subjects`` or ``days`` gets them.
    X : array of shape (n_trials, n_channels, n_times), or Epochs
        EEG, in the order recorded. Of Epochs, the estimators get the good EEG channels.
    y : array-like of shape (n_trials,)
        Labels.
    subjects, days : array-like of shape (n_trials,), optional
        Numbers, dates and names such as "day2" are sorted; other names keep their first order.
    test : float or bool array-like of shape (n_trials,), optional
        The test trials, which are the same for every size: the last share of each person's, or
        those marked, as in ``np.isin(runs, [3, 4])``. A person with none marked serves only in
        the others' priors. By default the last day or, with one day, the last third.
    sizes : list of int or "all", optional
        How many of each class's first trials calibrate. 0 is no labels, which needs a prior.
        By default 0, then 5, 10, 20 and so on as far as everyone's trials reach, then "all".
    n_unlabelled : int
        At size 0, ``fit`` gets this many first trials, whatever their class, and ``y=None``.
    adaptation : list of {"none", "unlabelled", "feedback"}
        After each test trial is answered: nothing, ``adapt(X)`` or ``adapt(X, y)``. An estimator
        that can do none of those asked for is scored with "none".
    seeds : list of int
        Each fit is repeated with each, in estimators that have no seed of their own.
    n_jobs : int, optional
        Parallel jobs, through joblib. A job is one person, estimator and seed.
    cache : path-like, optional
        A folder for finished jobs. An interrupted call resumes from it; changed data,
        parameters, priors or code are computed afresh.
    verbose : bool
        Show progress.

    Returns
    -------
    DataFrame
        One row for each ``estimator``, ``subject``, ``seed``, ``trials_per_class``, ``prior``
        (whether one was used) and ``adaptation``. It has the ``n_labelled`` and ``n_unlabelled``
        trials that ``fit`` got, ``accuracy`` and, for selectors, ``seconds``, ``fell_back`` and
        the rest of :func:`decision_report`.

    Raises
    ------
    ValueError
        If a prior has seen a test trial.

    See Also
    --------
    skbci.plotting.plot_calibration_curves : Draws the result.

    Notes
    -----
    A pipeline's earlier steps are fitted afresh on the person's trials and do not adapt, so they
    should keep the channels' meaning, as a filter or an aligner does. A search cannot run without
    labels: at size 0 it keeps what it chose on the other people.
    """
    estimators = {name: clone(estimator) for name, estimator in estimators.items()}
    X = as_arrays(X, list(estimators.values()))
    y = per_trial(y, len(X), "y", None)
    subjects, days = per_trial(subjects, len(X), "subjects", 1), per_trial(days, len(X), "days", 1)
    trials, by_day = _Trials(X, y, subjects, days), trials_by_day(subjects, days)
    splits = earlier_and_later(by_day, y, test)
    plan = _Plan(
        checked_sizes(sizes, {subject: y[earlier] for subject, (earlier, _) in splits.items()}),
        count(1)("n_unlabelled", n_unlabelled),
        tuple(dict.fromkeys(several(one_of(*ADAPTATIONS))("adaptation", adaptation))),
    )
    needs_others = {
        name: given_prior(estimator) is None and prior_parameter(estimator)
        for name, estimator in estimators.items()
    }
    check_unseen(estimators, X, {subject: later for subject, (_, later) in splits.items()})

    def jobs() -> Iterator[Job]:
        for subject, (earlier, later) in splits.items():
            own = trials.take(earlier), trials.take(later)
            rest = [day for other, its in by_day.items() if other != subject for day in its]
            others = trials.take(np.concatenate(rest)) if rest else None
            for name, estimator in estimators.items():
                for seed in seeds:
                    names = {"estimator": name, "subject": subject, "seed": seed}
                    data = others if needs_others[name] else None, *own
                    yield _curves, (names, seeded(estimator, seed), plan, *data)

    results = run_jobs(jobs(), n_jobs, cache, verbose, len(splits) * len(estimators) * len(seeds))
    if results.empty:
        raise ValueError(
            "There is nothing to score: size 0 needs an estimator that takes a prior, and two or "
            "more subjects. Pass those, or larger sizes."
        )
    return results


def _curves(
    names: dict[str, Any],
    estimator: Any,
    plan: _Plan,
    others: _Trials | None,
    earlier: _Trials,
    later: _Trials,
) -> Rows:
    prior, settled = given_prior(estimator), estimator
    if others is not None:
        settled = fit_checked(clone(estimator), *others)
        prior = FrozenEstimator(last_step(settled))
    rows = []
    for size in plan.sizes:
        if size == 0:
            own = earlier.take(slice(plan.n_unlabelled))._replace(y=None)
            models = {} if prior is None else {True: with_prior(without_search(settled), prior)}
        else:
            own = earlier.take(first_of_each_class(earlier.y, size))
            models = {False: with_prior(estimator, None)}
            models |= {} if prior is None else {True: with_prior(estimator, prior)}
        counts = {"n_labelled": len(own.X) * (size != 0), "n_unlabelled": len(own.X) * (size == 0)}
        for uses_prior, model in models.items():
            point = {**names, "trials_per_class": size, "prior": uses_prior}
            try:
                fit_checked(model, *own)
            except Exception as error:
                error.add_note(f"It came from the fit of {point}.")
                raise
            check_unseen_by_steps(model, later.X, names["estimator"], names["subject"])
            for how in [how for how in plan.adaptations if can_adapt(model, how)] or ["none"]:
                rows.append({**point, "adaptation": how, **counts, **_scores(model, later, how)})
    return rows


def _scores(fitted: Any, test: _Trials, adaptation: str) -> dict[str, float]:
    if adaptation == "none":
        return scores(fitted, test.X, test.y)
    return adapting_scores(fitted, test.X, test.y, feedback=adaptation == "feedback")
