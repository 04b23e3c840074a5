"""Hand a protocol's data to any estimator, whatever it is wrapped in."""

import itertools
from typing import Any

import mne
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
        _name_channels(estimator, X, recording.ch_names or ())
    return data


def fit_checked(
    estimator: Any, X: np.ndarray, y: Any, subjects: Any = None, days: Any = None
) -> Any:
    """Fit, giving ``subjects`` and ``days`` to each step that takes them; steps must agree."""
    given = {"subjects": subjects, "days": days}
    metadata = {
        name: values
        for key, values in given.items()
        if values is not None
        for name in _fit_parameters(estimator, key)
    }
    estimator.fit(X, y, **metadata)
    check_steps_agree(estimator)
    return estimator


def is_search(estimator: Any) -> bool:
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")


def _fit_parameters(estimator: Any, key: str) -> list[str]:
    if estimator in (None, "passthrough") or isinstance(estimator, FrozenEstimator):
        return []
    if get_config()["enable_metadata_routing"]:
        return list(get_routing_for_object(estimator).consumes("fit", [key]))
    if isinstance(estimator, Pipeline):
        return [
            f"{name}__{inner}"
            for name, step in estimator.steps
            for inner in _fit_parameters(step, key)
        ]
    if is_search(estimator):
        return _fit_parameters(estimator.estimator, key)
    return [key] if has_fit_parameter(estimator, key) else []


def _name_channels(estimator: Any, epochs: Any, names: tuple[str, ...]) -> None:
    """Give ``info`` to each step that has a prior, which would else be matched by position."""
    info = (epochs[0] if isinstance(epochs, list | tuple) else epochs).info
    info = mne.pick_info(info, [info["ch_names"].index(name) for name in names])
    parameters = estimator.get_params()
    for name, prior in parameters.items():
        if name.rpartition("__")[2] == "prior" and prior is not None:
            sibling = name.removesuffix("prior") + "info"
            if sibling in parameters and parameters[sibling] is None:
                estimator.set_params(**{sibling: info})
