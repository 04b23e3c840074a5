"""Find what in a set of trajectories cannot be movement."""

import numpy as np

# What trackers and spreadsheets write for a missing value.
_CODES = (999, 9999, 99999)
_FAR = 100.0
_WILD = 10.0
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
    spans = _spans(targets)
    moving = spans > 0
    if not moving.any():
        return targets
    few = max(1, _FEW * len(targets))
    small = moving & (spans < np.sort(spans[moving])[::-1][: int(few) + 1][-1] / _WILD)
    if small.sum() > few:
        _check_one_unit(targets, spans, small, moving & ~small)
    spikes = sizes > _WILD * np.median(peaks[moving & ~small])
    wild = spikes.sum(axis=1) > 0.2 * (~np.isnan(sizes)).sum(axis=1)
    return np.where((spikes | wild[:, None])[..., None], np.nan, targets)


def _spans(targets: np.ndarray) -> np.ndarray:
    """Each trial's range, less a tenth of its samples at either end; 0 if it has none."""
    ranked = np.sort(targets, axis=1)
    last = np.maximum((~np.isnan(targets)).sum(axis=1, keepdims=True) - 1, 0)
    low, high = (np.take_along_axis(ranked, at, axis=1) for at in (last // 10, last - last // 10))
    return np.nan_to_num(high - low).max(axis=(1, 2))


def _check_one_unit(
    targets: np.ndarray, spans: np.ndarray, small: np.ndarray, large: np.ndarray
) -> None:
    """Small trials are rest if they are a tracker's jitter, and another unit if they are smooth."""
    changes = np.nan_to_num(np.abs(np.diff(targets, axis=1))).sum(axis=1).max(axis=1)
    rough, smooth = (np.median(changes[own] / spans[own]) for own in (small, large))
    ratio = spans[large].min() / spans[small].max()
    if ratio > _WILD and rough < 2 * smooth:
        raise ValueError(
            f"Trials {np.flatnonzero(small).tolist()[:20]} of y are {ratio:.0f} times smaller "
            "than the others, or more. Give all trials one unit; if those are rest, set their "
            "targets to exactly 0."
        )
