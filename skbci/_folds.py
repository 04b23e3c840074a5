"""Internal folds: always by trial, and by person where people are known."""

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

Fold = tuple[np.ndarray, np.ndarray]


def trial_folds(
    n_trials: int,
    n_folds: int,
    seed: int,
    groups: np.ndarray | None = None,
    codes: np.ndarray | None = None,
) -> list[Fold]:
    """(train, held-out) indices; every trial is held out once. ``codes`` are class indices."""
    trials = np.arange(n_trials)
    if groups is not None and (n_groups := len(np.unique(groups))) > 1:
        splitter = GroupKFold(min(n_folds, n_groups), shuffle=True, random_state=seed)
        folds = list(splitter.split(trials, groups=groups))
        if codes is not None and any(set(codes[train]) != set(codes) for train, _ in folds):
            raise ValueError(
                "A class comes from too few subjects to validate across them. Give each class "
                "trials from several subjects, or fit without subjects."
            )
        return folds
    fewest = n_trials if codes is None else np.bincount(codes).min()
    if fewest < 2:
        raise ValueError(
            "There is only 1 sample to learn from"
            + ("" if codes is None else " in a class")
            + ", which cannot be split into folds. Pass more trials; 10 or more are advised."
        )
    kind = KFold if codes is None else StratifiedKFold
    return list(kind(min(n_folds, fewest), shuffle=True, random_state=seed).split(trials, codes))
