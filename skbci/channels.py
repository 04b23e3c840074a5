"""Show which channels a fitted model does without."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._core.pipelines import channel_names, steps_of
from ._core.signal.guard import Guard
from ._core.signal.repair import repair
from ._core.signal.stages import offline
from ._core.validation.eeg import Recording


def dropped_channels(fitted: Any, X: Any) -> list[list[Any]]:
    """The channels that a model leaves out of each trial: flat, at the rail or far too loud.

    Parameters
    ----------
    fitted : estimator or Pipeline
        A model that takes EEG.
    X : array of shape (n_trials, n_channels, n_times), or Epochs
        EEG, as for ``predict``.

    Returns
    -------
    list of lists
        For each trial, the channels' names, or their indices if the model knows no names. Where
        there was no usable signal, all are listed.
    """
    check_is_fitted(fitted)
    steps = [step for _, step in steps_of(fitted)]
    for step in steps:
        recording = getattr(step, "recording_", None)
        if isinstance(recording, Recording) and recording.guard:
            masks = offline([partial(_dropped, recording.guard)], recording.read(X))
            return [channel_names(steps, mask) for mask in masks]
        if step is not steps[-1]:
            X = step.transform(X)
    raise ValueError(
        "No step of this model looks for lost channels. Pass one that classifies, aligns or "
        "decodes EEG; if it was stored by skbci 0.1, fit it again."
    )


def _dropped(guard: Guard, chunk: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
    _, state = repair(guard, chunk, state)
    return state.dropped, state
