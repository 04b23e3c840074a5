"""What the estimators that predict trajectories share."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .._base import Estimator
from .._validation.targets import read_training_targets
from ..metrics import trajectory_correlation


class TrajectoryRegressor(RegressorMixin, Estimator):
    """Predicts ``(n_trials, n_steps, n_axes)`` and scores it by the mean per-trial r."""

    def predict(self, X: Any) -> np.ndarray:
        """Predict a trajectory for each trial.

        Parameters
        ----------
        X : array-like
            As in ``fit``, of any length.

        Returns
        -------
        ndarray of shape (n_trials, n_steps, n_axes)
            In the targets' unit; without the last axis if they were 2-D.
        """
        trajectories = self._trajectories(X)
        return trajectories[..., 0] if self.flat_targets_ else trajectories

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Pearson's r within each trial, averaged over trials and axes.

        Parameters
        ----------
        X : array-like
            As in ``fit``.
        y : array-like of shape (n_trials, n_steps, n_axes)
            Target trajectories; NaN is a missing sample.
        sample_weight : array-like of shape (n_trials,), optional
            Weight of each trial.

        Returns
        -------
        float
            From -1 to 1.
        """
        return trajectory_correlation(y, self.predict(X), sample_weight=sample_weight)

    def _trajectories(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _read_targets(self, y: Any, n_trials: int | None = None) -> np.ndarray:
        targets = read_training_targets(y, n_trials)
        self.flat_targets_ = np.asarray(y).ndim == 2
        return targets

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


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
