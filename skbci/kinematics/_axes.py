"""Statistics of trajectories, ``(n_trials, n_steps, n_axes)`` with NaN for missing samples."""

import numpy as np


def axis_statistics(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean and standard deviation of each axis; exactly 0 for a constant axis."""
    rows = values.reshape(-1, values.shape[-1])
    mean, spread = np.nanmean(rows, axis=0), np.nanstd(rows, axis=0)
    return mean, np.where(spread > 1e-12 * np.abs(mean), spread, 0)


def standardise(values: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return (values - mean) / np.where(spread > 0, spread, np.inf)


def unpadded_lengths(targets: np.ndarray) -> np.ndarray:
    """Each trial's steps up to its last target; all of them if it has none."""
    return targets.shape[1] - np.isnan(targets).all(axis=2)[:, ::-1].argmin(axis=1)
