"""What the estimators that predict trajectories share."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin, TransformerMixin
from sklearn.utils import Tags

from skbci._core.estimator import Estimator
from skbci._core.validation.targets import read_training_targets
from skbci.metrics import trajectory_correlation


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


@dataclass(eq=False, repr=False, kw_only=True)
class CrossFittedRegressor(TransformerMixin, TrajectoryRegressor):
    """A step that hands the next one out-of-fold trajectories, whose errors are a new trial's."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"subjects": True}

    random_state: Any = None
    verbose: bool = False

    def fit(self, X: Any, y: Any, subjects: Any = None) -> Self:
        """Train, validating on internal folds.

        Parameters
        ----------
        X : array-like
            For a decoder, the output of :class:`ERSPTransformer`. For the corrector,
            ``(n_trials, n_steps, n_axes)`` trajectories, decoded out of fold or from trials that
            the decoder had not seen. In a ``Pipeline``, skbci's decoders see to that.
        y : array-like of shape (n_trials, n_steps, n_axes) or (n_trials, n_steps)
            Trajectories in any unit, the same for both; NaN is a missing sample.
        subjects : array-like of shape (n_trials,), optional
            Who each trial came from, so that internal folds split by person.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X, y, subjects)
        return self

    def fit_transform(self, X: Any, y: Any = None, subjects: Any = None) -> np.ndarray:
        """Fit, and return each trial's trajectory from a model that did not learn from it.

        Parameters
        ----------
        X, y, subjects
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_trials, n_steps, n_axes)
            In the targets' unit.
        """
        return self._fit(X, y, subjects)

    def _fit(self, X: Any, y: Any, subjects: Any) -> np.ndarray:
        raise NotImplementedError
