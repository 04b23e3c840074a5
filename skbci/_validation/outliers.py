"""Find what in a set of trajectories cannot be movement."""

import numpy as np

# What trackers and spreadsheets write for a missing value.
_CODES = (999, 9999, 99999)
_FAR = 100.0
_WILD = 10.0
_OTHER_UNIT = 300.0
# More trials than this share are no accident, and may be the right ones.
_FEW = 0.1


def without_codes(targets: np.ndarray) -> np.ndarray:
    """NaN for a value such as -999 that stands for a missing sample, however often it does."""
    present = targets[~np.isnan(targets)]
    for extreme in {present.min(), present.max()} if present.size else ():
        rest = present[present != extreme]
        if rest.size < 2:
            continue
        low, high = np.quantile(rest, [0.001, 0.999])
        distance = max(low - extreme, extreme - high)
        if high > low and distance > (high - low) * (0.1 if abs(extreme) in _CODES else _FAR):
            targets = np.where(targets == extreme, np.nan, targets)
    return targets


def without_outliers(targets: np.ndarray) -> np.ndarray:
    """NaN for codes, for a tracker's spikes, and for an odd trial in another unit.

    Axes are judged together, because one alone may move in only a few of the trials.
    """
    targets = without_codes(targets)
    sizes = np.fmax.reduce(np.abs(targets - np.nanmedian(targets, axis=(0, 1))), axis=2)
    peaks = np.fmax.reduce(sizes, axis=1)
    moving = peaks > 0
    if not moving.any():
        return targets
    usual = np.quantile(peaks[moving], 0.5, method="lower")
    spikes = sizes > _WILD * usual
    wild = spikes.sum(axis=1) > 0.2 * (~np.isnan(sizes)).sum(axis=1)
    for odd in wild, moving & (peaks < usual / _OTHER_UNIT):
        if odd.sum() > max(1, _FEW * len(targets)):
            raise ValueError(
                f"Trials {np.flatnonzero(odd).tolist()[:20]} of y are "
                f"{np.median(peaks[odd]) / usual:.2g} times the size of the others. Give all "
                "trials one unit; if the small ones are rest, set their targets to exactly 0."
            )
    return np.where((spikes | wild[:, None])[..., None], np.nan, targets)
