"""Which of a person's trials calibrate, and which later ones test."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skbci._core.rules import count, number
from ._jobs import per_trial

Size = int | str

_TEST_SHARE = 1 / 3
_SIZES = 0, 5, 10, 20, 40, 80, 160


def earlier_and_later(
    by_day: dict[Any, list[np.ndarray]], y: np.ndarray, test: Any
) -> dict[Any, tuple[np.ndarray, np.ndarray]]:
    """For each person who is tested, the trials that may calibrate and those that test."""
    if np.ndim(test):
        test = per_trial(test, len(y), "test", None)
        if test.dtype != bool or not test.any():
            raise ValueError(
                "test must be a share, or True for each test trial and False for the others, as "
                "in test=np.isin(runs, [3, 4])."
            )
    splits, classes = {}, np.unique(y)
    for subject, days in by_day.items():
        trials = np.concatenate(days)
        if np.ndim(test):
            if not (n_test := int(test[trials].sum())):
                continue
            if not test[trials[-n_test:]].all():
                raise ValueError(
                    f"Subject {subject} has calibration trials that were recorded after a test "
                    "trial. Mark each person's last runs as the test, and leave out any later ones."
                )
        elif test is None and len(days) > 1:
            n_test = len(days[-1])
        else:
            share = _TEST_SHARE if test is None else number(0, 1, above=True)("test", test)
            n_test = round(share * len(trials))
        earlier, later = np.split(trials, [len(trials) - n_test])
        if not set(y[earlier]) == set(y[later]) == set(classes):
            raise ValueError(
                f"Subject {subject} would calibrate on the classes {np.unique(y[earlier])} and be "
                f"tested on {np.unique(y[later])}, but both need all of {classes}. Pass the "
                "trials in the order recorded, or choose another test."
            )
        splits[subject] = earlier, later
    return splits


def checked_sizes(sizes: Sequence[Size] | Size | None, labels: dict[Any, np.ndarray]) -> list[Size]:
    """The sizes that are asked for, given the labels that each person may calibrate on."""
    fewest = {who: np.unique(own, return_counts=True)[1].min() for who, own in labels.items()}
    subject = min(fewest, key=fewest.__getitem__)
    if sizes is None:
        return [*(size for size in _SIZES if size < fewest[subject]), "all"]
    asked = [sizes] if isinstance(sizes, str | int | np.integer) else list(sizes)
    rule, name = count(0), 'Each of sizes, unless it is "all",'
    numbers = sorted({rule(name, size) for size in asked if size != "all"})
    if numbers and numbers[-1] > fewest[subject]:
        raise ValueError(
            f"sizes asks for {numbers[-1]} trials of each class, but subject {subject} has only "
            f'{fewest[subject]} of one before the test. Ask for fewer, or for "all".'
        )
    return [*numbers, "all"] if "all" in asked else numbers


def first_of_each_class(labels: np.ndarray, size: Size) -> np.ndarray:
    """Indices, in recorded order."""
    stop = None if size == "all" else int(size)
    firsts = [np.flatnonzero(labels == label)[:stop] for label in np.unique(labels)]
    return np.sort(np.concatenate(firsts))
