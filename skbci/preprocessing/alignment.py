"""Whiten each person's or day's EEG by its own mean covariance."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, fitting
from .._validation.artefacts import channel_spreads, clean_trials, real_offset
from .._validation.eeg import output_type, read_training_eeg, trial_blocks
from .._validation.settings import Rule, number, one_of
from .._validation.targets import read_groups


class DomainAligner(TransformerMixin, Estimator):
    """Euclidean or Riemannian alignment (He and Wu 2020; Zanini et al. 2018).

    ``fit_transform`` whitens each domain, a person or a day, by its own mean covariance.
    ``transform`` never adapts to its input. It uses the calibration trials given to ``fit`` or
    :meth:`adapt`, or without any, the mean over the training domains.

    Parameters
    ----------
    metric : {"euclid", "riemann"}
        How covariances are averaged.
    shrinkage : float
        Share of the mean channel power added to each covariance's diagonal, which allows flat,
        duplicated and average-referenced channels.

    Attributes
    ----------
    whitener_ : ndarray of shape (n_channels, n_channels)
        What ``transform`` multiplies each trial by.
    offset_ : ndarray of shape (n_channels, 1)
        What it subtracts first; 0 for band-passed data.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {
        "subjects": True,
        "X_target_unlabeled": True,
    }
    _rules: ClassVar[dict[str, Rule]] = {
        "metric": one_of("euclid", "riemann"),
        "shrinkage": number(0, 1, above=True),
    }

    def __init__(self, metric: str = "euclid", *, shrinkage: float = 1e-3) -> None:
        self.metric = metric
        self.shrinkage = shrinkage

    def fit(
        self, X: Any, y: Any = None, subjects: Any = None, X_target_unlabeled: Any = None
    ) -> Self:
        """Learn the reference for new trials.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            Band-passed EEG in any unit.
        y : None
            Ignored.
        subjects : array-like of shape (n_trials,), optional
            Each trial's domain: a person, a day, or a name that joins both.
        X_target_unlabeled : array or Epochs, optional
            Calibration trials from the domain that ``transform`` will see.

        Returns
        -------
        self
            The fitted aligner.
        """
        self._fit(X, subjects, X_target_unlabeled)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, subjects: Any = None, X_target_unlabeled: Any = None
    ) -> np.ndarray:
        """Fit, and whiten each training domain by its own reference.

        Parameters
        ----------
        X, y, subjects, X_target_unlabeled
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_trials, n_channels, n_times)
            Of about unit variance.
        """
        return _whiten(*self._fit(X, subjects, X_target_unlabeled))

    def adapt(self, X: Any) -> Self:
        """Take the reference from a new day's or person's calibration; no labels are needed.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            A few trials, in the unit used in ``fit``.

        Returns
        -------
        self
            The adapted aligner. Later steps of its pipeline need no refit.
        """
        check_is_fitted(self)
        raw = self.recording_.read(X)
        self.whitener_, self.offset_ = _inverse_root(self._reference(raw)), _usual_offset(raw)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Whiten trials by the stored reference.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG, in the unit used in ``fit``.

        Returns
        -------
        ndarray of shape (n_trials, n_channels, n_times)
            Of about unit variance.
        """
        check_is_fitted(self)
        raw = self.recording_.read(X)
        return _whiten(raw, self.whitener_[None], self.offset_[None], np.zeros(len(raw), int))

    @fitting
    def _fit(self, X: Any, subjects: Any, calibration: Any) -> tuple[np.ndarray, ...]:
        self._settings()
        raw, self.recording_ = read_training_eeg(X)
        domains = read_groups(subjects, len(raw))
        domains = np.zeros(len(raw), int) if domains is None else domains
        references = np.stack([self._reference(raw[domains == d]) for d in np.unique(domains)])
        self.whitener_ = _inverse_root(self._mean(references))
        offsets = np.stack([_usual_offset(raw[domains == d]) for d in np.unique(domains)])
        self.offset_ = np.median(offsets, axis=0)
        self.n_features_in_ = raw.shape[1]
        if calibration is not None:
            self.adapt(calibration)
        return raw, _inverse_root(references), offsets, domains

    def _reference(self, raw: np.ndarray) -> np.ndarray:
        from pyriemann.geometry.covariance import covariances  # pyRiemann loads matplotlib

        blocks = [covariances(raw[block].astype(float), "scm") for block in trial_blocks(raw)]
        matrices = np.concatenate(blocks)[clean_trials(channel_spreads(raw))]
        power = np.einsum("ncc->", matrices) / matrices[:, 0].size
        if not power:
            raise ValueError("A domain's trials are flat on every channel. Leave them out.")
        return self._mean(matrices + self._settings().shrinkage * power * np.eye(raw.shape[1]))

    def _mean(self, matrices: np.ndarray) -> np.ndarray:
        from pyriemann.geometry.mean import gmean

        return gmean(matrices, metric=self.metric)

    def _live(self, last: bool) -> "_LiveAlignment":
        return _LiveAlignment(self)


class _LiveAlignment:
    def __init__(self, aligner: DomainAligner) -> None:
        self._aligner = aligner
        self.reset()

    def reset(self) -> None:
        # Read again for each trial, so that adapt() reaches a running stream.
        self._whitener, self._offset = self._aligner.whitener_, self._aligner.offset_

    def push(self, chunk: np.ndarray) -> np.ndarray:
        return self._whitener @ (chunk - self._offset)


def _inverse_root(matrices: np.ndarray) -> np.ndarray:
    from pyriemann.geometry.base import invsqrtm

    return invsqrtm(matrices)


def _usual_offset(raw: np.ndarray) -> np.ndarray:
    return np.median(real_offset(raw), axis=0)


def _whiten(
    raw: np.ndarray, whiteners: np.ndarray, offsets: np.ndarray, domains: np.ndarray
) -> np.ndarray:
    aligned = np.empty(raw.shape, output_type(raw))
    for block in trial_blocks(raw):
        aligned[block] = whiteners[domains[block]] @ (raw[block] - offsets[domains[block]])
    return aligned
