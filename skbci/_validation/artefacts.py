"""Find the loud trials and the offsets that would swamp what a model learns."""

import numpy as np

from .eeg import trial_blocks

_ARTEFACT_RATIO = 5.0


def channel_spreads(data: np.ndarray) -> np.ndarray:
    """Standard deviation over time, ``(n_trials, n_channels)``."""
    parts = []
    for block in trial_blocks(data, growth=8):
        centred = data[block].astype(float)
        centred -= centred.mean(axis=-1, keepdims=True)
        parts.append(np.sqrt(np.vecdot(centred, centred) / data.shape[-1]))
    return np.concatenate(parts)


def typical_spread(spreads: np.ndarray) -> float:
    """The median spread of the channels that are not flat; 1 if all are."""
    live = spreads[spreads > 1e-9 * np.quantile(spreads, 0.9)]
    return float(np.median(live)) if live.size else 1.0


def usual_ceiling(spreads: np.ndarray) -> np.ndarray:
    """For each channel, a spread that nine trials in ten stay under."""
    return np.maximum(np.quantile(spreads, 0.9, axis=0, method="lower"), typical_spread(spreads))


def clean_trials(spreads: np.ndarray) -> np.ndarray:
    """Mask of the trials fit to learn from. At most the worst fifth are left out."""
    excess = (spreads / usual_ceiling(spreads)).max(axis=1)
    return excess <= max(_ARTEFACT_RATIO, np.quantile(excess, 0.8, method="higher"))


def real_offset(data: np.ndarray) -> np.ndarray:
    """Each channel's mean over time where that is an offset, and 0 where it is only signal.

    Band-passed data so passes unchanged.
    """
    mean = data.mean(axis=-1, keepdims=True, dtype=float)
    return np.where(np.abs(mean) > channel_spreads(data)[..., None] / 2, mean, 0)
