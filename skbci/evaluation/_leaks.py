"""Refuse to test on trials that a prior, or another model fitted beforehand, has seen."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skbci._core.pipelines import steps_of
from skbci.persistence import load


def check_unseen(estimators: Mapping[str, Any], X: np.ndarray, tests: Mapping[Any, Any]) -> None:
    """Before any fit, show each model the test trials as recorded. ``tests`` indexes X."""
    for name, estimator in estimators.items():
        for model in _fitted_beforehand(estimator):
            for subject, test in tests.items():
                try:
                    seen = _has_seen(model, X[test])
                except ValueError:
                    # It may read only what earlier steps make of them, and is asked again then.
                    continue
                _refuse(seen, name, subject)


def check_unseen_by_steps(fitted: Any, X_test: np.ndarray, name: str, subject: Any) -> None:
    """After a fit, show each model the test trials as the steps before it hand them on."""
    fitted = getattr(fitted, "best_estimator_", fitted)
    if not isinstance(fitted, Pipeline):
        for model in _fitted_beforehand(fitted):
            _refuse(_has_seen(model, X_test), name, subject)
        return
    for place, (_, step) in enumerate(fitted.steps):
        if any(True for _ in _fitted_beforehand(step)):
            handed_on = fitted[:place].transform(X_test) if place else X_test
            check_unseen_by_steps(step, handed_on, name, subject)


def _fitted_beforehand(value: Any, key: str = "") -> Iterator[Any]:
    """Each frozen or stored model that knows its trials, at any depth and in a search's grid."""
    if isinstance(value, FrozenEstimator):
        if any(hasattr(step, "has_seen") for _, step in steps_of(value)):
            yield value
        yield from _fitted_beforehand(value.estimator)
    elif isinstance(value, str | os.PathLike):
        if key.rpartition("__")[2] == "prior" and os.path.isfile(value):
            # A peer may have a format of its own. If a file of ours is damaged, fit says so.
            with suppress(ValueError):
                yield from _fitted_beforehand(FrozenEstimator(load(value)))
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield from _fitted_beforehand(item, str(name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _fitted_beforehand(item, key)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield from _fitted_beforehand(value.get_params(deep=False))


def _has_seen(model: Any, X: np.ndarray) -> np.ndarray:
    steps, seen = [step for _, step in steps_of(model)], np.zeros(len(X), bool)
    for place, step in enumerate(steps):
        if hasattr(step, "has_seen"):
            seen |= step.has_seen(X)
        if any(hasattr(later, "has_seen") for later in steps[place + 1 :]):
            X = step.transform(X)
    return seen


def _refuse(seen: np.ndarray, name: str, subject: Any) -> None:
    if seen.any():
        raise ValueError(
            f"A prior or frozen model in {name!r} has already seen {seen.sum()} of subject "
            f"{subject}'s {len(seen)} test trials, so its score would be too high. Fit it without "
            "those trials, or leave prior=None and let evaluate_calibration fit one on the other "
            "people. Check too that no recording is listed under two subjects."
        )
