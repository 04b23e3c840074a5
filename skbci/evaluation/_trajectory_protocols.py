"""The residual-SAC paper's protocols, with controls that show what the EEG contributes."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skbci._core.folds import cross_fit, cv_rule, trial_folds
from skbci._core.modules import draw_seed, seeded
from skbci._core.rules import one_of, several
from skbci._core.validation.order import in_order
from skbci._core.validation.targets import read_training_targets
from skbci.kinematics import MeanTrajectoryRegressor, ResidualSACCorrector
from skbci.metrics import minmax_scale_trials, trajectory_correlation, trajectory_rmse
from ._inputs import as_arrays, fit_checked
from ._jobs import Folder, Job, Rows, per_trial, run_jobs

_PROTOCOLS = ("FDG", "SAT", "WSR", "FRL")
_MEAN, _SHUFFLED = "mean trajectory", "shuffled EEG"


def evaluate_trajectories(
    decoder: Any,
    X: Any,
    y: Any,
    *,
    days: Any,
    subjects: Any = None,
    conditions: Any = None,
    corrector: Any = None,
    protocols: Sequence[str] = _PROTOCOLS,
    controls: bool = True,
    scaling: str | None = None,
    cv: Any = 5,
    n_jobs: int | None = None,
    cache: Folder = None,
    random_state: Any = 0,
    verbose: bool = False,
) -> pd.DataFrame:
    """Score a decoder across recording days, for each subject and condition apart.

    - FDG: the decoder is trained on the first day and frozen.
    - FRL: that decoder, with a corrector trained on its out-of-fold outputs for that day.
    - SAT: the decoder is trained on the day before.
    - WSR: the decoder is cross-validated within the day.
    - "mean trajectory": the first day's mean, with no EEG.
    - "shuffled EEG": FRL (or, if not asked for, FDG) retrained with the first day's EEG paired
      to the wrong trials.

    Parameters
    ----------
    decoder : estimator or Pipeline
        From X to trajectories. If a Pipeline ends in a corrector, that is used for FRL.
    X : array or Epochs
        The decoder's input, one item a trial.
    y : array-like of shape (n_trials, n_steps, n_axes)
        Target trajectories; NaN is a missing sample.
    days, subjects, conditions : array-like of shape (n_trials,)
        Numbers, dates and names such as "day2" are sorted; other names keep their first order.
    corrector : estimator, optional
        By default ``ResidualSACCorrector()``.
    protocols : list of str
        Which of the four to run.
    controls : bool
        Add the two controls.
    scaling : {None, "minmax"}
        "minmax" scales each trial of the targets and outputs to [0, 0.3] before scoring, as the
        paper does.
    cv : int or splitter
        Folds for WSR.
    random_state : int
        Seeds the folds, the shuffle, and every estimator that has no seed of its own.
    n_jobs, cache, verbose
        As in :func:`evaluate_imagery`.

    Returns
    -------
    DataFrame
        One row for each ``subject``, ``condition``, ``protocol``, ``day`` and ``axis``, with ``r``,
        ``rmse``, ``fell_back`` and ``training_day``. The first day's rows have ``training_day``
        set; except for WSR, they are scored on the trials that were learned from.
    """
    protocols = several(one_of(*_PROTOCOLS))("protocols", protocols)
    one_of(None, "minmax")("scaling", scaling)
    cv, seed = cv_rule(2, 10**9)("cv", cv), draw_seed(random_state)
    if isinstance(decoder, Pipeline) and isinstance(decoder[-1], ResidualSACCorrector):
        if corrector is not None:
            raise ValueError("The pipeline already ends in a corrector. Pass only one.")
        decoder, corrector = decoder[:-1], decoder[-1]
    parts = [decoder, *decoder.get_params().values()]
    if any(isinstance(part, FrozenEstimator) for part in parts):
        raise ValueError(
            "The protocols train and freeze the decoder themselves, and a FrozenEstimator would "
            "be scored on trials that it has seen. Pass the estimator inside it."
        )
    decoder = seeded(decoder, seed)
    corrector = seeded(ResidualSACCorrector() if corrector is None else corrector, seed)
    X = as_arrays(X, [decoder])
    y = read_training_targets(y, len(X))
    days = per_trial(days, len(X), "days", 1)
    people = per_trial(subjects, len(X), "subjects", 1)
    owners = pd.Series(people).groupby([people, per_trial(conditions, len(X), "conditions", "all")])

    # (function, owner, training day, test days, options)
    plans: list[tuple[Any, ...]] = []
    for (subject, condition), rows in owners.indices.items():
        by_day = [(day, rows[days[rows] == day]) for day in in_order(days[rows])]
        if len(by_day) < 2 and set(protocols) != {"WSR"}:
            raise ValueError(
                f"Subject {subject} has one day in condition {condition!r}, and FDG, SAT and FRL "
                "need two. Pass protocols=['WSR'], or give runs as days."
            )
        owner = {"subject": subject, "condition": condition}, by_day[0][0]
        final = corrector if "FRL" in protocols else None
        if {"FDG", "SAT", "FRL"} & set(protocols):
            plans.append((_from_first_day, owner, by_day, (decoder, final, protocols)))
        if "SAT" in protocols:
            pairs = itertools.pairwise(by_day[1:])
            plans += [(_from_day_before, owner, list(pair), (decoder,)) for pair in pairs]
        if "WSR" in protocols:
            plans += [(_within_day, owner, [day], (decoder, cv, seed)) for day in by_day]
        if controls and len(by_day) > 1:
            plans.append((_controls, owner, by_day, (decoder, final, seed)))

    def jobs() -> Iterator[Job]:
        for function, owner, by_day, options in plans:
            data = [(day, X[trials], y[trials]) for day, trials in by_day]
            yield _scored, (function, owner, data, options, scaling)

    return run_jobs(jobs(), n_jobs, cache, verbose, len(plans))


Day = tuple[Any, np.ndarray, np.ndarray]
# (protocol, day, predictions, whether the corrector fell back)
Outcomes = Iterator[tuple[str, Day, np.ndarray, bool]]


def _from_first_day(
    days: list[Day], decoder: Any, corrector: Any, asked: Sequence[str]
) -> Outcomes:
    for index, (day, decoded, corrected, fell_back) in enumerate(_frozen(days, decoder, corrector)):
        if "FDG" in asked:
            yield "FDG", day, decoded, False
        if "SAT" in asked and index < 2:
            yield "SAT", day, decoded, False
        if "FRL" in asked:
            yield "FRL", day, corrected, fell_back


def _from_day_before(days: list[Day], decoder: Any) -> Outcomes:
    (_, X, y), today = days
    yield "SAT", today, fit_checked(clone(decoder), X, y).predict(today[1]), False


def _within_day(days: list[Day], decoder: Any, cv: Any, seed: int) -> Outcomes:
    yield "WSR", days[0], _cross_predicted(decoder, *days[0][1:], cv, seed), False


def _controls(days: list[Day], decoder: Any, corrector: Any, seed: int) -> Outcomes:
    _, X, y = days[0]
    mean = MeanTrajectoryRegressor().fit(np.zeros((len(y), 1, 1)), y).mean_
    for day in days:
        yield _MEAN, day, np.broadcast_to(mean, day[2].shape), False
    shuffled = X[np.random.default_rng(seed).permutation(len(X))]
    for day, _, corrected, fell_back in _frozen(days, decoder, corrector, shuffled):
        yield _SHUFFLED, day, corrected, fell_back


def _frozen(
    days: list[Day], decoder: Any, corrector: Any, X: np.ndarray | None = None
) -> Iterator[tuple[Day, np.ndarray, np.ndarray, bool]]:
    """Train on the first day (with ``X`` for its EEG, if given), and run on every day."""
    X, y = days[0][1] if X is None else X, days[0][2]
    fitted = fit_checked(clone(decoder), X, y)
    if corrector is not None:
        corrector = clone(corrector).fit(_out_of_fold_outputs(fitted, X, y), y)
    for day in days:
        decoded = np.atleast_3d(fitted.predict(day[1]))
        corrected = decoded if corrector is None else corrector.predict(decoded)
        yield day, decoded, corrected, getattr(corrector, "fell_back_", False)


def _out_of_fold_outputs(fitted: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """What a fitted decoder kept for its training trials, or else a cross-validation's."""
    last = fitted[-1] if isinstance(fitted, Pipeline) else fitted
    if hasattr(last, "out_of_fold_"):
        return last.out_of_fold_
    return _cross_predicted(fitted, X, y, 5, 0)


def _cross_predicted(decoder: Any, X: np.ndarray, y: np.ndarray, cv: Any, seed: int) -> np.ndarray:
    def decode(seen: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        return np.atleast_3d(fit_checked(clone(decoder), X[seen], y[seen]).predict(X[held_out]))

    return cross_fit(decode, trial_folds(len(X), cv, seed))


def _scored(
    function: Any, owner: tuple[Any, Any], days: list[Day], options: Any, scaling: str | None
) -> Rows:
    names, first_day = owner
    rows = []
    for protocol, (day, _, targets), outputs, fell_back in function(days, *options):
        if scaling == "minmax":
            outputs = minmax_scale_trials(np.where(np.isnan(targets), np.nan, outputs))
            targets = minmax_scale_trials(targets)
        r = trajectory_correlation(targets, outputs, per_axis=True)
        rmse = trajectory_rmse(targets, outputs, per_axis=True)
        axes = "xyz"[: len(r)] if len(r) <= 3 else map(str, range(len(r)))
        flags = {"fell_back": fell_back, "training_day": bool(day == first_day)}
        rows += [
            {**names, "protocol": protocol, "day": day, "axis": axis, "r": a, "rmse": b, **flags}
            for axis, a, b in zip(axes, r, rmse, strict=True)
        ]
    return rows
