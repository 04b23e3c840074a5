"""Hand a protocol's data to any estimator, whatever it is wrapped in."""

import itertools
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from skbci._core.arrays import as_real_array
from skbci._core.estimator import Estimator
from skbci._core.pipelines import check_steps_agree, fill_unset, steps_of
from skbci._core.validation.eeg import agree, is_epochs, read_training_eeg


def as_arrays(X: Any, estimators: list[Any]) -> np.ndarray:
    """X as an array. From Epochs, that is the good EEG, and the estimators are told its timing."""
    if not is_epochs(X):
        return as_real_array(X)
    data, recording = read_training_eeg(X)
    for estimator in estimators:
        _, first = next(steps_of(estimator))
        frozen = getattr(first, "recording_", None)
        if frozen is not None and not np.array_equal(frozen.read(X), data):
            raise ValueError(
                "A frozen estimator was fitted on other channels, or another order of them. "
                f"Pass epochs.pick({list(frozen.ch_names or ())})."
            )
        # Past a step from outside skbci, the trials may have been cropped or resampled.
        steps = (step for _, step in steps_of(estimator))
        ours = list(itertools.takewhile(lambda step: isinstance(step, Estimator), steps))
        for fact, rate in ("sfreq", None), ("tmin", recording.sfreq):
            found = getattr(recording, fact)
            for given in [own for step in ours if (own := getattr(step, fact, None)) is not None]:
                remedy = "Leave it unset to use the Epochs' value."
                agree(fact, float(given), found, "the given", remedy, rate)
            fill_unset(estimator, fact, found)
    return data


def fit_checked(estimator: Any, X: np.ndarray, y: np.ndarray, subjects: Any = None) -> Any:
    """Fit, giving ``subjects`` to each step that takes them, and refuse steps that disagree."""
    names = [] if subjects is None else _subject_parameters(estimator)
    estimator.fit(X, y, **dict.fromkeys(names, subjects))
    check_steps_agree(estimator)
    return estimator


def _subject_parameters(estimator: Any) -> list[str]:
    if estimator in (None, "passthrough") or isinstance(estimator, FrozenEstimator):
        return []
    if get_config()["enable_metadata_routing"]:
        return list(get_routing_for_object(estimator).consumes("fit", ["subjects"]))
    if isinstance(estimator, Pipeline):
        return [
            f"{name}__{inner}"
            for name, step in estimator.steps
            for inner in _subject_parameters(step)
        ]
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        return _subject_parameters(estimator.estimator)
    return ["subjects"] if has_fit_parameter(estimator, "subjects") else []
