"""The one rule for trials that would swamp what a model learns, and the sizes that it judges."""

import numpy as np

from .stages import offline, stateless


def channel_spreads(data: np.ndarray) -> np.ndarray:
    """Standard deviation over time, ``(n_trials, n_channels)``."""

    def spreads(trials: np.ndarray) -> np.ndarray:
        centred = trials.astype(float)
        centred -= centred.mean(axis=-1, keepdims=True)
        return np.sqrt(np.vecdot(centred, centred) / data.shape[-1])

    return offline([stateless(spreads)], data)


def typical_spread(spreads: np.ndarray) -> float:
    """The median spread of the channels that are not flat; 1 if all are."""
    live = spreads[spreads > 1e-9 * np.quantile(spreads, 0.9)]
    return float(np.median(live)) if live.size else 1.0


def usual_by_class(sizes: np.ndarray, codes: np.ndarray | None) -> np.ndarray:
    """``(n_classes, ...)`` medians over trials: up to half of a class may be artefacts."""
    classes = [sizes] if codes is None else [sizes[codes == code] for code in np.unique(codes)]
    return np.array([np.quantile(own, 0.5, axis=0, method="lower") for own in classes])


def clean_trials(
    sizes: np.ndarray,
    least: float | np.ndarray,
    codes: np.ndarray | None = None,
    ratio: float = 5.0,
) -> np.ndarray:
    """Mask of the trials in which none of ``sizes`` ``(n_trials, n)`` is ``ratio`` times its usual.

    A usual size counts as ``least`` or more. Half of the trials are always kept.
    """
    usual = np.maximum(usual_by_class(sizes, codes).max(axis=0), least)
    excess = (sizes / np.where(usual > 0, usual, np.inf)).max(axis=1)
    return excess <= max(ratio, usual_by_class(excess, None)[0])


def clean_eeg(
    spreads: np.ndarray, usable: np.ndarray, codes: np.ndarray | None = None
) -> np.ndarray:
    """:func:`clean_trials` for EEG, given each trial's share of ``usable`` samples."""
    # Relative, because trials may be padded to one length.
    whole = usable >= 0.9 * np.median(usable)
    clean = whole & clean_trials(spreads, typical_spread(spreads), codes)
    return clean if clean.any() else whole
