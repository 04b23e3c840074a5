"""Turn weights on windows into weights on samples."""

import numpy as np

from .._signal.guard import Guard
from .._signal.repair import repair_trials
from .._validation.arrays import output_type, trial_blocks
from .._validation.artefacts import real_offset
from .windows import WindowGrid


def weight_samples(
    raw: np.ndarray, weights: np.ndarray, grid: WindowGrid, guard: Guard | None
) -> np.ndarray:
    """Scale samples so that a trial's covariance is the weighted mean of its windows'.

    ``weights`` is ``(n_trials, n_windows)``. A trial with none kept uses all its windows.
    """
    weights = np.where(weights.any(axis=1, keepdims=True), weights, 1.0)
    cover = np.zeros((len(raw), raw.shape[2]))
    for window, start in enumerate(grid.starts(weights.shape[1])):
        cover[:, start : start + grid.length] += weights[:, window, None]
    gain = np.sqrt(cover / cover.mean(axis=1, keepdims=True))
    weighted = np.empty(raw.shape, output_type(raw))
    for block in trial_blocks(raw):
        eeg = repair_trials(guard, raw[block]).samples
        # A weighted offset would pass for signal.
        weighted[block] = (eeg - real_offset(eeg)) * gain[block, None]
    return weighted
