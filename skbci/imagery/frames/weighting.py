"""Turn weights on windows into weights on samples."""

from functools import partial

import numpy as np

from skbci._core.signal.framer import Framer
from skbci._core.signal.guard import Guard
from skbci._core.signal.offsets import plain_offset
from skbci._core.signal.repair import repair
from skbci._core.signal.stages import keeping_precision, offline, stateless


def weight_samples(
    raw: np.ndarray, weights: np.ndarray, windows: Framer, guard: Guard | None
) -> np.ndarray:
    """Scale samples so that a trial's covariance is the weighted mean of its windows'.

    ``weights`` is ``(n_trials, n_windows)``. A trial with none kept uses all its windows.
    """
    weights = np.where(weights.any(axis=1, keepdims=True), weights, 1.0)
    cover = np.zeros((len(raw), raw.shape[2]))
    for window, start in enumerate(windows.starts(weights.shape[1])):
        cover[:, start : start + windows.length] += weights[:, window, None]
    gain = np.sqrt(cover / cover.mean(axis=1, keepdims=True))
    # A weighted offset would pass for signal.
    centre = stateless(lambda repaired: repaired.samples - plain_offset(repaired.samples))
    weighted = offline([partial(repair, guard), centre, keeping_precision(raw)], raw)
    weighted *= gain[:, None]
    return weighted
