"""Internal folds, always by trial and by person where people are known, and the one cross-fit."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from .progress import SILENT, Progress
from .rules import Rule, count
from .signal.stages import assemble

Fold = tuple[np.ndarray, np.ndarray]


def cv_rule(fewest: int, most: int) -> Rule:
    """A number of folds, or anything else that scikit-learn takes as ``cv``."""

    def check(name: str, value: Any) -> Any:
        given = hasattr(value, "get_n_splits") or isinstance(value, list | tuple)
        return check_cv(value) if given else count(fewest, most)(name, value)

    return check


def trial_folds(
    n_trials: int,
    cv: Any,
    seed: int,
    groups: np.ndarray | None = None,
    codes: np.ndarray | None = None,
) -> list[Fold]:
    """(train, held-out) indices; every trial is held out once. ``codes`` are class indices."""
    trials = np.arange(n_trials)
    if isinstance(cv, int):
        groups = groups if groups is not None and len(np.unique(groups)) > 1 else None
        cv = _splitter(n_trials, cv, seed, groups, codes)
    if groups is None and get_routing_for_object(cv).consumes("split", ["groups"]):
        raise ValueError(f"cv={cv!r} splits by person. Pass subjects.")
    splits = cv.split(trials, codes, groups)
    folds = [(trials[seen], trials[held_out]) for seen, held_out in splits]
    tested = np.sort(np.concatenate([held_out for _, held_out in folds]))
    if not np.array_equal(tested, trials) or any(np.isin(*fold).any() for fold in folds):
        raise ValueError(
            "cv must hold each trial out exactly once, and not train on it then, because the "
            "next stage learns from those outputs. Use a number, or a splitter such as KFold."
        )
    if codes is not None and any(set(codes[seen]) != set(codes) for seen, _ in folds):
        raise ValueError(
            "A class comes from too few subjects or folds to validate across them. Give each "
            "class trials from several subjects, or fit without subjects and with a number as cv."
        )
    return folds


def cross_fit(
    fit_and_apply: Callable[[np.ndarray, np.ndarray], Any],
    folds: list[Fold],
    progress: Progress = SILENT,
    name: str = "folds",
) -> Any:
    """Each trial's output from ``fit_and_apply(seen, held_out)`` on the fold that holds it out."""
    parts = ((folds[k][1], fit_and_apply(*folds[k])) for k in progress.count(name, len(folds)))
    return assemble(parts, sum(len(held_out) for _, held_out in folds))


def _splitter(
    n_trials: int, n_folds: int, seed: int, groups: np.ndarray | None, codes: np.ndarray | None
) -> Any:
    if groups is not None:
        return GroupKFold(min(n_folds, len(np.unique(groups))), shuffle=True, random_state=seed)
    fewest = n_trials if codes is None else np.bincount(codes).min()
    if fewest < 2:
        raise ValueError(
            "There is only 1 sample to learn from"
            + ("" if codes is None else " in a class")
            + ", which cannot be split into folds. Pass more trials; 10 or more are advised."
        )
    kind = KFold if codes is None else StratifiedKFold
    return kind(min(n_folds, fewest), shuffle=True, random_state=seed)
