"""Show which channels a fitted model does without."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from ._base import Estimator
from ._pipelines import channel_names, working_steps
from ._signal.repair import Repair
from ._validation.arrays import trial_blocks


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
    steps = [step for _, step in working_steps(fitted)]
    for step in steps:
        if isinstance(step, Estimator) and (guard := step._guard()) is not None:
            raw, dropped = step.recording_.read(X), []
            for block in trial_blocks(raw, growth=8):
                repair = Repair(guard)
                repair.push(raw[block])
                dropped += [channel_names(steps, mask) for mask in repair.dropped]
            return dropped
        if step is not steps[-1]:
            X = step.transform(X)
    raise ValueError(
        "No step of this model looks for lost channels. Pass one that classifies, aligns or "
        "decodes EEG; if it was stored by skbci 0.1, fit it again."
    )
